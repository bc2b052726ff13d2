//! Gets kinds served before anything uses them.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use tokio::time::Instant;

use super::runner::StepRunner;
use crate::error::Diagnostic;
use crate::object::{Crd, HELM_MANAGER, Object, Resource};
use crate::plan::{EarlyCrds, Step};
use crate::release::{CRD_MANAGER, CrdCopy};
use crate::retry::Backoff;

/// An API version and a kind.
type Kind = (String, String);

impl StepRunner<'_> {
    /// Applies the objects of `crds/`.
    pub(super) async fn apply_crds(&self, copies: &[CrdCopy]) -> Result<()> {
        let objects = Vec::from_iter(copies.iter().map(CrdCopy::annotated));
        self.establish(objects.iter().collect(), CRD_MANAGER).await
    }

    /// Applies the CRDs that are needed before the step's own turn.
    pub(super) async fn apply_early_crds(&self, step: &Step) -> Result<()> {
        let EarlyCrds { copies, templated } = &step.early_crds;
        if copies.is_empty() && templated.is_empty() {
            return Ok(());
        }
        let terminating = Vec::from_iter(step.terminating.iter().filter(|it| Crd::is(it)).cloned());
        if !terminating.is_empty() {
            self.await_gone(terminating).await?;
            self.cluster.refresh_apis().await?;
        }
        self.check_stop()?;
        tokio::try_join!(
            self.apply_crds(copies),
            self.establish(templated.iter().collect(), HELM_MANAGER)
        )
        .map(drop)
    }

    pub(super) async fn await_kinds_of(&self, objects: &[Object]) -> Result<()> {
        self.await_kinds(kinds_of(objects), &[]).await
    }

    /// Applies CRDs, waits until they are served, and then applies the other objects.
    pub(super) async fn establish(&self, objects: Vec<&Object>, manager: &str) -> Result<()> {
        let (crds, others): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|object| Crd::is(&object.id));
        if !crds.is_empty() {
            let _slots = self.slots.take(crds.len()).await?;
            self.say("applying CRDs");
            try_join_all(crds.iter().map(|crd| self.cluster.apply(crd, manager))).await?;
        }
        let mut kinds = kinds_of(others.iter().copied());
        kinds.extend(crds.iter().copied().flat_map(served_by));
        self.await_kinds(kinds, &crds).await?;
        try_join_all(
            others
                .into_iter()
                .map(|object| self.cluster.apply(object, manager)),
        )
        .await
        .map(drop)
    }

    /// Waits for discovery, which is what Helm reads, and which lags behind a CRD's `Established`. It must also have
    /// lost the versions that `crds` no longer serve.
    async fn await_kinds(&self, mut kinds: BTreeSet<Kind>, crds: &[&Object]) -> Result<()> {
        let (deadline, mut backoff) = (self.deadline(), Backoff::polling());
        let mut apis = self.cluster.apis().await?;
        loop {
            kinds.retain(|(api_version, kind)| apis.exact(api_version, kind).is_none());
            let is_dropped = |it: &Resource| {
                crds.iter().any(|crd| {
                    crd.id == Crd::id_for(it)
                        && Crd(&crd.value)
                            .served()
                            .all(|served| served.api_version != it.api_version)
                })
            };
            let Some((api_version, kind)) = kinds.first() else {
                if crds.is_empty()
                    || Instant::now() >= deadline
                    || !apis.resources().any(is_dropped)
                {
                    return Ok(());
                }
                self.pause(&mut backoff).await?;
                apis = self.cluster.refresh_apis().await?;
                continue;
            };
            if Instant::now() >= deadline {
                bail!(Diagnostic::new(format!("the cluster does not serve {kind} in {api_version} after {}", self.timeout())).hint("add the addon that brings its CRD to the blueprint, and name it in `dependsOn`"));
            }
            self.say(&format!(
                "waiting for the cluster to serve {kind} in {api_version}"
            ));
            self.pause(&mut backoff).await?;
            apis = self.cluster.refresh_apis().await?;
        }
    }
}

fn kinds_of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> BTreeSet<Kind> {
    objects
        .into_iter()
        .map(|object| (object.api_version().to_owned(), object.id.kind.clone()))
        .collect()
}

fn served_by(object: &Object) -> impl Iterator<Item = Kind> {
    Crd::of(object)
        .into_iter()
        .flat_map(Crd::served)
        .map(|resource| (resource.api_version, resource.kind))
}
