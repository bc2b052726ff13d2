//! Helm's side of a job: roles, Lists, keep marks, and what Helm 4 does to the input.

use serde_json::{Value, json};

use super::{WEB, assert_says, job, objects, sent};
use crate::object::Role;
use crate::patch::{Hooks, Job};

const CRD: &str = "---\n# Source: app/crds/a.yaml\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: a\n";
const HOOK: &str = "---\n# Source: app/templates/hook.yaml\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: h\n  annotations: {helm.sh/hook: pre-install}\n";
const LIST: &str = "---\napiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: s}}\n- {apiVersion: v1, kind: PodList, items: [{metadata: {name: p}}]}\n";
const MARK: &str = "helm.sh/resource-policy: keep";

fn keeper() -> Job {
    Job::new(Vec::new(), "apps").keep_data()
}

#[test]
fn untouched_documents_pass_byte_for_byte() {
    let odd = "--- # odd\r\n{kind: A,  metadata: {name: 'on'}, mode: 0644}\r\n---\n# only a comment\n---\n";
    let unparsed = "---\napiVersion: v1\nkind: A\nmetadata: {name: b}\nspec: [never: {read\n";
    let output =
        job("{patches: [{target: {name: web}, patch: {a: b}}], images: [{name: x, newTag: y}]}")
            .run(&[odd, LIST, WEB, unparsed].concat())
            .unwrap();
    let patched = output
        .strip_prefix(&[odd, LIST].concat())
        .unwrap()
        .strip_suffix(unparsed)
        .unwrap();
    assert!(patched.starts_with("---\n# Source: app/templates/web.yaml\n"));
    assert_eq!(objects(patched)[0]["a"], "b");
}

#[test]
fn output_is_never_empty() {
    assert_eq!(keeper().run(" \n").unwrap(), "# no objects\n");
    assert_eq!(
        job("patches: [{target: {}, patch: {$patch: delete}}]")
            .run(WEB)
            .unwrap(),
        "# no objects\n"
    );
}

#[test]
fn a_check_gives_each_object_its_role_and_text() {
    let checked = keeper()
        .check(
            &[
                CRD,
                WEB,
                "---\n# Source: app/templates/none.yaml\n",
                LIST,
                HOOK,
            ]
            .concat(),
            Hooks::Patchable,
        )
        .unwrap();
    let found: Vec<_> = checked
        .documents
        .iter()
        .map(|one| (one.value["kind"].as_str().unwrap(), one.role))
        .collect();
    assert_eq!(
        found,
        [
            ("CustomResourceDefinition", Role::Crd),
            ("Deployment", Role::Resource),
            ("Secret", Role::Resource),
            ("Pod", Role::Resource),
            ("PersistentVolumeClaim", Role::Hook),
        ]
    );
    assert_eq!(checked.documents[1].text, WEB["---\n".len()..]);
    assert!(
        checked
            .documents
            .iter()
            .all(|one| objects(&one.text) == [Value::clone(&one.value)])
    );
    assert!(
        checked.for_helm.is_none(),
        "neither a hook nor a file of crds/ is marked"
    );
}

