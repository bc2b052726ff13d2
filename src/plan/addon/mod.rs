//! One addon's step, as if it were alone in the plan.

pub mod deploy;
mod in_place;
mod lookups;
mod passwords;
mod state;
mod subject;
mod verdict;

use anyhow::Result;
pub use passwords::is_secret_value;
pub use state::is_alike;
pub use subject::{PlanContext, Subject};
pub use verdict::Verdict;

use self::state::ReleaseState;
use super::{Action, ActionKind, Reason, Step};
use crate::error::Diagnostics;
use crate::object::ObjectId;
use crate::render::{Prerequisite, RenderError};

/// An addon's step or its fault, while other addons' steps may still change it.
pub struct Draft<'a> {
    pub subject: Subject<'a>,
    pub step: Result<Step>,
}

impl<'a> Draft<'a> {
    pub fn new(cx: &PlanContext<'_>, subject: Subject<'a>) -> Self {
        Self {
            step: step(cx, &subject),
            subject,
        }
    }

    /// What a dependency could create that may make its fault go away.
    pub fn missing(&self) -> Option<Prerequisite> {
        self.step
            .as_ref()
            .err()?
            .downcast_ref::<RenderError>()?
            .missing
    }

    /// Whether it makes no revision as things stand, and its chart looks up one of these objects.
    pub fn looks_up<'i>(
        &self,
        cx: &PlanContext<'_>,
        mut ids: impl Iterator<Item = &'i ObjectId>,
    ) -> Result<bool> {
        let subject = &self.subject;
        let stays = |it: &Step| it.new_release().is_none() && it.kind() != ActionKind::Suspended;
        if !self.step.as_ref().is_ok_and(stays) || subject.stored_lookups().is_none() {
            return Ok(false);
        }
        let rendered = cx
            .facts
            .rendered(subject.addon, &lookups::as_stored(subject))?;
        let lookups = rendered.as_ref().ok().and_then(|it| it.lookups.as_ref());
        // With nothing known, the object that it lacks may be any.
        Ok(ids.any(|id| lookups.is_none_or(|it| it.cover(id))))
    }

    /// Why it makes a revision: the reasons that it has by itself, or else `other`.
    pub fn deploy_reasons(&self, cx: &PlanContext<'_>, other: Reason) -> Vec<Reason> {
        let own = match (&self.step, self.subject.verdict(cx)) {
            (Ok(step), _) if step.new_release().is_some() => step.reasons.clone(),
            (_, Ok(Verdict::Deploy(reasons))) => reasons,
            _ if self.subject.release().is_none() => vec![Reason::NotInstalled],
            _ => vec![other],
        };
        self.subject.deploy_reasons(own)
    }

    pub fn faults(&self) -> Option<Diagnostics> {
        let error = self.step.as_ref().err()?;
        Some(
            error
                .downcast_ref::<RenderError>()
                .map_or_else(|| Diagnostics::of(error), |it| it.faults.clone()),
        )
    }

    /// Those that have no fault.
    pub fn finish_all(drafts: Vec<Self>) -> (Vec<Subject<'a>>, Vec<Step>) {
        drafts
            .into_iter()
            .filter_map(|it| Some((it.subject, it.step.ok()?)))
            .unzip()
    }
}

fn step(cx: &PlanContext<'_>, subject: &Subject<'_>) -> Result<Step> {
    // Asked for first, so that the cluster is read while the chart renders.
    let drift = subject.drift(cx);
    match state::of(cx, subject)? {
        ReleaseState::Suspended(release) => {
            let other = release
                .release
                .owner_labels()
                .map(|it| it.owner)
                .filter(|it| *it != cx.goal.site.owner);
            let notes = Vec::from_iter(
                other.map(|it| format!("it is not adopted while it is suspended in {it}")),
            );
            Ok(Step {
                notes,
                ..subject.step(Action::Suspended(release), vec![Reason::Suspended])
            })
        }
        ReleaseState::Outdated(reasons) => deploy::step(cx, subject, reasons, Vec::new()),
        ReleaseState::AsWanted(current, proof) => {
            in_place::step(cx, subject, current, proof, drift?)
        }
    }
}
