//! What a step means, apart from its diffs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::object::NameView;
use super::{ChangeView, EffectView, RoleView, Viewer};
use crate::plan::{ImageChange, Risk, RiskKind, Step, Summary, VersionStep};
use crate::report::view::printable;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SummaryView {
    pub version_step: Option<VersionStep>,
    pub old_app_version: Option<String>,
    pub new_app_version: Option<String>,
    pub app_version_step: Option<VersionStep>,
    pub deprecated: bool,
    pub images: Vec<ImageChange>,
    pub restarts: Vec<NameView>,
    pub hooks: Vec<HookView>,
    pub counts: Vec<CountView>,
    pub risks: Vec<RiskView>,
    pub unread_values: Vec<UnreadView>,
    pub change_notes: Vec<ChangeNoteView>,
}

#[derive(Debug, Serialize)]
pub struct HookView {
    #[serde(flatten)]
    pub name: NameView,
    pub event: &'static str,
}

#[derive(Debug, Serialize)]
pub struct CountView {
    pub effect: EffectView,
    pub kind: String,
    pub count: usize,
}

#[derive(Debug, Serialize)]
pub struct RiskView {
    pub risk: RiskKind,
    #[serde(flatten)]
    pub name: NameView,
    pub details: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct UnreadView {
    pub path: String,
    /// `FILE:LINE`
    pub place: String,
}

#[derive(Debug, Serialize)]
pub struct ChangeNoteView {
    pub version: String,
    pub kind: Option<String>,
    pub description: String,
}

impl Viewer {
    /// The engine has redacted the objects that the images and the risks are from.
    pub(super) fn summary(&self, step: &Step, changes: &[ChangeView]) -> SummaryView {
        let Summary {
            images,
            restarts,
            hooks,
            risks,
            unread_values,
            change_notes,
        } = &step.summary;
        let (line, [old_app, new_app]) =
            (|text: &str| self.sanitizer.line(text), step.app_versions());
        let step_between = |old: Option<&str>, new| VersionStep::between(old?, new?);
        let mut counts = BTreeMap::<_, usize>::new();
        for change in changes.iter().filter(|it| it.role != RoleView::Hook) {
            *counts
                .entry((change.effect, &change.name.kind))
                .or_default() += 1;
        }
        SummaryView {
            version_step: step_between(step.old_version(), step.new_version()),
            old_app_version: self.version(old_app),
            new_app_version: self.version(new_app),
            app_version_step: step_between(old_app, new_app),
            deprecated: step
                .new_release()
                .is_some_and(|it| it.rendered.chart.chart.about().deprecated == Some(true)),
            images: Vec::from_iter(images.iter().map(|it| ImageChange {
                old: it.old.as_deref().map(printable),
                new: it.new.as_deref().map(printable),
            })),
            restarts: restarts.iter().map(|id| self.name(id)).collect(),
            hooks: hooks
                .iter()
                .map(|(id, event)| HookView {
                    name: self.name(id),
                    event,
                })
                .collect(),
            counts: Vec::from_iter(counts.into_iter().map(|((effect, kind), count)| CountView {
                effect,
                kind: kind.clone(),
                count,
            })),
            risks: Vec::from_iter(risks.iter().map(|Risk { kind, id, details }| {
                RiskView {
                    risk: *kind,
                    name: self.name(id),
                    details: details
                        .iter()
                        .map(|it| {
                            if *kind == RiskKind::DroppedFields {
                                line(it)
                            } else {
                                printable(it)
                            }
                        })
                        .collect(),
                }
            })),
            unread_values: Vec::from_iter(unread_values.iter().map(|it| UnreadView {
                path: line(&it.path),
                place: line(&it.span.to_string()),
            })),
            change_notes: Vec::from_iter(change_notes.iter().map(|it| ChangeNoteView {
                version: line(&it.version),
                kind: it.kind.as_deref().map(line),
                description: line(&it.description),
            })),
        }
    }
}
