//! Words for how each addon is doing.

use super::objects::DriftWording;
use super::{KEPT_HINT, Row, Table, count, tally};
use crate::report::style::{Phrase, Tone};
use crate::report::view::{KeptView, StatusView};
use crate::status::AddonHealth;

pub fn table(addons: &[StatusView], kept: &[KeptView], verbose: bool) -> Table {
    let healths = addons
        .iter()
        .map(|it| (it.health as u8, health(it.health).1));
    let mut parts = tally(healths);
    let has_drifted = |it: &&StatusView| it.drift.as_ref().is_some_and(|drift| !drift.is_empty());
    parts.extend(tally(
        addons.iter().filter(has_drifted).map(|_| ((), "drifted")),
    ));
    let is_well = addons.iter().all(|it| it.health == AddonHealth::Healthy);
    let tone = if is_well { Tone::Strong } else { Tone::Alarm };
    Table {
        columns: &["Addon", "Namespace", "Chart", "Rev", "Health", "Drift"],
        needs_header: true,
        spare_column: Some(1),
        rows: addons
            .iter()
            .map(|addon| row(addon, verbose))
            .chain(kept.iter().map(kept_row))
            .collect(),
        hints: Vec::from_iter(kept.first().map(|_| KEPT_HINT.to_owned())),
        summary: match addons {
            [] => tone.of("No addon to show"),
            _ => tone.of(parts.join(", ")),
        },
        ..Table::default()
    }
}

pub fn health(condition: AddonHealth) -> (Tone, &'static str) {
    match condition {
        AddonHealth::Healthy => (Tone::Good, "healthy"),
        AddonHealth::NotReady => (Tone::Bad, "not ready"),
        AddonHealth::Pending => (Tone::Changed, "pending"),
        AddonHealth::Failed => (Tone::Alarm, "failed"),
        AddonHealth::NotInstalled => (Tone::Changed, "not installed"),
        AddonHealth::NotOwned => (Tone::Warning, "not owned"),
    }
}

fn row(status: &StatusView, verbose: bool) -> Row {
    let or_dash = |text: Option<String>| text.map_or(Tone::Faint.of("-"), |it| Tone::Plain.of(it));
    let chart = status.chart.as_ref().map(|chart| match &status.version {
        Some(version) => format!("{chart} {version}"),
        None => chart.clone(),
    });
    let (tone, word) = health(status.health);
    let drift = match status.drift.as_deref() {
        Some([]) if status.crds_touched => Tone::Warning.of("maybe"),
        Some([]) => Tone::Plain.of("none"),
        Some(drift) => Tone::Warning.of(count(drift.len(), "object")),
        None => or_dash(None),
    };
    Row {
        cells: vec![
            Tone::Strong.of(&status.name),
            Tone::Plain.of(&status.namespace),
            or_dash(chart),
            or_dash(status.revision.map(|number| number.to_string())),
            tone.of(word),
            drift,
        ],
        facts: facts(status, verbose),
        is_urgent: status.health != AddonHealth::Healthy,
        ..Row::default()
    }
}

fn kept_row(kept: &KeptView) -> Row {
    let dash = || Tone::Faint.of("-");
    let names = Vec::from_iter(kept.objects.iter().map(|it| it.seen_from(&kept.namespace)));
    let (addon, namespace) = (
        Tone::Strong.of(&kept.addon),
        Tone::Plain.of(&kept.namespace),
    );
    let state = Tone::Guide.of("kept");
    Row {
        cells: vec![addon, namespace, dash(), dash(), state, dash()],
        facts: vec![Tone::Guide.of(names.join(", "))],
        ..Row::default()
    }
}

pub fn facts(status: &StatusView, verbose: bool) -> Vec<Phrase> {
    let wording = DriftWording {
        home: &status.namespace,
        is_repaired: false,
        verbose,
    };
    let mut facts = Vec::from_iter(status.troubles.iter().map(|it| Tone::Bad.of(it)));
    facts.extend(wording.tell(status.drift.as_deref().unwrap_or_default()));
    if status.crds_touched {
        facts.push(Tone::Warning.of("a CRD was written to or deleted; `bctl plan` compares it"));
    }
    if status.suspended {
        facts.push(Tone::Changed.of(format!("suspended until `bctl resume {}`", status.name)));
    }
    if let Some(why) = &status.unwanted {
        let consequence = if status.suspended {
            ""
        } else if status.is_disowned_next {
            ", so apply would disown it"
        } else if status.protected {
            ", but protected, so apply would stop"
        } else {
            ", so apply would remove it"
        };
        facts.push(Tone::Changed.of(format!("{why}{consequence}")));
    }
    facts
}
