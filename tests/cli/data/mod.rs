//! CRDs follow their chart, and nothing that holds data is ever deleted.

mod crd_folder;
mod crd_moves;
mod crd_sharing;
mod crd_versions;
mod hand_overs;
mod kept;
mod namespaces;
mod operators;
mod purges;
mod removals;
mod renames;
mod scaling;
mod volumes;

use crate::support::*;

const CRD: &str = "CRD/widgets.<id>.test";
const WIDGET: &str = "Widget.<id>.test/<ns>/stateful";
const IN_CRDS: &str = "crds/widgets.yaml";
const IN_TEMPLATES: &str = "templates/widgets.yaml";

/// Writes a blueprint with the one addon `app`, from `charts/app`. `more` has further fields.
fn one_addon(w: &World, values: &str, more: &str) {
    w.addons(&format!(
        "- {{name: app, namespace: <ns>, chart: {{path: charts/app, values: {{{values}}}}}, {more}}}"
    ));
}

/// Writes `charts/app` anew, with `crd` at `path` and a pre-upgrade hook if the value `hookFail` is set.
fn chart_with<'w>(w: &'w World, path: &str, crd: &Value) -> Chart<'w> {
    with_failing_hook(w, w.config_chart("app"), "pre-upgrade").file(path, &crd.to_string())
}

/// A hook takes a second, so this one exists only when the value `hookFail` makes it fail.
fn with_failing_hook<'w>(w: &World, chart: Chart<'w>, events: &str) -> Chart<'w> {
    let chart = chart.hook(events);
    let hook = w.read(&format!("{}/templates/hook.yaml", chart.dir));
    chart.template("hook.yaml", &only_if("hookFail", &hook))
}

/// A template that renders only when `value` is set.
fn only_if(value: &str, template: &str) -> String {
    let template = indent(template, 0);
    format!("{{{{- if .Values.{value} }}}}\n{template}{{{{- end }}}}\n")
}

fn claim(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": "<ns>"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    })
}

/// A StatefulSet with the claim template `data`. `spec` has further fields.
fn stateful_set(name: &str, spec: &str) -> String {
    let template = json!({"metadata": {"name": "data"}, "spec": claim("")["spec"]});
    format!(
        "
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {{name: '{name}'}}
        spec:
          {spec}
          podManagementPolicy: Parallel
          selector: {{matchLabels: {{app: '{name}'}}}}
          volumeClaimTemplates: [{template}]
          template:
            metadata: {{labels: {{app: '{name}'}}}}
            spec: {{terminationGracePeriodSeconds: 0, containers: [{{name: db, image: example.test/db}}]}}
        "
    )
}

fn set_finalizers(w: &World, name: &str, finalizers: Value) {
    w.patch(name, json!({"metadata": {"finalizers": finalizers}}));
}

fn holder_of(w: &World, name: &str) -> Value {
    w.object(name)["metadata"]["annotations"]["meta.helm.sh/release-name"].take()
}

/// Objects that must stay the very same ones.
struct Stateful<'w> {
    world: &'w World,
    uids: Vec<(String, String)>,
}

impl<'w> Stateful<'w> {
    fn new(world: &'w World, names: &[&str]) -> Self {
        let uid = |name: &&str| (name.to_string(), world.uid(name));
        let uids = names.iter().map(uid).collect();
        Self { world, uids }
    }

    /// The Widget CRD, and a new object of its kind.
    fn widget(world: &'w World) -> Self {
        world.apply(&widget("stateful", json!({})).to_string());
        Self::new(world, &[CRD, WIDGET])
    }

    #[track_caller]
    fn assert_intact(&self) {
        for (name, uid) in &self.uids {
            assert_eq!(&self.world.uid(name), uid, "{name} was made anew");
        }
    }
}

/// The fields under `spec` in the first version of the live Widget CRD.
fn live_fields(w: &World) -> Vec<String> {
    let schema = w.object(CRD)["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    let fields = schema["properties"]["spec"]["properties"].as_object();
    fields.unwrap().keys().cloned().collect()
}

fn greeting(w: &World) -> Value {
    w.object("ConfigMap/<ns>/app")["data"]["greeting"].take()
}