#[test]
fn only_a_patch_that_names_its_kind_touches_crds() {
    let patched = |target: &str, rendered: &str| {
        let checked = job(&format!("patches: [{{target: {target}, patch: {{a: b}}}}]"))
            .check(rendered, Hooks::Patchable)?;
        anyhow::Ok(
            checked
                .documents
                .iter()
                .map(|one| one.value["a"] == "b")
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(patched("{}", &[CRD, WEB].concat()).unwrap(), [false, true]);
    assert_eq!(
        patched("{kind: CustomResourceDefinition}", &[CRD, WEB].concat()).unwrap(),
        [true, false]
    );
    assert_says(
        patched("{name: a}", CRD).unwrap_err(),
        &["add `kind: CustomResourceDefinition`"],
    );
}

#[test]
fn a_hook_on_helm_3_is_left_as_it_is() {
    let (everything, rendered) = (
        job("patches: [{target: {}, patch: {a: b}}]"),
        [WEB, HOOK].concat(),
    );
    let hook = |hooks| {
        everything
            .check(&rendered, hooks)
            .unwrap()
            .documents
            .remove(1)
            .value
    };
    assert_eq!(hook(Hooks::Patchable)["a"], "b");
    assert_eq!(*hook(Hooks::Unpatchable), objects(HOOK)[0]);
    assert_says(
        everything.check(HOOK, Hooks::Unpatchable).unwrap_err(),
        &["hook PersistentVolumeClaim/h", "Helm 3"],
    );
}

#[test]
fn helms_own_run_tolerates_misses_and_still_knows_the_line() {
    let checked =
        job("\npatches: [{target: {name: web}, patch: [{op: remove, path: /spec/replicas}]}]")
            .check(WEB, Hooks::Patchable);
    let for_helm = sent(&checked.unwrap().for_helm.unwrap());
    assert_eq!(for_helm.run(HOOK).unwrap(), HOOK);
    assert_says(
        for_helm.run(&WEB.replace("replicas", "x")).unwrap_err(),
        &["patches.yaml:2"],
    );
}

#[test]
fn a_keep_mark_adds_lines_and_changes_none() {
    let claim = |metadata: &str| {
        format!(
            "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n{metadata}spec: {{a:  'b'}} # c\n"
        )
    };
    for (before, after) in [
        (
            "  name: a\n".to_owned(),
            format!("  annotations:\n    {MARK}\n  name: a\n"),
        ),
        (
            "  annotations:\n  name: a\n".to_owned(),
            format!("  annotations:\n    {MARK}\n  name: a\n"),
        ),
        (
            " name: a\n annotations:\n\n     x: y\n".to_owned(),
            format!(" name: a\n annotations:\n     {MARK}\n\n     x: y\n"),
        ),
        (
            format!("  name: a\n  annotations: {{{MARK}}}\n"),
            format!("  name: a\n  annotations: {{{MARK}}}\n"),
        ),
    ] {
        assert_eq!(keeper().run(&claim(&before)).unwrap(), claim(&after));
    }
}

#[test]
fn whatever_its_style_data_is_marked() {
    let head = "apiVersion: v1\nkind: Namespace\nmetadata:";
    for input in [
        format!("{head} {{name: a}}\n"),
        format!("{head}\n  name: a\n  annotations: {{}}\n"),
        format!("{head}\n  name: a\n  annotations:\n    helm.sh/resource-policy: delete\n"),
        format!(
            "kind: List\nitems: [{{apiVersion: v1, kind: Namespace, metadata: {{name: a, annotations: {{{MARK}}}}}}}]\n"
        ),
    ] {
        let for_helm = keeper()
            .check(&input, Hooks::Unpatchable)
            .unwrap()
            .for_helm
            .unwrap();
        assert_eq!(
            objects(&for_helm.run(&input).unwrap()),
            objects(&format!("{head} {{name: a, annotations: {{{MARK}}}}}")),
            "{input}"
        );
    }
}

/// A ConfigMap as `helm template` prints it, and as Helm 4 hands it to a post-renderer.
fn config_map(name: &str, block: &str) -> (String, String) {
    let head = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n");
    let filename =
        "  annotations:\n    postrenderer.helm.sh/postrender-filename: 'app/templates/a.yaml'\n";
    (
        format!("---\n# Source: app/templates/a.yaml\n{head}data:\n  a/b: {block}\n    text\n"),
        format!("---\n{head}{filename}data:\n  a/b: |-\n    text\n"),
    )
}

#[test]
fn patches_neither_see_nor_lose_helms_filename() {
    let (_, input) = config_map("a", "|-");
    let expected = &objects(&input)[0]["metadata"];
    for patch in [
        "{metadata: {annotations: null}}",
        "{$patch: replace, data: {}}",
        "[{op: test, path: /metadata/annotations, value: {}}, {op: remove, path: /metadata/annotations}]",
    ] {
        let output = job(&format!("patches: [{{target: {{}}, patch: {patch}}}]"))
            .run(&input)
            .unwrap();
        assert_eq!(&objects(&output)[0]["metadata"], expected, "{patch}");
    }
}

#[test]
fn exactly_the_newlines_that_helm_4_cut_come_back() {
    let rendered = [
        config_map("a", "|"),
        config_map("b", "|-"),
        config_map("revision-1", "|"),
        config_map("d", "|-"),
    ];
    let received = ["b", "a", "revision-2", "d"]
        .map(|name| config_map(name, "").1)
        .concat();
    let checked = job("images: [{name: x, newTag: y}]")
        .check(&rendered.map(|(text, _)| text).concat(), Hooks::Patchable);
    let output = sent(&checked.unwrap().for_helm.unwrap())
        .run(&received)
        .unwrap();
    let texts: Vec<_> = objects(&output)
        .iter()
        .map(|object| object["data"]["a/b"].clone())
        .collect();
    assert_eq!(
        texts,
        [
            json!("text"),
            json!("text\n"),
            json!("text\n"),
            json!("text")
        ]
    );
}
