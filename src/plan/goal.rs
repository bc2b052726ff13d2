//! What a plan is to achieve.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::release::Owner;
use crate::resolve::{Addon, Demand, Desired, Selection};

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
    /// Whether all is undone if any step fails.
    pub is_atomic: bool,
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

impl Removal {
    pub fn wants_nothing(self) -> bool {
        matches!(self, Self::Everything | Self::Kept)
    }
}

impl Intent {
    /// How much of the blueprint a plan needs, and so which secrets.
    pub fn demand(&self) -> Demand<'_> {
        match self.removal {
            Removal::Unwanted | Removal::Nothing => Demand::ContentOf(&self.selection),
            Removal::Everything => Demand::RemovalOf(&self.selection),
            Removal::Kept => Demand::Settings,
        }
    }
    /// What it means on one cluster.
    #[must_use]
    pub fn on(&self, desired: &Desired) -> Self {
        Self {
            selection: self.selection.on(desired),
            ..self.clone()
        }
    }
}

impl<'a> Goal<'a> {
    pub fn may_adopt(self, addon: &Addon) -> bool {
        self.intent.adopt || addon.adopts
    }
    pub fn wants_nothing(self) -> bool {
        self.intent.removal.wants_nothing()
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
        self.desired
            .entries()
            .find(|(name, ..)| *name == addon)
            .map(|(_, labels, _)| labels)
    }
}
