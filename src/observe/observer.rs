//! Answers queries, all at once and in few requests.

use std::sync::Arc;

use anyhow::{Error, Result};
use futures::future::try_join_all;
use serde_json::Value;

use super::{ListQuery, Observed, Queries, find_drift};
use crate::cluster::Cluster;
use crate::object::{Detail, HELM_MANAGER, Object, Read};
use crate::release::{CrdHead, Digest, Owner, Records};

/// Reads one cluster for one owner.
#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub owner: &'a Owner,
    pub cluster: &'a Cluster,
    pub records: &'a Records,
}

impl Observer<'_> {
    pub async fn observe(self, queries: Queries, observed: &mut Observed) -> Result<()> {
        let Self {
            owner,
            cluster,
            records,
        } = self;
        let revisions = Vec::from_iter(queries.payloads);
        let subjects = Vec::from_iter(queries.drift.into_values());
        let list = async |query: ListQuery| {
            let listed = cluster
                .objects_of(&query.resource, query.namespace.as_deref(), query.detail)
                .await;
            let unreadable = |error: Error| Read::Unreadable(error.root_cause().to_string());
            anyhow::Ok((query, listed.map_or_else(unreadable, Read::Present)))
        };
        let dry_run = async |(id, object)| {
            anyhow::Ok((id, cluster.can_update_to(&object, HELM_MANAGER).await?))
        };
        let try_write = async |(key, write)| anyhow::Ok((key, cluster.try_write(&write).await?));
        let schema = async |api_version: String| {
            let document = cluster.openapi(&api_version).await?;
            anyhow::Ok((api_version, document))
        };
        let wanted = Vec::from_iter(queries.permissions);
        let objects = async {
            let mut answers = Vec::new();
            let wanted = |detail| {
                queries
                    .objects
                    .iter()
                    .filter(move |(key, _)| key.1 == detail)
            };
            let read = |detail| cluster.read(wanted(detail).map(|(_, object)| object), detail);
            let (heads, wholes) = tokio::try_join!(read(Detail::Metadata), read(Detail::Whole))?;
            for key @ (id, detail) in queries.objects.keys() {
                let snapshot = if *detail == Detail::Whole {
                    &wholes
                } else {
                    &heads
                };
                answers.push((
                    key.clone(),
                    snapshot
                        .get(id)
                        .map(|live| Object::with_id(id.clone(), live)),
                ));
            }
            Ok(answers)
        };
        let (
            releases,
            apis,
            payloads,
            kept,
            crds,
            objects,
            lists,
            drift,
            updatable,
            dry_runs,
            schemas,
            allowed,
        ) = tokio::try_join!(
            only_if(queries.releases, records.releases()),
            cluster.apis(),
            only_if(!revisions.is_empty(), records.payloads(owner, &revisions)),
            only_if(queries.kept, records.kept(owner)),
            only_if(queries.crds, cluster.crd_metadata()),
            objects,
            try_join_all(queries.lists.into_iter().map(list)),
            only_if(!subjects.is_empty(), find_drift(cluster, &subjects)),
            try_join_all(queries.updatable.into_iter().map(dry_run)),
            try_join_all(queries.dry_runs.into_iter().map(try_write)),
            try_join_all(queries.schemas.into_iter().map(schema)),
            only_if(!wanted.is_empty(), cluster.allows(&wanted)),
        )?;
        // One plan sees one API list, even if a step that runs meanwhile reads it again.
        observed.apis.get_or_insert(apis);
        observed.scope = cluster.scope().to_vec();
        if let Some(releases) = releases {
            observed.releases = Some(releases.into_iter().map(Arc::new).collect());
        }
        observed.payloads.extend(
            revisions
                .into_iter()
                .zip(payloads.into_iter().flatten().map(Arc::new)),
        );
        observed.kept = kept.or(observed.kept.take());
        if let Some(crds) = crds {
            let by_name = |head: Value| (Digest::of_text(CrdHead(&head).name()), head);
            observed.crds = Some(crds.map(|heads| heads.into_iter().map(by_name).collect()));
        }
        observed.objects.extend(objects);
        observed.lists.extend(lists);
        observed.drift.extend(
            subjects
                .into_iter()
                .map(|it| it.release)
                .zip(drift.into_iter().flatten()),
        );
        observed.updatable.extend(updatable);
        observed.dry_runs.extend(dry_runs);
        observed.schemas.extend(schemas);
        observed
            .permissions
            .extend(wanted.into_iter().zip(allowed.into_iter().flatten()));
        observed.record_resource = records.plural();
        Ok(())
    }
}

async fn only_if<T>(is_wanted: bool, read: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    if is_wanted {
        Box::pin(read).await.map(Some)
    } else {
        Ok(None)
    }
}
