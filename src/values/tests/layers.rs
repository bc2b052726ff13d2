use serde_json::json;

use super::*;
use crate::error::{Diagnostic, Span};

fn defaults() -> Value {
    json!({
        "replicaCount": 1,
        "probe": {"httpGet": {"port": 80}, "period": 5},
        "env": [{"name": "A", "value": "1"}, {"name": "B/C", "value": "2"}],
        "args": ["-v"],
        "labels": {},
    })
}

fn merged(chart: &str) -> Result<Merged, Diagnostic> {
    layers(&scope(&[]), chart)?.finish(Some(&defaults()))
}

fn patched(operations: &str) -> Result<Value, Diagnostic> {
    merged(&format!("valuesPatch: [{operations}]")).map(|merged| merged.value)
}

#[test]
fn a_patch_gives_helm_only_what_differs_from_the_defaults() {
    for (operations, expected) in [
        (
            "{op: add, path: /args/-, value: -q}",
            json!({"args": ["-v", "-q"]}),
        ),
        (
            "{op: add, path: /args/0, value: -q}",
            json!({"args": ["-q", "-v"]}),
        ),
        ("{op: remove, path: /args/0}", json!({"args": []})),
        (
            "{op: add, path: /labels/a~1b, value: c}",
            json!({"labels": {"a/b": "c"}}),
        ),
        (
            "{op: remove, path: /probe/httpGet}",
            json!({"probe": {"httpGet": null}}),
        ),
        (
            "{op: replace, path: /replicaCount, value: null}",
            json!({"replicaCount": null}),
        ),
        (
            "{op: replace, path: /probe, value: {period: 5}}",
            json!({"probe": {"period": 5, "httpGet": null}}),
        ),
        (
            "{op: move, from: /probe/period, path: /p}",
            json!({"probe": {"period": null}, "p": 5}),
        ),
        (
            "{op: copy, from: /probe/httpGet, path: /h}",
            json!({"h": {"port": 80}}),
        ),
        (
            "{op: add, path: /k, value: 1}, {op: remove, path: /k}",
            json!({}),
        ),
        ("{op: test, path: /probe/period, value: 5.0}", json!({})),
        (
            "{op: remove, path: '/env/[name=B~1C]'}",
            json!({"env": [{"name": "A", "value": "1"}]}),
        ),
        (
            "{op: remove, path: '/env/[name=A]/value'}, {op: replace, path: '/env/[value=2]/name', value: D}",
            json!({"env": [{"name": "A"}, {"name": "D", "value": "2"}]}),
        ),
    ] {
        assert_eq!(patched(operations).unwrap(), expected, "{operations}");
    }
}

#[test]
fn a_patch_works_on_what_came_before_it() {
    let chart = "values: {args: [a], probe: {httpGet: null}, replicaCount: 1}\n\
        valuesPatch: [{op: add, path: /args/-, value: b}]\nvalues2: {k: 1}\nvaluesPatch2: [{op: add, path: /args/-, value: c}]";
    let expected =
        json!({"args": ["a", "b", "c"], "probe": {"httpGet": null}, "replicaCount": 1, "k": 1});
    assert_eq!(merged(chart).unwrap().value, expected);
}

#[test]
fn a_patch_that_cannot_apply_says_why() {
    for (operations, message) in [
        (
            "{op: replace, path: /replicaCont, value: 2}",
            "did you mean `replicaCount`?",
        ),
        ("{op: add, path: /a/b, value: 2}", "no key `a`"),
        (
            "{op: remove, path: '/env/[name=Z]'}",
            "no item has `name: Z`",
        ),
        ("{op: remove, path: '/env[name=A]'}", "a segment of its own"),
        (
            "{op: copy, from: /env/0, path: /env/-}, {op: remove, path: '/env/[name=A]'}",
            "2 items",
        ),
        ("{op: add, path: /args/2, value: x}", "no item `2`"),
        (
            "{op: add, path: /replicaCount/a, value: x}",
            "not a list or a map",
        ),
        (
            "{op: move, from: /probe, path: /probe/a}",
            "removed earlier",
        ),
        (
            "{op: test, path: /replicaCount, value: 2}",
            "the test failed",
        ),
        ("{op: add, path: args, value: x}", "not a JSON pointer"),
        ("{op: add, path: /a}", "needs `value`"),
        ("{op: ad, path: /a}", "did you mean `add`?"),
        (
            &"{op: copy, from: /args, path: /args/-},".repeat(40),
            "too large",
        ),
    ] {
        let fault = patched(operations).unwrap_err().to_string();
        assert!(fault.contains(message), "{fault}");
        assert!(fault.contains("f.yaml:1"), "{fault}");
    }
}

#[test]
fn set_is_spelt_as_for_helm() {
    let chart = "values: {l: [{a: 1}, 2], m: 1}\nset1: l[0].b=true\nset2: m.a\\.b=1.10\nset3: z=007\nset4: k={1,x}\nset5: e=a=b,c\nset6: w[1]=-3";
    let expected = json!({
        "l": [{"a": 1, "b": true}, 2], "m": {"a.b": "1.10"}, "z": "007", "k": [1, "x"],
        "e": "a=b,c", "w": [null, -3],
    });
    assert_eq!(merged(chart).unwrap().value, expected);
    for bad in ["", "a..b", "a.", "a[x]", "a[0]b", "[0]", "a[99999999]"] {
        assert!(KeyPath::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn the_fingerprint_follows_meaning_alone() {
    let print = |chart: &str| {
        layers(&scope(&[]), chart)
            .unwrap()
            .fingerprint()
            .to_string()
    };
    let plain = print("values: {a: 1, b: {c: true}}");
    let respelt = "values: |\n  b: {c: yes} # why\nset: a=1\nvaluesPatch: []";
    assert_eq!(print(respelt), plain);
    assert_ne!(print("values: {a: '1', b: {c: true}}"), plain);
    assert_ne!(
        print("valuesPatch: [{op: remove, path: /a}]"),
        print("valuesPatch: [{op: remove, path: /b}]")
    );
}

#[test]
fn each_setting_knows_what_it_overrode() {
    let merged = merged("values: {replicaCount: 2}\nvalues2: |\n  k: 1\n  replicaCount: 3\nvaluesPatch:\n- {op: remove, path: /replicaCount}").unwrap();
    let setting = merged.settings(Some(&defaults())).remove(0);
    let story: Vec<_> = std::iter::once(&setting.origin)
        .chain(&setting.overrode)
        .map(|origin| (origin.value.clone(), origin.span.as_ref().map(Span::line)))
        .collect();
    let expected = [
        (json!(null), Some(6)),
        (json!(3), Some(4)),
        (json!(2), Some(1)),
        (json!(1), None),
    ];
    assert_eq!(story, expected);
}

#[test]
fn near_misses_are_keys_that_the_chart_does_not_know() {
    let chart =
        "values: {replicaCont: 2, probe: {perid: 1}, labels: {any: 1}, arg: 1, unrelated: 1}";
    let merged = merged(chart).unwrap();
    let warnings = merged.likely_typos(&defaults(), |word| word == "arg");
    let messages: Vec<_> = warnings.iter().map(Diagnostic::message).collect();
    assert_eq!(
        messages,
        [
            "the chart has no value `replicaCont`",
            "the chart has no value `probe.perid`"
        ]
    );
}
