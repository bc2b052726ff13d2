//! The signature that Flux asks of a chart.

use indexmap::IndexSet;
use serde_json::json;

use crate::import::draft::AddonDraft;
use crate::import::fields::TrackedFields;
use crate::yaml::Node;

pub(super) fn read(verify: Option<&Node>, addon: &mut AddonDraft) {
    let Some(verify) = verify.map(TrackedFields::new) else {
        return;
    };
    if let Some(other) = verify.text("provider").filter(|it| *it != "cosign") {
        return addon.todo(format!("bctl cannot check a signature of `{other}`; pin the chart by its digest, or sign it with cosign"));
    }
    let identities = Vec::from_iter(
        verify
            .items("matchOIDCIdentity")
            .iter()
            .map(TrackedFields::new),
    );
    let patterns = |key| {
        IndexSet::<_>::from_iter(identities.iter().map(|it| it.text(key).unwrap_or_default()))
    };
    let (issuers, subjects) = (patterns("issuer"), patterns("subject"));
    addon.chart.verify = if let Some(secret) = verify.text("secretRef.name") {
        let key = format!("keys/{secret}.pub");
        addon.todo(format!(
            "save the public key of the Secret `{secret}` as {key}"
        ));
        json!({"cosign": {"key": key}})
    } else {
        if issuers.len() > 1 && subjects.len() > 1 {
            addon.todo("keep one pair in `verify`: it now takes any of the subjects from any of the issuers");
        }
        json!({"cosign": {"identity": any_of(&subjects), "issuer": any_of(&issuers)}})
    };
    addon.notes.extend(verify.all_left_out("of `verify`, "));
}

/// Flux's patterns may match any part of a text, and bctl's must match the whole.
fn any_of(patterns: &IndexSet<&str>) -> String {
    let whole = |pattern: &&str| match pattern.starts_with('^')
        && pattern.ends_with('$')
        && !pattern.contains('|')
    {
        true => (*pattern).to_owned(),
        false => format!(".*(?:{pattern}).*"),
    };
    match patterns.is_empty() {
        true => ".*".to_owned(),
        false => Vec::from_iter(patterns.iter().map(whole)).join("|"),
    }
}
