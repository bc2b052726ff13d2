//! What tests of several areas assert of bctl's output.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Output;

/// Every key of a JSON result is in the manual.
#[track_caller]
pub fn assert_documented(document: &Value) {
    fn collect(value: &Value, keys: &mut BTreeSet<String>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            keys.insert(key.clone());
            if !["before", "after", "settings", "wanted", "live"].contains(&key.as_str()) {
                collect(inner, keys);
            }
        }
        let items = value.as_array().into_iter().flatten();
        items.for_each(|item| collect(item, keys));
    }
    let mut keys = BTreeSet::new();
    collect(document, &mut keys);
    keys.retain(|key| !include_str!("../../../docs/ci.md").contains(&format!("`{key}`")));
    assert!(keys.is_empty(), "docs/ci.md lacks {keys:?}");
}

#[track_caller]
pub fn assert_snapshot(name: &str, output: &Output<'_>) {
    assert_text_snapshot(name, &output.snapshot());
}

/// Compares with a file in `tests/cli/snapshots`, without what differs from run to run.
#[track_caller]
pub fn assert_text_snapshot(name: &str, text: &str) {
    let filters = vec![
        (r"\b[0-9a-f]{24}\b", "<plan id>"),
        (r"\br[0-9a-f]{7}\b", "<run id>"),
        (r"\b\d+\.\ds\b", "<time>"),
        (r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "<when>"),
    ];
    insta::with_settings!({filters => filters, snapshot_path => "../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}
