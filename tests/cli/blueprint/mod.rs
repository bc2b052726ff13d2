//! The blueprint format, and the commands that need nothing else: validate, graph, schema and init.

mod commands;
mod extends;
mod mirantis;
mod reading;
mod validate;

use crate::support::*;

/// A world with no Helm and no cluster, and a chart in `charts/web`.
fn world() -> World {
    let w = World::bare();
    w.config_chart("web");
    w
}

/// Writes a blueprint other than the main one.
fn write_base(w: &World, path: &str, spec: &str) {
    let head = "apiVersion: bctl/v1\nkind: Blueprint\nmetadata: {name: base}\nspec:\n";
    w.write(path, &(head.to_owned() + &indent(spec, 2)));
}

/// How many faults a command reported.
fn errors(output: &Output) -> usize {
    let lines = output.stderr.lines();
    lines.filter(|line| line.starts_with("error: ")).count()
}
