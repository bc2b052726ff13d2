//! Finds, before anything changes, all that the cluster would refuse, and what must be recreated.

mod claims;
mod cures;
mod examiner;
mod permissions;
mod recreation;
mod writes;

use anyhow::Result;
use examiner::{Examination, Examiner, Refusal};
pub use examiner::{PendingWrites, Remedy, remedies};
pub use recreation::Recreation;
use serde_json::Value;

use super::addon::{PlanContext, Subject};
use super::crds::ComingCrd;
use crate::error::Diagnostic;
use crate::graph::Graph;
use crate::object::{ObjectId, Role, Write};
use crate::plan::{Change, Effect, NamespaceChange, Step, all};

/// Causes beyond this many, in one object, are only counted.
const NAMED_CAUSES: usize = 5;

/// The plan around the step that is checked.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub order: &'a Graph,
    pub crds: &'a [ComingCrd],
    pub namespaces: &'a [NamespaceChange],
}

/// Adds to the steps what it finds, and returns the refusals.
pub fn check(
    cx: &PlanContext<'_>,
    subjects: &[Subject<'_>],
    addons: &mut [Step],
    removals: &[Step],
    around: Surroundings<'_>,
) -> Result<Vec<Diagnostic>> {
    let facts = cx.facts;
    let examined = all(addons.iter().map(|step| {
        let examiner = Examiner {
            facts,
            release: &step.release,
            options: &step.options,
            crds: around.crds,
            is_rollback: false,
        };
        all(writes::of_step(facts, step)?
            .into_iter()
            .map(|(role, write)| Ok((examiner.examine(role, &write)?, role, write))))
    }))?;
    let mut faults = Vec::new();
    let mut permissions = Vec::from_iter(
        removals
            .iter()
            .map(|it| permissions::of_step(facts, it, &[], around.crds)),
    );
    for (at, examinations) in examined.into_iter().enumerate() {
        permissions.push(permissions::of_step(
            facts,
            &addons[at],
            &examinations,
            around.crds,
        ));
        let mut refusals = Vec::new();
        for (examination, role, write) in examinations {
            let examination = cures::reconsider(examination, &write.object, addons, at, around);
            let step = &mut addons[at];
            refusals.extend(note(step, examination, role, &write).map(|it| (write.object.id, it)));
        }
        faults.extend(
            describe(&addons[at], refusals)
                .into_iter()
                .flat_map(|it| subjects[at].addon.blame(it.into())),
        );
    }
    if cx.goal.intent.applies {
        faults.extend(permissions::lacking(facts, all(permissions)?.concat())?);
    }
    Ok(faults)
}

fn note(
    step: &mut Step,
    Examination {
        remedy,
        refusal,
        unchecked,
    }: Examination,
    role: Role,
    write: &Write,
) -> Option<Refusal> {
    let id = &write.object.id;
    let may_be_obstructed = remedy.is_some() || (unchecked.is_some() && write.live.is_some());
    if let Some(new) = step
        .new_release_mut()
        .filter(|_| may_be_obstructed && role == Role::Resource)
    {
        new.obstructed.insert(id.clone());
    }
    if let Some(why) = unchecked {
        step.unchecked
            .entry(why.to_string())
            .or_default()
            .push(id.clone());
    }
    match remedy {
        Some(Remedy::Recreate(recreation)) => {
            let effect = Effect::Recreated(recreation.why);
            match step
                .changes
                .iter_mut()
                .find(|it| it.id == *id && it.role == role)
            {
                Some(change) => change.effect = effect,
                None => step.changes.push(Change::bare(id.clone(), role, effect)),
            }
            step.notes.extend(recreation.notes);
            recreation
                .hazard
                .into_iter()
                .for_each(|it| step.add_hazard(it));
        }
        Some(Remedy::Yield(live, places)) => {
            let fields = Vec::from_iter(places.iter().map(|it| field_name(&live.value, it)));
            step.notes.push(format!(
                "{id} loses {}, which cannot stay beside what the chart sets",
                fields.join(", ")
            ));
        }
        Some(Remedy::RenameManagers(_)) | None => {}
    }
    refusal
}

/// `spec.containers[app].env[MODE].value`
fn field_name(mut node: &Value, place: &json_patch::jsonptr::Pointer) -> String {
    let mut name = String::new();
    for token in place.tokens() {
        let is_item = node.is_array();
        node = node
            .pointer(&format!("/{}", token.encoded()))
            .unwrap_or(&Value::Null);
        name += &match node["name"].as_str() {
            item if is_item => format!("[{}]", item.unwrap_or(&token.decoded())),
            _ => format!(".{}", token.decoded()),
        };
    }
    name.trim_start_matches('.').to_owned()
}

/// One fault for the addon, with a line for each cause.
fn describe(step: &Step, refusals: Vec<(ObjectId, Refusal)>) -> Option<Diagnostic> {
    refusals.first()?;
    let rendered = step.new_release().map(|it| &it.rendered);
    let (mut text, mut hints) = (
        "the cluster would refuse".to_owned(),
        indexmap::IndexSet::new(),
    );
    for (id, Refusal { causes, hint, .. }) in refusals {
        let template = String::from_iter(
            rendered
                .and_then(|it| it.template_of(&id))
                .map(|it| format!(" ({it})")),
        );
        let more = causes
            .len()
            .checked_sub(NAMED_CAUSES)
            .filter(|it| *it > 0)
            .map(|it| format!("and {it} more"));
        let lines = Vec::from_iter(
            causes
                .iter()
                .take(NAMED_CAUSES)
                .map(ToString::to_string)
                .chain(more),
        );
        text += &format!("\n  {id}{template}: {}", lines.join("\n    "));
        hints.insert(hint);
    }
    let fault = anyhow::Error::from(
        hints
            .into_iter()
            .fold(Diagnostic::new(text), Diagnostic::hint),
    );
    Some(Diagnostic::from_error(match rendered {
        Some(rendered) => rendered.chart.redact(fault, &rendered.objects),
        None => fault,
    }))
}
