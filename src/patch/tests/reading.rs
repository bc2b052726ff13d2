//! From a `postRenderers` item to steps.

use std::fs;

use serde_json::json;

use super::{WEB, assert_says, node, objects, renderer};
use crate::error::{Diagnostic, Source};
use crate::patch::{Job, Renderer};
use crate::yaml::{self, Duplicates, Kind, Node};

#[test]
fn faults_have_a_line_and_a_way_out() {
    for (item, phrase) in [
        ("{pach: x}", "did you mean `patch`?"),
        ("{target: {}}", "either `patch` or `path`"),
        ("{patch: a, path: b}", "either `patch` or `path`"),
        ("{patch: '# later'}", "is empty"),
        ("{patch: words}", "found a string"),
        ("{path: absent.yaml}", "cannot read absent.yaml"),
        (
            "{patch: {kind: Pod, apiVersion: v1}}",
            "needs `metadata.name`",
        ),
        ("{patch: [{op: remove, path: /a}]}", "needs a `target`"),
        ("{target: {}, patch: {op: remove, path: /a}}", "is a list"),
        (
            "{target: {}, patch: [{op: add, path: /a}]}",
            "needs `value`",
        ),
        (
            "{target: {}, patch: [{op: move, path: /a}]}",
            "needs `from`",
        ),
        (
            "{target: {}, patch: [{op: remov, path: /a}]}",
            "did you mean `remove`?",
        ),
        (
            "{target: {}, patch: [{op: remove, path: a.b}]}",
            "does not start with `/`",
        ),
        (
            "{target: {}, patch: {a: {$patch: delet}}}",
            "did you mean `delete`?",
        ),
        ("{target: {}, patch: {$retainKeys: [a]}}", "not supported"),
        ("{target: {name: '*'}, patch: {}}", "write `.*`"),
        (
            "{target: {name: 'a('}, patch: {}}",
            "not a regular expression",
        ),
        (
            "{target: {labelSelector: 'a: b'}, patch: {}}",
            "not a label selector",
        ),
        (
            "{target: {apiVersion: v1}, patch: {}}",
            "unknown field `apiVersion`",
        ),
    ] {
        let error = renderer(&format!("patches:\n- {item}")).unwrap_err();
        assert_says(error, &[phrase, "patches.yaml:2"]);
    }
    let error = renderer("images: [{name: '', newTag: x}]").unwrap_err();
    assert_says(error, &["needs the `name`"]);
    let in_text = "patches:\n- target: {}\n  patch: |\n    a: b\n    $patch: x\n";
    assert_says(renderer(in_text).unwrap_err(), &["patches.yaml:5"]);
}

#[test]
fn the_form_of_a_patch_is_no_part_of_its_digest() {
    let digest = |text| renderer(text).unwrap().fingerprint();
    let structure = digest("patches: [{target: {kind: A}, patch: {a: 1}}]");
    let respelt =
        "\r\npatches:\r\n- patch: |\r\n    # why\r\n    a: 1\r\n  target: {kind: A, name: ''}\r\n";
    assert_eq!(structure, digest(respelt));
    let changed = "patches: [{target: {kind: A}, patch: {a: 2}}]";
    assert_ne!(structure, digest(changed));
}

/// A template engine whose one expression, `HERE`, yields text that would be YAML and a template again.
fn render(node: &Node) -> Result<Node, Diagnostic> {
    Ok(match &node.kind {
        Kind::List(items) => Node::list(
            items.iter().map(render).collect::<Result<Vec<_>, _>>()?,
            &node.span,
        ),
        Kind::Map(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| Ok((key.clone(), render(value)?)));
            Node::map(entries.collect::<Result<Vec<_>, Diagnostic>>()?, &node.span)
        }
        Kind::Scalar(scalar) if scalar.text().contains("HERE") => {
            Node::string(&scalar.text().replace("HERE", "x: HERE"), &node.span)
        }
        Kind::Scalar(_) => node.clone(),
    })
}

#[test]
fn templates_run_once_on_parsed_patches() {
    let folder = tempfile::tempdir().unwrap();
    let named = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}";
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("p.yaml", "\u{feff}---\r\nfile: HERE\r\n");
    write("named.yaml", &format!("{named}, listed: HERE}}"));
    let text = format!(
        r#"kustomize:
  patchesStrategicMerge: [named.yaml, "{named}, inline: HERE}}"]
  patches:
    - {{target: {{}}, path: p.yaml}}
    - {{target: {{}}, patch: "first: HERE\n---\nsecond: HERE"}}
    - {{target: {{}}, patch: {{structure: HERE}}}}"#
    );
    let path = folder.path().join("blueprint.yaml");
    let source = Source::new(path.display().to_string(), text);
    let written = &yaml::load(&source, Duplicates::Error).unwrap()[0];
    let renderer = Renderer::read_with(written, false, &render).unwrap();
    let object = &objects(&Job::new(vec![renderer], "apps").run(WEB).unwrap())[0];
    for key in ["listed", "inline", "file", "first", "second", "structure"] {
        assert_eq!(object[key], json!("x: HERE"), "{key}");
    }
}

#[test]
fn a_patch_of_the_defaults_may_miss_unless_it_says_otherwise() {
    let run = |extra: &str| {
        let item = node(&format!(
            "kustomize: {{patches: [{{target: {{kind: Job}}, patch: {{a: b}}, {extra}}}]}}"
        ))
        .unwrap();
        Job::new(vec![Renderer::read(&item, true).unwrap()], "apps").run(WEB)
    };
    assert_eq!(run("").unwrap(), WEB);
    assert!(run("optional: false").is_err());
}
