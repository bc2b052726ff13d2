//! Small charts, written under `charts/` in a world's working folder.

use std::fs;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::{World, files_under};

impl World {
    /// Writes `charts/NAME` anew: version 1.0.0, with no templates.
    pub fn chart(&self, name: &str) -> Chart<'_> {
        Chart::create(self, format!("charts/{name}"), name)
    }

    /// A chart with a Deployment and a ConfigMap, both named after the release. Its values are
    /// `replicas` (1), `image` (`example.test/app:1.0`), `podAnnotations` (none) and `config`, the
    /// ConfigMap's data (`greeting: hello`). `fail` and `delay` tell the sandbox's node to make the
    /// pods fail (`ImagePullBackOff`, `CrashLoopBackOff`, `Unschedulable`) or start late (`3s`).
    pub fn app_chart(&self, name: &str) -> Chart<'_> {
        self.chart(name)
            .values(APP_VALUES)
            .template("deployment.yaml", DEPLOYMENT)
            .template("configmap.yaml", CONFIG_MAP)
    }

    /// The cheapest chart to install: `app_chart` with only the ConfigMap.
    pub fn config_chart(&self, name: &str) -> Chart<'_> {
        self.chart(name)
            .values("config: {greeting: hello}\n")
            .template("configmap.yaml", CONFIG_MAP)
    }
}

/// A chart's folder. Each method writes at once, and takes text as [`World::write`] does.
#[derive(Clone)]
pub struct Chart<'w> {
    world: &'w World,
    /// Relative to the working folder.
    pub dir: String,
}

impl<'w> Chart<'w> {
    fn create(world: &'w World, dir: String, name: &str) -> Self {
        if world.path(&dir).exists() {
            fs::remove_dir_all(world.path(&dir)).unwrap();
        }
        let metadata = json!({"apiVersion": "v2", "name": name, "version": "1.0.0"});
        Self { world, dir }.file("Chart.yaml", &metadata.to_string())
    }

    pub fn version(self, version: &str) -> Self {
        self.describe(json!({"version": version}))
    }

    /// Merges fields, such as `dependencies` or `kubeVersion`, into `Chart.yaml`.
    pub fn describe(self, fields: Value) -> Self {
        let mut metadata = self.metadata();
        json_patch::merge(&mut metadata, &fields);
        self.file("Chart.yaml", &metadata.to_string())
    }

    pub fn values(self, text: &str) -> Self {
        self.file("values.yaml", text)
    }

    pub fn template(self, name: &str, text: &str) -> Self {
        self.file(&format!("templates/{name}"), text)
    }

    /// Adds the Job `RELEASE-hook` as a hook for `events`, such as `pre-install,pre-upgrade`. The
    /// values `hookFail` (`Error`) and `hookDelay` (`3s`) make it fail or take time.
    pub fn hook(self, events: &str) -> Self {
        self.template("hook.yaml", &HOOK.replace("EVENTS", events))
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        self.world.write(&format!("{}/{path}", self.dir), text);
        self
    }

    /// A new, empty chart under this one's `charts/`.
    pub fn subchart(&self, name: &str) -> Self {
        Self::create(self.world, format!("{}/charts/{name}", self.dir), name)
    }

    /// The content of `Chart.yaml`.
    pub fn metadata(&self) -> Value {
        let text = self.world.read(&format!("{}/Chart.yaml", self.dir));
        bctl::yaml::parse_documents(&text).unwrap().remove(0)
    }

    /// The chart as a `.tgz`.
    pub fn package(&self) -> Vec<u8> {
        let name = self.metadata()["name"].as_str().unwrap().to_owned();
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, bytes) in files_under(&self.world.path(&self.dir)) {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(bytes.len() as u64);
            let path = format!("{name}/{path}");
            archive.append_data(&mut header, path, &*bytes).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }
}

/// The CRD `widgets.<id>.test`: kind `Widget`, namespaced, version `v1`, with these string fields
/// under `spec`. A `Value` prints as JSON, which is also YAML.
pub fn widget_crd(fields: &[&str]) -> Value {
    let string = |field: &&str| (field.to_string(), json!({"type": "string"}));
    let properties = Value::Object(fields.iter().map(string).collect());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.<id>.test"},
        "spec": {
            "group": "<id>.test",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {
                "openAPIV3Schema": {"type": "object", "properties": {
                    "spec": {"type": "object", "properties": properties},
                }},
            }}],
        },
    })
}

/// The object `Widget.<id>.test/<ns>/NAME`.
pub fn widget(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "<id>.test/v1",
        "kind": "Widget",
        "metadata": {"name": name, "namespace": "<ns>"},
        "spec": spec,
    })
}

const APP_VALUES: &str = "
    replicas: 1
    image: example.test/app:1.0
    podAnnotations: {}
    config: {greeting: hello}
";

const CONFIG_MAP: &str = "
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ .Release.Name }}
    data:
      {{- range $key, $value := .Values.config }}
      {{ $key | quote }}: {{ $value | toString | quote }}
      {{- end }}
";

const DEPLOYMENT: &str = "
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ .Release.Name }}
    spec:
      replicas: {{ .Values.replicas }}
      # Helm counts a Deployment as ready with this many pods unavailable.
      strategy: {rollingUpdate: {maxUnavailable: 0}}
      selector:
        matchLabels:
          app: {{ .Release.Name }}
      template:
        metadata:
          labels:
            app: {{ .Release.Name }}
          annotations:
            {{- range $key, $value := .Values.podAnnotations }}
            {{ $key | quote }}: {{ $value | quote }}
            {{- end }}
            {{- with .Values.fail }}
            sandbox.bctl.io/fail: {{ . }}
            {{- end }}
            {{- with .Values.delay }}
            sandbox.bctl.io/delay: {{ . }}
            {{- end }}
        spec:
          containers:
            - name: app
              image: {{ .Values.image }}
";

const HOOK: &str = r#"
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: {{ .Release.Name }}-hook
      annotations:
        helm.sh/hook: EVENTS
    spec:
      backoffLimit: 0
      template:
        metadata:
          annotations:
            sandbox.bctl.io/fail: "{{ .Values.hookFail }}"
            sandbox.bctl.io/delay: "{{ .Values.hookDelay }}"
        spec:
          restartPolicy: Never
          containers:
            - name: hook
              image: example.test/hook:1.0
"#;
