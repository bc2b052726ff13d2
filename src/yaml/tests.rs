use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::error::{Diagnostic, MAX_FILE_BYTES, Source, Span};
use crate::fuzz;

fn nodes(text: &str) -> Result<Vec<Node>, Diagnostic> {
    load(&Source::new("f.yaml", text), Duplicates::Error)
}

/// Reads one document both ways, which must agree.
fn read(text: &str) -> Value {
    let with_spans = load(&Source::new("f.yaml", text), Duplicates::LastWins).unwrap();
    let value = parse_documents(text).unwrap().remove(0);
    assert_eq!(with_spans[0].to_value(), value, "{text}");
    value
}

fn fault(text: &str) -> String {
    nodes(text).unwrap_err().to_string()
}

#[test]
fn scalars_mean_what_they_mean_to_helm() {
    let cases = json!({
        "yes": true, "y": true, "NO": false, "Off": false, "yEs": "yEs", "tRue": "tRue",
        "~": null, "": null, "0644": 420, "089": 89, "0o17": 15, "0x1F": 31, "0b11": 3,
        "1_000": 1000, "1__0": 10, "1_000.5": 1000.5, "+1": 1, "-0x10": -16, ".5": 0.5,
        "1e3": 1000, "1.10": 1.1, "1.0": 1, "123e4567": "123e4567", "12:30": "12:30",
        "2020-01-01": "2020-01-01", "=": "=", "1.2.3": "1.2.3", "+inf": "+inf", "-nan": "-nan",
        "0x": "0x", "++1": "++1", "100000000000000000000000000000": 1e29, "'on'": "on",
        "!!str 1": "1", "!!int '1'": 1, "!!binary aGk=": "hi", "!own 1": "1",
    });
    for (text, expected) in cases.as_object().unwrap() {
        assert_eq!(&read(&format!("a: {text}"))["a"], expected, "{text}");
    }
    assert_eq!(read("a: prix:\u{a0}1")["a"], "prix:\u{a0}1");
    assert!(fault("a: .inf").contains("infinity"));
}

#[test]
fn keys_are_read_like_values() {
    let keys = read("{on: 1, 0644: 2, 'y': 3, n: 4}");
    assert_eq!(keys, json!({"true": 1, "420": 2, "y": 3, "false": 4}));
}

#[test]
fn merge_keys_apply_in_the_order_written() {
    let merged = |map: &str| read(&format!("a: &a {{k: 1}}\nb: &b {{k: 2}}\nc: {map}"))["c"].take();
    assert_eq!(merged("{<<: *a, k: 3}"), json!({"k": 3}));
    assert_eq!(merged("{k: 3, <<: *a}"), json!({"k": 1}));
    assert_eq!(merged("{<<: [*a, *b]}"), json!({"k": 1}));
    assert_eq!(merged("{<<: *a, <<: *b}"), json!({"k": 2}));
    assert_eq!(merged("{!!merge <<: *a}"), json!({"k": 1}));
    assert_eq!(merged("{'<<': *a}"), json!({"<<": {"k": 1}}));
    assert!(nodes("a: &a {k: 1}\nb: {<<: *a, k: 2}").is_ok());
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let clean = read("a: 1\nb: |\n  x\n  z\n");
    let windows = "\u{feff}---\r\na: 1 # c\r\nb: |\r\n  x\r\n  z\r\n...\r\n";
    assert_eq!(read(windows), clean);
    let untidy = "---\n# nothing\n---\na: 0\na: 1\nb: |\n  x\n  z\n";
    assert_eq!(read(untidy), clean);
    assert_eq!(nodes("a: 1\nb: |\n  x\n  z").unwrap()[0].to_value(), clean);
    assert_eq!(parse_documents("b: |\n  x").unwrap(), [json!({"b": "x"})]);
}

