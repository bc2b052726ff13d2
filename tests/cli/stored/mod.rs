//! What an earlier bctl stored still means what it meant.
//!
//! `format-1/` holds what bctl 0.1.0 wrote for the blueprint in `input/`, which has every kind of
//! source, patch, option and secret. Users' clusters hold the same, so **never rewrite it**: when
//! this fails, fix the code.
//!
//! | File | Has |
//! |---|---|
//! | `input/` | The working folder, with the lock file |
//! | `repository/` | What it downloads |
//! | `helm3.yaml`, `helm4.yaml` | Each of Helm's records: its labels, and its release decoded |
//! | `crd.yaml` | The CRD as it was applied, with its annotations |

use base64::prelude::*;
use bctl::yaml::parse_documents;

use crate::support::*;

const FIXTURE: &str = "tests/cli/stored/format-1";
const CRD: &str = "CRD/widgets.example.test";
/// A `--set` after a `valuesPatch` has an encoding of its own.
const SET: &str = r"--set values.config.a\.b=set --set values.list[0]=2";
const VARIABLES: [&str; 7] = [
    "IN_VALUES",
    "IN_KEY",
    "IN_VALUES_PATCH",
    "IN_PATCH",
    "IN_OPERATION",
    "IN_IMAGE",
    "IN_MANIFEST",
];

// The digests cover names, so no `<id>` can keep these tests apart.
on_both_helms!(private: format_1_is_taken_as_it_stands);
fn format_1_is_taken_as_it_stands(w: &World) {
    let _repository = furnish(w);
    restore(w);
    let before = stored(w);
    let bctl = |args: &str| w.bctl(&format!("{args} {SET}"));

    // The first trusts the labels. The second works each one out again.
    bctl("plan --detailed-exitcode").ok();
    bctl("apply").ok();
    assert_eq!(stored(w), before);
    bctl("plan --detailed-exitcode --rerender").ok();
    bctl("apply --rerender").ok();
    // A rendering also tells which copy of a CRD is the release's, and its label gains that.
    let digest = w.object(CRD)["metadata"]["annotations"]["bctl.io/digest"].take();
    let mut expected = before;
    for (key, value) in expected
        .iter_mut()
        .filter_map(Value::as_object_mut)
        .flatten()
    {
        if key.starts_with("crd.bctl.io/") {
            *value = digest.clone();
        }
    }
    assert_eq!(stored(w), expected);
    w.bctl("lock").ok();
    assert_eq!(w.read("blueprint.lock"), fixture("input/blueprint.lock"));

    // Once the secrets have changed, only the labels say where the old ones are.
    give_secrets(w, "new");
    w.edit("blueprint.yaml", "hush", "new");
    bctl("plan --detailed-exitcode -v")
        .exits(2)
        .never_says("hush");
    bctl("plan -v --show-secrets").ok().says("hush-IN_MANIFEST");
}

on_both_helms!(private: format_1_makes_no_revision_for_other_ways_to_wait);
fn format_1_makes_no_revision_for_other_ways_to_wait(w: &World) {
    let _repository = furnish(w);
    restore(w);
    let before = stored(w).len();
    for (old, new) in [
        ("timeout: 90s 500ms", "timeout: 3m"),
        ("wait: false", "wait: true"),
        (", condition: Available", ""),
        ("onFailure: keep", "onFailure: rollback"),
        ("test: true", "test: false"),
        ("historyMax: 3", "historyMax: 4"),
    ] {
        w.edit("blueprint.yaml", old, new);
        w.bctl(&format!("plan --detailed-exitcode {SET}")).ok();
    }
    w.bctl(&format!("apply {SET}")).ok();
    assert_eq!(stored(w).len(), before);
    w.edit("blueprint.yaml", "force: true", "force: false");
    let plan = w.bctl(&format!("plan --detailed-exitcode {SET}"));
    plan.exits(2).says("options changed");
}

fn fixture(name: &str) -> String {
    std::fs::read_to_string(in_repo(FIXTURE).join(name)).unwrap()
}

/// Sets up all that the blueprint reads.
fn furnish(w: &World) -> Repository {
    let repository = w.repository();
    for (name, bytes) in files_under(&in_repo(FIXTURE).join("repository")) {
        repository.serve(&name, bytes);
    }
    for (name, bytes) in files_under(&in_repo(FIXTURE).join("input")) {
        w.write_bytes(&name, bytes);
    }
    w.write("blueprint.yaml", &w.read("blueprint.yaml"));
    give_secrets(w, "hush");
    repository
}

/// Gives each secret from outside the blueprint a value that starts with `word`.
fn give_secrets(w: &World, word: &str) {
    for name in VARIABLES {
        w.set_env(name, format!("{word}-{name}"));
    }
    w.write_sealed(
        "sealed.yaml",
        &format!("logins: {{sops: {word}-from-sops}}"),
    );
    w.apply(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: given, namespace: stored}}, \
        stringData: {{password: {word}-from-secret}}}}"
    ));
}

/// Brings the cluster to the stored state, with no help from bctl.
fn restore(w: &World) {
    let apply = |manager: &str, text: &str| {
        let args = format!("apply -n stored --server-side --field-manager {manager} -f -");
        w.kubectl(&args).stdin(text).ok();
    };
    apply("bctl", &fixture("crd.yaml"));
    let file = match w.is_helm_4() {
        true => "helm4.yaml",
        false => "helm3.yaml",
    };
    let mut items = Vec::new();
    for record in parse_documents(&fixture(file)).unwrap() {
        let release = &record["release"];
        let name = release["name"].as_str().unwrap();
        let ownership = json!({"metadata": {
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "stored"},
        }});
        for mut object in parse_documents(release["manifest"].as_str().unwrap()).unwrap() {
            json_patch::merge(&mut object, &ownership);
            items.push(object);
        }
        items.push(json!({
            "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
            "metadata": {"name": format!("sh.helm.release.v1.{name}.v1"), "labels": record["labels"]},
            "stringData": {"release": BASE64_STANDARD.encode(release.to_string())},
        }));
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    apply("helm", &list.to_string());
    w.wait_for("Deployment/stored/app", |it| {
        it["status"]["availableReplicas"] == 2
    });
}

/// The labels of each record, and the CRD's annotations.
fn stored(w: &World) -> Vec<Value> {
    let records = w.list("Secret", "stored", "owner=helm");
    let labels = records.iter().map(|it| it["metadata"]["labels"].clone());
    let annotations = w.object(CRD)["metadata"]["annotations"].take();
    labels.chain([annotations]).collect()
}
