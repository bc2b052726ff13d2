//! Pairs addons with releases.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::{Facts, Goal, Predecessors, Reason, Removal, all};
use crate::release::{KeptRecord, Release, RevisionFlag};
use crate::resolve::Addon;

/// The selected addons with their releases, and the selected releases that are no longer wanted.
#[derive(Default)]
pub struct Pairing<'a> {
    pub addons: Vec<(&'a Addon, Pair)>,
    pub unwanted: Vec<(Arc<Release>, Reason)>,
    pub overlap: Overlap,
}

#[derive(Debug, Default)]
pub struct Pair {
    /// The release under the addon's name and namespace, whoever owns it.
    pub here: Option<Arc<Release>>,
    /// The owner's releases of this addon under another name or namespace.
    pub elsewhere: Vec<Arc<Release>>,
}

/// How the file relates to the releases that its owner has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Overlap {
    /// It keeps one of them, or says that it means to keep none.
    #[default]
    Deliberate,
    /// It has addons, and none of them is among the releases.
    OtherAddons,
    /// It would remove them all, and does not say `addons: []`.
    NoneWanted,
}

impl Pair {
    pub fn stored(&self, facts: &Facts<'_>) -> Result<Predecessors> {
        let current = self.here.as_ref().map(|it| facts.stored(it)).transpose();
        let replaced = all(self.elsewhere.iter().map(|it| facts.stored(it)))?;
        Ok(Predecessors {
            current: current?,
            replaced,
        })
    }
}

/// `kept` only widens the names that `--only` may give.
pub fn pair<'a>(
    goal: Goal<'a>,
    releases: &[Arc<Release>],
    kept: &[KeptRecord],
) -> Result<Pairing<'a>> {
    let (owner, selection) = (&goal.site.owner, &goal.intent.selection);
    let addon_of = |release: &Release| Some(release.owner_labels_of(owner)?.addon);
    let mut owned = Vec::from_iter(releases.iter().filter_map(|it| Some((it, addon_of(it)?))));
    owned.iter().try_for_each(|(it, _)| it.check_format())?;
    let installed = owned.iter().map(|(_, addon)| addon);
    let former = installed.chain(kept.iter().map(|it| &it.addon));
    selection.check(goal.desired.names().chain(former.map(String::as_str)))?;
    let mut pairing = Pairing::default();
    if goal.intent.removal == Removal::Kept {
        return Ok(pairing);
    }

    let (in_file, owned_count) = (HashSet::<_>::from_iter(goal.desired.names()), owned.len());
    let is_strange = !in_file.is_empty()
        && !owned
            .iter()
            .any(|(_, addon)| in_file.contains(addon.as_str()));
    let mut by_name: HashMap<_, _> = releases.iter().map(|it| (&it.name, it)).collect();
    let pair = |addon: &'a Addon| {
        (
            addon.name.as_str(),
            Pair {
                here: by_name.remove(&addon.release()).cloned(),
                elsewhere: Vec::new(),
            },
        )
    };
    let mut pairs: HashMap<_, _> = goal.wanted().iter().map(pair).collect();
    owned.retain(|(release, addon)| match pairs.get_mut(addon.as_str()) {
        _ if !by_name.contains_key(&release.name) => false,
        Some(pair) => {
            pair.elsewhere.push(Arc::clone(release));
            false
        }
        None => true,
    });
    pairing.overlap = match owned.len() == owned_count {
        true if is_strange => Overlap::OtherAddons,
        true if !goal.desired.says_no_addons && selection.only.is_empty() => Overlap::NoneWanted,
        _ => Overlap::Deliberate,
    };

    for addon in goal.selected() {
        let mut pair = pairs.remove(addon.name.as_str()).unwrap_or_default();
        // A release that has been in service must not be uninstalled as the new half of a failed move.
        let is_established = |here: &Arc<Release>| {
            !here.is_uninstalled()
                && (here.owner_labels_of(owner).is_none()
                    || here.revisions().any(|it| it.has(RevisionFlag::Ready)))
        };
        if !pair.elsewhere.is_empty() && pair.here.as_ref().is_some_and(is_established) {
            pairing
                .unwanted
                .extend(pair.elsewhere.drain(..).map(|it| (it, Reason::Leftover)));
        }
        pairing.addons.push((addon, pair));
    }
    owned.retain(|(_, addon)| goal.selects_name(addon));
    for (release, addon) in owned {
        let reason = match in_file.contains(addon.as_str()) {
            _ if goal.intent.removal == Removal::Everything => Reason::Destroyed,
            true => Reason::Disabled,
            false => Reason::LeftTheFile,
        };
        pairing.unwanted.push((release.clone(), reason));
    }
    Ok(pairing)
}
