//! Reads and writes the Secrets or ConfigMaps in which Helm records releases.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Error, Result, bail};
use base64::prelude::*;
use futures::future::try_join_all;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::json;

use super::{LabelChanges, Owner, OwnerLabels, Payload, RawPayload, Release, Revision, Status};
use crate::cluster::{ApiError, Cluster, Request};
use crate::error::Diagnostic;
use crate::object::{Apis, Detail, Object, ObjectId, ReleaseName};

/// Up to this many payloads are fetched singly, which spares the download of all the others.
const FEW: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Driver {
    Secrets,
    ConfigMaps,
}

/// Helm's storage in one cluster.
#[derive(Clone)]
pub struct Records {
    pub(super) cluster: Cluster,
    pub(super) driver: Driver,
}

#[derive(Deserialize)]
struct Record {
    metadata: Metadata,
    #[serde(default)]
    data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    resource_version: String,
    #[serde(default)]
    uid: String,
    creation_timestamp: Option<jiff::Timestamp>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
struct Data {
    #[serde(default)]
    release: String,
}

impl Record {
    fn key(&self) -> Option<(ReleaseName, u32)> {
        let Metadata {
            namespace, labels, ..
        } = &self.metadata;
        let name = ReleaseName {
            namespace: namespace.clone(),
            name: labels.get("name")?.clone(),
        };
        Some((name, labels.get("version")?.parse().ok()?))
    }
}

impl Records {
    /// Uses the storage that `HELM_DRIVER` names, as Helm will.
    pub fn new(cluster: &Cluster) -> Result<Self> {
        let driver = match std::env::var("HELM_DRIVER").unwrap_or_default().as_str() {
            "" | "secret" | "secrets" => Driver::Secrets,
            "configmap" | "configmaps" => Driver::ConfigMaps,
            other => bail!(Diagnostic::new(format!("HELM_DRIVER={other} is not supported: bctl reads releases from Secrets or ConfigMaps")).hint("unset HELM_DRIVER, or set it to `secret` or `configmap`")),
        };
        Ok(Self {
            cluster: cluster.clone(),
            driver,
        })
    }

    /// Every release in the cluster's scope, whoever owns it.
    pub async fn releases(&self) -> Result<Vec<Release>> {
        let records = self.list_in_scope("owner=helm", Detail::Metadata).await.map_err(|error| {
            let needs_scope = error.is_forbidden() && !self.cluster.is_scoped();
                let fault = Diagnostic::from_error(Error::new(error).context("cannot list Helm's releases"));
                match needs_scope {
                    true => fault.hint("for an account that is limited to some namespaces, list them in `spec.scope`"),
                    false => fault,
                }
        })?;
        Ok(group(records))
    }

    pub async fn release(&self, name: &ReleaseName) -> Result<Option<Release>> {
        let selector = format!("owner=helm,name={}", name.name);
        let namespace = Some(name.namespace.as_str());
        let records = self.list(namespace, &selector, Detail::Metadata).await;
        Ok(group(records.with_context(|| format!("cannot read the history of {name}"))?).pop())
    }

    pub async fn payload(&self, name: &ReleaseName, revision: u32) -> Result<Payload> {
        let (record, apis) = tokio::try_join!(self.record(name, revision), self.cluster.apis())?;
        let (driver, name) = (self.driver, name.clone());
        tokio::task::spawn_blocking(move || driver.open(&record, &name, &apis)).await?
    }

    /// Every object that the release may have in the cluster, as its newest revision with that object has it.
    pub async fn standing_objects(&self, release: &Release) -> Result<Vec<Object>> {
        let payload = |revision: &Revision| self.payload(&release.name, revision.number);
        let payloads = try_join_all(release.standing().map(payload)).await?;
        Ok(Payload::objects_of(&payloads))
    }

    /// Whether a release still has an object. Its name stays on a kept object after it lets go.
    pub async fn still_holds(&self, name: &ReleaseName, id: &ObjectId) -> Result<bool> {
        if self.cluster.is_scoped() && !self.cluster.scope().contains(&name.namespace) {
            return Ok(true);
        }
        let Some(release) = self.release(name).await?.filter(|it| !it.is_uninstalled()) else {
            return Ok(false);
        };
        let objects = self.standing_objects(&release).await?;
        Ok(objects.iter().any(|it| it.id == *id))
    }

