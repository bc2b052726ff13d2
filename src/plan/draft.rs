//! An addon's step while it is being worked out.

use std::rc::Rc;

use anyhow::{Error, Result};
use serde_json::Value;

use super::decide::{self, Verdict, Wanted};
use super::{Action, Current, Diffs, Planner, Reason, Step, veil};
use crate::chart::Reference;
use crate::release::{Digest, Inputs, Marks, Milestone, Release, Salt, Stamp};
use crate::render::{Recipe, Redaction};
use crate::resolve::{Addon, MissingSource};
use crate::secret::Secrets;

pub struct Draft<'a> {
    pub step: Step<'a>,
    pub addon: &'a Addon,
    /// `None` if the addon is suspended, or its inputs could not be read.
    pub recipe: Option<Recipe<'a>>,
    pub salt: Salt,
    pub inputs: Inputs,
    /// Which of the inputs are secret.
    pub secrecy: Option<Digest>,
    /// The inputs that can be read while a Secret or a ConfigMap is missing.
    pub recipe_so_far: Option<Recipe<'a>>,
    /// The drift that any account would see, for the plan's id.
    pub evidence: Vec<Value>,
    /// Why it must be rendered to know whether it has changed.
    pub doubt: Option<Reason>,
    /// How to show the new objects.
    pub hidden: Redaction,
    pub fault: Option<Fault>,
}

/// Why a step cannot be planned.
pub struct Fault {
    pub error: Error,
    pub cure: Cure,
}

/// What an addon's dependency could create that would make a fault go away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cure {
    Nothing,
    /// An API that the chart asks about.
    Api,
    /// An object that the chart looks up.
    Object,
    /// A Secret or a ConfigMap that values come from.
    Source,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let cure = if error.is::<MissingSource>() {
            Cure::Source
        } else {
            Cure::Nothing
        };
        Self { error, cure }
    }
}

impl<'a> Planner<'a> {
    /// Decides all that labels can.
    pub(super) fn draft(
        &self,
        addon: &'a Addon,
        recipe: Result<Recipe<'a>>,
        current: Option<Rc<Current>>,
        replaces: Vec<Rc<Current>>,
        apis: &Digest,
    ) -> Result<Draft<'a>> {
        let owner = &self.site.owner;
        let release = current.as_ref().map(|current| &current.release);
        let salt = match release.and_then(|release| release.latest.stamp()) {
            Some(stamp) => stamp.salt,
            None => Salt::random()?,
        };
        let marks = Marks {
            owner: owner.clone(),
            addon: addon.name.clone(),
            protect: addon.options.protect,
            suspended: false,
            needs: addon.depends_on.iter().cloned().collect(),
        };
        let mut step = Step::new(&addon.name, addon.release(), Action::Unchanged);
        step.after = marks.needs.clone();
        (step.wanted, step.marks, step.current, step.replaces) =
            (Some(addon), Some(marks), current.clone(), replaces);
        let mut draft = Draft {
            step,
            addon,
            recipe: None,
            salt,
            inputs: Inputs::default(),
            secrecy: None,
            recipe_so_far: None,
            evidence: Vec::new(),
            doubt: None,
            hidden: Redaction::default(),
            fault: None,
        };
        if draft.step.predecessors().any(|old| {
            old.release
                .marks_of(owner)
                .is_some_and(|marks| marks.suspended)
        }) {
            (draft.step.action, draft.step.reasons, draft.step.marks) =
                (Action::Suspended, vec![Reason::Suspended], None);
            draft.step.current = draft.step.replaces.drain(..).chain(current).next_back();
            return Ok(draft);
        }
        match recipe {
            Ok(recipe) => {
                draft.inputs = decide::inputs(&recipe, &draft.salt);
                draft.secrecy = veil::secrecy(&recipe);
                draft.recipe = Some(recipe);
            }
            Err(error) => {
                draft.deploy(if release.is_some() {
                    Vec::new()
                } else {
                    vec![Reason::NotInstalled]
                });
                draft.fault = Some(error.into());
                return Ok(draft);
            }
        }
        match decide::decide(
            &Wanted {
                owner,
                inputs: &draft.inputs,
                apis,
                rerender: self.intent.rerender,
                is_manifests: matches!(addon.chart, Reference::Manifests(_)),
            },
            release,
        ) {
            Verdict::Deploy(reasons) => draft.deploy(reasons),
            _ if !draft.step.replaces.is_empty() => draft.deploy(Vec::new()),
            Verdict::Verify(reason) => draft.doubt = Some(reason),
            Verdict::Trusted => draft.doubt = draft.has_new_secrecy().then_some(Reason::Secrecy),
        }
        Ok(draft)
    }
}

