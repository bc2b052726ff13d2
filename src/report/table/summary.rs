//! Words for what a step means.

use console::truncate_str;

use super::count;
use crate::plan::{ActionKind, RiskKind, VersionStep};
use crate::report::table::{Phrase, Tone};
use crate::report::view::{EffectView, NameView, StepView, SummaryView};

/// Unless all is asked for, a list names this many, and counts the rest.
const NAMED: usize = 4;

/// A new addon's images, and a chart's notes, share lines of about this width.
const SHARED_LINE: usize = 240;

/// Of a chart's notes, these kinds come first.
const NOTE_KINDS: [&str; 5] = ["breaking", "security", "removed", "deprecated", "changed"];

/// `major step; app 1.2 → 1.3`
pub fn versions(summary: &SummaryView) -> Vec<String> {
    let mark = |step| match step {
        VersionStep::Major => "major step",
        VersionStep::Downgrade => "downgrade",
    };
    let app = match (&summary.old_app_version, &summary.new_app_version) {
        (Some(old), Some(new)) if old != new => Some(format!(
            "app {old} → {new}{}",
            String::from_iter(
                summary
                    .app_version_step
                    .map(|it| format!(" ({})", mark(it)))
            )
        )),
        (None, Some(new)) => Some(format!("app {new}")),
        _ => None,
    };
    summary
        .version_step
        .map(|it| mark(it).to_uppercase())
        .into_iter()
        .chain(app)
        .collect()
}

/// What may go wrong, which leads.
pub fn warnings(step: &StepView, verbose: bool) -> Vec<Phrase> {
    let summary = &step.summary;
    let mut lines = Vec::from_iter(
        summary
            .deprecated
            .then(|| "the chart is deprecated".to_owned()),
    );
    let unread = Vec::from_iter(
        summary
            .unread_values
            .iter()
            .map(|it| format!("{} ({})", it.path, it.place)),
    );
    lines.extend(
        (!unread.is_empty()).then(|| format!("the new chart does not read {}", unread.join(", "))),
    );
    for risks in summary.risks.chunk_by(|a, b| a.risk == b.risk) {
        let lead = match risks[0].risk {
            RiskKind::Rbac => "RBAC widens",
            RiskKind::HostAccess => "new privileges or host access",
            RiskKind::Webhook => "new webhooks",
            RiskKind::NetworkPolicy => "new network policies",
            RiskKind::PublicService => "becomes public",
            RiskKind::DroppedFields => "dropped fields",
        };
        let verb = if risks[0].risk == RiskKind::DroppedFields {
            " drops"
        } else {
            ":"
        };
        let objects = risks.iter().map(|it| {
            format!(
                "{}{verb} {}",
                it.name.seen_from(&step.namespace),
                some(it.details.clone(), ", ", NAMED - 1, verbose)
            )
        });
        lines.push(format!(
            "{lead}: {}",
            some(objects.collect(), "; ", NAMED - 1, verbose)
        ));
    }
    lines.into_iter().map(|it| Tone::Warning.of(it)).collect()
}

