//! Holds the addons against a version of Kubernetes.

use std::sync::Arc;

use anyhow::Result;

use super::Review;
use super::side::Side;
use crate::blueprint::{ClusterEntry, CrdPolicy};
use crate::object::{ApiState, Apis, Object, Obsolescence};
use crate::render::{Ensemble, Prerequisite, RenderError, Rendered, Renderings, render_together};
use crate::resolve::{Addon, Selection};

/// How one addon fares on a version of Kubernetes.
pub struct Compatibility {
    pub addon: Addon,
    /// Each object that has a complaint against it, with its template.
    pub objects: Result<Vec<(Object, Option<String>, Obsolescence)>, RenderError>,
}

impl Compatibility {
    /// A chart that fails for lack of what only its cluster has is not blamed.
    pub fn breaks(&self) -> bool {
        match &self.objects {
            Ok(objects) => objects
                .iter()
                .any(|(.., it)| it.state != ApiState::Deprecated),
            Err(error) => {
                error.missing != Some(Prerequisite::Object)
                    && (!self.addon.has_opaque_source()
                        || error.faults.to_string().contains("kubeVersion"))
            }
        }
    }
}

impl Review {
    /// For Kubernetes `1.minor`, which has these `apis`.
    pub async fn compatibility(
        &self,
        entry: &ClusterEntry,
        selection: &Selection,
        apis: &Apis,
        minor: u64,
    ) -> Result<Vec<Compatibility>> {
        let Side {
            desired, renderer, ..
        } = Side::open(&self.head, entry).await?;
        let selection = selection.on(&desired);
        selection.check(desired.names())?;
        let chosen = Vec::from_iter(
            desired
                .addons
                .iter()
                .filter(|it| selection.includes(&it.name, Some(&it.labels))),
        );
        let ensemble = Ensemble {
            addons: &desired.addons,
            chosen: &chosen,
            apis,
            askers: &[],
            are_installed: true,
        };
        let (outputs, _) = render_together(&renderer, ensemble, &mut Renderings::new()).await;
        let obsolete = |addon: &Addon, rendered: Arc<Rendered>| {
            let hooks = rendered.hooks.iter().filter(|_| addon.options.chart_hooks);
            let crds = rendered
                .crds
                .iter()
                .filter(|_| addon.options.crds != CrdPolicy::Skip);
            let complain = |it: &Object| {
                Some((
                    it.clone(),
                    rendered.template_of(&it.id).map(String::from),
                    it.obsolescence(minor)?,
                ))
            };
            crds.chain(&rendered.objects)
                .chain(hooks)
                .filter_map(complain)
                .collect()
        };
        Ok(Vec::from_iter(chosen.into_iter().zip(outputs).map(
            |(addon, output)| Compatibility {
                addon: addon.clone(),
                objects: output.map(|it| obsolete(addon, it)),
            },
        )))
    }
}
