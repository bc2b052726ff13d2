//! `bctl values`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use super::Global;
use super::input::Input;
use super::session::Workspace;
use crate::blueprint;
use crate::render::Engine;
use crate::resolve::Addon;
use crate::secret::Secrets;
use crate::values::{Origin, Setting};
use crate::yaml;

/// Print the values that Helm is given for an addon
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bctl values grafana\n  bctl values grafana --cluster prod --explain"
)]
pub struct Args {
    /// The addon's name in the blueprint
    addon: String,
    /// Show the file and line that set each value, and what it overrode
    #[arg(long)]
    explain: bool,
    /// How to print the values
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        default_value = "text",
        conflicts_with = "explain"
    )]
    output: Format,
    #[command(flatten)]
    input: Input,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// YAML, which `helm -f` reads
    #[value(alias = "yaml")]
    Text,
    /// One line of JSON for each cluster
    Json,
}

pub async fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let workspace = Workspace::open(&args.input, global).await?;
    let entries = args.input.entries(&workspace.blueprint)?;
    for entry in &entries {
        let (desired, engine) = workspace.offline(entry).await?;
        if !desired.names().any(|name| name == args.addon) {
            return Err(blueprint::unknown("addon", &args.addon, desired.names()).into());
        }
        let addon = desired.addons.iter().find(|addon| addon.name == args.addon);
        let shown = match (addon, args.output) {
            (Some(addon), _) => show(&args, global, &engine, addon).await?,
            (None, Format::Text) => "# disabled\n".to_owned(),
            (None, Format::Json) => "null\n".to_owned(),
        };
        if entries.len() > 1 && args.output == Format::Text {
            writeln!(io::stdout(), "---\n# cluster: {}", entry.name)?;
        }
        write!(io::stdout(), "{shown}")?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn show(args: &Args, global: &Global, engine: &Engine, addon: &Addon) -> Result<String> {
    let layers = engine.layers(addon).await?;
    let defaults = if args.explain || layers.needs_defaults() {
        Some(engine.chart(addon).await?.defaults()?)
    } else {
        None
    };
    let merged = layers.finish(defaults.as_ref())?;
    if args.explain {
        let settings = merged.settings(defaults.as_ref());
        return Ok(settings
            .iter()
            .map(|setting| explain(setting, global.show_secrets))
            .collect());
    }
    let values = if global.show_secrets {
        merged.value
    } else {
        merged.hidden()
    };
    match args.output {
        Format::Text => yaml::to_string(&values),
        Format::Json => Ok(yaml::to_helm_json(&values)),
    }
}

fn explain(setting: &Setting, show_secrets: bool) -> String {
    let value = |origin: &Origin| {
        brief(if show_secrets {
            &origin.value
        } else {
            &origin.hidden
        })
    };
    let mut path = setting.path.to_string();
    if !show_secrets {
        path = Secrets::global().scrub(&path);
    }
    let mut text = format!("{path}: {}\n", value(&setting.origin));
    text += &match &setting.origin.span {
        Some(span) => format!("  set at {span}\n"),
        None => "  kept from the chart's defaults\n".to_owned(),
    };
    for earlier in &setting.overrode {
        let place = earlier
            .span
            .as_ref()
            .map_or("the chart's defaults".to_owned(), ToString::to_string);
        text += &format!("  overrides {} from {place}\n", value(earlier));
    }
    text
}

/// A value on one line. A list or a map is cut short, as its parts have lines of their own.
fn brief(value: &Value) -> String {
    const WIDTH: usize = 80;
    let text = value.to_string();
    match text.char_indices().nth(WIDTH) {
        Some((cut, _)) if !value.is_string() => format!("{}...", &text[..cut]),
        _ => text,
    }
}
