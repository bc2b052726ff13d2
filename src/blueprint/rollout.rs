//! The stages in which a change reaches the clusters.

use std::num::NonZero;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::ClusterEntry;
use super::names::{Identifier, Valid};
use crate::error::Diagnostic;
use crate::object::Selector;
use crate::yaml::Spanned;

pub const LONGEST_SOAK: Duration = Duration::from_hours(30 * 24);

/// How an apply goes through the clusters.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Rollout")]
pub struct RolloutSpec {
    /// In order. A cluster belongs to the first that matches it, and every cluster must match one.
    pub stages: Spanned<Vec<Stage>>,
}

/// Clusters that get a change together, and before those of later stages.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Stage {
    /// The name for `--stage`.
    pub name: Spanned<Valid<Identifier>>,
    /// A Kubernetes label selector over the cluster entries' labels. Default: every cluster that is left.
    #[serde(default, deserialize_with = "super::part::selector")]
    #[schemars(with = "String", !default)]
    cluster_selector: Option<Spanned<Selector>>,
    /// How many of its clusters change at once: a number, or a share such as `25%`. Default: 1.
    parallel: Option<Spanned<Share>>,
    /// How many of its clusters may fail without stopping the rollout: a number, or a share. Default: 0.
    max_failures: Option<Share>,
    /// How long it must stay healthy after a change, such as `10m`. Default: no time.
    #[serde(default, deserialize_with = "soak")]
    #[schemars(with = "String", !default)]
    pub soak: Duration,
}

/// A number of clusters.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(inline, with = "serde_json::Value", extend("type" = ["integer", "string"], "minimum" = 0, "pattern" = "^[0-9]+%?$"))]
enum Share {
    Count(usize),
    Percent(u8),
}

impl Share {
    /// Rounded down, so that it is never more than was asked for.
    fn of(self, clusters: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => clusters * usize::from(percent) / 100,
        }
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let share = match text.strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|it| *it <= 100)
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        share.ok_or_else(|| de::Error::custom(format!("`{text}` is not a number of clusters: write one such as `3`, or a share up to `100%`")))
    }
}

fn soak<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    let soak = humantime::parse_duration(&text)
        .ok()
        .filter(|it| *it <= LONGEST_SOAK);
    soak.ok_or_else(|| de::Error::custom(format!("`{text}` is not a valid soak: write a time of up to `30d` with its unit, such as `90s` or `10m`")))
}

impl Stage {
    pub fn parallel(&self, clusters: usize) -> NonZero<usize> {
        self.parallel
            .as_ref()
            .and_then(|it| NonZero::new(it.of(clusters)))
            .unwrap_or(NonZero::<usize>::MIN)
    }

    pub fn has_no_cluster(&self) -> Diagnostic {
        let fault = Diagnostic::new(format!("the stage `{}` has no cluster", **self.name))
            .at(&self.name.span);
        fault.hint("a cluster belongs to the first stage that matches it")
    }

    pub fn max_failures(&self, clusters: usize) -> usize {
        self.max_failures.map_or(0, |it| it.of(clusters))
    }
}

impl RolloutSpec {
    /// Gives each cluster its stage, and returns the faults.
    pub(super) fn assign(&self, clusters: &mut [ClusterEntry]) -> Vec<Diagnostic> {
        let mut faults = super::file::repeats(
            "stages",
            self.stages
                .iter()
                .map(|it| (it.name.to_string(), &it.name.span)),
        );
        let stalled = self
            .stages
            .iter()
            .flat_map(|it| &it.parallel)
            .filter(|it| it.of(100) == 0);
        faults.extend(
            stalled.map(|it| Diagnostic::new("`parallel` must be at least 1").at(&it.span)),
        );
        for cluster in clusters {
            let matches = |stage: &Stage| {
                stage
                    .cluster_selector
                    .as_ref()
                    .is_none_or(|it| it.matches(&cluster.labels))
            };
            cluster.stage = self.stages.iter().position(matches);
            if cluster.stage.is_none() {
                let fault =
                    Diagnostic::new(format!("the cluster `{}` matches no stage", cluster.name))
                        .at(&self.stages.span);
                faults.push(fault.hint("give it the labels of one, or end the list with a stage that has no `clusterSelector`"));
            }
        }
        faults
    }
}
