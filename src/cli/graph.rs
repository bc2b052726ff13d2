use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use super::Global;
use super::input::BlueprintArgs;
use crate::resolve::{Demand, Desired};

/// Show the order in which addons are applied, as a tree or a Mermaid diagram
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bctl graph\n  bctl graph --cluster prod -o mermaid")]
pub struct GraphArgs {
    /// How to draw it
    #[arg(short, long, alias = "format", value_enum, default_value_t = Drawing::Tree)]
    output: Drawing,
    #[command(flatten)]
    input: BlueprintArgs,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Drawing {
    /// Each addon under the one that it waits for
    #[value(alias = "text")]
    Tree,
    /// A flowchart for Markdown pages
    Mermaid,
}

pub async fn run(
    GraphArgs { output, input }: GraphArgs,
    global: &Global,
) -> anyhow::Result<ExitCode> {
    let blueprint = input.blueprint(global)?;
    let overrides = input.overrides()?;
    let mut graphs = Vec::new();
    for entry in input.entries(&blueprint)? {
        let title = if entry.listed {
            format!("{} → {}", blueprint.name, entry.name)
        } else {
            blueprint.name.clone()
        };
        let desired = global
            .environment()
            .desired(&blueprint, entry, &overrides, Demand::Settings, &mut None)
            .await?;
        graphs.push((title, desired));
    }
    let mut out = BufWriter::new(io::stdout());
    match output {
        Drawing::Tree => graphs
            .iter()
            .try_for_each(|(title, desired)| tree(&mut out, title, desired))?,
        Drawing::Mermaid => mermaid(&mut out, &graphs)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// For each addon, the positions of its dependencies, in the order in which they are applied.
fn dependencies(desired: &Desired) -> Vec<Vec<usize>> {
    let addons = &desired.addons;
    let index: HashMap<_, _> = addons.iter().map(|addon| &addon.name).zip(0..).collect();
    let positions = |names: &[String]| {
        let mut positions: Vec<usize> = names.iter().map(|name| index[name]).collect();
        positions.sort_unstable();
        positions
    };
    addons
        .iter()
        .map(|addon| positions(&addon.depends_on))
        .collect()
}

/// Draws each addon once, under the last of its dependencies.
fn tree(out: &mut impl Write, title: &str, desired: &Desired) -> io::Result<()> {
    let addons = &desired.addons;
    let mut others = dependencies(desired);
    let root = addons.len();
    let mut children = vec![Vec::new(); root + 1];
    for (at, dependencies) in others.iter_mut().enumerate() {
        children[dependencies.pop().unwrap_or(root)].push(at);
    }
    writeln!(out, "{title}")?;
    let mut path = vec![(String::new(), children[root].iter())];
    while let Some((indent, siblings)) = path.last_mut() {
        let Some(&at) = siblings.next() else {
            path.pop();
            continue;
        };
        let (branch, below) = match siblings.len() {
            0 => ("└── ", "    "),
            _ => ("├── ", "│   "),
        };
        write!(out, "{indent}{branch}{}", addons[at].name)?;
        let also: Vec<_> = others[at].iter().map(|&at| &*addons[at].name).collect();
        if !also.is_empty() {
            write!(out, " (also after {})", also.join(", "))?;
        }
        writeln!(out)?;
        let indent = format!("{indent}{below}");
        path.push((indent, children[at].iter()));
    }
    let disabled: Vec<_> = desired.disabled.iter().map(|addon| &*addon.name).collect();
    if !disabled.is_empty() {
        writeln!(out, "disabled: {}", disabled.join(", "))?;
    }
    Ok(())
}

/// Names appear only as quoted labels, as Mermaid reserves words such as `end`.
fn mermaid(out: &mut impl Write, graphs: &[(String, Desired)]) -> io::Result<()> {
    writeln!(out, "flowchart LR")?;
    for (graph, (title, desired)) in graphs.iter().enumerate() {
        writeln!(out, "  subgraph c{graph}[\"{title}\"]")?;
        for (at, dependencies) in dependencies(desired).iter().enumerate() {
            writeln!(out, "    c{graph}a{at}[\"{}\"]", desired.addons[at].name)?;
            for dependency in dependencies {
                writeln!(out, "    c{graph}a{dependency} --> c{graph}a{at}")?;
            }
        }
        writeln!(out, "  end")?;
    }
    Ok(())
}
