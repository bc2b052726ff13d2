//! The annotations by which bctl knows a CRD from `crds/` again.

use serde_json::{Value, json};

use super::{CrdState, Digest};
use crate::object::Object;
use crate::object::managed_fields::{holds_all, outline};

pub const CRD_MANAGER: &str = "bctl";

/// Says what bctl last applied, so that an unchanged CRD needs neither a download nor a write.
const DIGEST: &str = "bctl.io/digest";
/// The outline of what bctl last applied, so that the metadata alone shows a change by someone else.
const FIELDS: &str = "bctl.io/fields";

#[derive(Debug, Clone)]
pub struct CrdCopy {
    pub object: Object,
    pub digest: Digest,
}

impl CrdCopy {
    pub fn annotated(&self) -> Object {
        let value = &self.object.value;
        let metadata = json!({"labels": value["metadata"]["labels"], "annotations": value["metadata"]["annotations"]});
        let mut fields = json!({"metadata": outline(&metadata), "spec": outline(&value["spec"])});
        fields.sort_all_objects();
        self.object.merged(&json!({"metadata": {"annotations": {DIGEST: self.digest, FIELDS: fields.to_string()}}}))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct CrdHead<'a>(pub &'a Value);

impl<'a> CrdHead<'a> {
    pub fn name(self) -> &'a str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The digest of the copy that bctl last applied.
    pub fn applied(self) -> Option<Digest> {
        self.0["metadata"]["annotations"][DIGEST]
            .as_str()
            .map(|it| Digest(it.into()))
    }

    /// Whether bctl still holds every field that it applied.
    pub fn is_intact(self) -> bool {
        let fields = self.0["metadata"]["annotations"][FIELDS].as_str();
        let fields = fields.and_then(|fields| serde_json::from_str(fields).ok());
        fields.is_some_and(|fields| holds_all(self.0, CRD_MANAGER, &fields))
    }

    /// Its state, if it is left as it is.
    pub fn as_found(self) -> CrdState {
        let metadata = &self.0["metadata"];
        let state = json!([metadata["uid"], metadata["generation"]]);
        CrdState::Found(Digest::of(&state))
    }
}