#[test]
fn common_mistakes_get_a_hint() {
    for (text, hint) in [
        ("a: {b: ${{ vars.x }}}", "must be in quotes"),
        ("a: [1, ${{ vars.x }}]", "must be in quotes"),
        ("a: ${{ f({'b': 1}) }}", "cannot hold `: `"),
        ("a: {{ vars.x }}", "written `${{ ... }}`"),
        ("a: {{ vars.x }}-b", "written `${{ ... }}`"),
        ("a: \"x\"#c", "space before the `#`"),
        ("a:\n\tb: 1", "indent with spaces"),
        ("a: 1\n${% if x %}\nb: 2\n", "templatedValues"),
        ("a:\n  b:\u{a0}1", "no-break space"),
        ("a:\u{a0}1\nb: 2", "no-break space"),
        ("a:\n\u{a0}\u{a0}b: 2", "no-break space"),
        ("```yaml\na: 1\n```", "Markdown"),
        ("a: 1\na: 2", "also on line 1"),
        ("a: &a [*a]", "inside the value"),
    ] {
        let fault = fault(text);
        assert!(fault.contains(hint) && fault.contains("f.yaml:"), "{fault}");
    }
}

#[test]
fn unreadable_files_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    let refusal = |bytes: &[u8]| {
        std::fs::write(dir.path().join("f"), bytes).unwrap();
        Source::read(&dir.path().join("f")).unwrap_err().to_string()
    };
    assert!(refusal(b"\xff\xfea\0:\0").contains("UTF-16"));
    assert!(refusal(&vec![b' '; MAX_FILE_BYTES + 1]).contains("larger than 16 MiB"));
}

#[test]
fn bombs_are_refused() {
    let levels = |item: &dyn Fn(usize) -> String, count| -> String {
        let lines = (1..count).map(|n| format!("a{n}: &a{n} [{}]\n", item(n - 1)));
        format!("a0: &a0 x\n{}", lines.collect::<String>())
    };
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(5000));
    for (text, reason) in [
        (levels(&|n| format!("*a{n},").repeat(10), 12), "too large"),
        (levels(&|n| format!("*a{n}"), 200), "nests deeper"),
        (long, "too large"),
        ("[".repeat(20_000), "nests deeper"),
        ("- ".repeat(20_000), "nests deeper"),
    ] {
        assert!(nodes(&text).unwrap_err().message().contains(reason));
        let fault = parse_documents(&text).unwrap_err();
        assert!(fault.message().contains(reason));
    }
}

#[test]
fn secret_text_is_never_quoted() {
    let error = load(&Source::secret("s", "a: b: hunter2"), Duplicates::Error).unwrap_err();
    assert!(!error.to_string().contains("hunter2"), "{error}");
    let error = parse_documents("kind: Secret\na: b: hunter2").unwrap_err();
    assert!(!error.to_string().contains("hunter2"), "{error}");
}

#[test]
fn embedded_yaml_points_into_the_outer_file() {
    let outer = nodes("é: 1\r\nvalues: |\r\n\r\n  a:\r\n    a: x\r\n\r\n  b: [é, 2]\r\n").unwrap();
    let inner = load_embedded(outer[0].get("values").unwrap(), Duplicates::Error).unwrap();
    let deep = &inner[0].get("a").unwrap().get("a").unwrap().span;
    assert_eq!((deep.line(), deep.text()), (5, "x"));
    let item = &inner[0].get("b").unwrap().items()[1].span;
    assert_eq!((item.line(), item.text()), (7, "2"));
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    version: Spanned<String>,
    values: Option<Node>,
    #[serde(default)]
    addons: Vec<bool>,
}