impl<'a> Draft<'a> {
    /// Makes it a step that runs Helm.
    pub fn deploy(&mut self, reasons: Vec<Reason>) {
        let step = &mut self.step;
        (step.action, step.reasons) = match step.current.as_ref() {
            _ if !step.replaces.is_empty() => (
                Action::Move,
                step.replaces
                    .iter()
                    .map(|old| Reason::MovedFrom(old.release.name.clone()))
                    .collect(),
            ),
            Some(current) if current.release.was_ever_deployed() => (Action::Upgrade, reasons),
            _ => (Action::Install, reasons),
        };
    }

    pub fn release(&self) -> Option<&Release> {
        self.step.current.as_ref().map(|current| &current.release)
    }

    /// The stamp that the release will have after the step.
    pub fn stamp(&self) -> Option<Stamp> {
        self.step
            .stamp
            .clone()
            .or_else(|| self.release()?.latest.stamp())
    }

    /// What could cure its fault, if it has one.
    pub fn cure(&self) -> Cure {
        self.fault
            .as_ref()
            .map_or(Cure::Nothing, |fault| fault.cure)
    }

    fn has_new_secrecy(&self) -> bool {
        let stamp = self.release().and_then(|release| release.latest.stamp());
        stamp.is_some_and(|stamp| !veil::is_recorded(self.secrecy.as_ref(), &stamp))
    }

    /// Whether the step is to go ahead as drafted.
    pub fn is_sound(&self) -> bool {
        self.fault.is_none() && self.recipe.is_some() && self.step.known_after.is_empty()
    }

    /// Settles a step that makes no revision and repairs nothing.
    pub fn settle(&mut self) {
        let (Action::Unchanged, Some(release)) = (self.step.action, self.release()) else {
            return;
        };
        let is_ready = release.latest.has(Milestone::Ready);
        if let Some(old) = release.marks() {
            let step = &mut self.step;
            step.reasons.extend(
                (old.protect != self.addon.options.protect)
                    .then_some(Reason::Protect(!old.protect)),
            );
            step.reasons
                .extend((old.addon != step.addon).then_some(Reason::RenamedFrom(old.addon)));
        }
        if self.has_new_secrecy() {
            self.step.reasons.push(Reason::Secrecy);
        }
        if !self.step.reasons.is_empty() {
            self.step.action = Action::Relabel;
        } else if !is_ready {
            (self.step.action, self.step.reasons) = (Action::Wait, vec![Reason::NeverSeenReady]);
        }
    }
}

/// Makes steps safe to show. All secrets are learnt first, since one addon's may land in another's objects.
pub fn conceal(steps: &mut [(Step<'_>, Redaction)], diffs: Diffs) {
    // An addon that is waited for may show events, and they quote its objects.
    let is_shown = |step: &Step<'_>| step.action <= Action::Wait || !step.drift.is_empty();
    let stored = Vec::from_iter(steps.iter().map(|(step, _)| {
        let old = step.predecessors().filter(|_| is_shown(step));
        Vec::from_iter(old.map(|old| veil::learn_former(old, step)))
    }));
    let secrets = Secrets::global();
    for ((step, hidden), old) in steps.iter_mut().zip(stored) {
        for change in &mut step.changes {
            match diffs {
                Diffs::Omitted => (change.before, change.after) = (None, None),
                Diffs::SecretsHidden => veil::hide_change(change, hidden, &old, secrets),
                Diffs::SecretsShown => {}
            }
        }
        if diffs != Diffs::SecretsShown {
            step.drift
                .iter_mut()
                .for_each(|drift| veil::hide_drift(drift, hidden, &old, secrets));
        }
    }
}
