//! Reads the cluster into one [`Observed`]. Each read is present, absent or unreadable.

mod drift;
mod drift_candidate;
pub mod health;
mod observer;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub use drift::{DriftSubject, find_drift};
pub use drift_candidate::{Drift, DriftFindings, Repair};
pub use observer::Observer;
use serde_json::Value;

use crate::object::{
    Apis, Detail, DryRun, Object, ObjectId, Permission, Read, ReleaseName, Resource, Role, Write,
};
use crate::release::{Digest, KeptRecord, Payload, Release};

/// All that has been read of one cluster.
#[derive(Debug, Default)]
pub struct Observed {
    pub apis: Option<Arc<Apis>>,
    /// The namespaces that the account is limited to, if it is.
    pub scope: Vec<String>,
    /// Every release in the scope, whoever owns it.
    pub releases: Option<Vec<Arc<Release>>>,
    pub payloads: HashMap<(ReleaseName, u32), Arc<Payload>>,
    /// The owner's records of kept objects.
    pub kept: Option<Vec<KeptRecord>>,
    /// The metadata of every CRD, by the digest of its name.
    pub crds: Option<Read<HashMap<Digest, Value>>>,
    pub objects: HashMap<(ObjectId, Detail), Read<Object>>,
    pub lists: HashMap<ListQuery, Read<Vec<Object>>>,
    pub drift: HashMap<ReleaseName, DriftFindings>,
    /// By a dry run: whether the live object can become its new manifest in place.
    pub updatable: HashMap<ObjectId, bool>,
    pub dry_runs: HashMap<WriteKey, DryRun>,
    /// The OpenAPI document of an API version.
    pub schemas: HashMap<String, Read<Value>>,
    /// Whether the account has each.
    pub permissions: HashMap<Permission, bool>,
    /// The resource in which Helm keeps its records.
    pub record_resource: &'static str,
}

/// A release writes an object once in each role.
pub type WriteKey = (ReleaseName, Role, ObjectId);

/// Every object of a kind: in one namespace, or in all.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ListQuery {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub detail: Detail,
}

/// What is to be read, for the field of [`Observed`] that has the same name. The APIs come with any of it.
#[derive(Debug, Default)]
pub struct Queries {
    pub releases: bool,
    pub payloads: BTreeSet<(ReleaseName, u32)>,
    pub kept: bool,
    pub crds: bool,
    pub objects: HashMap<(ObjectId, Detail), Object>,
    pub lists: HashSet<ListQuery>,
    pub drift: HashMap<ReleaseName, DriftSubject>,
    pub updatable: HashMap<ObjectId, Object>,
    pub dry_runs: HashMap<WriteKey, Write>,
    pub schemas: BTreeSet<String>,
    pub permissions: BTreeSet<Permission>,
}
