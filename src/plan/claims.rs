//! Finds objects that a release is about to make and that exist already.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::draft::Draft;
use super::live_crds::LiveCrds;
use super::{Action, Change, Effect, Planner, Step, Take};
use crate::cluster::{Crd, Detail, Live, Object};
use crate::patch::{ObjectId, Role, holds_data};
use crate::release::{KeepMark, holder};

enum Claim {
    Needless,
    Take,
    Terminating,
    Unchecked(String),
    Refused(String),
}

impl<'a> Planner<'a> {
    /// Turns an install that reuses the objects of a removed release into a move from it.
    pub(super) async fn find_renames(
        &self,
        drafts: &mut [Draft<'a>],
        removals: &mut Vec<Step<'a>>,
        live_crds: &LiveCrds,
    ) -> Result<()> {
        for draft in drafts
            .iter_mut()
            .filter(|draft| matches!(draft.step.action, Action::Install | Action::Move))
        {
            let Some(deployment) = draft.step.deployment.take() else {
                continue;
            };
            let ids: BTreeSet<_> = deployment
                .rendered
                .objects
                .iter()
                .map(|object| &object.id)
                .filter(|id| !holds_data(id))
                .collect();
            let is_reused = |step: &mut Step<'_>| {
                step.action == Action::Remove
                    && step
                        .current
                        .iter()
                        .flat_map(|old| &old.payload.objects)
                        .any(|object| ids.contains(&object.id))
            };
            let renamed: Vec<_> = removals
                .extract_if(.., is_reused)
                .filter_map(|step| step.current)
                .collect();
            if !renamed.is_empty() {
                draft.step.replaces.extend(renamed);
                draft.deploy(Vec::new());
                let changes = self.changes(draft, &deployment.rendered, live_crds).await?;
                draft
                    .step
                    .changes
                    .retain(|change| change.role == Role::Crd && change.after.is_some());
                draft.step.changes.extend(changes);
            }
            draft.step.deployment = Some(deployment);
        }
        Ok(())
    }

    /// Notes what each release takes over, and refuses what Helm would refuse midway.
    pub(super) async fn claim(
        &self,
        drafts: &mut [Draft<'a>],
        removals: &[Step<'a>],
    ) -> Result<()> {
        let snapshot = self
            .cluster
            .read(
                drafts.iter().flat_map(|draft| newcomers(&draft.step)),
                Detail::Metadata,
            )
            .await?;
        let steps = drafts.iter().map(|draft| &draft.step).chain(removals);
        let is_leaving = |change: &&Change| {
            matches!(
                change.effect,
                Effect::Deleted | Effect::Kept | Effect::Purged
            )
        };
        let leaving: BTreeSet<_> = steps
            .flat_map(|step| &step.changes)
            .filter(is_leaving)
            .map(|change| change.id.clone())
            .collect();
        let mut makers = HashMap::new();
        for draft in drafts {
            let mut claims = Vec::new();
            for Object { id, .. } in newcomers(&draft.step) {
                let live = snapshot.get(id);
                let claim = match (makers.insert(id.clone(), draft.addon), &live) {
                    (Some(other), _) if other.name != draft.addon.name => Claim::Refused(format!(
                        "{id} is also made by the addon `{}`\nhint: turn it off in one of them, or delete it there with a patch",
                        other.name
                    )),
                    // bctl may create it first, as the release's namespace.
                    (_, Live::Absent) if id.kind == "Namespace" => Claim::Take,
                    (_, Live::Absent) => Claim::Needless,
                    // Helm looks for itself, and refuses what is not the release's.
                    (_, Live::Unreadable(why)) => {
                        Claim::Unchecked(format!("{id} was not checked for an owner: {why}"))
                    }
                    (_, Live::Present(live)) if Object::is_terminating(live) => Claim::Terminating,
                    (_, Live::Present(live)) => {
                        self.judge(&draft.step, id, live, leaving.contains(id))
                            .await?
                    }
                };
                let from = if let Live::Present(live) = &live {
                    holder(live)
                } else {
                    None
                };
                claims.push((
                    Take {
                        id: id.clone(),
                        from,
                    },
                    claim,
                ));
            }
            for (take, claim) in claims {
                match (claim, &mut draft.step.deployment) {
                    (Claim::Take, Some(deployment)) => deployment.takes.push(take),
                    (Claim::Terminating, _) => draft.step.terminating.push(take.id),
                    (Claim::Unchecked(note), _) => draft.step.notes.push(note),
                    (Claim::Refused(why), _) if draft.fault.is_none() => {
                        draft.fault = Some(anyhow!(why).into())
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    async fn judge(
        &self,
        step: &Step<'_>,
        id: &ObjectId,
        live: &Value,
        is_leaving: bool,
    ) -> Result<Claim> {
        let Some(holder) = holder(live) else {
            return Ok(
                if self.intent.adopt || Crd::is(id) || id.kind == "Namespace" {
                    Claim::Take
                } else {
                    Claim::Refused(format!(
                        "{id} exists and belongs to no release\nhint: take it over with --adopt, or delete it"
                    ))
                },
            );
        };
        Ok(if holder == step.release {
            Claim::Needless
        } else if is_leaving || step.replaces.iter().any(|old| old.release.name == holder) {
            Claim::Take
        } else if self.records.still_holds(&holder, id).await? {
            Claim::Refused(format!(
                "{id} belongs to the release {holder}\nhint: take it out of that release first, or turn it off in this addon"
            ))
        } else if self.intent.adopt || holds_data(id) || KeepMark::of(live) != KeepMark::None {
            Claim::Take
        } else {
            Claim::Refused(format!(
                "{id} was left by the release {holder}\nhint: take it over with --adopt, or delete it"
            ))
        })
    }
}

/// The objects that the release's own stored manifest lacks.
fn newcomers<'s>(step: &'s Step<'_>) -> impl Iterator<Item = &'s Object> {
    let current = step
        .current
        .iter()
        .filter(|current| current.release.was_ever_deployed());
    let own: BTreeSet<_> = current
        .flat_map(|current| &current.payload.objects)
        .map(|object| &object.id)
        .collect();
    step.deployment
        .iter()
        .flat_map(|deployment| &deployment.rendered.objects)
        .filter(move |object| !own.contains(&object.id))
}
