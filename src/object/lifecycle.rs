//! Which built-in kinds each version of Kubernetes serves.

use std::sync::LazyLock;

use super::schema::{is_cluster_wide, split_api_version};
use super::{Api, Apis, Object, Resource};

static TABLE: LazyLock<Vec<Lifecycle>> = LazyLock::new(|| {
    include_str!("lifecycle.txt")
        .lines()
        .filter_map(Lifecycle::parse)
        .collect()
});

/// Of some kinds in one API version. The numbers are minor versions of Kubernetes.
struct Lifecycle {
    api_version: &'static str,
    introduced: u64,
    deprecated: Option<u64>,
    removed: Option<u64>,
    successor: Option<&'static str>,
    is_on_by_default: bool,
    kinds: Vec<&'static str>,
}

impl Lifecycle {
    fn parse(line: &'static str) -> Option<Self> {
        let [
            api_version,
            introduced,
            deprecated,
            removed,
            successor,
            default,
            ref kinds @ ..,
        ] = Vec::from_iter(line.split(' '))[..]
        else {
            return None;
        };
        Some(Self {
            api_version,
            introduced: introduced.parse().ok()?,
            deprecated: deprecated.parse().ok(),
            removed: removed.parse().ok(),
            successor: Some(successor).filter(|it| *it != "-"),
            is_on_by_default: default == "on",
            kinds: kinds.to_vec(),
        })
    }
}

/// What speaks against an object's API version on one version of Kubernetes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obsolescence {
    pub state: ApiState,
    /// The minor version that removes, introduces or deprecates it.
    pub minor: u64,
    pub successor: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApiState {
    Removed,
    NotYetServed,
    Deprecated,
}

impl Apis {
    /// What a cluster of Kubernetes `1.minor` serves by default, besides those that it is taken to.
    #[must_use]
    pub fn with_built_in(mut self, minor: u64) -> Self {
        self.is_complete = true;
        let served = TABLE.iter().filter(|it| {
            it.is_on_by_default && it.introduced <= minor && it.removed.is_none_or(|it| minor < it)
        });
        self.with(served.flat_map(
            |Lifecycle {
                 api_version, kinds, ..
             }| {
                let (group, _) = split_api_version(api_version);
                kinds.iter().map(move |kind| {
                    // No request is made by this plural.
                    Api::Kind(Resource {
                        group: group.into(),
                        api_version: (*api_version).into(),
                        kind: (*kind).into(),
                        plural: kind.to_lowercase(),
                        namespaced: !is_cluster_wide(group, kind),
                    })
                })
            },
        ))
    }
}

impl Object {
    pub fn obsolescence(&self, minor: u64) -> Option<Obsolescence> {
        let lifecycle = TABLE.iter().find(|it| {
            it.api_version == self.api_version() && it.kinds.contains(&&*self.id.kind)
        })?;
        let since = |state, event: Option<u64>| Some((state, event.filter(|it| *it <= minor)?));
        let (state, minor) = match lifecycle.introduced > minor {
            true => (ApiState::NotYetServed, lifecycle.introduced),
            false => since(ApiState::Removed, lifecycle.removed)
                .or(since(ApiState::Deprecated, lifecycle.deprecated))?,
        };
        Some(Obsolescence {
            state,
            minor,
            successor: lifecycle
                .successor
                .filter(|_| state != ApiState::NotYetServed),
        })
    }
}
