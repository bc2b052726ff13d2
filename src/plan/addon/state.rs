//! Whether a release is as its addon wants it, by the cheapest check that settles that.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::lookups::{self, LookupCheck};
use super::{PlanContext, Subject, Verdict};
use crate::object::{Object, Role, differing};
use crate::plan::{Facts, Reason, change};
use crate::release::{Payload, RevisionLabels, StoredRelease};
use crate::render::{Generated, PreparedChart, RenderOptions, Rendered, Repeat};
use crate::resolve::Addon;

pub enum ReleaseState {
    Suspended(StoredRelease),
    /// Helm must make a revision.
    Outdated(Vec<Reason>),
    AsWanted(StoredRelease, Proof),
}

/// How a release is known to be as wanted.
pub enum Proof {
    /// With a note on what they could not tell.
    Labels(Box<RevisionLabels>, Option<String>),
    /// With the reason why the objects were compared, if they were.
    Rendering(Arc<Rendered>, Option<Reason>),
}

pub fn of(cx: &PlanContext<'_>, subject: &Subject<'_>) -> Result<ReleaseState> {
    // Only `--adopt` ends another owner's suspension, since nobody is asked about `adopt: true`.
    let is_suspended = |old: &&StoredRelease| {
        old.release.is_suspended()
            && (!cx.goal.intent.adopt || old.release.owner_labels_of(&cx.goal.site.owner).is_some())
    };
    if let Some(suspended) = subject.from.all().find(is_suspended) {
        return Ok(ReleaseState::Suspended(suspended.clone()));
    }
    let (verdict, current) = match (subject.verdict(cx)?, &subject.from.current) {
        (verdict, Some(_)) if cx.goal.intent.regenerate.contains(&subject.addon.name) => {
            let others = if let Verdict::Deploy(reasons) = verdict {
                reasons
            } else {
                Vec::new()
            };
            return Ok(ReleaseState::Outdated(
                [others, vec![Reason::Regenerate]].concat(),
            ));
        }
        (Verdict::Deploy(reasons), _) => return Ok(ReleaseState::Outdated(reasons)),
        (verdict, Some(current)) if subject.from.replaced.is_empty() => (verdict, current),
        _ => return Ok(ReleaseState::Outdated(Vec::new())),
    };
    let has_touched_crds = subject.watched().is_some()
        && cx
            .crds
            .any_touched(&current.release, subject.addon.options.crds)?;
    let compared = match (lookups::check(cx.facts, subject)?, verdict) {
        (_, Verdict::Compare(reason)) if reason != Reason::Rerender => Some(reason),
        (LookupCheck::Changed, _) => Some(Reason::LookupsChanged),
        (_, Verdict::Compare(reason)) => Some(reason),
        (check, Verdict::Trusted(labels)) if !has_touched_crds => {
            let note = match check {
                LookupCheck::Unchecked(why) => {
                    Some(format!("what its chart looks up was not checked: {why}"))
                }
                _ => None,
            };
            let proof = Proof::Labels(labels, note);
            return Ok(ReleaseState::AsWanted(current.clone(), proof));
        }
        _ => None,
    };
    let options = lookups::as_stored(subject);
    let rendered = lookups::rendered_for_labels(cx.facts, subject.addon, &subject.from, options)?;
    Ok(match compared {
        Some(reason) if !is_as_stored(cx.facts, subject.addon, &current.payload, &rendered)? => {
            ReleaseState::Outdated(vec![reason])
        }
        compared => ReleaseState::AsWanted(current.clone(), Proof::Rendering(rendered, compared)),
    })
}

fn is_as_stored(
    facts: &Facts<'_>,
    addon: &Addon,
    stored: &Payload,
    rendered: &Rendered,
) -> Result<bool> {
    let (PreparedChart { chart, values, .. }, none) = (&*rendered.chart, json!({}));
    let [was, is] = [&stored.values, &values.value].map(|it| if it.is_null() { &none } else { it });
    let has_same_inputs = stored.chart == chart.name()
        && stored.version == chart.version()
        && differing(was, is).is_empty();
    Ok(has_same_inputs && is_alike(facts, addon, &stored.objects, rendered)?)
}

/// Whether a rendering gives these objects, leaving aside what differs on every render.
pub fn is_alike(
    facts: &Facts<'_>,
    addon: &Addon,
    objects: &[Object],
    rendered: &Rendered,
) -> Result<bool> {
    let changes = change::between(objects, &rendered.objects, Role::Resource);
    let explains = |generated: &Generated| changes.iter().all(|it| it.is_only(generated));
    let mut generated = Generated::default();
    if !changes.is_empty() {
        generated.add(
            rendered,
            &*facts.repeated(addon, rendered, Repeat::InAnotherSecond)??,
        );
    }
    if !explains(&generated) && rendered.chart.traits.looks_up && rendered.is_from_server() {
        // What is random while `lookup` finds nothing was so at the install, and is stored so.
        // A chart may refuse to render without what it looks up.
        if let Ok(first) = facts.rendered(addon, &RenderOptions::default())?
            && let Ok(second) = facts.repeated(addon, &first, Repeat::InAnotherSecond)?
        {
            generated.add(&first, &second);
        }
    }
    Ok(explains(&generated))
}