/// What happens.
pub fn effects(step: &StepView, verbose: bool) -> Vec<Phrase> {
    let (summary, name) = (&step.summary, |it: &NameView| it.seen_from(&step.namespace));
    let shown = |image: &String| match image.split_once("@sha256:") {
        Some((name, digest)) if !verbose => format!("{name}@sha256:{digest:.12}…"),
        _ => image.clone(),
    };
    let mut lines = Vec::from_iter(summary.images.iter().filter_map(|it| {
        Some(format!(
            "image {} → {}",
            shown(it.old.as_ref()?),
            shown(it.new.as_ref()?)
        ))
    }));
    let come = summary
        .images
        .iter()
        .filter(|it| it.old.is_none())
        .flat_map(|it| &it.new);
    let gone = summary
        .images
        .iter()
        .filter(|it| it.new.is_none() && step.action != ActionKind::Remove)
        .flat_map(|it| &it.old);
    lines.extend(share_lines("new images:", come.map(shown), ", "));
    lines.extend(share_lines("images that go:", gone.map(shown), ", "));
    lines.extend(share_lines(
        "restarts",
        summary.restarts.iter().map(name),
        ", ",
    ));

    // A hook's account and role are no news.
    let (running, others): (Vec<_>, Vec<_>) = summary
        .hooks
        .iter()
        .partition(|it| verbose || matches!(&*it.name.kind, "Job" | "Pod"));
    let hooks = match running.is_empty() {
        true => some(
            others
                .iter()
                .map(|it| format!("{} ({})", name(&it.name), it.event))
                .collect(),
            ", ",
            NAMED,
            verbose,
        ),
        false => Vec::from_iter(
            running
                .iter()
                .map(|it| format!("{} ({})", name(&it.name), it.event)),
        )
        .join(", "),
    };
    lines.extend((!hooks.is_empty()).then(|| format!("runs hooks: {hooks}")));
    let created = Vec::from_iter(
        summary
            .counts
            .iter()
            .filter(|it| it.effect == EffectView::Create)
            .map(|it| of_kind(it.count, &it.kind)),
    );
    lines.extend((!created.is_empty()).then(|| format!("creates {}", created.join(", "))));
    lines.into_iter().map(|it| Tone::Plain.of(it)).collect()
}

pub fn change_notes(summary: &SummaryView, verbose: bool) -> Vec<Phrase> {
    let mut notes = Vec::from_iter(&summary.change_notes);
    let rank = |kind: Option<&str>| {
        NOTE_KINDS
            .iter()
            .position(|it| Some(*it) == kind)
            .unwrap_or(NOTE_KINDS.len())
    };
    if !verbose {
        notes.sort_by_key(|it| {
            rank(if it.description.to_lowercase().contains("breaking") {
                Some("breaking")
            } else {
                it.kind.as_deref()
            })
        });
    }
    let texts = Vec::from_iter(notes.iter().map(|it| {
        let text = format!(
            "{}{}: {}",
            it.version,
            String::from_iter(it.kind.iter().map(|it| format!(" {it}"))),
            it.description
        );
        truncate_str(
            &text,
            if verbose { usize::MAX } else { SHARED_LINE / 2 },
            "…",
        )
        .into_owned()
    }));
    let mut lines = Vec::from_iter(texts.iter().map(|it| format!("chart note: {it}")));
    if !verbose {
        let mut room = 2 * SHARED_LINE - SHARED_LINE / 2;
        let fitting = texts
            .iter()
            .take_while(|it| {
                room.checked_sub(it.len())
                    .inspect(|left| room = *left)
                    .is_some()
            })
            .count()
            .max(1);
        let more = (texts.len() > fitting).then(|| {
            format!(
                "{} (-v shows them)",
                count(texts.len() - fitting, "more note")
            )
        });
        lines = share_lines(
            "chart notes:",
            texts.into_iter().take(fitting).chain(more),
            "; ",
        );
    }
    lines.into_iter().map(|it| Tone::Faint.of(it)).collect()
}

fn some(mut items: Vec<String>, separator: &str, most: usize, verbose: bool) -> String {
    if items.len() > most + 1 && !verbose {
        let more = items.split_off(most).len();
        items.push(format!("and {more} more"));
    }
    items.join(separator)
}

fn share_lines(lead: &str, items: impl Iterator<Item = String>, separator: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for item in items {
        match lines
            .last_mut()
            .filter(|it| it.len() + item.len() <= SHARED_LINE)
        {
            Some(line) => line.extend([separator, &item]),
            None => lines.push(format!("{lead} {item}")),
        }
    }
    lines
}

fn of_kind(number: usize, kind: &str) -> String {
    match kind {
        "CustomResourceDefinition" => count(number, "CRD"),
        _ if number == 1 || kind == "Endpoints" => format!("{number} {kind}"),
        _ if kind.ends_with('s') => format!("{number} {kind}es"),
        _ if kind.ends_with("cy") => format!("{number} {}ies", kind.trim_end_matches('y')),
        _ => count(number, kind),
    }
}
