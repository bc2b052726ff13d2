//! A chart's hooks. Helm runs all of an operation's or none, so where anything must happen between them, or some have
//! run already, bctl runs them, by Helm's rules.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::runner::StepRunner;
use super::wait::Awaited;
use crate::object::{DeletePolicy, HELM_MANAGER, HOOK, Object, ObjectId, holds_data, hooks_for};
use crate::release::{Payload, RawPayload, Revision, RevisionFlag};

/// The hooks of one event.
#[derive(Debug, Clone)]
pub struct HookPhase {
    pub event: &'static str,
    /// In order.
    pub hooks: Vec<Object>,
    pub succeeded: BTreeSet<ObjectId>,
}

impl HookPhase {
    pub fn new(event: &'static str, all: &[Object]) -> Self {
        let hooks = hooks_for(all, event).into_iter().cloned().collect();
        Self {
            event,
            hooks,
            succeeded: BTreeSet::new(),
        }
    }

    /// What a revision has yet to run once its workloads are ready.
    pub fn owed_by(revision: &Revision, payload: &Payload) -> Option<Self> {
        let event = ["post-install", "post-upgrade"]
            .into_iter()
            .find(|it| revision.has(flag_for(it)))?;
        let succeeded = payload
            .succeeded_hooks
            .iter()
            .map(|(id, _)| id.clone())
            .collect();
        Some(Self {
            succeeded,
            ..Self::new(event, &payload.hooks)
        })
    }

    pub fn flag(&self) -> RevisionFlag {
        flag_for(self.event)
    }

    pub fn is_done(&self) -> bool {
        self.hooks.iter().all(|it| self.succeeded.contains(&it.id))
    }
}

fn flag_for(event: &str) -> RevisionFlag {
    match event {
        "post-install" => RevisionFlag::OwesPostInstall,
        _ => RevisionFlag::OwesPostUpgrade,
    }
}

impl StepRunner<'_> {
    /// Runs those that have not succeeded. With a `revision`, each success is noted in its record, for a later run.
    pub(super) async fn run_hooks(&self, phase: &HookPhase, revision: Option<u32>) -> Result<()> {
        if phase.is_done() {
            return Ok(());
        }
        for (at, hook) in phase.hooks.iter().enumerate() {
            // The others may have been cleaned away since, and a later hook may need them.
            if hook.runs_to_completion() && phase.succeeded.contains(&hook.id) {
                continue;
            }
            let started = Timestamp::now();
            if let Err(error) = self.run_hook(phase.event, hook).await {
                if !self.stop.is_cancelled() {
                    self.delete_hooks([hook], DeletePolicy::Failed).await?;
                    self.delete_hooks(&phase.hooks[..at], DeletePolicy::Succeeded)
                        .await?;
                }
                return Err(error);
            }
            if let Some(revision) = revision.filter(|_| hook.runs_to_completion()) {
                let note = |payload: &mut RawPayload| {
                    payload.set_hook_succeeded(&hook.id, started);
                    Ok(())
                };
                self.records.edit(self.release, revision, note).await?;
            }
        }
        self.delete_hooks(phase.hooks.iter().rev(), DeletePolicy::Succeeded)
            .await
    }

    async fn run_hook(&self, event: &str, hook: &Object) -> Result<()> {
        self.check_stop()?;
        self.say(&format!("running the {event} hook {}", hook.id));
        self.clear_hook_leftovers([hook]).await?;
        self.delete_hooks([hook], DeletePolicy::BeforeCreation)
            .await?;
        self.await_gone(vec![hook.id.clone()]).await?;
        let run = async {
            self.establish(vec![hook], HELM_MANAGER).await?;
            let awaited = Vec::from_iter(hook.runs_to_completion().then_some(hook));
            self.await_objects(awaited, Awaited::Hook, self.deadline())
                .await
        };
        run.await
            .with_context(|| format!("its {event} hook failed"))
    }

    async fn delete_hooks<'h>(
        &self,
        hooks: impl IntoIterator<Item = &'h Object>,
        policy: DeletePolicy,
    ) -> Result<()> {
        for hook in hooks.into_iter().filter(|it| policy.is_on(it)) {
            self.cluster.delete(&hook.id).await?;
        }
        Ok(())
    }

    /// Deletes what an earlier try left of hooks that Helm does not delete first, since it would fail on them for good.
    pub(super) async fn clear_hook_leftovers<'h>(
        &self,
        hooks: impl IntoIterator<Item = &'h Object>,
    ) -> Result<()> {
        let may_block = |it: &&Object| {
            let is_passing = it.runs_to_completion() || DeletePolicy::Succeeded.is_on(it);
            is_passing && !DeletePolicy::BeforeCreation.is_on(it) && !holds_data(&it.id)
        };
        let mut left = self
            .cluster
            .metadata_of(hooks.into_iter().filter(may_block).map(|it| &it.id))
            .await?;
        left.retain(|it| it.value["metadata"]["annotations"][HOOK].is_string());
        for hook in &left {
            self.cluster.delete(&hook.id).await?;
        }
        self.await_gone(left.into_iter().map(|it| it.id).collect())
            .await
    }
}
