//! Objects in a world's cluster, named `Kind/name` or `Kind/namespace/name`.
//!
//! A custom resource's kind has its group: `Widget.<id>.test/<ns>/first`. `CRD` is short for
//! `CustomResourceDefinition`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use http::Method;
use serde_json::{Value, json};

use super::{World, eventually};

/// Where a built-in kind is looked for.
const BUILT_IN: [&str; 13] = [
    "v1",
    "apps/v1",
    "batch/v1",
    "apiextensions.k8s.io/v1",
    "rbac.authorization.k8s.io/v1",
    "coordination.k8s.io/v1",
    "networking.k8s.io/v1",
    "autoscaling/v2",
    "policy/v1",
    "storage.k8s.io/v1",
    "scheduling.k8s.io/v1",
    "admissionregistration.k8s.io/v1",
    "apiregistration.k8s.io/v1",
];

impl World {
    /// The object, if it and its kind exist.
    #[track_caller]
    pub fn get(&self, name: &str) -> Option<Value> {
        let (status, object) = self.request(Method::GET, &self.path_of(name)?, None);
        (status != 404).then(|| succeeded(name, (status, object)))
    }

    /// The object, which must exist.
    #[track_caller]
    pub fn object(&self, name: &str) -> Value {
        let Some(object) = self.get(name) else {
            panic!("{} does not exist", self.expand(name));
        };
        object
    }

