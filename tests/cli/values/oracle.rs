//! Generated values, compared with what plain Helm makes of the same text.

use fastrand::Rng;

use super::*;

on_both_helms!(offline: layers_merge_as_in_helm, awkward_strings_reach_the_chart_unchanged, a_patch_gives_the_chart_what_rfc_6902_says);

const KEYS: [&str; 7] = ["a", "b", "c", "on", "'true'", "0x10", "a.b/c"];

const SCALARS: &str = r#"null ~ null false true yes No y oN 0 -0 1 1.0 1.10 1e3 .5 0644 089 0o17 0x1F 0b11 1_000 1__0 +1
    1000000 123e4567 1e-7 9007199254740993 100000000000000000000000000000 12:30 2020-01-01 = '' "no" '1' x [] {} "a\tb\u00e9""#;

/// A map in flow style. With so few keys, layers often meet.
fn any_map(rng: &mut Rng, depth: usize) -> String {
    let mut keys = KEYS.to_vec();
    rng.shuffle(&mut keys);
    // These two are one key to Helm, which picks between them at random.
    let twin = if rng.bool() { "on" } else { "'true'" };
    keys.retain(|key| *key != twin);
    let entries: Vec<_> = keys[..rng.usize(2..6)]
        .iter()
        .map(|key| format!("{key}: {}", any_value(rng, depth)))
        .collect();
    format!("{{{}}}", entries.join(", "))
}

fn any_value(rng: &mut Rng, depth: usize) -> String {
    match rng.u8(..8) {
        0..4 if depth > 0 => any_map(rng, depth - 1),
        4 if depth > 0 => format!("[{}, {}]", any_value(rng, depth - 1), any_value(rng, 0)),
        _ => rng
            .choice(SCALARS.split_whitespace().collect::<Vec<_>>())
            .unwrap()
            .to_owned(),
    }
}

fn layers_merge_as_in_helm(w: &World) {
    let mut rng = Rng::with_seed(u64::from(w.is_helm_4()));
    let (mut addons, mut expected) = (String::new(), Vec::new());
    for n in 0..25 {
        mirror_chart(w, &format!("c{n}"), &any_map(&mut rng, 2));
        let layers = [0, 1, 2, 3].map(|layer| {
            let text = any_map(&mut rng, 2);
            w.write(&format!("{n}-{layer}.yaml"), &text);
            text
        });
        let [_, string, templated, map] = &layers;
        addons += &format!(
            "- name: a{n}\n  chart:\n    path: charts/c{n}\n    valuesFrom: [{{file: {n}-0.yaml}}]\n    \
             values: |\n      {string}\n    templatedValues: |\n      {templated}\n  \
             overrides:\n  - {{clusterSelector: '!absent', chart: {{values: {map}}}}}\n"
        );
        let files = format!("-f {n}-0.yaml -f {n}-1.yaml -f {n}-2.yaml -f {n}-3.yaml");
        expected.push((
            seen(w.helm(&format!("template charts/c{n} {files}"))).remove(0),
            layers,
        ));
    }
    w.addons(&addons);
    let found = seen(w.bctl("template"));
    assert_eq!(found.len(), expected.len());
    for (found, (expected, layers)) in found.iter().zip(&expected) {
        assert_eq!(found, expected, "{layers:#?}");
    }
}

/// Separated by `¦`.
const FRAGMENTS: &str = "on¦no¦null¦~¦0644¦1e3¦1_0¦<<¦ ¦  ¦\t¦\n¦\r\n¦: ¦ #¦- ¦'¦\"¦\\¦/¦{¦]¦,¦&a¦*a¦!¦|¦%¦---¦é¦😀¦\
    \u{1}¦\u{7f}¦\u{85}¦\u{a0}¦\u{2028}¦\u{feff}¦\u{fffe}¦{{ .x }}¦${{ 1 }}¦${X}¦{{ vars.x }}";

fn awkward_strings_reach_the_chart_unchanged(w: &World) {
    let mut rng = Rng::with_seed(7);
    let fragments: Vec<_> = FRAGMENTS.split('¦').collect();
    let random = (0..600).map(|_| {
        (0..rng.usize(..5))
            .map(|_| *rng.choice(&fragments).unwrap())
            .collect()
    });
    let texts = fragments
        .iter()
        .map(ToString::to_string)
        .chain(random)
        .chain(["long key ".repeat(100)]);
    let map: Value = texts.map(|text: String| (text.clone(), text)).collect();
    let data = json!({"map": map});
    w.write_bytes("data.yaml", bctl::yaml::to_helm_json(&data));
    mirror_chart(w, "mirror", "{}");
    w.blueprint(
        "
        varsFrom: [{file: data.yaml, template: false}]
        components:
          addons:
            - name: web
              chart:
                path: charts/mirror
                valuesFrom: [{file: data.yaml, template: false}]
                values:
                  whole: ${{ vars.map }}
                templatedValues: |
                  looped:
                  ${% for key, value in vars.map | items %}
                    ${{ key }}: '${{ value }}'
                  ${% endfor %}
        ",
    );
    let expected = [json!({"map": map, "whole": map, "looped": map})];
    assert_eq!(seen(w.bctl("template")), expected);
    w.write_bytes("printed.yaml", w.bctl("values web").ok().stdout);
    assert_eq!(
        seen(w.helm("template charts/mirror -f printed.yaml")),
        expected
    );
}

fn pointers(value: &Value, prefix: &str, all: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, child)| (key.replace('/', "~1"), child))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, child)| (index.to_string(), child))
            .collect(),
        _ => Vec::new(),
    };
    for (step, child) in children {
        all.push(format!("{prefix}/{step}"));
        pointers(child, &format!("{prefix}/{step}"), all);
    }
}

