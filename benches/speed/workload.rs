//! The charts and releases to install, and the repository that serves them.

use std::fs;
use std::path::Path;

use bctl::yaml;
use sha2::{Digest, Sha256};

use crate::support::*;

const LARGE_INDEX: usize = 5_000_000;
const PATCHED: usize = 3;
const SMALL_CHARTS: usize = 30;
const SMALL_NAMESPACES: usize = 10;

const SERVICE: &str = "
    apiVersion: v1
    kind: Service
    metadata:
      name: {{ .Release.Name }}
    spec:
      clusterIP: None
      selector:
        app: {{ .Release.Name }}
      ports: [{port: 80}]
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: {{ .Release.Name }}
";

#[derive(Clone)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub chart: String,
    pub version: String,
    pub values: Value,
    /// A strategic merge patch.
    pub patch: Option<Value>,
}

pub struct Workload {
    pub releases: Vec<Release>,
    /// The position of the release that "one addon changed" changes, through its `podAnnotations`.
    pub changing: usize,
    pub repository: Repository,
    pub index_size: usize,
    index: Value,
}

impl Workload {
    /// Releases of a Deployment, a Service, a ConfigMap and a ServiceAccount, from up to 30 charts.
    pub fn small(count: usize) -> Self {
        let w = World::bare();
        let mut workload = Self::empty(&w);
        let chart_name = |number: usize| format!("small-{}", number % SMALL_CHARTS);
        for number in 0..count.min(SMALL_CHARTS) {
            let chart = w
                .app_chart(&chart_name(number))
                .template("service.yaml", SERVICE);
            workload.publish(chart.metadata(), chart.package());
        }
        workload.releases.extend((0..count).map(|number| Release {
            name: format!("app-{number}"),
            namespace: format!("team-{}", number % SMALL_NAMESPACES),
            chart: chart_name(number),
            version: "1.0.0".into(),
            values: json!({"config": {"greeting": format!("hello {number}")}}),
            patch: None,
        }));
        workload
    }

    /// A release of each archive in `folder`, in a namespace of its own. The first three that have
    /// a Deployment are patched, and the one of middle size that has `podAnnotations` changes.
    pub fn real(folder: &Path) -> Self {
        let w = World::offline(HELM_4);
        let mut workload = Self::empty(&w);
        let mut changeable = Vec::new();
        for (_, archive) in files_under(folder)
            .into_iter()
            .filter(|(name, _)| name.ends_with(".tgz"))
        {
            w.write_bytes("chart.tgz", &archive);
            let metadata = w.helm("show chart chart.tgz").ok().documents().remove(0);
            let [name, version] =
                ["name", "version"].map(|key| metadata[key].as_str().unwrap().to_owned());
            let values =
                fs::read_to_string(folder.join(format!("{name}.values.yaml"))).unwrap_or_default();
            let values = yaml::parse_documents(&values)
                .unwrap()
                .pop()
                .unwrap_or(json!({}));
            let defaults = w.helm("show values chart.tgz").ok().documents();
            if defaults
                .iter()
                .any(|values| values["podAnnotations"].is_object())
            {
                changeable.push((archive.len(), workload.releases.len()));
            }
            let patched = workload
                .releases
                .iter()
                .filter(|release| release.patch.is_some());
            let patch = (patched.count() < PATCHED).then(|| deployment_patch(&w, &name, &values));
            workload.publish(metadata, archive);
            workload.releases.push(Release {
                namespace: name.clone(),
                chart: name.clone(),
                name,
                version,
                values,
                patch: patch.flatten(),
            });
        }
        changeable.sort_unstable();
        let middle = changeable.get(changeable.len() / 2);
        workload.changing = middle
            .expect("no chart in the folder has the value `podAnnotations`")
            .1;
        workload
    }

    /// Lists other charts, of 100 versions each, until the index has about 5 MB.
    pub fn with_large_index(mut self) -> Self {
        let filler = |number: usize| {
            let versions = (0..100)
                .rev()
                .map(|minor| filler_entry(&format!("other-{number}"), minor));
            Value::from_iter(versions)
        };
        let each = yaml::to_string(&json!({"entries": {"other": filler(0)}}))
            .unwrap()
            .len();
        for number in 0..LARGE_INDEX.div_ceil(each) {
            self.index["entries"][format!("other-{number}")] = filler(number);
        }
        self.serve_index();
        self
    }

    fn empty(w: &World) -> Self {
        Workload {
            releases: Vec::new(),
            changing: 0,
            repository: w.repository(),
            index_size: 0,
            index: json!({"apiVersion": "v1", "entries": {}}),
        }
    }

    fn publish(&mut self, mut entry: Value, archive: Vec<u8>) {
        let name = entry["name"].as_str().unwrap().to_owned();
        let file = format!("{name}-{}.tgz", entry["version"].as_str().unwrap());
        entry["digest"] = hex::encode(Sha256::digest(&archive)).into();
        entry["urls"] = json!([file]);
        self.index["entries"][name] = json!([entry]);
        self.repository.serve(&file, archive);
        self.serve_index();
    }

    fn serve_index(&mut self) {
        let text = yaml::to_string(&self.index).unwrap();
        self.index_size = text.len();
        self.repository.serve("index.yaml", text);
    }
}

/// A patch that annotates the first Deployment of `chart.tgz`, if it has one.
fn deployment_patch(w: &World, release: &str, values: &Value) -> Option<Value> {
    w.write_bytes("values.yaml", yaml::to_helm_json(values));
    let template =
        format!("template {release} chart.tgz --namespace {release} --values values.yaml");
    let objects = w.helm(&template).ok().documents();
    let target = objects
        .iter()
        .find(|object| object["kind"] == "Deployment")?;
    let mut metadata =
        json!({"name": target["metadata"]["name"], "annotations": {"patched": "here"}});
    if let Some(namespace) = target["metadata"].get("namespace") {
        metadata["namespace"] = namespace.clone();
    }
    Some(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}))
}

fn filler_entry(name: &str, minor: usize) -> Value {
    let version = format!("1.{minor}.0");
    json!({
        "apiVersion": "v2",
        "appVersion": version,
        "created": "2025-01-01T00:00:00Z",
        "description": "A chart that no release uses, listed to give the index a realistic size",
        "digest": hex::encode(Sha256::digest(format!("{name}{version}"))),
        "home": format!("https://example.test/{name}"),
        "keywords": ["monitoring", "networking", "storage"],
        "maintainers": [{"email": "charts@example.test", "name": "charts"}],
        "name": name,
        "sources": [format!("https://example.test/{name}/source")],
        "type": "application",
        "urls": [format!("{name}-{version}.tgz")],
        "version": version,
    })
}