    /// Whether the object exists and is not being deleted.
    #[track_caller]
    pub fn has(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|object| object["metadata"]["deletionTimestamp"].is_null())
    }

    /// The UID of an object that must exist and not be on its way out. A re-created one has another.
    #[track_caller]
    pub fn uid(&self, name: &str) -> String {
        assert!(self.has(name), "{} is gone", self.expand(name));
        let uid = &self.object(name)["metadata"]["uid"];
        uid.as_str().unwrap().to_owned()
    }

    /// The objects of a kind in a namespace (`""` for all) that match a label selector (`""` for all).
    #[track_caller]
    pub fn list(&self, kind: &str, namespace: &str, selector: &str) -> Vec<Value> {
        let resource = self.resource(&self.expand(kind)).expect("no such kind");
        let path = format!("{}?labelSelector={selector}", resource.path(namespace));
        let list = succeeded(kind, self.request(Method::GET, &path, None));
        list["items"].as_array().unwrap().clone()
    }

    /// Applies YAML documents server-side, by force, as the field manager `kubectl-test`. Namespaces are
    /// created as needed, and a CRD is served by the time this returns.
    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        for object in bctl::yaml::parse_documents(&self.expand(yaml)).unwrap() {
            succeeded(yaml, self.try_apply(&object));
            if object["kind"] == "CustomResourceDefinition" {
                let text = |path| object.pointer(path).and_then(Value::as_str).unwrap();
                let kind = format!("{}.{}", text("/spec/names/kind"), text("/spec/group"));
                eventually("the CRD is served", || self.resource(&kind).is_some());
            }
        }
    }

    /// Like `apply` for one object, but returns the status and answer. Unknown fields are refused.
    #[track_caller]
    pub fn try_apply(&self, object: &Value) -> (u16, Value) {
        let object: Value = serde_json::from_str(&self.expand(&object.to_string())).unwrap();
        let text = |path| object.pointer(path).and_then(Value::as_str).unwrap_or("");
        let namespace = text("/metadata/namespace");
        if !namespace.is_empty() {
            self.create_namespace(namespace);
        }
        let resource = self.resource_in(text("/apiVersion"), text("/kind"));
        let path = format!(
            "{}/{}?fieldManager=kubectl-test&force=true&fieldValidation=Strict",
            resource.expect("no such kind").path(namespace),
            text("/metadata/name")
        );
        let body = ("application/apply-patch+yaml", &object);
        self.request(Method::PATCH, &path, Some(body))
    }

    /// Creates `object` as an operator would, with an owner.
    #[track_caller]
    pub fn create_for(&self, owner: &str, mut object: Value) {
        let owner = self.object(owner);
        let metadata = &owner["metadata"];
        object["metadata"]["ownerReferences"] = json!([{
            "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"],
        }]);
        self.apply(&object.to_string());
    }

    /// Creates a namespace unless it exists.
    pub fn create_namespace(&self, name: &str) {
        let namespace = json!({"metadata": {"name": self.expand(name)}});
        let body = Some(("application/json", &namespace));
        let (status, answer) = self.request(Method::POST, "/api/v1/namespaces", body);
        assert!(matches!(status, 201 | 409), "{answer}");
    }

    /// Sends an object as a merge patch, or a list as a JSON patch. A further `/status` or `/scale`
    /// in a namespaced object's name is a subresource.
    #[track_caller]
    pub fn patch(&self, name: &str, patch: Value) -> Value {
        self.patch_as("kubectl-test", name, patch)
    }

    /// The same under another field manager, as a controller has.
    #[track_caller]
    pub fn patch_as(&self, manager: &str, name: &str, patch: Value) -> Value {
        let content_type = match patch {
            Value::Array(_) => "application/json-patch+json",
            _ => "application/merge-patch+json",
        };
        let patch = serde_json::from_str(&self.expand(&patch.to_string())).unwrap();
        let path = self.path_of(name).expect("no such kind") + "?fieldManager=" + manager;
        let answer = self.request(Method::PATCH, &path, Some((content_type, &patch)));
        succeeded(name, answer)
    }

    /// Deletes an object, and waits until it has gone.
    #[track_caller]
    pub fn delete(&self, name: &str) {
        let path = self.path_of(name).expect("no such kind") + "?propagationPolicy=Background";
        succeeded(name, self.request(Method::DELETE, &path, None));
        self.wait_until_gone(name);
    }

    #[track_caller]
    pub fn wait_until_gone(&self, name: &str) {
        eventually(&format!("{name} is gone"), || self.get(name).is_none());
    }

    /// Waits until the object exists and `holds` for it.
    #[track_caller]
    pub fn wait_for(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut found = None;
        eventually(&format!("{name} is as expected"), || {
            found = self.get(name).filter(&holds);
            found.is_some()
        });
        found.unwrap()
    }

    /// A release's history from Helm's Secrets, oldest first: `["1 superseded", "2 deployed"]`.
    pub fn history(&self, namespace: &str, release: &str) -> Vec<String> {
        let records = self.list("Secret", namespace, &format!("owner=helm,name={release}"));
        let by_revision: BTreeMap<u32, String> = records
            .iter()
            .map(|record| {
                let label = |name| record["metadata"]["labels"][name].as_str().unwrap();
                let line = format!("{} {}", label("version"), label("status"));
                (label("version").parse().unwrap(), line)
            })
            .collect();
        by_revision.into_values().collect()
    }

    /// The names of the run locks of this world's blueprints.
    pub fn leases(&self) -> Vec<String> {
        let names = self
            .list("Lease", "bctl-system", "")
            .into_iter()
            .map(|lease| lease["metadata"]["name"].as_str().unwrap().to_owned());
        names
            .filter(|name| name.starts_with(&self.expand("bctl-<id>-")))
            .collect()
    }

    /// Spares a test the wait for a dead run's lock, which `safety::lock` tests by itself.
    pub fn drop_lock(&self) {
        self.leases()
            .iter()
            .for_each(|name| self.delete(&format!("Lease/bctl-system/{name}")));
    }

    /// Any request, to an expanded path. `body` has its content type. Returns status and answer.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> (u16, Value) {
        self.plane().request(method, &self.expand(path), body)
    }

    #[track_caller]
    fn path_of(&self, name: &str) -> Option<String> {
        let name = self.expand(name);
        let (kind, rest) = name.split_once('/').expect("write Kind/[namespace/]name");
        let resource = self.resource(kind)?;
        let (namespace, name) = match resource.namespaced {
            true => rest.split_once('/').expect("write Kind/namespace/name"),
            false => ("", rest),
        };
        Some(format!("{}/{name}", resource.path(namespace)))
    }

    #[track_caller]
    fn resource(&self, kind: &str) -> Option<Resource> {
        static KNOWN: Mutex<BTreeMap<String, Resource>> = Mutex::new(BTreeMap::new());
        if let Some((kind, group)) = kind.split_once('.') {
            let (_, group) = self.request(Method::GET, &format!("/apis/{group}"), None);
            let mut versions = group["versions"].as_array()?.iter();
            return versions.find_map(|v| self.resource_in(v["groupVersion"].as_str()?, kind));
        }
        let kind = match kind {
            "CRD" => "CustomResourceDefinition",
            kind => kind,
        };
        let known = KNOWN.lock().unwrap().get(kind).cloned();
        let found = known.or_else(|| BUILT_IN.iter().find_map(|api| self.resource_in(api, kind)));
        let resource = found.unwrap_or_else(|| panic!("`{kind}` is not a built-in kind"));
        KNOWN.lock().unwrap().insert(kind.into(), resource.clone());
        Some(resource)
    }

    fn resource_in(&self, api_version: &str, kind: &str) -> Option<Resource> {
        let root = if api_version == "v1" { "api" } else { "apis" };
        let base = format!("/{root}/{api_version}");
        let (_, list) = self.request(Method::GET, &base, None);
        list["resources"].as_array()?.iter().find_map(|resource| {
            let plural = resource["name"].as_str()?;
            (resource["kind"] == kind && !plural.contains('/')).then(|| Resource {
                base: base.clone(),
                plural: plural.to_owned(),
                namespaced: resource["namespaced"] == true,
            })
        })
    }
}

#[derive(Clone)]
struct Resource {
    base: String,
    plural: String,
    namespaced: bool,
}

impl Resource {
    fn path(&self, namespace: &str) -> String {
        match namespace {
            "" => format!("{}/{}", self.base, self.plural),
            _ => format!("{}/namespaces/{namespace}/{}", self.base, self.plural),
        }
    }
}

#[track_caller]
fn succeeded(what: &str, (status, answer): (u16, Value)) -> Value {
    assert!(status < 300, "{what}: {status} {answer}");
    answer
}
