//! Helm's side of a job: roles, Lists, keep marks, and what Helm 4 does to the input.

use serde_json::Value;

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
    let job =
        job("{patches: [{target: {name: web}, patch: {a: b}}], images: [{name: x, newTag: y}]}");
    let output = job.run(&[odd, LIST, WEB, unparsed].concat()).unwrap();
    let rest = output.strip_prefix(&[odd, LIST].concat()).unwrap();
    let patched = rest.strip_suffix(unparsed).unwrap();
    assert!(patched.starts_with("---\n# Source: app/templates/web.yaml\n"));
    assert_eq!(objects(patched)[0]["a"], "b");
}

#[test]
fn output_is_never_empty() {
    assert_eq!(keeper().run(" \n").unwrap(), "# no objects\n");
    let delete_all = job("patches: [{target: {}, patch: {$patch: delete}}]");
    assert_eq!(delete_all.run(WEB).unwrap(), "# no objects\n");
}

#[test]
fn a_check_gives_each_object_its_role_and_text() {
    let empty = "---\n# Source: app/templates/none.yaml\n";
    let rendered = [CRD, WEB, empty, LIST, HOOK].concat();
    let checked = keeper().check(&rendered, Hooks::Patchable).unwrap();
    let documents = checked.documents.iter();
    let found =
        Vec::from_iter(documents.map(|one| (one.value["kind"].as_str().unwrap(), one.role)));
    let expected = [
        ("CustomResourceDefinition", Role::Crd),
        ("Deployment", Role::Resource),
        ("Secret", Role::Resource),
        ("Pod", Role::Resource),
        ("PersistentVolumeClaim", Role::Hook),
    ];
    assert_eq!(found, expected);
    assert_eq!(*checked.documents[1].text, WEB["---\n".len()..]);
    for one in &checked.documents {
        assert_eq!(objects(&one.text), [Value::clone(&one.value)]);
    }
    assert!(
        checked.for_helm.is_none(),
        "neither a hook nor a file of crds/ is marked"
    );
}

#[test]
fn only_a_patch_that_names_its_kind_touches_crds() {
    let patched = |target: &str, rendered: &str| {
        let job = job(&format!("patches: [{{target: {target}, patch: {{a: b}}}}]"));
        let documents = job.check(rendered, Hooks::Patchable)?.documents;
        anyhow::Ok(Vec::from_iter(
            documents.iter().map(|one| one.value["a"] == "b"),
        ))
    };
    assert_eq!(patched("{}", &[CRD, WEB].concat()).unwrap(), [false, true]);
    let by_kind = patched("{kind: CustomResourceDefinition}", &[CRD, WEB].concat());
    assert_eq!(by_kind.unwrap(), [true, false]);
    let error = patched("{name: a}", CRD).unwrap_err();
    assert_says(error, &["add `kind: CustomResourceDefinition`"]);
}

#[test]
fn a_hook_on_helm_3_is_left_as_it_is() {
    let everything = job("patches: [{target: {}, patch: {a: b}}]");
    let rendered = [WEB, HOOK].concat();
    let documents = |hooks| everything.check(&rendered, hooks).unwrap().documents;
    let hook = |hooks| documents(hooks).remove(1).value;
    assert_eq!(hook(Hooks::Patchable)["a"], "b");
    assert_eq!(*hook(Hooks::Unpatchable), objects(HOOK)[0]);
    let error = everything.check(HOOK, Hooks::Unpatchable).unwrap_err();
    assert_says(error, &["hook PersistentVolumeClaim/h", "Helm 3"]);
}

#[test]
fn helms_own_run_tolerates_misses_and_still_knows_the_line() {
    let checked =
        job("\npatches: [{target: {name: web}, patch: [{op: remove, path: /spec/replicas}]}]")
            .check(WEB, Hooks::Patchable);
    let for_helm = sent(&checked.unwrap().for_helm.unwrap());
    assert_eq!(for_helm.run(HOOK).unwrap(), HOOK);
    let error = for_helm.run(&WEB.replace("replicas", "x")).unwrap_err();
    assert_says(error, &["patches.yaml:2"]);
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
        let checked = keeper().check(&input, Hooks::Unpatchable).unwrap();
        let output = checked.for_helm.unwrap().run(&input).unwrap();
        let expected = format!("{head} {{name: a, annotations: {{{MARK}}}}}");
        assert_eq!(objects(&output), objects(&expected), "{input}");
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
    let rendered = [("a", "|"), ("b", "|-"), ("revision-1", "|"), ("d", "|-")];
    let rendered = rendered.map(|(name, block)| config_map(name, block).0);
    let received = ["b", "a", "revision-2", "d"].map(|name| config_map(name, "").1);
    let job = job("images: [{name: x, newTag: y}]");
    let checked = job.check(&rendered.concat(), Hooks::Patchable).unwrap();
    let for_helm = sent(&checked.for_helm.unwrap());
    let output = objects(&for_helm.run(&received.concat()).unwrap());
    let texts = Vec::from_iter(output.iter().map(|object| &object["data"]["a/b"]));
    assert_eq!(texts, ["text", "text\n", "text\n", "text"]);
}
