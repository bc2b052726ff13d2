//! The clusters that Argo CD deploys to.

use serde_json::{Value, json};

use crate::import::draft::ClusterDraft;
use crate::import::fields::TrackedFields;
use crate::import::objects::InputObjects;
use crate::object::selects;

const OWN_NAME: &str = "in-cluster";
const OWN_SERVER: &str = "https://kubernetes.default.svc";

/// The one in which Argo CD runs.
pub(super) fn own_cluster() -> ClusterDraft {
    named(OWN_NAME)
}

fn named(name: &str) -> ClusterDraft {
    ClusterDraft {
        name: Some(name.to_owned()),
        ..ClusterDraft::default()
    }
}

/// What a cluster generator gives a template, for each of Argo CD's cluster Secrets in the input.
pub(super) struct Destinations(Vec<Value>);

impl Destinations {
    pub fn new(objects: &InputObjects) -> Self {
        let secrets = objects.all.iter().filter(|it| {
            it.kind == "Secret"
                && it.metadata("labels")["argocd.argoproj.io/secret-type"] == "cluster"
        });
        Self(Vec::from_iter(secrets.map(|secret| {
            let [name, server, project] = ["name", "server", "project"].map(|it| secret.mark_used().data(it).unwrap_or_default());
            let metadata = json!({"labels": secret.metadata("labels"), "annotations": secret.metadata("annotations")});
            parameters(&name, &server, &project, metadata)
        })))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Argo CD's own cluster needs no Secret, and is then chosen only by an empty selector.
    pub fn matching(&self, selector: &Value) -> Vec<Value> {
        let mut chosen = Vec::from_iter(
            self.0
                .iter()
                .filter(|it| selects(selector, &it["metadata"]["labels"]))
                .cloned(),
        );
        if crate::import::draft::without_blanks(selector.clone()).is_empty()
            && self.0.iter().all(|it| it["server"] != OWN_SERVER)
        {
            chosen.push(parameters(OWN_NAME, OWN_SERVER, "", Value::Null));
        }
        chosen
    }

    /// The same whether an application's `spec` gives its name or its server.
    pub fn of(&self, spec: &TrackedFields) -> ClusterDraft {
        let name = spec.text("destination.name").filter(|it| *it != OWN_NAME);
        let server = spec
            .text("destination.server")
            .unwrap_or(OWN_SERVER)
            .trim_end_matches('/');
        let listed = self
            .0
            .iter()
            .find(|it| it["server"] == server)
            .and_then(|it| it["name"].as_str());
        match name.or(listed) {
            Some(name) => named(name),
            None if server.starts_with(OWN_SERVER) => own_cluster(),
            None => named(server.rsplit("://").next().unwrap_or(server)),
        }
    }
}

fn parameters(name: &str, server: &str, project: &str, metadata: Value) -> Value {
    let normalized = name
        .to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    json!({"name": name, "nameNormalized": normalized.trim_matches(['-', '.']), "server": server, "project": project, "metadata": metadata})
}
