//! What happens to one object, and how one has drifted.

use serde::Serialize;
use serde_json::Value;

use super::{Viewer, printable};
use crate::patch::{self, ObjectId};
use crate::plan;
use crate::report::diff::{Diff, Folding};

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Name {
    group: String,
    kind: String,
    namespace: Option<String>,
    name: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    #[serde(flatten)]
    pub name: Name,
    pub role: Role,
    pub effect: Effect,
    /// The release that holds it now.
    pub left_to: Option<String>,
    before: Option<Value>,
    after: Option<Value>,
    #[serde(skip)]
    pub diff: Diff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Object,
    Crd,
    Hook,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Create,
    Update,
    Delete,
    Purge,
    Keep,
    Leave,
}

#[derive(Debug, Serialize)]
pub struct Drift {
    #[serde(flatten)]
    pub name: Name,
    pub missing: bool,
    pub terminating: bool,
    pub fields: Vec<Field>,
}

#[derive(Debug, Serialize)]
pub struct Field {
    pub path: String,
    pub wanted: Value,
    pub live: Option<Value>,
}

impl Name {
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
    pub(super) fn name(self, id: &ObjectId) -> Name {
        let [group, kind, namespace, name] = id.names().map(|it| self.screen.name(it));
        Name {
            group,
            kind,
            namespace: id.namespace.as_ref().map(|_| namespace),
            name,
        }
    }

    /// The planner has masked `before` and `after`.
    pub(super) fn change(self, change: &plan::Change, folding: Option<Folding<'_>>) -> Change {
        let (effect, left_to) = match &change.effect {
            plan::Effect::Created => (Effect::Create, None),
            plan::Effect::Updated => (Effect::Update, None),
            plan::Effect::Deleted => (Effect::Delete, None),
            plan::Effect::Purged => (Effect::Purge, None),
            plan::Effect::Kept => (Effect::Keep, None),
            plan::Effect::LeftTo(release) => (Effect::Leave, Some(self.screen.line(release))),
        };
        let role = match change.role {
            patch::Role::Hook => Role::Hook,
            _ if crate::cluster::Crd::is(&change.id) => Role::Crd,
            _ => Role::Object,
        };
        Change {
            name: self.name(&change.id),
            role,
            effect,
            left_to,
            before: change.before.clone(),
            after: change.after.clone(),
            diff: Diff::of(change, folding),
        }
    }

    /// The planner has masked the differences.
    pub(super) fn drift(self, drift: &[plan::Drift]) -> Vec<Drift> {
        let field = |difference: &plan::Difference| Field {
            path: printable(&difference.field),
            wanted: difference.wanted.clone(),
            live: difference.live.clone(),
        };
        Vec::from_iter(drift.iter().map(|drift| Drift {
            name: self.name(&drift.id),
            missing: drift.differences.is_empty(),
            terminating: drift.is_terminating,
            fields: drift.differences.iter().map(field).collect(),
        }))
    }
}
