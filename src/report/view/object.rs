//! What happens to one object, and how one has drifted.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Viewer, printable};
use crate::object::{Crd, Difference, ObjectId, Role};
use crate::observe::Drift;
use crate::plan;
use crate::report::diff::{Diff, Folding};

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct NameView {
    pub group: String,
    pub kind: String,
    namespace: Option<String>,
    name: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeView {
    #[serde(flatten)]
    pub name: NameView,
    pub role: RoleView,
    pub effect: EffectView,
    /// The release that holds it now.
    pub left_to: Option<String>,
    /// Why it is recreated.
    pub why: Option<String>,
    pub before: Option<Arc<Value>>,
    pub after: Option<Arc<Value>>,
    #[serde(skip)]
    pub diff: Arc<Diff>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RoleView {
    Object,
    Crd,
    Hook,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EffectView {
    Create,
    Update,
    Adopt,
    Recreate,
    Delete,
    Purge,
    Keep,
    Leave,
}

#[derive(Debug, Serialize)]
pub struct DriftView {
    #[serde(flatten)]
    pub name: NameView,
    pub missing: bool,
    pub terminating: bool,
    pub fields: Vec<FieldView>,
}

#[derive(Debug, Serialize)]
pub struct FieldView {
    pub path: String,
    pub wanted: Value,
    pub live: Option<Value>,
    /// Who set it, if that is known.
    pub manager: Option<String>,
    pub time: Option<String>,
}

impl NameView {
    /// `Kind/name`, and its namespace if that is not the addon's own.
    pub fn seen_from(&self, home: &str) -> String {
        let Self { kind, name, .. } = self;
        match self.namespace.as_ref().filter(|it| *it != home) {
            Some(namespace) => format!("{kind}/{name} (in {namespace})"),
            None => format!("{kind}/{name}"),
        }
    }
}

impl Viewer {
    pub(super) fn name(&self, id: &ObjectId) -> NameView {
        let [group, kind, namespace, name] =
            crate::redact::Name::of_object(id).map(|it| self.sanitizer.name(it));
        NameView {
            group,
            kind,
            namespace: id.namespace.as_ref().map(|_| namespace),
            name,
        }
    }

    /// The engine has redacted `before` and `after`.
    pub(super) fn change(&self, change: &plan::Change, folding: Option<Folding<'_>>) -> ChangeView {
        let (effect, left_to) = match &change.effect {
            plan::Effect::Created => (EffectView::Create, None),
            plan::Effect::Updated => (EffectView::Update, None),
            plan::Effect::Adopted => (EffectView::Adopt, None),
            plan::Effect::Recreated(_) => (EffectView::Recreate, None),
            plan::Effect::Deleted => (EffectView::Delete, None),
            plan::Effect::Purged => (EffectView::Purge, None),
            plan::Effect::Kept => (EffectView::Keep, None),
            plan::Effect::LeftTo(release) => {
                (EffectView::Leave, Some(self.sanitizer.line(release)))
            }
        };
        let role = match change.role {
            Role::Hook => RoleView::Hook,
            _ if Crd::is(&change.id) => RoleView::Crd,
            _ => RoleView::Object,
        };
        ChangeView {
            name: self.name(&change.id),
            role,
            effect,
            left_to,
            why: if let plan::Effect::Recreated(why) = &change.effect {
                Some(self.sanitizer.line(why))
            } else {
                None
            },
            before: change.before.clone().filter(|_| self.shows_diffs),
            after: change.after.clone().filter(|_| self.shows_diffs),
            diff: if self.shows_diffs {
                Diff::of(change, folding).into()
            } else {
                Arc::default()
            },
        }
    }

    /// The engine has redacted the differences.
    pub(super) fn drift(&self, drift: &[Drift]) -> Vec<DriftView> {
        let field = |difference: &Difference| FieldView {
            path: printable(&difference.field),
            wanted: difference.wanted.clone(),
            live: difference.live.clone(),
            manager: difference
                .writer
                .as_ref()
                .map(|it| self.sanitizer.line(&it.manager)),
            time: difference
                .writer
                .as_ref()
                .and_then(|it| it.time.as_deref().map(printable)),
        };
        Vec::from_iter(drift.iter().map(|drift| DriftView {
            name: self.name(&drift.id),
            missing: drift.differences.is_empty(),
            terminating: drift.is_terminating,
            fields: drift.differences.iter().map(field).collect(),
        }))
    }
}
