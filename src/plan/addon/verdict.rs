//! What the labels alone say of a release.

use crate::blueprint::Options;
use crate::plan::Reason;
use crate::release::{Digest, InputDigests, Owner, Release, RevisionFlag, RevisionLabels, Status};

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Helm must make a revision.
    Deploy(Vec<Reason>),
    /// The labels cannot tell: render, and compare with what is stored.
    Compare(Reason),
    /// The objects are as wanted, but new labels take a rendering.
    Refresh,
    Trusted(Box<RevisionLabels>),
}

/// What a release is held against.
pub struct Wanted<'a> {
    pub owner: &'a Owner,
    pub inputs: InputDigests,
    pub options: &'a Options,
    pub secrecy: Option<&'a Digest>,
    pub apis: &'a Digest,
    pub rerender: bool,
    pub is_manifests: bool,
}

impl Wanted<'_> {
    pub fn verdict(&self, release: Option<&Release>) -> Verdict {
        let Some(release) = release.filter(|release| !release.is_uninstalled()) else {
            return Verdict::Deploy(vec![Reason::NotInstalled]);
        };
        let latest = &release.latest;
        let unfinished =
            (latest.status != Status::Deployed).then_some(Reason::Unfinished(latest.status));
        let owner = release.owner_labels().map(|it| it.owner);
        if owner.as_ref() != Some(self.owner) {
            return match unfinished {
                Some(unfinished) => Verdict::Deploy(vec![Reason::Adopted(owner), unfinished]),
                None => Verdict::Compare(Reason::Adopted(owner)),
            };
        }
        let (labels, mut reasons) = (latest.revision_labels(), Vec::from_iter(unfinished));
        let same_options = labels.as_ref().and_then(|it| self.has_same_options(it));
        if let Some(RevisionLabels { inputs: stored, .. }) = &labels {
            let chart = if self.is_manifests {
                Reason::Manifests
            } else {
                Reason::Chart
            };
            reasons.extend((stored.chart != self.inputs.chart).then_some(chart));
            reasons.extend((stored.values != self.inputs.values).then_some(Reason::Values));
            reasons.extend((stored.patches != self.inputs.patches).then_some(Reason::Patches));
            reasons.extend((same_options == Some(false)).then_some(Reason::Options));
        }
        let by_hand =
            (!latest.has(RevisionFlag::Made)).then_some(Reason::NotOurRevision(latest.number));
        match (labels, by_hand) {
            (_, by_hand) if !reasons.is_empty() => {
                Verdict::Deploy(reasons.into_iter().chain(by_hand).collect())
            }
            (None, _) | (_, Some(_)) => Verdict::Compare(Reason::NotOurRevision(latest.number)),
            (Some(it), _) if it.apis.as_ref().is_some_and(|apis| apis != self.apis) => {
                Verdict::Compare(Reason::ApisChanged)
            }
            _ if self.rerender => Verdict::Compare(Reason::Rerender),
            (Some(it), _) if same_options.is_none() || !it.has_secrecy(self.secrecy) => {
                Verdict::Refresh
            }
            (Some(labels), _) => Verdict::Trusted(labels.into()),
        }
    }

    /// Whether the options that bear on a revision are as stored. A stored digest may cover the others too, such as
    /// `timeout`, so this looks for the options that give it. `None` if there is no telling.
    fn has_same_options(&self, stored: &RevisionLabels) -> Option<bool> {
        if stored.inputs.options == self.inputs.options {
            return Some(true);
        }
        let wanted = self.options;
        let others = [
            wanted.for_revision(),
            wanted.clone(),
            Options {
                timeout: stored.timeout,
                ..wanted.clone()
            },
        ];
        let mut candidates = others.iter().flat_map(Options::with_each_choice);
        match candidates.find(|it| stored.salt.digest(it.fingerprint()) == stored.inputs.options) {
            Some(old) => {
                Some(stored.salt.digest(old.for_revision().fingerprint()) == self.inputs.options)
            }
            None => (stored.hooks != wanted.chart_hooks).then_some(false),
        }
    }
}
