//! An apply keeps what lives in the cluster, proves its result, and has a way forward.

mod convergence;
mod fields;
mod numbers;
mod passwords;
mod read_back;
mod readiness;
mod webhooks;

use base64::prelude::*;

use crate::support::*;

const DEPLOYMENT: &str = "Deployment/<ns>/web";
const CONFIG_MAP: &str = "ConfigMap/<ns>/web";
const WIDGET: &str = "Widget.<id>.test/<ns>/big";

/// One addon, `web`, from `charts/web`. `more` holds further fields.
fn web(w: &World, values: &str, more: &str) {
    w.addons(&format!("- {{name: web, namespace: <ns>, chart: {{path: charts/web, values: {{{values}}}}}, {more}}}"));
}

/// Writes that blueprint, and applies it.
#[track_caller]
fn apply<'w>(w: &'w World, values: &str, more: &str) -> Output<'w> {
    web(w, values, more);
    w.bctl("apply").ok()
}

#[track_caller]
fn assert_settled(w: &World) -> Output<'_> {
    w.bctl("plan --detailed-exitcode").ok()
}

fn container(w: &World) -> Value {
    w.object(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0].take()
}

fn data(w: &World) -> Value {
    w.object(CONFIG_MAP)["data"].take()
}

#[track_caller]
fn decoded(encoded: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
}

/// A key of the Secret `db`.
#[track_caller]
fn secret(w: &World, key: &str) -> String {
    decoded(&w.object("Secret/<ns>/db")["data"][key])
}

/// How many Jobs of this name have been made, by the events of their first pods.
fn runs(w: &World, job: &str) -> usize {
    let events = w.list("Event", "<ns>", "");
    let of_job = events
        .iter()
        .filter(|it| it["involvedObject"]["name"] == job && it["reason"] == "SuccessfulCreate");
    std::collections::BTreeSet::from_iter(of_job.map(|it| it["involvedObject"]["uid"].to_string()))
        .len()
}

/// A CRD for `WIDGET` whose objects have a status.
fn widget_crd_with_status() -> Value {
    let mut crd = widget_crd(&["size"]);
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"] = json!({"status": {}});
    version["schema"]["openAPIV3Schema"]["properties"]["status"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    crd
}