#[test]
fn typed_reading_keeps_text_and_positions() {
    let typed = |text| from_node::<Typed>(&nodes(text).unwrap()[0]);
    let good = typed("addons:\nversion: 1.10\nvalues: {a: yes}").unwrap();
    assert_eq!(good.version.as_str(), "1.10");
    assert_eq!(good.version.span.line(), 2);
    let values = good.values.unwrap();
    assert_eq!(values.get("a").unwrap().span.to_string(), "f.yaml:3");
    assert!(good.addons.is_empty());
    assert_eq!(
        typed("version: 1\nadons: []").unwrap_err().to_string(),
        "unknown field `adons`\n --> f.yaml:2:1\n  |\n2 | adons: []\n  | ^^^^^ did you mean `addons`?"
    );
    let truthy = typed("version: 1\naddons:\n- 1").unwrap_err();
    assert_eq!(
        truthy.message(),
        "expected `true` or `false`, found a number"
    );
    assert_eq!(truthy.span().unwrap().line(), 3);
}

#[test]
fn documents_split_without_loss() {
    let text = "---\na: 1\n--- # c\r\nb: |\n  ---\n---x: 1\n---";
    let parts: Vec<_> = split_documents(text).collect();
    assert_eq!(
        parts,
        ["---\na: 1\n", "--- # c\r\nb: |\n  ---\n---x: 1\n", "---"]
    );
}

#[test]
fn what_is_written_reads_back_the_same() {
    let awkward = [
        "on", "0644", "1_000", "<<", "", "\tx\ny", "a: b", "\u{85}", "\u{7f}", "1e3", "~", "1__0",
    ];
    let value: Value = awkward.into_iter().map(|text| (text, text)).collect();
    assert_eq!(read(&to_string(&value).unwrap()), value);
    assert_eq!(read(&to_helm_json(&value)), value);
}

const SAMPLE: &str = r#"%YAML 1.1
---
base: &base {a: 1, "b": [yes, 0x1F, ~, 'it''s'], é: 1_0.5e3}
merged:
  <<: [*base, {c: !!str 1}]
  ? long key
  : - - nested # comment
      - !!binary aGk=
values: |+
  inner:
    - "escaped \u00e9\n"

folded: >-
  one
   two
...
---
- plain
  continued
- "quoted
  too"
"#;

/// Separated by `¦`.
const TOKENS: &str = "\n¦\r\n¦\r¦ ¦\t¦---\n¦...\n¦- ¦: ¦? ¦#¦\"¦'¦\\¦{¦}¦[¦]¦,¦|¦>2¦&base ¦*base¦<<: ¦!!int ¦!¦%¦\
    😀¦\u{feff}¦\u{85}¦\u{2028}¦\u{202e}¦\u{7f}¦\0¦.inf¦-0¦0x¦_¦1e999¦9223372036854775808¦${{¦\\U0010FFFF";

#[test]
fn mutated_text_gives_an_error_or_one_meaning() {
    fuzz::run(3000, |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let tokens: Vec<_> = TOKENS.split('¦').collect();
        let text = fuzz::mutate(&fuzz::mutate(SAMPLE, &tokens, &mut rng), &tokens, &mut rng);
        assert_eq!(split_documents(&text).collect::<String>(), text);
        let source = Source::new("f.yaml", &text);
        let with_spans = load_text(source.text(), Duplicates::LastWins, &|at| {
            Span::new(&source, at)
        });
        let (nodes, values) = match (with_spans, parse_documents(&text)) {
            (Ok(nodes), Ok(values)) => (nodes, values),
            (Err(one), Err(other)) => return fuzz::refused(one) || fuzz::refused(other),
            (Err(one), _) if one.message().contains("for a line break") => {
                return fuzz::refused(one);
            }
            _ => panic!("only one reader accepts {text:?}"),
        };
        let from_nodes: Vec<_> = nodes.iter().map(Node::to_value).collect();
        assert_eq!(from_nodes, values, "{text:?}");
        for (_, value) in nodes.iter().flat_map(Node::entries) {
            fuzz::refused(value.mismatch("another"));
            load_embedded(value, Duplicates::Error).map_or_else(fuzz::refused, |_| true);
        }
        for value in values {
            let value = json!({ "a": value });
            assert_eq!(read(&to_string(&value).unwrap()), value, "{text:?}");
            assert_eq!(read(&to_helm_json(&value)), value, "{text:?}");
        }
        true
    });
}
