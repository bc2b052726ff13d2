//! Pairs addons with releases. A pure function.

use std::collections::{BTreeMap, HashMap};

use crate::helm::ReleaseName;
use crate::release::{Marks, Owner, Release};

/// The releases that concern one addon.
#[derive(Debug, Default)]
pub struct Pair {
    /// The release under the addon's name and namespace, whoever owns it.
    pub here: Option<Release>,
    /// The owner's releases of this addon under another name or namespace.
    pub elsewhere: Vec<Release>,
}

/// One pair for each wanted addon, in order, and the owner's releases that no addon wants.
pub fn pair(
    owner: &Owner,
    wanted: &[(&str, ReleaseName)],
    releases: Vec<Release>,
) -> (Vec<Pair>, Vec<(Release, Marks)>) {
    let mut releases: BTreeMap<_, _> = releases
        .into_iter()
        .map(|release| (release.name.clone(), release))
        .collect();
    let mut pairs: Vec<_> = wanted
        .iter()
        .map(|(_, name)| Pair {
            here: releases.remove(name),
            ..Pair::default()
        })
        .collect();
    let by_addon: HashMap<_, _> = wanted
        .iter()
        .enumerate()
        .map(|(index, (addon, _))| (*addon, index))
        .collect();
    let mut unwanted = Vec::new();
    for release in releases.into_values() {
        let Some(marks) = release.marks_of(owner) else {
            continue;
        };
        match by_addon.get(marks.addon.as_str()) {
            Some(&index) => pairs[index].elsewhere.push(release),
            None => unwanted.push((release, marks)),
        }
    }
    (pairs, unwanted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::{Revision, Status};

    fn name(namespace: &str, name: &str) -> ReleaseName {
        ReleaseName {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    fn release(at: ReleaseName, blueprint: &str, cluster: &str, addon: &str) -> Release {
        let labels = [
            ("bctl.io/blueprint", blueprint),
            ("bctl.io/cluster", cluster),
            ("bctl.io/addon", addon),
        ];
        let labels = labels
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        Release::new(
            at,
            vec![Revision {
                number: 1,
                status: Status::Deployed,
                labels,
            }],
        )
        .unwrap()
    }

    #[test]
    fn only_the_owners_releases_move_or_go() {
        let owner = Owner {
            blueprint: "platform".into(),
            cluster: "prod".into(),
        };
        let releases = vec![
            release(name("old", "a"), "platform", "prod", "a"),
            release(name("staging", "a"), "platform", "staging", "a"),
            release(name("x", "gone"), "platform", "prod", "gone"),
            release(name("x", "theirs"), "other", "prod", "theirs"),
            release(name("x", "kept"), "platform", "prod", "former-name"),
        ];
        let (pairs, unwanted) = pair(
            &owner,
            &[("a", name("new", "a")), ("b", name("x", "kept"))],
            releases,
        );
        assert!(pairs[0].here.is_none());
        assert_eq!(
            Vec::from_iter(pairs[0].elsewhere.iter().map(|old| &old.name)),
            [&name("old", "a")]
        );
        assert!(pairs[1].here.is_some());
        assert_eq!(
            Vec::from_iter(unwanted.iter().map(|(_, marks)| marks.addon.as_str())),
            ["gone"]
        );
    }
}
