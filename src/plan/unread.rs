//! The values that were set, and that an upgrade's new chart does not read.

use std::sync::Arc;

use anyhow::Result;

use super::{Facts, Reason, RenderedRelease, Step, all, change};
use crate::error::Span;
use crate::object::Role;
use crate::render::{Generated, RenderOptions, Rendered, Repeat, Unnamed};
use crate::resolve::Addon;

/// A key with more values below it than this stands for them all.
const NAMED_VALUES: usize = 3;

/// How often the keys are halved in search of those that change something. Keys that are not told apart count as read.
const MOST_HALVINGS: usize = 5;

#[derive(Debug, Clone)]
pub struct UnreadValue {
    pub path: String,
    pub span: Span,
}

/// A value is unread if no template names it, and changing it changes nothing. The first alone would miss what a
/// chart looks up by a computed name, and the second alone would take a feature that is off for one that is gone.
pub fn values(facts: &Facts<'_>, addon: &Addon, step: &Step) -> Result<Vec<UnreadValue>> {
    let has_new_chart =
        step.reasons.contains(&Reason::Chart) || step.old_version() != step.new_version();
    let Some(RenderedRelease { rendered, .. }) = step
        .new_release()
        .filter(|_| has_new_chart && step.old_version().is_some())
    else {
        return Ok(Vec::new());
    };
    let unnamed = rendered.chart.unnamed_values();
    if unnamed.is_empty() {
        return Ok(Vec::new());
    }
    let (repeated, mut generated) = (
        facts.repeated(addon, rendered, Repeat::InAnotherSecond)??,
        Generated::default(),
    );
    generated.add(rendered, &repeated);
    let changes_nothing = |unnamed: &[Unnamed]| {
        let options = RenderOptions {
            perturbed: unnamed.iter().map(|it| it.keys.clone()).collect(),
            ..rendered.options.clone()
        };
        let is_alike = |other: Arc<Rendered>| {
            change::between(repeated.all(), other.all(), Role::Resource)
                .iter()
                .all(|it| it.is_only(&generated))
        };
        Ok(facts.rendered(addon, &options)?.is_ok_and(is_alike))
    };
    let (mut suspects, mut unread) = (vec![unnamed], Vec::new());
    for _ in 0..=MOST_HALVINGS {
        let verdicts = all(suspects.iter().map(|it| changes_nothing(it)))?;
        for (group, is_unread) in std::mem::take(&mut suspects).into_iter().zip(verdicts) {
            if is_unread {
                unread.extend(group);
            } else if group.len() > 1 {
                suspects.extend(group.chunks(group.len().div_ceil(2)));
            }
        }
    }
    Ok(unread
        .into_iter()
        .flat_map(|Unnamed { keys, values }| {
            let is_summed_up = values.len() > NAMED_VALUES;
            let shown = values
                .iter()
                .take(if is_summed_up { 1 } else { NAMED_VALUES });
            shown.map(move |(own, span)| UnreadValue {
                path: if is_summed_up { keys } else { own }.join("."),
                span: span.clone(),
            })
        })
        .collect())
}
