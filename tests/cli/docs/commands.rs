//! docs/commands.md is made from the definitions that make `--help`.

use std::fmt::Write;

use bctl::cli::Cli;
use clap::{Arg, Command, CommandFactory, Parser};
use indexmap::IndexMap;

use crate::support::*;

const INTRODUCTION: &str = "\
# Commands

Results go to stdout and progress to stderr. The exit status is 0, or 1 for any failure; 2 only ever means that
`--detailed-exitcode` found changes.

This page is [generated](contributing.md) from the definitions behind `--help`.
";

/// A flag that this many commands have is described once.
const SHARED_BY: usize = 4;

/// Each visible command with its full name, parents first.
fn commands(parent: &Command, prefix: &str) -> Vec<(String, Command)> {
    let visible = parent
        .get_subcommands()
        .filter(|it| !it.is_hide_set() && it.get_name() != "help");
    visible
        .flat_map(|command| {
            let name = format!("{prefix}{}", command.get_name());
            let below = commands(command, &format!("{name} "));
            std::iter::once((name, command.clone())).chain(below)
        })
        .collect()
}

fn built() -> Command {
    let mut root = Cli::command();
    root.build();
    root
}

fn arguments(command: &Command, global: bool) -> impl Iterator<Item = &Arg> {
    let is_built_in = |arg: &Arg| arg.get_id() == "help" || arg.get_id() == "version";
    (command.get_arguments())
        .filter(move |arg| !arg.is_hide_set() && !is_built_in(arg) && arg.is_global_set() == global)
}

fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('\n', " ")
}

fn row(arg: &Arg) -> String {
    let short = arg
        .get_short()
        .map(|short| format!("`-{short}`, "))
        .unwrap_or_default();
    let aliases = arg.get_visible_aliases().unwrap_or_default();
    let aliases: String = aliases
        .iter()
        .map(|alias| format!(", `--{alias}`"))
        .collect();
    let mut help = arg
        .get_help()
        .unwrap_or_else(|| panic!("{arg} has no help"))
        .to_string();
    if arg.get_action().takes_values() {
        let choices = Vec::from_iter(
            arg.get_possible_values()
                .iter()
                .map(|it| format!("`{}`", it.get_name())),
        );
        if !choices.is_empty() {
            write!(help, ". One of {}", choices.join(", ")).unwrap();
        }
        for default in arg.get_default_values() {
            write!(help, " [default: `{}`]", default.display()).unwrap();
        }
    }
    if let Some(variable) = arg.get_env() {
        write!(help, " [env: `{}`]", variable.display()).unwrap();
    }
    format!("| {short}`{}`{aliases} | {} |\n", cell(arg), cell(help))
}

fn table(rows: impl Iterator<Item = String>) -> String {
    match rows.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n| Argument | Meaning |\n|---|---|\n{rows}"),
    }
}

fn examples(command: &Command) -> Vec<String> {
    let help = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let lines = help
        .lines()
        .skip_while(|line| !line.starts_with("Example"))
        .skip(1);
    lines
        .map_while(|line| line.strip_prefix("  "))
        .map(str::to_owned)
        .collect()
}

fn section(name: &str, command: &Command, is_shared: impl Fn(&Arg) -> bool) -> String {
    let level = if name.contains(' ') { "###" } else { "##" };
    let about = command.get_long_about().or(command.get_about());
    let about = about.map(ToString::to_string).unwrap_or_default();
    let mut text = format!("\n{level} {name}\n");
    for paragraph in about.split("\n\n") {
        write!(text, "\n{}.\n", paragraph.trim_end_matches('.')).unwrap();
    }
    for alias in command.get_visible_aliases() {
        write!(text, "\nAlso called `{alias}`.\n").unwrap();
    }
    write!(text, "\n```sh\n{}\n```\n", examples(command).join("\n")).unwrap();
    let (shared, own): (Vec<_>, Vec<_>) = arguments(command, false).partition(|arg| is_shared(arg));
    text += &table(own.into_iter().map(row));
    if !shared.is_empty() {
        let flags = Vec::from_iter(
            shared
                .iter()
                .map(|arg| format!("`--{}`", arg.get_long().unwrap())),
        );
        write!(
            text,
            "\n[Shared flags](#shared-flags): {}.\n",
            flags.join(", ")
        )
        .unwrap();
    }
    text
}

#[test]
fn the_reference_is_current() {
    let root = built();
    let commands = commands(&root, "");
    let mut uses = IndexMap::<String, usize>::new();
    for arg in commands
        .iter()
        .flat_map(|(_, command)| arguments(command, false))
    {
        *uses.entry(row(arg)).or_default() += usize::from(!arg.is_positional());
    }
    uses.retain(|_, count| *count >= SHARED_BY);

    let mut page = format!("{INTRODUCTION}\n| Command | Does |\n|---|---|\n");
    for (name, command) in commands.iter().filter(|(name, _)| !name.contains(' ')) {
        writeln!(
            page,
            "| [`{name}`](#{name}) | {} |",
            cell(command.get_about().cloned().unwrap_or_default())
        )
        .unwrap();
    }
    page += "\n## Global flags\n";
    page += &table(arguments(&root, true).map(row));
    page += "\n## Shared flags\n\nEach command lists those that it takes.\n";
    page += &table(uses.keys().cloned());
    for (name, command) in &commands {
        page += &section(name, command, |arg| uses.contains_key(&row(arg)));
    }
    assert_current("docs/commands.md", &page);
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let w = World::bare();
    let shows_one = |name: &str| {
        let help = w.bctl(&format!("{name} --help")).ok().stdout;
        help.split_once("\nExample")
            .is_some_and(|(_, examples)| examples.contains("bctl"))
    };
    let mut lacking = Vec::from_iter(commands(&built(), "").into_iter().map(|(name, _)| name));
    lacking.retain(|name| !shows_one(name));
    assert!(lacking.is_empty(), "no example: {lacking:?}");
}

#[test]
fn every_example_is_a_command_line_that_bctl_accepts() {
    for (_, command) in commands(&built(), "") {
        for example in examples(&command) {
            let pieces = example
                .split(['|', '>', '#', '(', ')', ';', '&'])
                .map(str::trim);
            for line in pieces.filter(|piece| piece.starts_with("bctl ")) {
                let words = line.split(" < ").next().unwrap().split_whitespace();
                let parsed = Cli::try_parse_from(words.map(|word| word.trim_matches(['\'', '"'])));
                parsed.unwrap_or_else(|error| panic!("{example}\n{error}"));
            }
        }
    }
}
