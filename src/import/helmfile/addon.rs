//! One of helmfile's releases becomes an addon.

use std::time::Duration;

use serde_json::json;

use super::environment::{Environments, Undecided};
use super::release::HelmfileRelease;
use super::state::HARMLESS;
use super::{chart, hooks, values};
use crate::chart::AddedRepositories;
use crate::error::Diagnostic;
use crate::import::draft::{AddonDraft, ClusterDraft, KubeContext, duration_text, without_blanks};
use crate::yaml::Node;

/// Fields that change what is installed and have no counterpart, with the nearest thing to each.
const UNSUPPORTED: [(&str, &str); 8] = [
    ("args", FOR_HELM_FLAGS),
    ("syncArgs", FOR_HELM_FLAGS),
    (
        "dependencies",
        "make each an addon, or list them in the chart",
    ),
    ("transformers", "write them as `postRenderers`"),
    ("postRenderer", "write what it does as `postRenderers`"),
    ("forceNamespace", "set `metadata.namespace` with a patch"),
    ("env", "write `${{ env(\"NAME\") }}` in the values"),
    (
        "reuseValues",
        "add what `helm get values` has and these values lack",
    ),
];
const FOR_HELM_FLAGS: &str = "write what these Helm flags do as options or values";

/// Labels that helmfile adds to every release.
const BUILT_IN_LABELS: [&str; 3] = ["chart", "name", "namespace"];

impl HelmfileRelease<'_> {
    pub fn addon(
        &self,
        environments: &Environments,
        repositories: &AddedRepositories,
    ) -> Result<AddonDraft, Diagnostic> {
        let mut labels = without_blanks(self.fields.value("labels"));
        labels.retain(|key, _| !BUILT_IN_LABELS.contains(&key.as_str()));
        let needs = self.fields.items("needs").iter().filter_map(Node::text);
        let mut addon = AddonDraft {
            id: self.id(),
            name: self.name.clone(),
            release_name: self.name.clone(),
            namespace: self.fields.string("namespace"),
            cluster: ClusterDraft {
                name: None,
                context: self.context(environments),
            },
            disabled: (self.fields.flag("installed") == Some(false)) | !self.meets_condition(),
            labels,
            needs: needs.map(str::to_owned).collect(),
            ..AddonDraft::default()
        };
        if addon.cluster.context == KubeContext::Unknown {
            addon.todo(environments.todo());
        }
        if addon.namespace.is_none() {
            addon.todo("fill in `namespace`: helmfile used that of the kubeconfig's context, and bctl would use `default`");
        }
        chart::read(self, &mut addon, repositories);
        hooks::read(self, environments.only(), &mut addon);
        self.options(&mut addon);
        values::read(self, &mut addon)?;
        self.patches(&mut addon);
        for (key, advice) in UNSUPPORTED {
            if self
                .setting(key)
                .is_some_and(|node| node.to_value() != false)
            {
                addon.todo(format!("`{key}` has no counterpart: {advice}"));
            }
        }
        addon.notes.extend(self.fields.left_out("", &HARMLESS));
        Ok(addon)
    }

    fn meets_condition(&self) -> bool {
        let condition = self.fields.text("condition");
        condition.is_none_or(|path| {
            path == "true" || self.state.fields.is_on(&format!("renderedvalues.{path}"))
        })
    }

    fn options(&self, addon: &mut AddonDraft) {
        let is_on = |key| self.option(key) == true;
        let rolls_back = is_on("atomic") | is_on("rollbackOnFailure");
        addon.set_option("wait", is_on("wait") | is_on("waitForJobs") | rolls_back);
        // Helm's own default is five minutes.
        let timeout = self.option("timeout").as_u64();
        let seconds = timeout.filter(|it| *it > 0).unwrap_or(300);
        addon.set_option("timeout", duration_text(Duration::from_secs(seconds)));
        addon.set_option("onFailure", if rolls_back { "rollback" } else { "keep" });
        addon.set_option("crds", if is_on("skipCRDs") { "skip" } else { "create" });
        addon.set_option("drift", "report");
        addon.set_option("force", is_on("force"));
        addon.set_option("schemaValidation", !is_on("skipSchemaValidation"));
        addon.set_option("historyMax", self.option("historyMax"));
        let server_side = self.setting("serverSide").and_then(Node::text);
        addon.set_option(
            "serverSide",
            server_side.and_then(|it| it.parse::<bool>().ok()),
        );
    }

    fn patches(&self, addon: &mut AddonDraft) {
        let mut read = |key: &str| {
            let mut patches = Vec::new();
            for entry in self.fields.items(key) {
                match entry.as_str().map(|path| (path, self.documents(path))) {
                    None => patches.push(entry.to_value()),
                    Some((_, Some(documents))) => patches.extend(documents.iter().map(Node::to_value)),
                    Some((path, None)) => addon.todo(format!(
                        "add the patch in {path} to `postRenderers`: it is a template, or cannot be read"
                    )),
                }
            }
            patches
        };
        let kustomize = without_blanks(json!({
            "patchesStrategicMerge": read("strategicMergePatches"),
            "patchesJson6902": read("jsonPatches"),
        }));
        if !kustomize.is_empty() {
            addon.post_renderers.push(json!({"kustomize": kustomize}));
        }
    }

    /// In helmfile's order: the release's, the environment's, that of `helmDefaults`.
    fn context(&self, environments: &Environments) -> KubeContext {
        let named = match self.fields.text("kubeContext") {
            Some(own) => Ok(Some(own)),
            None => environments.context(self.state),
        };
        match named.map(|it| it.or(self.state.fields.text("helmDefaults.kubeContext"))) {
            Ok(Some(name)) => KubeContext::Named(name.to_owned()),
            Ok(None) => KubeContext::Current,
            Err(Undecided) => KubeContext::Unknown,
        }
    }
}