/// With no null in it, since Helm takes null to mean removal.
fn any_json(rng: &mut Rng, depth: usize) -> Value {
    let text = any_map(rng, depth)
        .replace("null", "1")
        .replace('~', "2")
        .replace("9007199254740993", "3");
    bctl::yaml::parse_documents(&text).unwrap().remove(0)
}

fn a_patch_gives_the_chart_what_rfc_6902_says(w: &World) {
    let mut rng = Rng::with_seed(2 + u64::from(w.is_helm_4()));
    let (mut addons, mut expected) = (String::new(), Vec::new());
    for n in 0..20 {
        let (mut document, values) = (any_json(&mut rng, 2), any_json(&mut rng, 1));
        mirror_chart(w, &format!("c{n}"), &document.to_string());
        json_patch::merge(&mut document, &values);
        let mut operations = Vec::new();
        for _ in 0..10 {
            let mut places = vec!["/new".to_owned()];
            pointers(&document, "", &mut places);
            let operation = json!({
                "op": rng.choice(["add", "remove", "replace", "move", "copy"]),
                "path": format!("{}{}", rng.choice(&places).unwrap(), rng.choice(["", "", "/-", "/new"]).unwrap()),
                "from": rng.choice(&places),
                "value": any_json(&mut rng, 0),
            });
            if json_patch::patch(
                &mut document,
                &[serde_json::from_value(operation.clone()).unwrap()],
            )
            .is_ok()
            {
                operations.push(operation);
            }
        }
        let chart =
            json!({"path": format!("charts/c{n}"), "values": values, "valuesPatch": operations});
        addons += &format!("- {}\n", json!({"name": format!("a{n}"), "chart": chart}));
        expected.push((document, chart));
    }
    w.addons(&addons);
    let found = seen(w.bctl("template"));
    assert_eq!(found.len(), expected.len());
    for (found, (expected, chart)) in found.iter().zip(&expected) {
        assert_eq!(found, expected, "{chart}");
    }
}

/// Separated by `¦`.
const SYNTAX: &str = "a¦1¦0¦e¦_¦.¦-¦+¦:¦: ¦ ¦\n¦\n  ¦\t¦#¦ #¦?¦? ¦- ¦[¦]¦{¦}¦,¦'¦\"¦\\¦&a ¦&a¦*a¦!¦!!str ¦!!int ¦!!float ¦!!bool ¦\
    !!null ¦!!binary ¦!x ¦|¦|+¦|2¦>¦>-¦<<: ¦~¦%¦@¦\r¦\r\n¦\u{85}¦\u{2028}¦\u{feff}¦\u{a0}¦0x¦0o¦0b¦1e3¦yes¦=¦2001-01-01¦\\x41¦1.5¦123456789.123";
const PLACES: [&str; 11] = [
    "k: ¦\n",
    "k: [¦]\n",
    "k: {¦}\n",
    "¦: v\n",
    "k:\n  ¦\n",
    "k: \"¦\"\n",
    "k: '¦'\n",
    "k: |\n  ¦\nz: 1\n",
    "k: >\n  ¦\n",
    "j: &a {q: 1}\nk: ¦\n",
    "k:\n- ¦\n",
];

#[test]
fn yaml_that_helm_reads_is_read_alike_or_refused() {
    let w = &World::offline(HELM_4);
    let mut rng = Rng::with_seed(setting("BCTL_TEST_SEED", 1));
    let pieces = Vec::from_iter(SYNTAX.split('¦'));
    let texts = Vec::from_iter((0..setting("BCTL_TEST_ROUNDS", 8000)).map(|_| {
        let middle: String = (0..rng.usize(1..5))
            .map(|_| *rng.choice(&pieces).unwrap())
            .collect();
        rng.choice(PLACES).unwrap().replace('¦', &middle)
    }));
    let template = "
        kind: Readings
        all:
        {{- range .Values.texts }}
        - '{{ fromYaml . | toJson | b64enc }}'
        {{- end }}
    ";
    w.chart("reader").template("all.yaml", template);
    w.write_bytes(
        "texts.yaml",
        bctl::yaml::to_helm_json(&json!({"texts": texts})),
    );
    let readings = w
        .helm("template charts/reader -f texts.yaml")
        .ok()
        .documents()
        .remove(0);

    let (mut alike, mut unlike) = (0, Vec::new());
    for (text, reading) in texts.iter().zip(readings["all"].as_array().unwrap()) {
        let helms: Value =
            serde_json::from_slice(&BASE64_STANDARD.decode(reading.as_str().unwrap()).unwrap())
                .unwrap_or_default();
        let ours = bctl::yaml::load(
            &bctl::error::Source::new("values.yaml", text),
            bctl::yaml::Duplicates::LastWins,
        );
        match ours.as_deref() {
            _ if helms.is_null() || helms.get("Error").is_some() => {}
            Ok([ours]) if as_floats(ours.to_value()) == as_floats(helms.clone()) => alike += 1,
            Ok([ours]) => unlike.push(format!(
                "{text:?} is {helms} to Helm, and {} to bctl",
                ours.to_value()
            )),
            _ => {}
        }
    }
    assert!(
        unlike.is_empty() && alike > texts.len() / 3,
        "{alike} alike\n{}",
        unlike.join("\n")
    );
}

/// Helm has no other numbers.
fn as_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.into_iter().map(as_floats).collect(),
        Value::Object(map) => map
            .into_iter()
            .map(|(key, it)| (key, as_floats(it)))
            .collect(),
        other => other,
    }
}
