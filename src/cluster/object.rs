//! A Kubernetes object from a manifest, and writing it to the cluster.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::{ApiError, Apis, Cluster, Detail, Request};
use crate::patch::ObjectId;

/// A manifest whose identity is settled: its namespace is the one that it lands in.
#[derive(Debug, Clone)]
pub struct Object {
    pub id: ObjectId,
    pub value: Value,
}

impl Object {
    /// `None` for a manifest with no kind or no name. A kind that is not yet served counts as namespaced.
    pub fn new(value: Value, release_namespace: &str, apis: &Apis) -> Option<Self> {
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
        Self {
            id,
            value: Value::Null,
        }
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

    pub fn owns_itself(&self) -> bool {
        self.owner_references()
            .iter()
            .any(|owner| owner["uid"] == self.uid())
    }

    pub fn has_finalizers(&self) -> bool {
        self.value["metadata"]["finalizers"][0].is_string()
    }

    /// Sets entries of an object's `labels` or `annotations`.
    pub fn set_metadata(object: &mut Value, section: &str, entries: Value) {
        json_patch::merge(object, &json!({"metadata": {section: entries}}));
    }
}

/// The field sets that a manager holds on a live object.
pub fn owned_fields<'a>(live: &'a Value, manager: &'a str) -> impl Iterator<Item = &'a Value> {
    let entries = live["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    entries
        .filter(move |entry| entry["manager"] == manager)
        .map(|entry| &entry["fieldsV1"])
}

impl Cluster {
    /// Applies an object server-side, winning every conflict.
    pub async fn apply(&self, object: &Object, manager: &str) -> Result<()> {
        let (path, collection) = self.paths(object).await?;
        let request = Request::apply(path, &object.value, manager).detail(Detail::Metadata);
        let mut applied = self.send(request).await;
        // Only apply is strict about unknown fields and repeated keys, which Helm 3 lets through.
        if applied.as_ref().is_err_and(ApiError::is_invalid) {
            let request = Request::create_as(collection, &object.value, manager);
            applied = self.send(request).await.or(applied);
        }
        applied
            .map(drop)
            .with_context(|| format!("cannot apply {}", object.id))
    }

    /// What the object would be after `apply`, or after the merge patch if there is one. Nothing is stored.
    pub async fn rehearse(
        &self,
        object: &Object,
        patch: Option<&Value>,
        manager: &str,
    ) -> Result<Value> {
        let (path, _) = self.paths(object).await?;
        let request = match patch {
            Some(patch) => Request::merge(path, patch).query("fieldManager", manager),
            None => Request::apply(path, &object.value, manager),
        };
        Ok(self
            .send(request.query("dryRun", "All").dispensable())
            .await?
            .json()?)
    }

    /// Whether the live object can become `object`, or has a field that Kubernetes never changes.
    pub async fn can_update_to(&self, object: &Object, manager: &str) -> Result<bool> {
        let Err(error) = self.rehearse(object, None, manager).await else {
            return Ok(true);
        };
        match error.downcast_ref::<ApiError>() {
            Some(refusal) if refusal.is_immutable() => Ok(false),
            // Any other objection is for Helm to meet, and costs no object.
            Some(ApiError::Refused { .. }) | None => Ok(true),
            Some(_) => Err(error),
        }
    }

    /// Adds an owner to a built-in object, and leaves those that others add meanwhile.
    pub async fn add_owner(&self, id: &ObjectId, owner: &Value, manager: &str) -> Result<()> {
        let patch = json!({"metadata": {"ownerReferences": [owner]}});
        let request = |path| Request::strategic(path, &patch).query("fieldManager", manager);
        self.change(id, request)
            .await
            .with_context(|| format!("cannot update {id}"))
    }

    /// Sends a JSON merge patch, unless the object is gone.
    pub async fn merge(&self, id: &ObjectId, patch: &Value, manager: &str) -> Result<()> {
        let request = |path| {
            Request::merge(path, patch)
                .query("fieldManager", manager)
                .detail(Detail::Metadata)
        };
        self.change(id, request)
            .await
            .with_context(|| format!("cannot update {id}"))
    }

    /// Removes the fields at these JSON pointers, in order.
    pub async fn unset(&self, id: &ObjectId, places: &[String], manager: &str) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        let operations = places
            .iter()
            .map(|place| json!({"op": "remove", "path": place}))
            .collect();
        let request = |path| {
            Request::patch(path, &operations)
                .query("fieldManager", manager)
                .detail(Detail::Metadata)
        };
        self.change(id, request)
            .await
            .with_context(|| format!("cannot update {id}"))
    }

    /// Deletes an object, unless it is gone.
    pub async fn delete(&self, id: &ObjectId) -> Result<()> {
        let request = |path| Request::delete(path, &json!({"propagationPolicy": "Background"}));
        self.change(id, request)
            .await
            .with_context(|| format!("cannot delete {id}"))
    }

    /// The paths of the object and of its collection.
    async fn paths(&self, object: &Object) -> Result<(String, String)> {
        let apis = self.apis().await?;
        let resource = apis
            .exact(object.api_version(), &object.id.kind)
            .with_context(|| {
                format!(
                    "cannot apply {}: the cluster does not serve it in {}",
                    object.id,
                    object.api_version()
                )
            })?;
        let namespace = object.id.namespace.as_deref();
        Ok((
            resource.path(namespace, &object.id.name),
            resource.collection(namespace),
        ))
    }

    async fn change(&self, id: &ObjectId, request: impl FnOnce(String) -> Request) -> Result<()> {
        let apis = self.apis().await?;
        if let Some(why) = apis.why_unreachable(id) {
            bail!(why);
        }
        let Some(resource) = apis.preferred(&id.group, &id.kind) else {
            return Ok(());
        };
        match self
            .send(request(resource.path(id.namespace.as_deref(), &id.name)))
            .await
        {
            Err(error) if !ApiError::is_not_found(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }
}
