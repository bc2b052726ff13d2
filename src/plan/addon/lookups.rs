//! Whether the objects that a chart reads with `lookup` are as they were when its release was rendered.
//!
//! The release's own objects do not count. A change in them is drift, and a chart that renders an object only while
//! it finds none would otherwise make and delete it in turn.

use std::sync::Arc;

use anyhow::Result;

use super::Subject;
use crate::plan::{Facts, Predecessors};
use crate::release::Digest;
use crate::render::{RenderOptions, Rendered, ServerUse};
use crate::resolve::Addon;

pub enum LookupCheck {
    Same,
    Changed,
    /// With the reason.
    Unchecked(String),
}

/// The options that give a release's stored objects again.
pub fn as_stored(subject: &Subject<'_>) -> RenderOptions {
    RenderOptions {
        // The stored objects of a first revision were rendered for an install.
        is_upgrade: subject.release().is_some_and(|it| it.latest.number > 1),
        server: ServerUse::ForLookupOrCapabilities,
        ..RenderOptions::default()
    }
}

/// Renders the chart if its release says that it looks beyond itself.
pub fn check(facts: &Facts<'_>, subject: &Subject<'_>) -> Result<LookupCheck> {
    let Some(stored) = subject.stored_lookups() else {
        return Ok(LookupCheck::Same);
    };
    // The release stays as it is, so this must not stop the run that would bring back what the chart lacks.
    Ok(match facts.rendered(subject.addon, &as_stored(subject))? {
        Err(error) => LookupCheck::Unchecked(error.faults.first_line()),
        Ok(it) if it.has_unevaluated_lookups() => {
            LookupCheck::Unchecked("Helm cannot render it on the server".into())
        }
        Ok(it) if it.lookups.is_some() && state(&it, &subject.from).as_ref() == Some(stored) => {
            LookupCheck::Same
        }
        Ok(_) => LookupCheck::Changed,
    })
}

/// A rendering whose [`state`] can be stored. What a chart looks up is read after it has rendered, and may have changed
/// in between. So it renders once more: a state older than the objects costs a comparison, and a newer one hides a change.
pub fn rendered_for_labels(
    facts: &Facts<'_>,
    addon: &Addon,
    from: &Predecessors,
    options: RenderOptions,
) -> Result<Arc<Rendered>> {
    let first = facts.rendered(addon, &options)??;
    let after_reading = state(&first, from).filter(|_| first.lookups.is_some());
    if after_reading.is_none() {
        return Ok(first);
    }
    let options = RenderOptions {
        after_reading,
        ..options
    };
    Ok(facts.rendered(addon, &options)??)
}

/// `None` if the chart looks up nothing outside its release.
pub fn state(rendered: &Rendered, from: &Predecessors) -> Option<Digest> {
    let Some(lookups) = &rendered.lookups else {
        return Some(Digest::of_text("not known"));
    };
    let stored = from.standing().map(|it| &it.payload);
    let stored = stored.flat_map(|it| it.objects.iter().chain(&it.hooks));
    let own = rendered.all().chain(stored).map(|it| &it.id).collect();
    (rendered.options.after_reading.clone()).or_else(|| lookups.digest(&own))
}
