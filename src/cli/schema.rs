use std::io::{self, Write};
use std::process::ExitCode;

use super::Global;
use crate::blueprint;

/// Print the blueprint's JSON Schema, so that an editor can complete and check it
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl schema > blueprint.schema.json")]
pub struct SchemaArgs {}

pub async fn run(_args: SchemaArgs, _global: &Global) -> anyhow::Result<ExitCode> {
    writeln!(io::stdout(), "{:#}", blueprint::json_schema().as_value())?;
    Ok(ExitCode::SUCCESS)
}
