use std::collections::BTreeSet;

use serde_json::json;

use super::*;

/// Expressions, and what they yield.
pub fn cases() -> Vec<(&'static str, Value)> {
    vec![
        ("required('m', 0)", json!(0)),
        ("true | ternary('a', 'b')", json!("a")),
        ("ternary('a', 'b', false)", json!("b")),
        ("coalesce(vars.nope, '', 0, 'x')", json!("x")),
        (
            "[empty(vars.nope), [] | empty, 1 | empty]",
            json!([true, true, false]),
        ),
        ("[true | toString, true | string]", json!(["true", "true"])),
        ("['a\"b' | quote, 1 | squote]", json!(["\"a\\\"b\"", "'1'"])),
        (
            "[[true, 1] | join('-'), {'a': [1]} | tojson, 'a' | indent(2, first=true)]",
            json!(["true-1", r#"{"a": [1]}"#, "  a"]),
        ),
        (
            "['v1.29.3-gke.1' | semverCompare('>=1.20.0-0'), semverCompare('~1.2 || 3', '1.3.0')]",
            json!([true, false]),
        ),
        (
            "'v1.2-rc.1+b7' | semver",
            json!({"Major": 1, "Minor": 2, "Patch": 0, "Prerelease": "rc.1", "Metadata": "b7"}),
        ),
        ("cat('a', 1, true)", json!("a 1 true")),
        ("printf('%s-%03d-%v', 'a', 7, true)", json!("a-007-true")),
        ("'$5$' | trimAll('$')", json!("5")),
        ("'-a-' | trimPrefix('-') | trimSuffix('-')", json!("a")),
        (
            "[hasPrefix('a', 'ab'), 'ab' | hasSuffix('a'), 'abc' | contains('b')]",
            json!([true, false, true]),
        ),
        (
            "['héllo' | trunc(2), trunc(-2, 'hello'), 'hello' | substr(1, 3)]",
            json!(["hé", "lo", "el"]),
        ),
        ("'ab' | repeat(2)", json!("abab")),
        ("'a\nb' | nindent(2)", json!("\n  a\n  b")),
        ("'a b' | nospace", json!("ab")),
        (
            "['myHTTPServer' | kebabcase, 'FirstName' | snakecase, 'http_server' | camelcase]",
            json!(["my-http-server", "first_name", "HttpServer"]),
        ),
        ("'a,,b' | splitList(',')", json!(["a", "", "b"])),
        (
            "['a1' | regexMatch('[0-9]'), 'a12' | regexFind('[0-9]+')]",
            json!([true, "12"]),
        ),
        (
            "['a1b2' | regexFindAll('[0-9]', -1), regexSplit('z+', 'pizza', -1)]",
            json!([["1", "2"], ["pi", "a"]]),
        ),
        (
            "'-ab-axxb-' | regexReplaceAll('a(x*)b', '${1}W')",
            json!("-W-xxW-"),
        ),
        (
            "regexReplaceAllLiteral('a(x*)b', '-ab-', '${1}')",
            json!("-${1}-"),
        ),
        ("'1.2' | regexQuoteMeta", json!(r"1\.2")),
        ("vars.list | append(3) | prepend(0)", json!([0, 1, 2, 3])),
        ("concat(vars.list, [2, '2']) | uniq", json!([1, 2, "2"])),
        (
            "[vars.list | rest, vars.list | initial, ['', 1, none] | compact]",
            json!([[2], [1], [1]]),
        ),
        (
            "[[1, 2, 3] | without(1, 3), vars.list | has(2)]",
            json!([[2], true]),
        ),
        (
            "[[10, 9] | sortAlpha, [true] | toStrings]",
            json!([["10", "9"], ["true"]]),
        ),
        (
            "[vars.map | keys, vars.map.b | values]",
            json!([["a", "b"], [2]]),
        ),
        (
            "[vars.map | hasKey('a'), hasKey(vars.map, 'z'), vars.map | get('z')]",
            json!([true, false, ""]),
        ),
        (
            "vars.map | pick('a') | set('z', 1) | unset('a')",
            json!({"z": 1}),
        ),
        ("vars.map | omit('b')", json!({"a": 1})),
        (
            "[vars | dig('map', 'b', 'c', 0), dig('x', 'z', 'none', vars)]",
            json!([2, "none"]),
        ),
        (
            "merge(vars.map, {'a': 9, 'b': {'d': 3} })",
            json!({"a": 1, "b": {"c": 2, "d": 3}}),
        ),
        (
            "vars.map | mergeOverwrite({'a': 9})",
            json!({"a": 9, "b": {"c": 2}}),
        ),
        ("['hi' | b64enc, 'aGk=' | b64dec]", json!(["aGk=", "hi"])),
        (
            "['abc' | sha256sum | trunc(8), 'abc' | sha512sum | trunc(8)]",
            json!(["ba7816bf", "ddaf35a1"]),
        ),
        (
            "[{'b': 1, 'a': none} | toJson, [1] | toPrettyJson]",
            json!([r#"{"a":null,"b":1}"#, "[\n  1\n]"]),
        ),
        ("vars.map | toYaml", json!("a: 1\nb:\n  c: 2")),
        (
            "['[1]' | fromJson, 'a: yes' | fromYaml]",
            json!([[1], {"a": true}]),
        ),
        (
            "[env('BCTL_NEVER_SET', 'a'), env('BCTL_NEVER_SET') | default('b')]",
            json!(["a", "b"]),
        ),
        (
            "file('LICENSE') | contains('Apache') | secret | public",
            json!(true),
        ),
    ]
}

const FAULTS: &[(&str, &str)] = &[
    ("vars.nope | required('set vars.nope')", "set vars.nope"),
    ("fail('stop')", "stop"),
    ("'x' | trunc", "`trunc(length, value)`"),
    ("'x' | keys", "keys: expected a map, found string"),
    ("'x' | regexMatch('(')", "unclosed group"),
    ("'!' | b64dec", "not base64"),
    ("file('nowhere.txt')", "cannot read nowhere.txt"),
];

#[test]
fn functions_work_as_calls_and_as_filters() {
    let scope = scope(&["{list: [1, 2], map: {a: 1, b: {c: 2}}}"]);
    for (text, expected) in cases() {
        let result = expression(&scope, text).unwrap_or_else(|fault| panic!("{fault}"));
        assert_eq!(result.to_value(), expected, "{text}");
    }
    for (text, message) in FAULTS {
        let fault = expression(&scope, text).unwrap_err();
        assert!(fault.message().contains(message), "{fault}");
    }
}

#[test]
fn every_function_is_tested_and_documented() {
    let words = |text: &'static str| text.split(|c: char| !c.is_alphanumeric());
    let working = cases().into_iter().map(|case| case.0);
    let tested = working.chain(FAULTS.iter().map(|case| case.0));
    let tested: BTreeSet<_> = tested.flat_map(words).collect();
    let documented = include_str!("../../../docs/values.md");
    for name in function_names() {
        assert!(tested.contains(name), "{name} has no test");
        let listed = ["(", "`"]
            .iter()
            .any(|end| documented.contains(&format!("`{name}{end}")));
        assert!(listed, "{name} is not in the docs");
    }
}
