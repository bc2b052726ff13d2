//! The code is laid out as `docs/architecture.md` says.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use crate::support::files_under;

#[test]
fn each_folder_is_listed_and_uses_only_those_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| `([a-z]+)` \|").unwrap();
    let listed: Vec<_> = row
        .captures_iter(&page)
        .map(|row| row[1].to_owned())
        .collect();
    let rank = |folder: &str| listed.iter().position(|listed| listed == folder);
    let import = Regex::new(r"crate::(?:\{([^;]*)\}|([a-z]+))").unwrap();
    let mut found = BTreeSet::new();
    for (path, bytes) in files_under(&root.join("src")) {
        let Some((folder, _)) = path.split_once('/') else {
            continue;
        };
        found.insert(folder.to_owned());
        for import in import.captures_iter(&String::from_utf8(bytes).unwrap()) {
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
