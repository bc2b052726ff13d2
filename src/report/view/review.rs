//! What a review found.

use serde::Serialize;

use super::object::NameView;
use super::{ClusterView, Finding, PlanView, Viewer};
use crate::engine::{BaseComparison, Compatibility, SopsChange};
use crate::object::ApiState;
use crate::report::ErrorText;
use crate::report::view::{Name, Owner};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewView {
    #[serde(flatten)]
    pub plan: PlanView,
    pub sops_files: Vec<SopsChange>,
}

#[derive(Debug, Serialize)]
pub struct CompatibilityView {
    pub name: String,
    pub namespace: String,
    pub breaks: bool,
    /// Why it does not render.
    pub error: Option<ErrorText>,
    pub objects: Vec<ObsoleteView>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObsoleteView {
    #[serde(flatten)]
    pub name: NameView,
    pub api_version: String,
    pub template: Option<String>,
    pub state: ApiState,
    /// The version of Kubernetes that removes, introduces or deprecates it.
    pub since: String,
    pub successor: Option<&'static str>,
}

impl Viewer {
    pub fn comparison(
        &self,
        comparison @ BaseComparison {
            plan,
            sops_files,
            warnings,
        }: &BaseComparison,
    ) -> ClusterView {
        let lines = |texts: &[String]| self.sanitizer.lines(texts);
        let sops_files = Vec::from_iter(sops_files.iter().map(|it| SopsChange {
            file: self.sanitizer.line(&it.file),
            added: lines(&it.added),
            changed: lines(&it.changed),
            removed: lines(&it.removed),
        }));
        let mut view = PlanView {
            plan_id: None,
            has_changes: comparison.has_changes(),
            ..self.steps(plan)
        };
        view.warnings.extend(lines(warnings));
        ClusterView::new(
            &plan.site.owner,
            Finding::Review(ReviewView {
                plan: view,
                sops_files,
            }),
        )
    }

    pub fn compatibility(
        &self,
        owner: &Owner,
        kube_version: &str,
        addons: &[Compatibility],
    ) -> ClusterView {
        let view = |it @ Compatibility { addon, objects }: &Compatibility| CompatibilityView {
            name: addon.name.clone(),
            namespace: self.sanitizer.name(Name::namespace(&addon.namespace)),
            breaks: it.breaks(),
            error: objects
                .as_ref()
                .err()
                .map(|it| self.sanitizer.error(&it.faults)),
            objects: Vec::from_iter(objects.iter().flatten().map(
                |(object, template, obsolescence)| ObsoleteView {
                    name: self.name(&object.id),
                    api_version: object.api_version().into(),
                    template: template.as_ref().map(|it| self.sanitizer.line(it)),
                    state: obsolescence.state,
                    since: format!("1.{}", obsolescence.minor),
                    successor: obsolescence.successor,
                },
            )),
        };
        ClusterView::new(
            owner,
            Finding::KubeVersion {
                kube_version: kube_version.into(),
                addons: addons.iter().map(view).collect(),
            },
        )
    }
}
