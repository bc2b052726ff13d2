//! The charts and releases to install, and the repository that serves them.

use std::collections::VecDeque;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use bctl::yaml;
use sha2::{Digest, Sha256};

use crate::support::*;

const LARGE_INDEX: usize = 5_000_000;
const PATCHED: usize = 3;
const POD_ANNOTATIONS: &str = "podAnnotations";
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
    /// The keys of a map in its values that becomes annotations.
    annotations: Vec<String>,
    pub archive: Arc<Vec<u8>>,
}

impl Release {
    /// Changes what it renders.
    pub fn annotate(&mut self, key: &str, text: &str) {
        let map = self
            .annotations
            .iter()
            .fold(&mut self.values, |values, key| &mut values[key]);
        map[key] = text.into();
    }
}

pub struct Workload {
    pub releases: Vec<Release>,
    /// The position of the release that "one addon changed" changes.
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
        let charts = Vec::from_iter((0..count.min(SMALL_CHARTS)).map(|number| {
            let chart = w
                .app_chart(&format!("small-{number}"))
                .template("service.yaml", SERVICE);
            workload.publish(chart.metadata(), chart.package())
        }));
        workload.releases.extend((0..count).map(|number| Release {
            name: format!("app-{number}"),
            namespace: format!("team-{}", number % SMALL_NAMESPACES),
            values: json!({"config": {"greeting": format!("hello {number}")}}),
            ..charts[number % SMALL_CHARTS].clone()
        }));
        workload
    }

    /// Releases of one chart in one namespace.
    pub fn copies(archive: Option<&Path>, count: usize) -> Self {
        let (w, mut workload) = (World::offline(HELM_4), Self::small(1));
        let one = match archive {
            Some(archive) => workload.publish_archive(&w, fs::read(archive).unwrap()),
            None => workload.releases.remove(0),
        };
        let copy = |number| Release {
            name: format!("app-{number}"),
            namespace: "many".into(),
            ..one.clone()
        };
        workload.releases = (0..count).map(copy).collect();
        workload
    }

    /// A release of each archive in `folder`, in a namespace of its own. The first three that have
    /// a Deployment are patched, and the one of middle size changes.
    pub fn real(folder: &Path) -> Self {
        let w = World::offline(HELM_4);
        let mut workload = Self::empty(&w);
        for (_, archive) in files_under(folder)
            .into_iter()
            .filter(|(name, _)| name.ends_with(".tgz"))
        {
            let mut release = workload.publish_archive(&w, archive);
            let values = fs::read_to_string(folder.join(format!("{}.values.yaml", release.name)))
                .unwrap_or_default();
            release.values = yaml::parse_documents(&values)
                .unwrap()
                .pop()
                .unwrap_or(json!({}));
            release.annotations = annotations_of(&w, &release);
            let patched = workload.releases.iter().filter(|it| it.patch.is_some());
            if patched.count() < PATCHED {
                release.patch = deployment_patch(&w, &release);
            }
            workload.releases.push(release);
        }
        workload.changing = workload.by_size()[workload.releases.len() / 2];
        workload
    }

    /// The positions of the releases, that of the smallest chart first.
    pub fn by_size(&self) -> Vec<usize> {
        let mut positions = Vec::from_iter(0..self.releases.len());
        positions.sort_by_key(|it| self.releases[*it].archive.len());
        positions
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

    /// Leaves it in `chart.tgz`.
    fn publish_archive(&mut self, w: &World, archive: Vec<u8>) -> Release {
        w.write_bytes("chart.tgz", &archive);
        self.publish(
            w.helm("show chart chart.tgz").ok().documents().remove(0),
            archive,
        )
    }

    /// Returns a release that is named after the chart.
    fn publish(&mut self, mut entry: Value, archive: Vec<u8>) -> Release {
        let [name, version] =
            ["name", "version"].map(|key| entry[key].as_str().unwrap().to_owned());
        let file = format!("{name}-{version}.tgz");
        entry["digest"] = hex::encode(Sha256::digest(&archive)).into();
        entry["urls"] = json!([file]);
        self.index["entries"][&name] = json!([entry]);
        self.repository.serve(&file, archive.clone());
        self.serve_index();
        Release {
            namespace: name.clone(),
            chart: name.clone(),
            name,
            version,
            values: json!({}),
            patch: None,
            annotations: vec![POD_ANNOTATIONS.into()],
            archive: archive.into(),
        }
    }

    fn serve_index(&mut self) {
        let text = yaml::to_string(&self.index).unwrap();
        self.index_size = text.len();
        self.repository.serve("index.yaml", text);
    }
}

/// Renders `chart.tgz`.
fn render<'w>(w: &'w World, Release { name, values, .. }: &Release) -> Cmd<'w> {
    w.write_bytes("values.yaml", yaml::to_helm_json(values));
    w.helm(&format!(
        "template {name} chart.tgz --namespace {name} --values values.yaml"
    ))
}

/// The first map at or just below a `podAnnotations` that reaches an object.
fn annotations_of(w: &World, release: &Release) -> Vec<String> {
    let defaults = w.helm("show values chart.tgz").ok().documents().remove(0);
    let mut maps = VecDeque::from([(Vec::new(), &defaults)]);
    while let Some((annotations, map)) = maps.pop_front() {
        for (key, inner) in map.as_object().into_iter().flatten() {
            maps.push_back((
                [&annotations[..], std::slice::from_ref(key)].concat(),
                inner,
            ));
        }
        if annotations.iter().any(|it| it == POD_ANNOTATIONS) {
            let mut tried = Release {
                annotations,
                ..release.clone()
            };
            tried.annotate("tried", "a-marker");
            if render(w, &tried).run().stdout.contains("a-marker") {
                return tried.annotations;
            }
        }
    }
    vec![POD_ANNOTATIONS.into()]
}

/// A patch that annotates the first Deployment of `chart.tgz`, if it has one.
fn deployment_patch(w: &World, release: &Release) -> Option<Value> {
    let objects = render(w, release).ok().documents();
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
