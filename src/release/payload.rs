//! The body of a release record: base64 of gzip of JSON.

use std::collections::HashSet;
use std::io::{Read, Write};

use anyhow::{Context, Result};
use base64::prelude::*;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Status, manifest};
use crate::object::{Apis, Object, ObjectId};

/// The most that a Secret or a ConfigMap can hold.
pub const MAX_RECORD_BYTES: usize = 1 << 20;

const GZIP_MAGIC: [u8; 3] = [0x1f, 0x8b, 0x08];

#[derive(Debug, Default)]
pub struct Payload {
    /// Where it is installed. Only Flux keeps the record anywhere else.
    pub namespace: String,
    pub chart: String,
    pub version: String,
    pub app_version: Option<String>,
    /// The user's values.
    pub values: Value,
    /// As the chart rendered them.
    pub objects: Vec<Object>,
    /// Those that Helm was given with live values in place of the chart's.
    pub with_live_values: Vec<Object>,
    pub hooks: Vec<Object>,
    /// With the time at which each last did, by the clock of whoever ran it.
    pub succeeded_hooks: Vec<(ObjectId, Timestamp)>,
    pub is_server_side: bool,
    /// What a run that died was about to create, in place of objects that it was deleting.
    pub successors: Vec<Object>,
    /// When Helm last began work on it, by that Helm's clock.
    pub touched: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Stored {
    namespace: String,
    chart: StoredChart,
    info: Value,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<StoredHook>>,
    apply_method: Option<String>,
    #[serde(default, rename = "bctl.io/successors-v1")]
    successors: Vec<Value>,
}

#[derive(Deserialize)]
struct StoredChart {
    metadata: Value,
}

#[derive(Deserialize)]
struct StoredHook {
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    last_run: Value,
}

impl Payload {
    /// One of its objects, as Helm was given it.
    pub fn as_applied<'a>(&'a self, object: &'a Object) -> &'a Object {
        self.with_live_values
            .iter()
            .find(|it| it.id == object.id)
            .unwrap_or(object)
    }

    pub fn applied_objects(&self) -> Vec<Object> {
        self.objects
            .iter()
            .map(|it| self.as_applied(it).clone())
            .collect()
    }
    /// Every object of these revisions, each from the first that has it.
    pub fn objects_of<'a>(payloads: impl IntoIterator<Item = &'a Self>) -> Vec<Object> {
        let objects = payloads.into_iter().flat_map(|it| &it.objects);
        let mut seen = HashSet::new();
        objects.filter(|it| seen.insert(&it.id)).cloned().collect()
    }
    pub(super) fn decode(text: &[u8], apis: &Apis) -> Result<Self> {
        let stored: Stored = decode(text)?;
        let objects = |manifest| manifest::objects(manifest, &stored.namespace, apis);
        let hooks = stored
            .hooks
            .iter()
            .flatten()
            .map(|it| objects(&it.manifest));
        let hooks: Vec<_> = hooks.collect::<Result<_>>()?;
        let mut succeeded_hooks = Vec::new();
        for (StoredHook { last_run, .. }, objects) in stored.hooks.iter().flatten().zip(&hooks) {
            let time = last_run["completed_at"]
                .as_str()
                .and_then(|it| it.parse::<Timestamp>().ok());
            let time = time.filter(|_| last_run["phase"] == "Succeeded");
            succeeded_hooks.extend(objects.iter().filter_map(|it| Some((it.id.clone(), time?))));
        }
        let field = |key: &str| stored.chart.metadata[key].as_str();
        let metadata = |key: &str| field(key).unwrap_or_default().to_owned();
        Ok(Self {
            chart: metadata("name"),
            version: metadata("version"),
            app_version: field("appVersion").map(String::from),
            objects: objects(&stored.manifest)?,
            hooks: hooks.into_iter().flatten().collect(),
            with_live_values: manifest::objects_with_live_values(
                &stored.manifest,
                &stored.namespace,
                apis,
            )?,
            succeeded_hooks,
            successors: stored
                .successors
                .iter()
                .filter_map(|it| Object::new(it.clone(), &stored.namespace, apis))
                .collect(),
            is_server_side: stored.apply_method.as_deref() == Some("ssa"),
            touched: ["last_deployed", "deleted"]
                .iter()
                .filter_map(|key| stored.info[key].as_str()?.parse().ok())
                .max(),
            values: stored.config,
            namespace: stored.namespace,
        })
    }
}

/// A payload with every field kept, known to bctl or not, for writing back.
#[derive(Debug)]
pub struct RawPayload(pub Value);

impl RawPayload {
    pub(super) fn decode(text: &[u8]) -> Result<Self> {
        let payload: serde_json::Map<String, Value> = decode(text)?;
        Ok(Self(payload.into()))
    }

    /// As Helm would store it.
    pub(super) fn encode(&self) -> Result<String> {
        self.encode_at(Compression::best())
    }

    /// Its size as stored, if that is over `limit`. The quickest compression settles most cases.
    pub fn size_if_over(&self, limit: usize) -> Result<Option<usize>> {
        if self.encode_at(Compression::new(2))?.len() <= limit {
            return Ok(None);
        }
        Ok(Some(self.encode()?.len()).filter(|size| *size > limit))
    }

    fn encode_at(&self, level: Compression) -> Result<String> {
        let mut zipped = GzEncoder::new(Vec::new(), level);
        zipped.write_all(&serde_json::to_vec(&self.0)?)?;
        Ok(BASE64_STANDARD.encode(zipped.finish()?))
    }

    pub fn manifest(&self) -> &str {
        self.0["manifest"].as_str().unwrap_or_default()
    }

    pub fn set_manifest(&mut self, manifest: String) {
        self.0["manifest"] = manifest.into();
    }

    /// Helm passes over the key.
    pub fn set_successors(&mut self, successors: &[Object]) {
        let list =
            Some(Vec::from_iter(successors.iter().map(|it| &it.value))).filter(|it| !it.is_empty());
        json_patch::merge(
            &mut self.0,
            &serde_json::json!({"bctl.io/successors-v1": list}),
        );
    }

    /// Notes a hook's success as Helm would.
    pub fn set_hook_succeeded(&mut self, id: &ObjectId, started: Timestamp) {
        let run = serde_json::json!({"started_at": started.to_string(), "completed_at": Timestamp::now().to_string(), "phase": "Succeeded"});
        self.hooks_named(id)
            .for_each(|hook| hook["last_run"] = run.clone());
    }

    pub fn set_hook_manifest(&mut self, id: &ObjectId, manifest: &str) {
        self.hooks_named(id)
            .for_each(|hook| hook["manifest"] = manifest.into());
    }

    fn hooks_named(&mut self, id: &ObjectId) -> impl Iterator<Item = &mut Value> {
        let hooks = self
            .0
            .get_mut("hooks")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        hooks.filter(|it| it["kind"] == *id.kind && it["name"] == *id.name)
    }

    pub fn set_status(&mut self, status: Status, description: &str) {
        let patch = serde_json::json!({"info": {"status": status, "description": description}});
        json_patch::merge(&mut self.0, &patch);
    }
}

fn decode<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    let mut bytes = BASE64_STANDARD.decode(text).context("it is not base64")?;
    // Helm itself reads records with and without gzip.
    if bytes.starts_with(&GZIP_MAGIC) {
        // Manifests shrink about this much. A buffer that grows is copied again and again.
        let mut plain = Vec::with_capacity(bytes.len() * 16);
        GzDecoder::new(bytes.as_slice()).read_to_end(&mut plain)?;
        bytes = plain;
    }
    Ok(serde_json::from_slice(&bytes)?)
}
