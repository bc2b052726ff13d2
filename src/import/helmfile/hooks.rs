//! A release's `hooks`.

use indexmap::IndexSet;
use serde_json::json;

use super::release::HelmfileRelease;
use crate::import::draft::{AddonDraft, without_blanks};
use crate::import::fields::TrackedFields;
use crate::import::go_template;
use crate::yaml::Node;

/// helmfile sets no limit, and this is bctl's longest.
const TIMEOUT: &str = "24h";

pub(super) fn read(release: &HelmfileRelease, environment: Option<&str>, addon: &mut AddonDraft) {
    let data = json!({
        "Release": {"Name": release.name, "Namespace": addon.namespace, "Labels": addon.labels},
        "Environment": {"Name": environment},
        "Values": release.state.fields.value("renderedvalues"),
    });
    for hook in release.fields.items("hooks").iter().map(TrackedFields::new) {
        hook.ignore(&["name", "showlogs"]);
        let filled = |word: &str| go_template::fill(word, |tag| go_template::field(tag, &data));
        let mut words = Vec::from_iter(command_of(&hook).into_iter().map(filled));
        let (program, mut events) = (words[0].clone(), IndexSet::new());
        if words.iter().any(|it| it.contains("{{")) {
            addon.todo(format!(
                "write the Go templates of the hook `{program}` as `${{{{ }}}}`"
            ));
        }
        for event in hook.items("events").iter().filter_map(Node::text) {
            match event {
                "presync" | "preapply" => events.extend(["preApply"]),
                // It runs after a failure too.
                "postsync" => events.extend(["postApply", "failure"]),
                "preuninstall" => events.extend(["preRemove"]),
                "postuninstall" => events.extend(["postRemove"]),
                _ => addon.todo(format!(
                    "run `{program}` around bctl yourself: no hook runs at `{event}`"
                )),
            }
        }
        // helmfile runs it in its own file's folder, and bctl in the blueprint's.
        let folder = release.state.relocate(".");
        if folder != "." {
            words.splice(
                ..0,
                ["sh", "-c", r#"cd "./$0" && exec "$@""#, &folder].map(String::from),
            );
        }
        if !events.is_empty() {
            let hook = json!({"events": Vec::from_iter(events), "command": words[0], "args": words[1..], "timeout": TIMEOUT});
            addon.hooks.push(without_blanks(hook).into());
            addon.remark("kubectl and helm in a hook now reach this addon's cluster and namespace by default");
        }
        addon
            .notes
            .extend(hook.all_left_out(&format!("of the hook `{program}`, ")));
    }
}

/// The program and its arguments.
fn command_of(hook: &TrackedFields) -> Vec<&str> {
    let (program, args) = (hook.text("command"), hook.items("args"));
    match (
        hook.text("kubectlApply.filename"),
        hook.text("kubectlApply.kustomize"),
    ) {
        (Some(file), _) => vec!["kubectl", "apply", "-f", file],
        (_, Some(folder)) => vec!["kubectl", "apply", "-k", folder],
        _ => [program.unwrap_or_default()]
            .into_iter()
            .chain(args.iter().filter_map(Node::text))
            .collect(),
    }
}
