//! What a plan is to achieve.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::release::Owner;
use crate::resolve::{Addon, Desired, Selection};

#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub site: &'a Site,
    pub desired: &'a Desired,
    pub intent: &'a Intent,
}

#[derive(Debug, Clone, Serialize)]
pub struct Site {
    #[serde(flatten)]
    pub owner: Owner,
    /// `None` inside a pod.
    pub context: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Intent {
    pub selection: Selection,
    pub removal: Removal,
    /// Take over releases that others own.
    pub adopt: bool,
    /// Delete CRDs and volumes along with their release.
    pub purge: bool,
    /// `--yes`: go ahead even with a hazard.
    pub accepts_hazards: bool,
    /// Whether the cluster is only imagined, so that what an addon would find in it is unknown.
    pub is_review: bool,
    /// Whether this account is about to apply the plan, and so needs every permission for it.
    pub applies: bool,
    /// Render and compare even where the inputs are as last applied.
    pub rerender: bool,
    /// The addons that get new passwords.
    pub regenerate: Vec<String>,
    pub diffs: Diffs,
}

/// Which releases go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Removal {
    /// Those that left the file or are disabled.
    #[default]
    Unwanted,
    Nothing,
    Everything,
    /// None, but all that the selected addons have kept is purged.
    Kept,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Diffs {
    #[default]
    Omitted,
    SecretsHidden,
    SecretsShown,
}

impl<'a> Goal<'a> {
    pub fn wants_nothing(self) -> bool {
        matches!(self.intent.removal, Removal::Everything | Removal::Kept)
    }

    /// The addons that should be installed, selected or not.
    pub fn wanted(self) -> &'a [Addon] {
        if self.wants_nothing() {
            &[]
        } else {
            &self.desired.addons
        }
    }

    pub fn selected(self) -> impl Iterator<Item = &'a Addon> + Clone {
        self.wanted()
            .iter()
            .filter(move |addon| self.selects(addon))
    }

    pub fn selects(self, addon: &Addon) -> bool {
        self.intent
            .selection
            .includes(&addon.name, Some(&addon.labels))
    }

    /// For an addon that need not be in the file.
    pub fn selects_name(self, addon: &str) -> bool {
        self.intent.selection.includes(addon, self.labels_of(addon))
    }

    /// `None` if the addon is not in the file.
    pub fn labels_of(self, addon: &str) -> Option<&'a BTreeMap<String, String>> {
        let enabled = self.desired.addons.iter().map(|it| (&it.name, &it.labels));
        let disabled = self.desired.disabled.iter();
        let mut all = enabled.chain(disabled.map(|it| (&it.name, &it.labels)));
        let (_, labels) = all.find(|(name, _)| *name == addon)?;
        Some(labels)
    }
}