    /// The payloads of these revisions, in order. One list brings all that an owner has deployed.
    pub async fn payloads(
        &self,
        owner: &Owner,
        revisions: &[(ReleaseName, u32)],
    ) -> Result<Vec<Payload>> {
        let mut listed = HashMap::new();
        if revisions.len() > FEW {
            let selector = format!("owner=helm,status=deployed,{}", owner.selector());
            let records = self.list_in_scope::<Record>(&selector, Detail::Whole).await;
            let records = records.context("cannot read Helm's releases")?;
            listed.extend(records.into_iter().filter_map(|it| Some((it.key()?, it))));
        }
        let fetches = revisions.iter().map(|key| {
            let listed = listed.remove(key);
            async move {
                let record = match listed {
                    Some(record) => record,
                    None => self.record(&key.0, key.1).await?,
                };
                anyhow::Ok((key.0.clone(), record))
            }
        });
        let (records, apis) = tokio::try_join!(try_join_all(fetches), self.cluster.apis())?;
        let driver = self.driver;
        let open = move || {
            records
                .into_par_iter()
                .map(|(name, record)| driver.open(&record, &name, &apis))
                .collect()
        };
        tokio::task::spawn_blocking(open).await?
    }

    /// Rewrites a revision's payload, unless `edit` leaves it as it is.
    pub async fn edit(
        &self,
        name: &ReleaseName,
        revision: u32,
        mut edit: impl FnMut(&mut RawPayload) -> Result<()>,
    ) -> Result<()> {
        loop {
            let record = self.record(name, revision).await?;
            let mut payload = RawPayload::decode(&self.driver.unwrap(&record.data.release)?)?;
            let before = payload.0.clone();
            edit(&mut payload)?;
            if payload.0 == before {
                return Ok(());
            }
            let patch = json!({
                "metadata": {
                    "resourceVersion": record.metadata.resource_version,
                    "labels": {"status": payload.0["info"]["status"]},
                },
                "data": {"release": self.driver.wrap(payload.encode()?)},
            });
            let request = Request::merge(self.path(name, revision), &patch);
            match self.cluster.send(request.detail(Detail::Metadata)).await {
                Err(error) if error.is_conflict() => {}
                written => {
                    return written
                        .map(drop)
                        .with_context(|| cannot_write(name, revision));
                }
            }
        }
    }

    /// Changes a revision's labels, unless Helm has pruned it.
    pub async fn label(
        &self,
        name: &ReleaseName,
        revision: u32,
        changes: impl IntoIterator<Item = (String, Option<String>)>,
    ) -> Result<()> {
        let changes = LabelChanges::from_iter(changes);
        if changes.is_empty() {
            return Ok(());
        }
        let patch = json!({"metadata": {"labels": changes}});
        let request = Request::merge(self.path(name, revision), &patch).detail(Detail::Metadata);
        self.write(request, name, revision).await
    }

    /// Puts owner labels on every revision. The latest goes last, so that a run that dies midway is done again.
    pub async fn mark(&self, release: &Release, owner_labels: &OwnerLabels) -> Result<()> {
        self.relabel(release, |revision| owner_labels.onto(revision))
            .await
    }

    /// While it is suspended, apply leaves the release alone.
    pub async fn set_suspended(&self, release: &Release, suspended: bool) -> Result<()> {
        let labels = release
            .owner_labels()
            .with_context(|| format!("{} has no owner", release.name))?;
        self.mark(
            release,
            &OwnerLabels {
                suspended,
                ..labels
            },
        )
        .await
    }

    pub async fn disown(&self, release: &Release) -> Result<()> {
        self.relabel(release, Revision::disowned).await
    }

    /// Deletes one record.
    pub async fn forget_revision(&self, name: &ReleaseName, revision: u32) -> Result<()> {
        self.write(
            Request::delete(self.path(name, revision), &json!({})),
            name,
            revision,
        )
        .await
    }

    /// Deletes a release's history, and nothing that the release made.
    pub async fn forget(&self, release: &Release) -> Result<()> {
        let delete = |revision: &Revision| self.forget_revision(&release.name, revision.number);
        try_join_all(release.earlier.iter().map(delete)).await?;
        delete(&release.latest).await
    }

