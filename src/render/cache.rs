//! All that has been rendered so far, failures included.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Error;

use super::{Inspection, PreparedChart, RenderInputs, RenderOptions, Rendered};
use crate::error::Diagnostics;
use crate::release::Salt;
use crate::resolve::MissingSource;

/// Something to be done for one addon.
#[derive(Debug, Clone)]
pub enum RenderJob {
    Inputs,
    /// The inputs without the Secrets and ConfigMaps that do not exist yet.
    InputsSoFar,
    Chart,
    Render(RenderOptions),
    /// With the release's salt.
    Inspect(Arc<Rendered>, Salt),
}

pub type Cached<T> = Result<Arc<T>, RenderError>;

/// By addon.
pub type Renderings = HashMap<String, AddonRenderings>;

/// The result of each [`RenderJob`] that has run.
#[derive(Default)]
pub struct AddonRenderings {
    pub inputs: Option<Cached<RenderInputs>>,
    pub inputs_so_far: Option<Cached<RenderInputs>>,
    pub chart: Option<Cached<PreparedChart>>,
    pub outputs: Vec<(RenderOptions, Cached<Rendered>)>,
    pub inspections: Vec<(Arc<Rendered>, Cached<Inspection>)>,
}

impl AddonRenderings {
    pub fn output(&self, wanted: &RenderOptions) -> Option<Cached<Rendered>> {
        let traits = match self.chart.as_ref()? {
            Ok(chart) => chart.traits,
            Err(error) => return Some(Err(error.clone())),
        };
        let wanted = wanted.clone().for_chart(traits);
        let (_, output) = self
            .outputs
            .iter()
            .find(|(options, _)| *options == wanted)?;
        Some(output.clone())
    }

    pub fn inspection(&self, rendered: &Arc<Rendered>) -> Option<Cached<Inspection>> {
        let (_, inspection) = self
            .inspections
            .iter()
            .find(|(it, _)| Arc::ptr_eq(it, rendered))?;
        Some(inspection.clone())
    }
}

/// Why an addon does not render.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the addon does not render")]
pub struct RenderError {
    pub faults: Diagnostics,
    pub missing: Option<Prerequisite>,
}

/// What another addon could create that may make a fault go away.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prerequisite {
    /// An API that the chart asks about.
    Api,
    /// An object that the chart looks up.
    Object,
    /// A Secret or a ConfigMap that values come from.
    ValuesSource,
}

impl From<Error> for RenderError {
    fn from(error: Error) -> Self {
        match error.downcast::<MissingSource>() {
            Ok(missing) => Self {
                faults: missing.fault.into(),
                missing: Some(Prerequisite::ValuesSource),
            },
            Err(error) => error.downcast().unwrap_or_else(|error| Self {
                faults: Diagnostics::of(&error),
                missing: None,
            }),
        }
    }
}
