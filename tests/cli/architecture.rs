//! The code is laid out as `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::{files_under, in_repo};

/// Each Rust file under `folder`, without its comments.
fn code(folder: &str) -> BTreeMap<String, String> {
    let comment = Regex::new(r"(?m)^\s*//.*$").unwrap();
    let files = files_under(&in_repo(folder)).into_iter();
    let bare = |bytes: Vec<u8>| {
        comment
            .replace_all(&String::from_utf8(bytes).unwrap(), "")
            .into()
    };
    files
        .filter(|(path, _)| path.ends_with(".rs"))
        .map(|(path, bytes)| (path, bare(bytes)))
        .collect()
}

#[test]
fn each_folder_is_listed_and_uses_only_those_above_it() {
    let page = std::fs::read_to_string(in_repo("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| `([a-z]+)` \|").unwrap();
    let listed = Vec::from_iter(row.captures_iter(&page).map(|row| row[1].to_owned()));
    let rank = |folder: &str| listed.iter().position(|listed| listed == folder);
    let import = Regex::new(r"crate::(?:\{([^;]*)\}|([a-z]+))").unwrap();
    let mut found = BTreeSet::new();
    for (path, text) in code("src") {
        let folder = path.split(['/', '.']).next().unwrap();
        if matches!(folder, "lib" | "main" | "fuzz") {
            continue;
        }
        found.insert(folder.to_owned());
        for import in import.captures_iter(&text) {
            let names = import.get(1).or(import.get(2)).unwrap().as_str();
            for used in names
                .split(',')
                .filter_map(|name| name.trim().split("::").next())
            {
                assert!(rank(used) <= rank(folder), "src/{path} uses `{used}`");
            }
        }
    }
    assert_eq!(found, BTreeSet::from_iter(listed.clone()));
}

#[test]
fn plan_does_no_io() {
    let effects = Regex::new(
        r"(?x) \b(async|await|tokio|futures|rayon|fastrand|getrandom|jiff|thread_local|e?print(ln)?!)\b
        | \b(Cluster|Helm|Records|Store|ChartRenderer|Observer|Secrets|find_drift|Salt::random)\b
        | \bcrate::(cluster|helm|retry)\b
        | \b(fs|env|process|io|net|thread|time)::
        | (^|\s)static\s",
    )
    .unwrap();
    let text_literal = Regex::new(r#"(?s)"([^"\\]|\\.)*""#).unwrap();
    let files = code("src/plan");
    assert!(files.contains_key("pipeline.rs"));
    for (path, text) in files {
        let text = text_literal.replace_all(&text, "");
        assert_eq!(
            effects.find(&text).map(|it| it.as_str()),
            None,
            "in src/plan/{path}"
        );
    }
}

#[test]
fn no_two_public_types_share_a_name() {
    let declaration = Regex::new(r"\bpub(?:\([^)]*\))? (?:struct|enum|trait|type) (\w+)").unwrap();
    let mut seen = BTreeMap::new();
    for (path, text) in code("src") {
        for name in declaration.captures_iter(&text).map(|it| it[1].to_owned()) {
            let earlier = seen.insert(name.clone(), path.clone());
            assert_eq!(earlier, None, "`{name}` is also in src/{path}");
        }
    }
    assert!(seen.contains_key("Plan"));
}