    async fn relabel(
        &self,
        release: &Release,
        changes: impl Fn(&Revision) -> LabelChanges,
    ) -> Result<()> {
        let label =
            |revision: &Revision| self.label(&release.name, revision.number, changes(revision));
        try_join_all(release.earlier.iter().map(label)).await?;
        label(&release.latest).await
    }

    async fn write(&self, request: Request, name: &ReleaseName, revision: u32) -> Result<()> {
        match self.cluster.send(request).await {
            Err(error) if !error.is_not_found() => Err(error).context(cannot_write(name, revision)),
            _ => Ok(()),
        }
    }

    async fn record(&self, name: &ReleaseName, revision: u32) -> Result<Record> {
        let request = Request::get(self.path(name, revision));
        let record = self.cluster.send(request).await.and_then(|it| it.json());
        record.with_context(|| format!("cannot read revision {revision} of {name}"))
    }

    pub(super) async fn list_in_scope<T: DeserializeOwned>(
        &self,
        selector: &str,
        detail: Detail,
    ) -> Result<Vec<T>, ApiError> {
        if !self.cluster.is_scoped() {
            return self.list(None, selector, detail).await;
        }
        let namespaces = self.cluster.scope().iter();
        let lists = namespaces.map(|namespace| self.list(Some(namespace), selector, detail));
        Ok(try_join_all(lists).await?.into_iter().flatten().collect())
    }

    async fn list<T: DeserializeOwned>(
        &self,
        namespace: Option<&str>,
        selector: &str,
        detail: Detail,
    ) -> Result<Vec<T>, ApiError> {
        let request = Request::get(self.collection(namespace)).query("labelSelector", selector);
        self.cluster.list(request, detail).await
    }

    /// The resource that holds the records.
    pub fn plural(&self) -> &'static str {
        match self.driver {
            Driver::Secrets => "secrets",
            Driver::ConfigMaps => "configmaps",
        }
    }

    pub(super) fn collection(&self, namespace: Option<&str>) -> String {
        let plural = self.plural();
        match namespace {
            Some(namespace) => format!("/api/v1/namespaces/{namespace}/{plural}"),
            None => format!("/api/v1/{plural}"),
        }
    }

    fn path(&self, name: &ReleaseName, revision: u32) -> String {
        let collection = self.collection(Some(&name.namespace));
        format!("{collection}/sh.helm.release.v1.{}.v{revision}", name.name)
    }
}

impl Driver {
    fn open(self, record: &Record, name: &ReleaseName, apis: &Apis) -> Result<Payload> {
        let payload = self
            .unwrap(&record.data.release)
            .and_then(|text| Payload::decode(&text, apis));
        // The cause may quote the manifest, whose secrets are not known yet.
        payload.map_err(|cause| {
            let cause = cause.to_string();
            let first_line = cause.lines().next().unwrap_or_default();
            anyhow::anyhow!("Helm's record of {name} is damaged: {first_line}")
        })
    }

    pub(super) fn kind(self) -> &'static str {
        match self {
            Self::Secrets => "Secret",
            Self::ConfigMaps => "ConfigMap",
        }
    }

    /// A Secret adds a layer of base64.
    pub(super) fn unwrap(self, field: &str) -> Result<Vec<u8>> {
        match self {
            Self::Secrets => Ok(BASE64_STANDARD.decode(field)?),
            Self::ConfigMaps => Ok(field.into()),
        }
    }

    pub(super) fn wrap(self, text: String) -> String {
        match self {
            Self::Secrets => BASE64_STANDARD.encode(text),
            Self::ConfigMaps => text,
        }
    }
}

fn cannot_write(name: &ReleaseName, revision: u32) -> String {
    format!("cannot update revision {revision} of {name}")
}

fn group(records: Vec<Record>) -> Vec<Release> {
    let mut histories = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        let Some((name, number)) = record.key() else {
            continue;
        };
        let labels = record.metadata.labels;
        let status = labels.get("status").map_or("", String::as_str);
        let status: Result<_, serde::de::value::Error> =
            Status::deserialize(status.into_deserializer());
        histories.entry(name).or_default().push(Revision {
            number,
            status: status.unwrap_or(Status::Unknown),
            uid: record.metadata.uid,
            created: record.metadata.creation_timestamp,
            labels,
        });
    }
    let release = |(name, revisions)| Release::new(name, revisions);
    histories.into_iter().filter_map(release).collect()
}
