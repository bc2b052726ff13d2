//! Puts off the check of an addon that needs what a dependency has yet to create.

use futures::future::join_all;

use super::draft::{Cure, Draft};
use super::foresight::{graph, upstream};
use super::{Action, Planner, Reason, Step};
use crate::patch::ObjectId;

impl<'a> Planner<'a> {
    /// Marks such steps as "known after", and reads what is known of their inputs.
    pub(super) async fn defer(&self, drafts: &mut [Draft<'a>]) {
        let graph = graph(drafts);
        for index in 0..drafts.len() {
            let (earlier, [draft, ..]) = drafts.split_at_mut(index) else {
                continue;
            };
            let (cure, sources) = (draft.cure(), draft.addon.cluster_sources());
            if cure == Cure::Nothing && (sources.is_empty() || !draft.is_sound()) {
                continue;
            }
            let upstream = upstream(&graph, &draft.addon.name);
            let awaited = earlier
                .iter()
                .map(|draft| &draft.step)
                .filter(|step| upstream.contains(step.addon.as_str()))
                .filter(|step| may_cure(step, cure) || may_write(step, &sources));
            put_off(draft, awaited.map(|step| step.addon.clone()).collect());
        }
        let unread = drafts
            .iter_mut()
            .filter(|draft| draft.recipe.is_none() && !draft.step.known_after.is_empty());
        join_all(unread.map(
            async |draft| match self.engine.recipe_so_far(draft.addon).await {
                Ok(recipe) => draft.recipe_so_far = Some(recipe),
                Err(error) => draft.fault = Some(error.into()),
            },
        ))
        .await;
    }
}

fn may_cure(step: &Step<'_>, cure: Cure) -> bool {
    match cure {
        Cure::Nothing => false,
        // The APIs in its chart were foreseen, but an operator may add its own once it runs.
        Cure::Api => {
            matches!(step.action, Action::Install | Action::Wait) || !step.known_after.is_empty()
        }
        Cure::Object | Cure::Source => step.action.is_change() || step.action == Action::Wait,
    }
}

fn may_write(step: &Step<'_>, sources: &[ObjectId]) -> bool {
    let changed = step.changes.iter().map(|change| &change.id);
    let mut written = changed.chain(step.drift.iter().map(|drift| &drift.id));
    !sources.is_empty()
        && step.action.is_change()
        && (!step.known_after.is_empty() || written.any(|id| sources.contains(id)))
}

fn put_off(draft: &mut Draft<'_>, awaited: Vec<String>) {
    if awaited.is_empty() {
        return;
    }
    if !draft.step.action.deploys() || draft.step.reasons.is_empty() {
        draft.deploy(vec![Reason::SourceChanging]);
    }
    let step = &mut draft.step;
    // It may be a plain mistake, which a reviewer can tell and bctl cannot.
    if let Some(fault) = draft
        .fault
        .take()
        .filter(|fault| fault.cure != Cure::Source)
    {
        let said = format!("{:#}", fault.error);
        step.notes.push(format!(
            "does not render yet: {}",
            said.lines().next().unwrap_or_default()
        ));
    }
    (step.deployment, step.stamp, step.known_after) = (None, None, awaited);
    (step.changes, step.crds) = (Vec::new(), Vec::new());
}
