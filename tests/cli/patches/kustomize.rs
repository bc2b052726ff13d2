//! `bctl post-render` against `kustomize build`, on generated objects and patches.

use std::collections::BTreeMap;

use bctl::yaml::to_string;

use super::generate::{Generator, IMAGES, KINDS, joined};
use crate::support::*;

const OBJECTS: usize = 24;

/// `BCTL_KUSTOMIZE_SEEDS` tries more.
#[test]
fn generated_patches_give_what_kustomize_gives() {
    let w = World::bare();
    for seed in 0..std::env::var("BCTL_KUSTOMIZE_SEEDS").map_or(8, |text| text.parse().unwrap()) {
        let mut generator = Generator::new(seed);
        let (objects, merges) = objects_and_merges(&mut generator);
        let input = stream(&objects);
        let merged = kustomize(&w, &input, &merges);
        // The second renderer's paths come from kustomize's own result, so they exist.
        let operations = operations(&mut generator, &merged);
        let expected = by_name(kustomize(&w, &stream(&merged), &operations));

        let renderers =
            json!({"postRenderers": [{"kustomize": merges}, {"kustomize": operations}]});
        w.write_bytes("renderers.yaml", to_string(&renderers).unwrap());
        let found = by_name(
            w.bctl("post-render -f renderers.yaml")
                .stdin(&input)
                .ok()
                .documents(),
        );
        assert!(
            found.keys().eq(expected.keys()),
            "seed {seed}: other objects are left"
        );
        for (name, expected) in &expected {
            let difference = json_patch::diff(expected, &found[name]);
            assert!(
                difference.is_empty(),
                "seed {seed}: from kustomize's {name} to bctl's: {difference}\n{expected}"
            );
        }
        let before = by_name(objects);
        assert!(
            found.iter().all(|(name, object)| *object != before[name]),
            "seed {seed}: an object was not patched"
        );
    }
}

fn objects_and_merges(generator: &mut Generator) -> (Vec<Value>, Value) {
    let (mut objects, mut named, mut patches) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0..OBJECTS {
        let (api_version, kind, shape) = &KINDS[number % KINDS.len()];
        let name = format!("o{number}");
        let namespace = generator.pick(&[
            json!({}),
            json!({"namespace": "one"}),
            json!({"namespace": "two"}),
        ]);
        let head = json!({"apiVersion": api_version, "kind": kind, "metadata": joined(json!({"name": name}), namespace)});
        let mut object = joined(head.clone(), json!({"spec": generator.value(shape)}));
        object["metadata"]["labels"] =
            json!({"n": number.to_string(), "tier": generator.pick(&["web", "db"])});
        object["metadata"]["annotations"] = json!({"owner": generator.pick(&["x", "y"])});

        let mut old = object["spec"].clone();
        for round in 0..generator.rng.u8(1..3) {
            let spec = json!({"spec": generator.patch(shape, &std::mem::take(&mut old))});
            let patch = text(&joined(head.clone(), spec.clone()));
            match generator.rng.u8(..3) {
                0 if round == 0 => named.push(patch),
                1 => patches.push(json!({"patch": patch})),
                _ => patches
                    .push(json!({"patch": for_any(spec), "target": {"kind": kind, "name": name}})),
            }
        }
        if generator.one_in(12) {
            patches.push(json!({"patch": text(&joined(head, json!({"$patch": "delete"})))}));
        }
        objects.push(object);
    }
    for (number, target) in targets().into_iter().enumerate() {
        let patch = for_any(json!({format!("hit{number}"): true, "last": number}));
        patches.push(json!({"target": target, "patch": patch}));
    }
    let last = json!([{"op": "replace", "path": "/last", "value": "json"}]);
    let json_patches = [json!({"target": {"name": "o1.*"}, "patch": text(&last)})];
    let images = IMAGES.map(|name| {
        let changes = [
            json!({"newName": "mirror.test/x"}),
            json!({"newTag": "1.10"}),
            json!({"digest": "sha256:cc"}),
            json!({"newName": "r.test/app", "newTag": "3", "digest": "sha256:dd"}),
        ];
        joined(json!({"name": name}), generator.pick(&changes))
    });
    (
        objects,
        json!({"images": images, "patchesJson6902": json_patches, "patches": patches, "patchesStrategicMerge": named}),
    )
}

fn targets() -> [Value; 9] {
    [
        json!({"version": "v1"}),
        json!({"group": "apps|batch"}),
        json!({"kind": ".*Set|Service", "name": "o.."}),
        json!({"name": "o1|o2"}),
        json!({"namespace": "default"}),
        json!({"namespace": "t.o", "labelSelector": "!gone"}),
        json!({"labelSelector": "tier in (web, x),n>3"}),
        json!({"labelSelector": "tier!=web,n notin (1,2)"}),
        json!({"annotationSelector": "owner==x"}),
    ]
}

fn operations(generator: &mut Generator, objects: &[Value]) -> Value {
    let patch = |object: &Value| {
        let annotate = json!({"op": "add", "path": "/metadata/annotations/a~1b", "value": "yes"});
        json!({"target": {"name": object["metadata"]["name"]}, "patch": text(&json!([generator.operation(object), annotate]))})
    };
    json!({"patches": objects.iter().map(patch).collect::<Vec<_>>()})
}

/// kustomize wants a kind and a name even in a patch that has a target.
fn for_any(fields: Value) -> String {
    text(&joined(
        json!({"apiVersion": "any/v9", "kind": "Any", "metadata": {"name": "any"}}),
        fields,
    ))
}

fn text(value: &Value) -> String {
    to_string(value).unwrap()
}

/// Every fifth document is JSON.
fn stream(objects: &[Value]) -> String {
    let document = |(number, object): (usize, &Value)| match number % 5 {
        4 => format!("---\n{object}\n"),
        _ => format!("---\n{}", text(object)),
    };
    objects.iter().enumerate().map(document).collect()
}

fn kustomize(w: &World, input: &str, fields: &Value) -> Vec<Value> {
    w.write_bytes("input.yaml", input);
    w.write_bytes(
        "kustomization.yaml",
        text(&joined(
            json!({"resources": ["input.yaml"]}),
            fields.clone(),
        )),
    );
    w.tool(KUSTOMIZE, "build .").ok().documents()
}

fn by_name(objects: Vec<Value>) -> BTreeMap<String, Value> {
    objects
        .into_iter()
        .map(|object| (object["metadata"]["name"].to_string(), object))
        .collect()
}
