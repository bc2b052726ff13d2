//! Remembers what outlived a release, in a Secret or a ConfigMap beside Helm's records.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::labels::{ADDON, FORMAT, FORMAT_VERSION};
use super::{Digest, Owner, Records};
use crate::cluster::Request;
use crate::error::Diagnostic;
use crate::object::{Detail, Object, ObjectId};

const KEPT: &str = "bctl.io/kept";

/// What one addon has left in the cluster while it was in one namespace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeptRecord {
    pub addon: String,
    pub namespace: String,
    pub objects: Vec<KeptObject>,
}

/// Written before the object leaves its release, so it may be in use after all, or gone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptObject {
    #[serde(rename = "object")]
    pub id: ObjectId,
    /// Another object of the same name is not the one that was kept.
    #[serde(rename = "uid")]
    pub uid: String,
    /// For a claim that is in no manifest: the object that it was made for.
    #[serde(rename = "owner")]
    pub owner: Option<ObjectId>,
    /// Whether `--purge` would have deleted it.
    #[serde(rename = "stateful")]
    pub is_stateful: bool,
}

impl KeptObject {
    pub fn new(live: &Object, is_stateful: bool) -> Self {
        Self {
            id: live.id.clone(),
            uid: live.uid().to_owned(),
            owner: None,
            is_stateful,
        }
    }
}

impl Records {
    pub async fn kept(&self, owner: &Owner) -> Result<Vec<KeptRecord>> {
        let selector = format!("{KEPT},{}", owner.selector());
        let stored = self.list_in_scope::<Value>(&selector, Detail::Whole).await;
        let stored = stored.context("cannot read what bctl has kept")?;
        stored.iter().map(|it| self.open_kept(it)).collect()
    }

    pub async fn remember(&self, owner: &Owner, mut record: KeptRecord) -> Result<()> {
        if record.objects.is_empty() {
            return Ok(());
        }
        if let Some(stored) = self.cluster.get(&self.kept_path(owner, &record)).await? {
            let mut earlier = self.open_kept(&stored)?.objects;
            earlier.retain(|old| record.objects.iter().all(|new| new.id != old.id));
            record.objects.extend(earlier);
        }
        self.store_kept(owner, &record).await
    }

    /// Replaces an addon's record, and deletes one that is empty.
    pub async fn store_kept(&self, owner: &Owner, record: &KeptRecord) -> Result<()> {
        let path = self.kept_path(owner, record);
        let written = if record.objects.is_empty() {
            let request = Request::delete(path, &json!({}));
            self.cluster.find::<Value>(request).await.map(drop)
        } else {
            let mut labels = owner.labels();
            labels.insert(KEPT.into(), "true".into());
            labels.insert(FORMAT.into(), FORMAT_VERSION.into());
            labels.insert(ADDON.into(), record.addon.as_str().into());
            let text = serde_json::to_string(&record.objects)?;
            let stored = json!({
                "apiVersion": "v1", "kind": self.driver.kind(),
                "metadata": {"name": name(owner, record), "labels": labels},
                "data": {"objects": self.driver.wrap(text)},
            });
            let request = Request::apply(path, &stored, "bctl");
            self.cluster.send(request).await.map(drop)
        };
        written.with_context(|| format!("cannot record what `{}` keeps", record.addon))
    }

    fn kept_path(&self, owner: &Owner, record: &KeptRecord) -> String {
        let collection = self.collection(Some(&record.namespace));
        format!("{collection}/{}", name(owner, record))
    }

    fn open_kept(&self, stored: &Value) -> Result<KeptRecord> {
        let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
        let metadata = &stored["metadata"];
        let (namespace, labels) = (text(&metadata["namespace"]), &metadata["labels"]);
        let kind = self.driver.kind();
        let place = format!("{kind} {namespace}/{}", text(&metadata["name"]));
        let newer = || Diagnostic::new(format!("{place} was written by a newer bctl"));
        ensure!(
            labels[FORMAT] == FORMAT_VERSION,
            newer().hint("upgrade bctl")
        );
        let objects = self
            .driver
            .unwrap(&text(&stored["data"]["objects"]))
            .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
            .with_context(|| format!("{place}, which lists kept objects, is damaged"))?;
        Ok(KeptRecord {
            addon: text(&labels[ADDON]),
            namespace,
            objects,
        })
    }
}

fn name(owner: &Owner, record: &KeptRecord) -> String {
    let digest = Digest::of_text(&format!("{},{}", owner.selector(), record.addon));
    format!("bctl.kept.v1.{digest}")
}
