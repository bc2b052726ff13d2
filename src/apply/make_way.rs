//! Clears what would make the server refuse an update: clashing fields, and objects that cannot change in place.

use anyhow::Result;
use futures::future::try_join_all;
use json_patch::jsonptr::PointerBuf;
use serde_json::{Value, json};

use super::Event;
use super::runner::{OnSignal, StepRunner};
use super::wait::Awaited;
use crate::object::managed_fields::in_served_version;
use crate::object::{ApplyMethod, Detail, HELM_MANAGER, Object, REPLACES};
use crate::plan::{PendingWrites, Recreation, Remedy};
use crate::release::{Edit, RawPayload, Release, RevisionFlag};

impl StepRunner<'_> {
    /// `revision` is the one whose manifest Helm patches from.
    pub(super) async fn make_way(
        &self,
        update: PendingWrites<'_>,
        release: Option<&Release>,
        revision: u32,
    ) -> Result<()> {
        if update.to.is_empty() {
            return Ok(());
        }
        let mut recreations = Vec::new();
        for remedy in self.replan.remedies(update).await? {
            match remedy {
                Remedy::RenameManagers(live) => {
                    self.cluster
                        .set_managers(&live.id, &in_served_version(&live.value))
                        .await?
                }
                Remedy::Yield(live, places) => {
                    self.take_fields(update, revision, &live, &places).await?
                }
                Remedy::Recreate(recreation) => recreations.push(*recreation),
            }
        }
        if recreations.is_empty() {
            return Ok(());
        }
        StepRunner {
            on_signal: OnSignal::Finish,
            ..*self
        }
        .recreate(&recreations, release)
        .await
    }

    /// Helm then removes them in the same write that sets the others, so no pod starts with half of the change.
    async fn take_fields(
        &self,
        update: PendingWrites<'_>,
        revision: u32,
        live: &Object,
        places: &[PointerBuf],
    ) -> Result<()> {
        let twin = |objects: &[Object]| objects.iter().find(|it| it.id == live.id).cloned();
        match (twin(update.from), twin(update.to)) {
            _ if update.method == ApplyMethod::ServerSide => {
                self.cluster
                    .set_managers(&live.id, &live.managers_yielding(places))
                    .await
            }
            (Some(original), _) => {
                let applied = original.with_fields_of(&live.value, places).value;
                let edit = |it: &Object| match it.id == live.id {
                    true => Edit::Carry {
                        rendered: Value::clone(&it.value),
                        applied: Value::clone(&applied),
                    },
                    false => Edit::Leave,
                };
                self.rewrite(update.release, revision, edit, &[]).await
            }
            // Helm removes nothing from an object that it takes over.
            (None, Some(object)) => {
                self.cluster
                    .patch(
                        &live.id,
                        &object.patch_from(&object.with_fields_of(&live.value, places)),
                        HELM_MANAGER,
                    )
                    .await
            }
            (None, None) => Ok(()),
        }
    }

    /// The successors are written into Helm's record first, so that the next run finishes what a dead one began.
    async fn recreate(&self, recreations: &[Recreation], release: Option<&Release>) -> Result<()> {
        self.say(&format!(
            "recreating {}",
            Vec::from_iter(recreations.iter().map(|it| it.live.id.to_string())).join(", ")
        ));
        let claims = recreations.iter().flat_map(|it| &it.growing_claims);
        try_join_all(claims.map(|it| self.cluster.merge(&it.id, &it.value, "bctl"))).await?;
        let successors = Vec::from_iter(recreations.iter().filter_map(|it| it.successor.clone()));
        if let Some(release) = release {
            if successors
                .iter()
                .any(|it| !it.replaced_replica_sets().is_empty())
            {
                // The next apply must wait, and end the old pods.
                self.records
                    .label(
                        &release.name,
                        release.latest.number,
                        [RevisionFlag::Ready.undone()],
                    )
                    .await?;
            }
            self.note_successors(release, &successors).await?;
        }
        try_join_all(recreations.iter().map(
            async |Recreation {
                       live,
                       propagation,
                       owned_claims,
                       successor,
                       ..
                   }| {
                if !owned_claims.is_empty() {
                    self.release_claims(&live.id, owned_claims).await?;
                }
                if let Some(successor) = successor {
                    self.label_old_pods(successor).await;
                }
                self.cluster.delete_with(&live.id, *propagation).await?;
                self.await_gone(vec![live.id.clone()]).await?;
                try_join_all(successor.iter().map(|it| self.create_successor(it))).await
            },
        ))
        .await?;
        try_join_all(release.map(|it| self.note_successors(it, &[])))
            .await
            .map(drop)
    }

    pub(super) async fn finish_recreation(
        &self,
        release: &Release,
        successors: &[Object],
    ) -> Result<()> {
        if successors.is_empty() {
            return Ok(());
        }
        self.await_gone(successors.iter().map(|it| it.id.clone()).collect())
            .await?;
        try_join_all(successors.iter().map(|it| self.create_successor(it))).await?;
        self.note_successors(release, &[]).await
    }

    async fn note_successors(&self, release: &Release, successors: &[Object]) -> Result<()> {
        let note = |payload: &mut RawPayload| {
            payload.set_successors(successors);
            Ok(())
        };
        self.records
            .edit(&release.name, release.base().number, note)
            .await
    }

    /// It may be there already, and so may the object that it was to replace.
    async fn create_successor(&self, successor: &Object) -> Result<()> {
        self.cluster
            .create(
                &successor.merged(&json!({"metadata": {"uid": null, "managedFields": null}})),
                HELM_MANAGER,
            )
            .await?;
        let Some(live) = self
            .cluster
            .metadata_of([&successor.id])
            .await?
            .pop()
            .filter(|it| it.uid() != successor.uid())
        else {
            return Ok(());
        };
        // Whoever creates an object holds all its fields, and an apply would then remove none of them.
        if let Some(entries) = successor.value["metadata"]["managedFields"].as_array() {
            self.cluster.set_managers(&live.id, entries).await?;
        }
        // So that they go with it, should it be deleted before it is ready.
        let owner = json!({"apiVersion": successor.api_version(), "kind": live.id.kind, "name": live.id.name, "uid": live.uid()});
        for id in successor.replaced_replica_sets() {
            self.cluster.add_owner(&id, &owner, "bctl").await?;
        }
        Ok(())
    }

    /// A Service's selector tends to change with its Deployment's, and must find the old pods until the new are ready.
    async fn label_old_pods(&self, successor: &Object) {
        let (sets, labels) = (
            successor.replaced_replica_sets(),
            &successor.value["spec"]["template"]["metadata"]["labels"],
        );
        let label = async {
            let apis = self.cluster.apis().await?;
            let Some(pods) = apis.preferred("", "Pod").filter(|_| !sets.is_empty()) else {
                return Ok(());
            };
            let is_old = |pod: &&Object| {
                pod.owner_references().iter().any(|it| {
                    sets.iter()
                        .any(|set| it["kind"] == *set.kind && it["name"] == *set.name)
                })
            };
            for pod in self
                .cluster
                .objects_of(pods, successor.id.namespace.as_deref(), Detail::Metadata)
                .await?
                .iter()
                .filter(is_old)
            {
                // With another value for a label that it has, it would leave its ReplicaSet.
                let mut all = labels.clone();
                json_patch::merge(&mut all, &pod.value["metadata"]["labels"]);
                if all != pod.value["metadata"]["labels"] {
                    self.cluster
                        .merge(&pod.id, &json!({"metadata": {"labels": all}}), "bctl")
                        .await?;
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = label.await {
            let warning = &format!(
                "a Service with the new labels will not find the old pods of {}: {error:#}",
                successor.id
            );
            (self.events)(Event::Warned {
                addon: self.addon,
                warning,
            });
        }
    }

    /// Those of these objects that were recreated, and whose old pods still run.
    pub(super) async fn overlapping(&self, objects: &[Object]) -> Result<Vec<Object>> {
        let mut live = self
            .cluster
            .existing(
                objects.iter().filter(|it| it.is("apps", "Deployment")),
                Detail::Metadata,
            )
            .await?;
        live.retain(|it| it.value["metadata"]["annotations"][REPLACES].is_string());
        Ok(live)
    }

    /// Ends their old pods once the new ones are ready, whether or not the addon waits otherwise.
    pub(super) async fn end_overlap(
        &self,
        deployments: &[Object],
        deadline: tokio::time::Instant,
    ) -> Result<()> {
        self.await_objects(deployments.iter().collect(), Awaited::Workloads, deadline)
            .await?;
        for deployment in deployments {
            // It adopts those that its new selector matches.
            let is_adopted = |it: &Object| {
                it.owner_references()
                    .iter()
                    .any(|owner| owner["controller"] == true)
            };
            for set in self
                .cluster
                .metadata_of(&deployment.replaced_replica_sets())
                .await?
                .iter()
                .filter(|it| !is_adopted(it))
            {
                self.cluster.delete(&set.id).await?;
            }
            self.cluster
                .merge(
                    &deployment.id,
                    &json!({"metadata": {"annotations": {REPLACES: null}}}),
                    "bctl",
                )
                .await?;
        }
        Ok(())
    }
}
