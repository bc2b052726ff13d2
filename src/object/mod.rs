//! Kubernetes objects as values. Nothing here has a client.

mod apis;
mod clash;
mod crd;
mod crd_schema;
mod diff;
mod hook;
mod id;
mod immutable;
mod keep;
mod lifecycle;
mod list;
mod live_diff;
mod live_values;
pub mod managed_fields;
mod ownership;
mod pointer;
pub mod quantity;
mod readiness;
mod repeats;
mod schema;
mod selector;
mod successor;
mod validation;
mod volumes;
mod webhook;
mod write;

use std::fmt::Display;
use std::sync::Arc;

use anyhow::{Result, bail};
pub use apis::{Api, Apis, Resource};
use base64::prelude::*;
pub use crd::Crd;
pub use diff::differing;
pub use hook::{DeletePolicy, HOOK, Role, hook_events, hooks_for};
pub use id::{Head, ObjectId, is_custom_group, some_of};
pub use keep::{KEEP, KEEP_MANAGER, KeepMark, holds_data};
pub use lifecycle::{ApiState, Obsolescence};
pub use list::{flatten, is_list};
pub use live_diff::{Difference, differences, filled, leftovers};
pub use live_values::{AUTOSCALERS, Exemption, REPLICAS, Strictness, exemption_notes};
pub use ownership::{HELM_MANAGER, ReleaseName, holder, ownership};
pub use pointer::{Fields, key_of, set_at, text_of, walk};
pub use readiness::{Health, condition, items, stalled_since, str_of, true_condition};
pub use schema::{Schema, split_api_version};
pub use selector::Selector;
use serde_json::{Value, json};
pub use successor::{REPLACES, claim_names};
pub use volumes::{CLAIM, StatefulSet, is_claim, is_volume};
pub use webhook::{AdmissionWebhook, selects};
pub use write::{ApplyMethod, Cause, DryRun, Permission, Propagation, Write};

/// A manifest whose identity is settled: its namespace is the one that it lands in.
#[derive(Debug, Clone)]
pub struct Object {
    pub id: ObjectId,
    /// Shared, since a plan holds the same megabytes of schema in several places.
    pub value: Arc<Value>,
}

impl Object {
    /// `None` for a manifest with no kind or no name. A kind that is not yet served counts as namespaced.
    pub fn new(value: impl Into<Arc<Value>>, release_namespace: &str, apis: &Apis) -> Option<Self> {
        let value = value.into();
        let mut id = ObjectId::of(&value)?;
        let namespaced = apis
            .preferred(&id.group, &id.kind)
            .is_none_or(|resource| resource.namespaced);
        id.namespace =
            namespaced.then(|| id.namespace.unwrap_or_else(|| release_namespace.to_owned()));
        Some(Self { id, value })
    }

    /// Stands for a live object that has no manifest.
    pub fn named(id: ObjectId) -> Self {
        Self::with_id(id, Value::Null)
    }

    pub fn with_id(id: ObjectId, value: Value) -> Self {
        Self {
            id,
            value: value.into(),
        }
    }

    pub fn value_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.value)
    }

    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.id.kind == kind && self.id.group == group
    }

    pub fn is_secret(&self) -> bool {
        self.id.is_secret()
    }

    /// Whether it is a live object that only its finalizers still hold.
    pub fn is_terminating(live: &Value) -> bool {
        live["metadata"]["deletionTimestamp"].is_string()
    }

    pub fn uid(&self) -> &str {
        self.value["metadata"]["uid"].as_str().unwrap_or_default()
    }

    pub fn owner_references(&self) -> &[Value] {
        let owners = self.value["metadata"]["ownerReferences"].as_array();
        owners.map_or(&[], Vec::as_slice)
    }

    /// What one of its owner references names.
    pub fn referent(&self, reference: &Value, apis: &Apis) -> Option<Self> {
        let named = json!({"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": {"name": reference["name"]}});
        Self::new(
            named,
            self.id.namespace.as_deref().unwrap_or_default(),
            apis,
        )
    }

    pub fn owns_itself(&self) -> bool {
        self.owner_references()
            .iter()
            .any(|owner| owner["uid"] == self.uid())
    }

    pub fn has_finalizers(&self) -> bool {
        self.value["metadata"]["finalizers"][0].is_string()
    }

    /// A copy as the server stores it: with a Secret's `stringData` in its `data`.
    pub fn with_encoded_data(&self) -> Self {
        let Some(texts) = self.value["stringData"]
            .as_object()
            .filter(|_| self.is_secret())
        else {
            return self.clone();
        };
        let encoded = texts
            .iter()
            .map(|(key, text)| (key, BASE64_STANDARD.encode(str_of(text))));
        self.merged(&json!({"data": Value::from_iter(encoded), "stringData": null}))
    }

    /// A copy with a JSON merge patch applied.
    #[must_use]
    pub fn merged(&self, patch: &Value) -> Self {
        let mut copy = self.clone();
        json_patch::merge(copy.value_mut(), patch);
        copy
    }
}

/// The answer to a read. What cannot be read may well exist, so nothing turns that into "absent".
#[derive(Debug, Clone)]
pub enum Read<T> {
    Present(T),
    Absent,
    /// With the reason.
    Unreadable(String),
}

impl<T> Read<T> {
    /// For a step that cannot go on without knowing whether `what` exists.
    pub fn known(self, what: impl Display) -> Result<Option<T>> {
        match self {
            Self::Present(it) => Ok(Some(it)),
            Self::Absent => Ok(None),
            Self::Unreadable(why) => bail!("cannot read {what}: {why}"),
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Read<U> {
        match self {
            Self::Present(it) => Read::Present(convert(it)),
            Self::Absent => Read::Absent,
            Self::Unreadable(why) => Read::Unreadable(why),
        }
    }
}

/// What the cluster says of one object.
pub type Live = Read<Value>;

/// How much of an object to download.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Detail {
    Whole,
    Metadata,
}
