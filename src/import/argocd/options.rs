//! How Argo CD looks after an Application, as an addon's options.

use std::sync::LazyLock;

use json_patch::jsonptr::PointerBuf;
use regex::Regex;
use serde_json::{Value, json};

use super::generator::FINALIZER;
use crate::import::draft::{AddonDraft, without_blanks};
use crate::import::fields::TrackedFields;
use crate::import::objects::InputObject;
use crate::object::managed_fields::is_controller;
use crate::yaml::Node;

/// How the sync options begin that ask for what bctl does anyway.
const IMPLIED: [&str; 12] = [
    "CreateNamespace=",
    "ApplyOutOfSyncOnly=",
    "RespectIgnoreDifferences=",
    "SkipDryRunOnMissingResource=",
    "PruneLast=",
    "Prune=true",
    "PrunePropagationPolicy=foreground",
    "PrunePropagationPolicy=background",
    "Validate=",
    "FailOnSharedResource=",
    "ServerSideApply=",
    "Replace=false",
];

pub(super) fn read(application: &InputObject, source: &TrackedFields, addon: &mut AddonDraft) {
    let spec = &application.spec;
    let automated = spec.value("syncPolicy.automated");
    let heals = automated["selfHeal"] == true && automated["enabled"] != false;
    addon.set_option("drift", if heals { "repair" } else { "report" });
    addon.set_option("onFailure", "keep");
    let cascades = application
        .metadata("finalizers")
        .to_string()
        .contains(FINALIZER);
    addon.set_option("onRemove", if cascades { "uninstall" } else { "disown" });
    addon.set_option(
        "crds",
        if source.is_on("helm.skipCrds") {
            "skip"
        } else {
            "upgrade"
        },
    );
    addon.set_option(
        "schemaValidation",
        !source.is_on("helm.skipSchemaValidation"),
    );
    let sync_options = spec
        .items("syncPolicy.syncOptions")
        .iter()
        .filter_map(Node::text);
    for option in sync_options.filter(|option| !IMPLIED.iter().any(|it| option.starts_with(it))) {
        addon.todo(format!(
            "the sync option `{option}` is not carried over, so check that you can do without"
        ));
    }
    if spec.has("syncPolicy.managedNamespaceMetadata") {
        addon.todo("write `managedNamespaceMetadata` as an entry of `spec.namespaces`");
    }
    let rules = spec
        .items("ignoreDifferences")
        .iter()
        .map(TrackedFields::new);
    let rules = Vec::from_iter(rules.filter_map(|it| ignored_fields(&it, addon)));
    addon.set_option("ignoreDrift", rules);
}

fn ignored_fields(rule: &TrackedFields, addon: &mut AddonDraft) -> Option<Value> {
    let texts = |key| rule.items(key).iter().filter_map(Node::text);
    let mut paths = Vec::from_iter(texts("jsonPointers").map(String::from));
    for expression in texts("jqPathExpressions") {
        match pointer_for(expression) {
            Some(pointer) => paths.push(pointer.to_string()),
            // bctl leaves an injected one alone.
            None if expression.ends_with(".caBundle") => {}
            None => addon.todo(format!(
                "write `{expression}` of `ignoreDifferences` as JSON pointers in `ignoreDrift`"
            )),
        }
    }
    // It does the same with the fields of any controller.
    for manager in texts("managedFieldsManagers").filter(|it| !is_controller(it)) {
        addon.todo(format!(
            "list in `ignoreDrift` the fields that `{manager}` may change"
        ));
    }
    let pattern = |key: &str| {
        let escaped = rule.text(key).filter(|it| *it != "*").map(regex::escape);
        (
            key.to_owned(),
            json!(escaped.map(|it| it.replace(r"\*", ".*").replace(r"\-", "-"))),
        )
    };
    let target = without_blanks(
        ["group", "kind", "name", "namespace"]
            .into_iter()
            .map(pattern)
            .collect(),
    );
    addon
        .notes
        .extend(rule.all_left_out("of `ignoreDifferences`, "));
    (!paths.is_empty()).then(|| without_blanks(json!({"target": target, "paths": paths})).into())
}

/// For a jq expression that names one field.
fn pointer_for(expression: &str) -> Option<PointerBuf> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(?:\.([A-Za-z_]\w*)|\."([^"\\]+)"|\.?\["([^"\\]+)"\]|\[(\d+)\])\??"#)
            .expect("a valid pattern")
    });
    let (mut rest, mut pointer) = (expression.trim(), PointerBuf::new());
    while !rest.is_empty() || pointer.is_root() {
        let step = STEP.captures(rest)?;
        pointer.push_back(step.iter().skip(1).flatten().next()?.as_str());
        rest = &rest[step[0].len()..];
    }
    Some(pointer)
}
