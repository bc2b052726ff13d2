//! `bctl values`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use super::Global;
use super::input::BlueprintArgs;
use crate::render::ChartRenderer;
use crate::resolve::{Addon, Demand, Selection};
use crate::values::{Origin, Setting};
use crate::{blueprint, yaml};

/// Print the values that Helm is given for an addon
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bctl values grafana\n  bctl values grafana --cluster prod --explain"
)]
pub struct ValuesArgs {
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
    input: BlueprintArgs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// YAML, which `helm -f` reads
    #[value(alias = "yaml")]
    Text,
    /// One line of JSON for each cluster
    Json,
}

pub async fn run(args: ValuesArgs, global: &Global) -> Result<ExitCode> {
    let workspace = args.input.workspace(global).await?;
    let entries = args.input.entries(&workspace.blueprint)?;
    for entry in &entries {
        let (desired, renderer) = workspace
            .offline(entry, Demand::ContentOf(&Selection::of(&args.addon)))
            .await?;
        if !desired.names().any(|name| name == args.addon) {
            return Err(blueprint::unknown("addon", &args.addon, desired.names()).into());
        }
        let addon = desired.addons.iter().find(|addon| addon.name == args.addon);
        let shown = match (addon, args.output) {
            (Some(addon), _) => show(&args, global, &renderer, addon).await?,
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

async fn show(
    args: &ValuesArgs,
    global: &Global,
    renderer: &ChartRenderer,
    addon: &Addon,
) -> Result<String> {
    let (merged, defaults) = renderer.values(addon, args.explain).await?;
    if args.explain {
        let settings = merged.settings(defaults.as_ref());
        return Ok(settings
            .iter()
            .map(|setting| explain(setting, global))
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

fn explain(setting: &Setting, global: &Global) -> String {
    let value = |it: &Origin| {
        brief(if global.show_secrets {
            &it.value
        } else {
            &it.hidden
        })
    };
    let path = global.sanitizer().data(&setting.path.to_string());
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
