use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, io};

use clap::{Arg, Command, CommandFactory};
use clap_complete::env::{Bash, EnvCompleter, Fish, Powershell, Zsh};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};

use super::{Cli, Global};
use crate::blueprint::{self, Blueprint};
use crate::redact::Secrets;

/// A script sets this to its shell's name when it asks bctl for candidates.
const ASKING: &str = "BCTL_COMPLETE";

/// Print a shell's completion script, which also completes addons and clusters from the blueprint
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  \
    source <(bctl completions bash)                              # in ~/.bashrc\n  \
    source <(bctl completions zsh)                               # in ~/.zshrc, after compinit\n  \
    bctl completions fish | source                               # in config.fish\n  \
    bctl completions powershell | Out-String | Invoke-Expression # in $PROFILE")]
pub struct CompletionsArgs {
    /// The shell to write it for
    shell: Shell,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

pub async fn run(
    CompletionsArgs { shell }: CompletionsArgs,
    _global: &Global,
) -> anyhow::Result<ExitCode> {
    let shell: &dyn EnvCompleter = match shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
        Shell::Powershell => &Powershell,
    };
    shell.write_registration(ASKING, "bctl", "bctl", "bctl", &mut io::stdout())?;
    Ok(ExitCode::SUCCESS)
}

/// If a completion script started this process, prints the candidates and exits.
pub fn answer_if_asked() {
    CompleteEnv::with_factory(|| with_names(Cli::command()))
        .var(ASKING)
        .complete();
}

/// Makes `--cluster`, `--stage` and every argument whose value is called ADDON, complete from the blueprint.
fn with_names(command: Command) -> Command {
    let completing = |arg: Arg| {
        let aliases = kept(arg.get_visible_aliases().unwrap_or_default());
        let arg = arg.alias(None).aliases(aliases);
        if arg
            .get_value_names()
            .is_some_and(|names| names == ["ADDON"])
        {
            arg.add(names(|file| {
                file.addons.into_iter().map(|addon| addon.name).collect()
            }))
        } else if arg.get_long() == Some("cluster") {
            arg.add(names(|file| {
                file.clusters.into_iter().map(|entry| entry.name).collect()
            }))
        } else if arg.get_long() == Some("stage") {
            arg.add(names(|file| {
                file.stages
                    .iter()
                    .map(|stage| stage.name.to_string())
                    .collect()
            }))
        } else {
            arg
        }
    };
    // Of a name and its visible aliases clap offers only one, which may be `diff` and not `plan`.
    let aliases = kept(command.get_visible_aliases());
    let command = command.alias(None).aliases(aliases);
    command.mut_args(completing).mut_subcommands(with_names)
}

/// clap wants names that last as long as the process, which is about to end.
fn kept<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<&'static str> {
    let leak = |name: &str| &*name.to_owned().leak();
    names.into_iter().map(leak).collect()
}

/// Reading a blueprint runs no template and needs no cluster. One that cannot be read offers nothing.
fn names(of: fn(Blueprint) -> Vec<String>) -> ArgValueCandidates {
    ArgValueCandidates::new(move || {
        let (blueprint, _faults) = Blueprint::inspect(
            &file_named_in(env::args_os()),
            &Secrets::default(),
            Default::default(),
        );
        let names = blueprint.map(of).unwrap_or_default();
        names
            .into_iter()
            .map(CompletionCandidate::new)
            .collect::<Vec<_>>()
    })
}

/// The blueprint that an unfinished command line names, which clap would refuse to parse.
fn file_named_in(words: impl Iterator<Item = OsString>) -> PathBuf {
    // Bash makes three words of `--file=x`.
    let words: Vec<_> = words
        .filter_map(|word| word.into_string().ok())
        .filter(|word| word != "=")
        .collect();
    let named = words
        .iter()
        .enumerate()
        .find_map(|(at, word)| match word.as_str() {
            "-f" | "--file" | "--config" => words.get(at + 1).map(String::as_str),
            word => ["--file=", "--config=", "-f"]
                .iter()
                .find_map(|flag| word.strip_prefix(flag)),
        });
    named.unwrap_or(blueprint::DEFAULT_FILE).into()
}
