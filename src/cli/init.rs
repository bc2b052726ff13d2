use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use super::Global;
use crate::blueprint;
use crate::error::Diagnostic;

/// Write a commented starter blueprint, named after its folder
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl init\n  bctl init -f platform/blueprint.yaml")]
pub struct InitArgs {
    /// The file to write, or `-` for stdout. One that exists is never overwritten
    #[arg(short, long, value_name = "FILE", default_value = blueprint::DEFAULT_FILE)]
    file: PathBuf,
}

pub async fn run(InitArgs { file }: InitArgs, _global: &Global) -> anyhow::Result<ExitCode> {
    let file = blueprint::file_at(&file);
    let shown = file.display();
    let cannot = || format!("cannot write {shown}");
    let mut folder = path::absolute(&file).with_context(cannot)?;
    folder.pop();
    fs::create_dir_all(&folder).with_context(cannot)?;
    let text = blueprint::starter(&folder.canonicalize().with_context(cannot)?);
    if file.as_os_str() == blueprint::STDIN {
        write!(io::stdout(), "{text}")?;
        return Ok(ExitCode::SUCCESS);
    }
    match File::create_new(&file) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let fault = Diagnostic::new(format!("{shown} already exists"));
            return Err(fault.hint("name another file with `--file`").into());
        }
        created => created
            .and_then(|mut created| created.write_all(text.as_bytes()))
            .with_context(cannot)?,
    }
    writeln!(
        io::stdout(),
        "Wrote {shown}. Try it on a throwaway cluster with `bctl apply --sandbox`, from its folder."
    )?;
    Ok(ExitCode::SUCCESS)
}
