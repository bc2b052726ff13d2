//! Writes objects to the cluster, or has it try a write.

use anyhow::{Context, Result, bail};
use json_patch::jsonptr::PointerBuf;
use serde_json::{Value, json};

use super::{ApiError, Cluster, Request};
use crate::object::{Detail, Object, ObjectId, Propagation};

impl Cluster {
    /// Creates an object, unless it exists.
    pub async fn create(&self, object: &Object, manager: &str) -> Result<()> {
        let (_, collection) = self.paths(object).await?;
        match self
            .send(Request::create_as(collection, &object.value, manager).detail(Detail::Metadata))
            .await
        {
            Err(error) if !error.is_conflict() => {
                Err(error).context(format!("cannot create {}", object.id))
            }
            _ => Ok(()),
        }
    }

    /// Says who holds which field.
    pub async fn set_managers(&self, id: &ObjectId, entries: &[Value]) -> Result<()> {
        self.merge(
            id,
            &json!({"metadata": {"managedFields": entries}}),
            crate::object::HELM_MANAGER,
        )
        .await
    }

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
    pub async fn dry_run(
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
        let Err(error) = self.dry_run(object, None, manager).await else {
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
        self.patch(
            id,
            &json!({"metadata": {"ownerReferences": [owner]}}),
            manager,
        )
        .await
    }

    /// Sends a strategic merge patch, unless the object is gone.
    pub async fn patch(&self, id: &ObjectId, patch: &Value, manager: &str) -> Result<()> {
        let request = |path| Request::strategic(path, patch).query("fieldManager", manager);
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
    pub async fn unset(&self, id: &ObjectId, places: &[PointerBuf], manager: &str) -> Result<()> {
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
        self.delete_with(id, Propagation::Background).await
    }

    pub async fn delete_with(&self, id: &ObjectId, propagation: Propagation) -> Result<()> {
        let request = |path| Request::delete(path, &json!({"propagationPolicy": propagation}));
        self.change(id, request)
            .await
            .with_context(|| format!("cannot delete {id}"))
    }

    /// The paths of the object and of its collection.
    pub(super) async fn paths(&self, object: &Object) -> Result<(String, String)> {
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
