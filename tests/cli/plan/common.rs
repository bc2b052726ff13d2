//! What the tests of plans share.

use crate::support::*;

/// A Secret whose password is another on every render.
pub const RANDOM_SECRET: &str = "
    apiVersion: v1
    kind: Secret
    metadata: {name: {{ .Release.Name }}}
    stringData: {password: {{ randAlphaNum 20 | quote }}}
";

/// The only cluster in the JSON result of a command that must succeed.
#[track_caller]
pub fn result(w: &World, command: &str) -> Value {
    w.bctl(&format!("{command} -o json")).ok().json()["clusters"][0].take()
}

/// The items of a JSON list.
#[track_caller]
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// `web upgrade`, for each addon.
pub fn actions(result: &Value) -> Vec<String> {
    let line = |addon: &Value| format!("{} {}", text(&addon["name"]), text(&addon["action"]));
    items(&result["addons"]).map(line).collect()
}

/// `Deployment/web spec.replicas` or `Service/web missing`, for all the drift, sorted.
pub fn drift(result: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for object in items(&result["addons"])
        .filter_map(|addon| addon["drift"].as_array())
        .flatten()
    {
        let name = format!("{}/{}", text(&object["kind"]), text(&object["name"]));
        let fields = items(&object["fields"]).map(|field| text(&field["path"]));
        let missing = (object["missing"] == true).then_some("missing");
        lines.extend(fields.chain(missing).map(|what| format!("{name} {what}")));
    }
    lines.sort();
    lines
}

/// Asserts that a plan with these flags has nothing to do and sees no drift.
#[track_caller]
pub fn assert_settled(w: &World, flags: &str) {
    let plan = result(w, &format!("plan --detailed-exitcode {flags}"));
    assert_eq!(drift(&plan), [""; 0]);
}

/// Makes an account that may read everything, and returns the flag that uses it.
pub fn reader(w: &World) -> String {
    reader_of(w, "'*'")
}

/// The same for an account that may read only these resources.
pub fn reader_of(w: &World, resources: &str) -> String {
    w.apply(&format!(
        "
        {{apiVersion: v1, kind: ServiceAccount, metadata: {{name: reader, namespace: ci-<id>}}}}
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {{name: reader-<id>}}
        rules: [{{apiGroups: ['*'], resources: [{resources}], verbs: [get, list]}}]
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {{name: reader-<id>}}
        roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader-<id>}}
        subjects: [{{kind: ServiceAccount, name: reader, namespace: ci-<id>}}]
        "
    ));
    let token = w.kubectl("create token reader -n ci-<id>").ok().stdout;
    let mut config = w.plane().kubeconfig();
    config["users"][0]["user"] = json!({"token": token.trim()});
    w.write_bytes("reader.json", config.to_string());
    let flag = "--kubeconfig reader.json";
    eventually("the account has its rights", || {
        w.kubectl(&format!("auth can-i list secrets {flag}"))
            .run()
            .code
            == Some(0)
    });
    flag.to_owned()
}

/// Runs `helm upgrade` or `helm rollback` in `<ns>` as a person would, winning conflicts.
#[track_caller]
pub fn by_hand(w: &World, command: &str) {
    let force = if w.is_helm_4() {
        "--server-side=true --force-conflicts"
    } else {
        ""
    };
    let quick = if command.starts_with("upgrade") {
        "--disable-openapi-validation"
    } else {
        ""
    };
    w.helm(&format!("-n <ns> {command} {force} {quick}")).ok();
}

/// Writes a blueprint with one addon, `web`, from `charts/web`, with these further keys.
pub fn web(w: &World, keys: &str) {
    let head = "- name: web\n  namespace: <ns>\n  chart: {path: charts/web}\n";
    w.addons(&format!("{head}{}", indent(keys, 2)));
}
