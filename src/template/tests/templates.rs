use serde_json::json;

use super::*;
use crate::error::Diagnostic;

const VARS: &str =
    "{n: 3, flag: true, list: [a, b], map: {k: v}, none: null, empty: '', version: 1.10}";

fn fault(vars: &str, text: &str) -> String {
    scope(&[vars]).render(&node(text)).unwrap_err().to_string()
}

fn templated(scope: &Scope, text: &str) -> Result<Value, Diagnostic> {
    let chart = format!("templatedValues: |\n  {}\n", text.replace('\n', "\n  "));
    let documents = scope.render_documents(&node(&chart).entries()[0].1)?;
    assert_eq!(documents.len(), 1);
    Ok(documents[0].to_value())
}

#[test]
fn only_a_bare_expression_keeps_its_type() {
    let scope = scope(&[VARS]);
    for (text, expected) in [
        ("${{ vars.n }}", json!(3)),
        ("${{ vars.n / 2 }}", json!(1.5)),
        ("${{ vars.n * 2.0 }}", json!(6)),
        ("${{ vars.flag }}", json!(true)),
        ("${{ vars.none }}", json!(null)),
        ("${{ vars.empty }}", json!("")),
        ("${{ vars.list + ['c'] }}", json!(["a", "b", "c"])),
        ("${{ vars.list[-1] }}", json!("b")),
        ("${{ vars.map }}", json!({"k": "v"})),
        ("${{ 'no' }}", json!("no")),
        ("'${{ vars.n }}'", json!("3")),
        ("'${{ vars.flag }}'", json!("true")),
        ("'${{ vars.list }}'", json!(r#"["a","b"]"#)),
        ("v${{ vars.version }}", json!("v1.10")),
        ("${{ vars.n }}${{ vars.n }}", json!("33")),
        ("${{ vars.n }}${{ vars.empty }}", json!("3")),
        ("|\n  ${{ vars.n }}\n", json!("3\n")),
        (
            "${{ cluster.name }}-${{ addon.name }}.${{ addon.namespace }}",
            json!("prod-web.shop"),
        ),
    ] {
        let text = format!("a: {text}");
        assert_eq!(rendered(&scope, &text)["a"], expected, "{text}");
        assert_eq!(templated(&scope, &text).unwrap()["a"], expected, "{text}");
    }
    let version = expression(&scope, "vars.version").unwrap();
    assert_eq!(version.text(), Some("1.10"));
}

#[test]
fn other_tools_braces_pass_through() {
    let scope = scope(&[VARS]);
    let theirs =
        "{{ $labels.pod }} {{ .Release.Name }} {{cluster}} ${DS} ${#a[@]} {% x %} {# y #} $$ }}";
    let mixed = rendered(&scope, &format!("'{theirs} ${{{{ 1 }}}}'"));
    assert_eq!(mixed, format!("{theirs} 1"));
    let raw = rendered(&scope, "${% raw %}${{ a }} {{ vars.x }}${% endraw %}");
    assert_eq!(raw, "${{ a }} {{ vars.x }}");
    assert_eq!(rendered(&scope, "${{ '${{' }}${%/* a comment */%}"), "${{");
}

#[test]
fn no_result_changes_the_structure_or_runs_again() {
    for text in [
        "a\nb: c",
        "' \" : # ",
        "{x: [1]}",
        "*a",
        "${{ 7 }}",
        "\u{fdd0}0\u{fdd1}",
        "---\n",
        "null",
        "<<",
    ] {
        let mut vars = Vars::default();
        vars.add_data(&Node::from_value(&json!({"v": text}), &Default::default()));
        vars.add(&node("w: ${{ vars.v }}")).unwrap();
        let scope = scope_of(vars);
        let source = "k: ${{ vars.w }}\nq: '<${{ vars.w }}>'\nm:\n  ${{ vars.w }}: 1\nl: |-\n  ${{ vars.w }}";
        let expected = json!({"k": text, "q": format!("<{text}>"), "m": {text: 1}, "l": text});
        assert_eq!(rendered(&scope, source), expected);
        assert_eq!(templated(&scope, source).unwrap(), expected);
    }
}

#[test]
fn templated_values_branch_loop_and_capture() {
    let text = "\
${% set greeting %}hi ${{ vars.n }}${% endset %}
${% macro host(name) %}${{ name }}.${{ cluster.name }}${% endmacro %}
${% if cluster.labels['env'] | default('') == 'live' %}
replicas: ${{ vars.n }}
${% endif %}
hosts:
${% for name in vars.list %}
  - {name: ${{ host(name) }}, at: ${{ loop.index }}}
${% endfor %}
${% for key, value in vars.map.items() %}
${{ key }}: ${{ value }}
${% endfor %}
loud: ${{ greeting | upper }}";
    let expected = json!({
        "replicas": 3, "hosts": [{"name": "a.prod", "at": 1}, {"name": "b.prod", "at": 2}],
        "k": "v", "loud": "HI 3",
    });
    assert_eq!(templated(&scope(&[VARS]), text).unwrap(), expected);
}

#[test]
fn faults_in_templated_values_point_at_their_line() {
    let line = |last: &str| {
        let text = format!("${{% for i in range(5) %}}\nk${{{{ i }}}}: 1\n${{% endfor %}}\n{last}");
        let fault = templated(&scope(&[]), &text).unwrap_err();
        fault.span().unwrap().line()
    };
    assert_eq!(line("a: b: c"), 5);
    assert_eq!(line("a: ${{ vars.nope }}"), 5);
    assert_eq!(line("${{ [1] }}: 1"), 5);
}

#[test]
fn vars_merge_before_they_are_computed() {
    let base = "lb:\n  kind: rr\n  size: 1\n  name: ${{ cluster.name }}-${{ vars.lb.kind }}\nnotes:\n  ${{ vars.lb.kind }}/size: ${{ vars.lb.size }}\nunused: ${{ fail('no') }}";
    let scope = scope(&[base, "lb: {kind: least}"]);
    let lb = rendered(&scope, "${{ vars.lb }}");
    assert_eq!(
        lb,
        json!({"kind": "least", "size": 1, "name": "prod-least"})
    );
    let notes = rendered(&scope, "${{ vars.notes }}");
    assert_eq!(notes, json!({"least/size": 1}));
    assert_eq!(rendered(&scope, "${{ vars.notes['least/size'] }}"), 1);
    assert_eq!(scope.check_vars().len(), 1);
}

#[test]
fn what_is_undefined_is_named() {
    for (expression, message) in [
        ("vars.lsit", "`vars.lsit` is not defined"),
        ("vars.lsit", "did you mean `list`?"),
        ("vars.map.x.z", "`vars.map.x` is not defined"),
        ("cluster.labels['evn']", "did you mean `env`?"),
        ("flag", "`vars.flag`"),
        ("env.HOME", "`env(\"NAME\")`"),
        (".Values.flag", "not a Go template"),
        ("env('BCTL_NEVER_SET')", "`BCTL_NEVER_SET` is not set"),
        (
            "env('BCTL_NEVER_SET') | public | b64enc",
            "`BCTL_NEVER_SET` is not set",
        ),
        ("'x' | b64encd", "did you mean `b64enc`?"),
        ("trimSufix('x')", "did you mean `trimSuffix`?"),
        ("'x' | trunc 3", "functions take brackets"),
    ] {
        let fault = fault(VARS, &format!("a: 1\nb: ${{{{ {expression} }}}}"));
        assert!(fault.contains(message), "{fault}");
        assert!(fault.contains("f.yaml:2"), "{fault}");
    }
    let scope = scope(&[VARS]);
    let swallowed: Vec<_> = [
        "[X]",
        "dict(a=X)",
        "X == 1",
        "1 if X else 2",
        "'a' ~ X",
        "X | upper",
        "X | int",
        "X | string",
        "X | tojson",
        "[X] | tojson",
        "X | toYaml",
        "X | length",
        "X | list",
        "X | join",
        "[X] | join",
        "X | secret",
        "X | bool",
        "X | replace('a', 'b')",
        "'a' | replace('a', X)",
        "X + 1",
        "X in [1]",
        "'%s' | format(X)",
        "printf('%s', X)",
        "X | first",
        "X | items",
        "X | trim",
        "X | pprint",
        "X | e",
        "X | float",
        "not X",
        "X | sort",
        "X | indent(2)",
    ]
    .into_iter()
    .map(|shape| {
        (
            shape,
            expression(&scope, &shape.replace('X', "vars.nope"))
                .map(|node| node.to_value())
                .map_err(|fault| fault.message().to_owned()),
        )
    })
    .filter(|(_, outcome)| {
        !outcome
            .as_ref()
            .is_err_and(|message| message.contains("nope"))
    })
    .collect();
    assert_eq!(swallowed, []);
}

#[test]
fn a_missing_dollar_is_an_error() {
    for text in [
        "'{{ vars.x }}'",
        "a-{{cluster.name}}",
        "'${{ 1 }} {{- addon.namespace }}'",
    ] {
        assert!(fault(VARS, text).contains("no `$`"), "{text}");
    }
}

#[test]
fn cycles_are_named() {
    let vars = "a: ${{ vars.b.c }}\nb:\n  c: x${{ vars.a }}";
    let cycle = fault(vars, "${{ vars.a | default(1) }}");
    assert!(cycle.contains("vars.a → vars.b.c → vars.a"), "{cycle}");
    assert!(fault("a: ${{ vars }}", "${{ vars.a }}").contains("cycle"));
    assert!(fault("a: ${{ addon.name }}", "${{ vars.a }}").contains("not in vars"));
}

#[test]
fn runaway_templates_are_stopped() {
    let chain = |link: &str, length: usize| -> String {
        let line = |n: usize| format!("v{n}: {}\n", link.replace('P', &format!("vars.v{}", n + 1)));
        (0..length)
            .map(line)
            .chain([format!("v{length}: x")])
            .collect()
    };
    assert_eq!(
        rendered(&scope(&[&chain("${{ P }}", 50)]), "${{ vars.v0 }}"),
        "x"
    );
    for (vars, reason) in [
        (chain("${{ P }}", 51), "deeper than 50"),
        (chain("${{ P }}${{ P }}", 45), "more than"),
        (chain("${{ [P, P] }}", 45), "more than"),
        (chain("${{ [[[[P]]]] }}", 45), "nests deeper"),
    ] {
        let fault = fault(&vars, "${{ vars.v0 }}");
        assert!(fault.contains(reason), "{fault}");
    }
    for text in [
        "${% for a in range(9999) %}${% for b in range(9999) %}${% endfor %}${% endfor %}",
        "${% macro m() %}${{ m() }}${% endmacro %}${{ m() }}",
        "${% set n = namespace(a=1) %}${% set n.a = n %}${{ n }}",
        "${% set n = namespace() %}${% set n.a = [n] %}${{ n.a ~ '' }}",
        "${% set n = namespace() %}${% set m = n %}${% set m.a = n %}${{ n.a == n.a.a }}",
        "${% set n = namespace(a=namespace()) %}${% set n.a.b = n.a %}${{ n.a ~ '' }}",
        "${% set n = namespace(a=1) %}${% set n.a = n.items() %}${{ n.a ~ '' }}",
        "${% set n = namespace(a=[]) %}${% for i in range(90000) %}${% set n.a = [n.a] %}${% endfor %}",
        "${% set n = namespace(a=[]) %}${% for i in range(20000) %}${% set n.a = [[[[[[[[n.a]]]]]]]] %}${% endfor %}${{ n.a ~ '' }}",
        "${% set n = namespace(a=[]) %}${% for i in range(99999) %}${% set n.a = dict(a=[[[[[[[[n.a]]]]]]]]) %}${% endfor %}",
        "${{ 'x' * 99999999 }}",
        "${{ '{:99999999999}'.format(1) }}",
        &["${{ 1", &"+1".repeat(50_000), " }}"].concat(),
        &[
            "${% if 0 %}",
            &"${% elif 0 %}".repeat(50_000),
            "${% endif %}",
        ]
        .concat(),
        "${{ [1] * 99999999 }}",
        "${{ 'x' | repeat(99999999999) }}",
        "${{ 'x' | nindent(99999999999) }}",
        "${{ 'x' | indent(99999999999, true) }}",
        "${{ printf('%99999999999s', 'x') }}",
        "${{ [1] | tojson(99999999999) }}",
        "${{ [1] | tojson(indent=99999999999) }}",
        "${{ 'x' | repeat(99999) | regexReplaceAll('x', 'y' | repeat(99999)) }}",
    ] {
        assert!(scope(&[]).render(&node(text)).is_err(), "{text}");
    }
}

#[test]
fn a_namespace_carries_values_out_of_a_loop() {
    let text = "${% set ns = namespace(all=[], by={}) %}${% for namespace in ['ns', 'b'] %}\
        ${% set ns.all = ns.all + [namespace] %}${% endfor %}${{ ns.all | join }}${{ ns['by'].items() | length }} ns";
    assert_eq!(rendered(&scope(&[]), text), "nsb0 ns");
}
