use serde_json::json;

use super::*;
use crate::redact::HIDDEN;

/// A scope whose `db` comes from a Secret.
fn with_secrets(secret: &str, computed: &str) -> Scope {
    let mut vars = Vars::default();
    let input = Input::secret("Secret db", secret.into()).unwrap();
    input.add_to(&mut vars).unwrap();
    vars.add(&node(computed)).unwrap();
    scope_of(vars)
}

fn hidden(scope: &Scope, chart: &str) -> Value {
    layers(scope, chart).unwrap().finish(None).unwrap().hidden()
}

#[test]
fn secrecy_follows_vars_and_filters_however_short_the_value() {
    let computed = "db: {host: h}\nurl: ${{ vars.db.word }}@h\nshown: ${{ vars.db.word | public }}";
    let scope = with_secrets("db: {pin: 7, word: qz}", computed);
    for (text, secret) in [
        ("vars.db.pin", true),
        ("vars.db.pin + 1", true),
        ("vars.db.word[0]", true),
        ("vars.db.word | sha256sum", true),
        ("vars.url | upper", true),
        ("vars.db | toJson", true),
        ("vars.db | tojson", true),
        ("vars.db | values | join", true),
        ("'k' ~ vars.db", true),
        ("'k' | secret", true),
        ("vars.db.host | secret", true),
        ("vars.db.pin | public | secret", true),
        ("vars.db.word ~ vars.db.pin | public", true),
        ("vars.db.word ~ vars.db.host | public", true),
        ("vars.db.word ~ 'k' | public", true),
        (
            "(vars.db.word | upper) ~ (vars.db.pin | b64enc | public)",
            true,
        ),
        ("vars.db.host", false),
        ("vars.shown", false),
        ("vars.db | keys | join", false),
        ("vars.db.pin | public", false),
        ("vars.db.word | public | upper", false),
        ("vars.db.word | upper | public", false),
        ("(vars.db.word ~ vars.db.pin) | public", false),
        ("vars.db | public | toJson", false),
        ("vars.db.host if vars.db.pin else 'k'", false),
    ] {
        let result = expression(&scope, text).unwrap();
        assert_eq!(result.span.is_secret(), secret, "{text}");
    }
}

#[test]
fn a_map_is_secret_only_in_its_secret_parts() {
    let scope = with_secrets("db: {pin: 7}", "db: {host: h}");
    let chart = "values:\n  a: ${{ vars.db }}\n  b: ${{ merge(vars.db, vars.db) }}\n  c/d: ['${{ vars.db.pin }}', 7]";
    let merged = layers(&scope, chart).unwrap().finish(None).unwrap();
    assert_eq!(merged.secret_paths, ["/a/pin", "/b/pin", "/c~1d/0"]);
    assert_eq!(merged.hidden()["a"], json!({"pin": HIDDEN, "host": "h"}));
}

#[test]
fn secrecy_follows_the_names_that_blocks_bind() {
    let scope = with_secrets("{pin: 7, pins: [1]}", "host: h");
    for block in [
        "${% set p = vars.pin %}",
        "${% set p %}${{ vars.pin }}${% endset %}",
        "${% set p = vars.pins | first %}",
    ] {
        let chart = format!(
            "templatedValues: |\n  {block}\n  a: ${{{{ p }}}}\n  b: ${{{{ p | b64enc }}}}\n  c: ${{{{ vars.host }}}}\n  d: 1"
        );
        assert_eq!(
            hidden(&scope, &chart),
            json!({"a": HIDDEN, "b": HIDDEN, "c": "h", "d": 1}),
            "{block}"
        );
    }
    let tested = "templatedValues: |\n  ${% if vars.pin %}\n  a: ${{ 1 + 1 }}\n  ${% endif %}";
    assert_eq!(hidden(&scope, tested), json!({"a": 2}));
}

#[test]
fn only_the_secrets_that_are_used_are_hidden_everywhere() {
    let scope = with_secrets(
        "{token: tk-81f3a, region: rg-52c9e, pin: zq}",
        "config: \"section-7d1e\\nt=${{ vars.token }}\\npin-c4=${{ vars.pin }}\"\nzone: ${{ vars.region }}",
    );
    hidden(
        &scope,
        "values:\n  a: ${{ vars.config }}\n  b: ${{ vars.zone | public }}\n  c: ${{ vars.token | upper }}",
    );
    let known = [
        "tk-81f3a",
        "TK-81F3A",
        "pin-c4=zq",
        "rg-52c9e",
        "section-7d1e",
    ]
    .map(|text| scope.secrets().is_in(text));
    assert_eq!(known, [true, true, true, false, false]);
}

#[test]
fn a_secret_that_an_error_quotes_is_known() {
    let scope = with_secrets("token: tk-e77b2", "a: ${{ vars.token | upper | fail }}");
    let fault = expression(&scope, "vars.a").unwrap_err();
    assert_eq!(scope.secrets().scrub(fault.message()), HIDDEN);
}

#[test]
fn a_patch_carries_secrecy_along() {
    let chart = "values:\n  a: ['${{ 1 | secret }}']\nvaluesPatch:\n- {op: add, path: /a/0, value: 0}\n- {op: copy, from: /a, path: /b}";
    let expected = json!({"a": [0, HIDDEN], "b": [0, HIDDEN]});
    assert_eq!(hidden(&scope(&[]), chart), expected);
}
