//! What a step means to whoever reviews it.

mod images;
mod risks;

pub use images::ImageChange;
pub use risks::{Risk, RiskKind};

use super::UnreadValue;
use crate::chart::ChangeNote;
use crate::chart::version::Version;
use crate::object::{Object, ObjectId, Role, differing, hooks_for};
use crate::plan::{Action, Change, Step};
use crate::release::StoredRelease;

#[derive(Debug, Default)]
pub struct Summary {
    pub images: Vec<ImageChange>,
    /// The workloads whose pods are replaced.
    pub restarts: Vec<ObjectId>,
    /// The hooks that will run, each with its event.
    pub hooks: Vec<(ObjectId, &'static str)>,
    pub risks: Vec<Risk>,
    pub unread_values: Vec<UnreadValue>,
    /// The chart's own, newest first.
    pub change_notes: Vec<ChangeNote>,
}

/// A change of version that calls for a look.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum VersionStep {
    Major,
    Downgrade,
}

impl VersionStep {
    pub fn between(old: &str, new: &str) -> Option<Self> {
        match (old.parse::<Version>().ok()?, new.parse::<Version>().ok()?) {
            (old, new) if new < old => Some(Self::Downgrade),
            (old, new) => (new.major > old.major).then_some(Self::Major),
        }
    }
}

impl Step {
    /// Adds to the summary what its objects say. Call it once their secrets are hidden, since it quotes them.
    pub fn summarize(&mut self) {
        let restarts = |it: &&Change| {
            let sides = it.before.as_ref().zip(it.after.as_ref());
            let rolls = sides.is_some_and(|(before, after)| {
                !differing(&before["spec"]["template"], &after["spec"]["template"]).is_empty()
                    && after["spec"]["updateStrategy"]["type"] != "OnDelete"
            });
            it.id.group == "apps" && it.role == Role::Resource && rolls
        };
        self.summary.restarts = self
            .changes
            .iter()
            .filter(restarts)
            .map(|it| it.id.clone())
            .collect();
        self.summary.images = images::changed(&self.changes);
        self.summary.risks.splice(..0, risks::of(&self.changes));
        self.summary.hooks = self.hooks_by_event();
    }

    fn hooks_by_event(&self) -> Vec<(ObjectId, &'static str)> {
        let by_event = |hooks: &[Object], events: [&'static str; 2]| {
            Vec::from_iter(events.into_iter().flat_map(|event| {
                hooks_for(hooks, event)
                    .into_iter()
                    .map(move |it| (it.id.clone(), event))
            }))
        };
        let replaced = self.new_release().into_iter().flat_map(|new| {
            new.from.replaced.iter().filter(|old| {
                !old.release.is_uninstalled()
                    && new.runs_delete_hooks_of(old, &self.release.namespace)
            })
        });
        let on_delete =
            |old: &StoredRelease| by_event(&old.payload.hooks, ["pre-delete", "post-delete"]);
        let own = match (&self.action, self.new_release()) {
            _ if !self.options.chart_hooks => Vec::new(),
            (Action::Remove { old, .. }, _) if !old.release.is_uninstalled() => on_delete(old),
            (_, Some(new)) => {
                let nameless = new
                    .rendered
                    .documents
                    .iter()
                    .filter(|it| it.role == Role::Hook)
                    .filter_map(|it| {
                        let id = ObjectId::new(
                            "",
                            it.value["kind"].as_str()?,
                            None,
                            it.value["metadata"]["generateName"].as_str()?,
                        );
                        ObjectId::of(&it.value).is_none().then(|| Object {
                            id,
                            value: it.value.clone(),
                        })
                    });
                by_event(
                    &Vec::from_iter(new.rendered.hooks.iter().cloned().chain(nameless)),
                    new.hook_events(),
                )
            }
            _ => Vec::new(),
        };
        replaced.flat_map(on_delete).chain(own).collect()
    }

    /// The version of the application, before and after.
    pub fn app_versions(&self) -> [Option<&str>; 2] {
        let old = self
            .old_version()
            .and(self.old_releases().first().copied())
            .and_then(|it| it.payload.app_version.as_deref());
        if let Action::RollBack { target, .. } = &self.action {
            return [old, target.app_version.as_deref()];
        }
        [
            old,
            self.new_release()
                .map_or(self.new_version().and(old), |it| {
                    it.rendered.chart.chart.about().app_version.as_deref()
                }),
        ]
    }
}
