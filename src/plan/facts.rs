//! What a decision may read, and what it turned out to lack.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::blueprint::Options;
use crate::object::{
    AUTOSCALERS, Apis, CLAIM, Crd, Detail, DryRun, Object, ObjectId, Permission, Read, ReleaseName,
    Write,
};
use crate::observe::{DriftFindings, DriftSubject, ListQuery, Observed, Queries, WriteKey};
use crate::release::{Digest, KeptRecord, Payload, Release, Revision, Salt, StoredRelease};
use crate::render::{
    AddonRenderings, Cached, Inspection, PreparedChart, RenderInputs, RenderJob, RenderOptions,
    Rendered, Renderings, Repeat,
};
use crate::resolve::Addon;

/// A view of what has been rendered and observed. Asking for a fact that is not there notes it and gives an error.
/// An answer counts only if nothing was noted.
pub struct Facts<'a> {
    rendered: &'a Renderings,
    observed: &'a Observed,
    pub apis: Arc<Apis>,
    needs: RefCell<Option<Needs>>,
}

/// The facts that a decision lacked.
#[derive(Debug, Default)]
pub struct Needs {
    pub queries: Queries,
    /// By addon.
    pub jobs: HashMap<String, Vec<RenderJob>>,
}

#[derive(Debug, thiserror::Error)]
#[error("a fact is missing")]
struct Missing;

/// Unlike `collect`, goes on after an error, so that all the missing facts are noted in one round.
pub fn all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    Vec::from_iter(results).into_iter().collect()
}

impl<'a> Facts<'a> {
    pub fn new(rendered: &'a Renderings, observed: &'a Observed) -> Self {
        let needs = RefCell::new(observed.apis.is_none().then(Needs::default));
        Self {
            rendered,
            observed,
            apis: observed.apis.clone().unwrap_or_default(),
            needs,
        }
    }

    pub fn into_needs(self) -> Option<Needs> {
        self.needs.into_inner()
    }

    /// Fails if anything is missing so far. Past this point, an error is a real one.
    pub fn complete(&self) -> Result<()> {
        ensure!(self.needs.borrow().is_none(), Missing);
        Ok(())
    }

    fn known<T>(&self, fact: Option<T>, note: impl FnOnce(&mut Needs)) -> Result<T> {
        fact.ok_or_else(|| {
            note(self.needs.borrow_mut().get_or_insert_default());
            Missing.into()
        })
    }

    fn cached<T>(
        &self,
        addon: &Addon,
        find: impl Fn(&AddonRenderings) -> Option<T>,
        job: impl Fn() -> RenderJob,
    ) -> Result<T> {
        let found = self.rendered.get(&addon.name).and_then(find);
        self.known(found, |needs| {
            needs
                .jobs
                .entry(addon.name.clone())
                .or_default()
                .push(job())
        })
    }

    /// A chart is prepared and rendered for the cluster's APIs, so those must have been read in an earlier round.
    fn after_discovery(&self) -> Result<()> {
        self.known(self.observed.apis.as_ref(), |_| {}).map(drop)
    }

    pub fn inputs(&self, addon: &Addon) -> Result<Cached<RenderInputs>> {
        self.cached(addon, |it| it.inputs.clone(), || RenderJob::Inputs)
    }

    pub fn inputs_so_far(&self, addon: &Addon) -> Result<Cached<RenderInputs>> {
        self.cached(
            addon,
            |it| it.inputs_so_far.clone(),
            || RenderJob::InputsSoFar,
        )
    }

    pub fn chart(&self, addon: &Addon) -> Result<Cached<PreparedChart>> {
        self.after_discovery()?;
        self.cached(addon, |it| it.chart.clone(), || RenderJob::Chart)
    }

    pub fn rendered(&self, addon: &Addon, options: &RenderOptions) -> Result<Cached<Rendered>> {
        self.after_discovery()?;
        self.cached(
            addon,
            |it| it.output(options),
            || RenderJob::Render(options.clone()),
        )
    }

    /// The same inputs rendered once more.
    pub fn repeated(
        &self,
        addon: &Addon,
        first: &Rendered,
        when: Repeat,
    ) -> Result<Cached<Rendered>> {
        self.rendered(
            addon,
            &RenderOptions {
                repeat: Some(when),
                ..first.options.clone()
            },
        )
    }

    pub fn inspection(
        &self,
        addon: &Addon,
        rendered: &Arc<Rendered>,
        salt: &Salt,
    ) -> Result<Cached<Inspection>> {
        self.cached(
            addon,
            |it| it.inspection(rendered),
            || RenderJob::Inspect(rendered.clone(), salt.clone()),
        )
    }

    pub fn scope(&self) -> &'a [String] {
        &self.observed.scope
    }

    pub fn releases(&self) -> Result<&'a [Arc<Release>]> {
        self.known(self.observed.releases.as_deref(), |needs| {
            needs.queries.releases = true
        })
    }

    pub fn kept(&self) -> Result<&'a [KeptRecord]> {
        self.known(self.observed.kept.as_deref(), |needs| {
            needs.queries.kept = true
        })
    }

    pub fn crds(&self) -> Result<&'a Read<HashMap<Digest, Value>>> {
        self.known(self.observed.crds.as_ref(), |needs| {
            needs.queries.crds = true
        })
    }

    pub fn payload(&self, release: &Release, revision: &Revision) -> Result<Arc<Payload>> {
        let key = (release.name.clone(), revision.number);
        self.known(self.observed.payloads.get(&key).cloned(), |needs| {
            needs.queries.payloads.extend([key])
        })
    }

    pub fn stored(&self, release: &Arc<Release>) -> Result<StoredRelease> {
        Ok(StoredRelease {
            release: release.clone(),
            payload: self.payload(release, release.base())?,
        })
    }

    /// The objects of the revision that Helm upgrades from, and those that only failed ones added.
    pub fn standing_objects(&self, release: &Release) -> Result<Vec<Object>> {
        let revisions = release.base_and_standing();
        let payloads = all(revisions.map(|it| self.payload(release, it)))?;
        Ok(Payload::objects_of(payloads.iter().map(Arc::as_ref)))
    }

    /// The objects that an installed release may have in the cluster.
    pub fn objects_of(&self, name: &ReleaseName) -> Result<Read<Vec<Object>>> {
        if !self.scope().is_empty() && !self.scope().contains(&name.namespace) {
            return Ok(Read::Unreadable(format!("{name} is outside the scope")));
        }
        match self
            .releases()?
            .iter()
            .find(|it| it.name == *name && !it.is_uninstalled())
        {
            Some(release) => self.standing_objects(release).map(Read::Present),
            None => Ok(Read::Absent),
        }
    }

    /// Whether a release still has an object. Its name stays on a kept object after it lets go.
    pub fn still_holds(&self, name: &ReleaseName, id: &ObjectId) -> Result<bool> {
        Ok(match self.objects_of(name)? {
            Read::Present(objects) => objects.iter().any(|object| object.id == *id),
            Read::Absent => false,
            Read::Unreadable(_) => true,
        })
    }

    pub fn drift(&self, stored: &StoredRelease, options: &Options) -> Result<&'a DriftFindings> {
        let release = &stored.release.name;
        self.known(self.observed.drift.get(release), |needs| {
            let subject = DriftSubject {
                release: release.clone(),
                payload: stored.payload.clone(),
                ignore: options.ignore_drift.clone(),
                strictness: options.drift.strictness(),
            };
            needs.queries.drift.insert(release.clone(), subject);
        })
    }

    /// The live twin of a manifest.
    pub fn live(&self, object: &Object, detail: Detail) -> Result<&'a Read<Object>> {
        let read = |detail| self.observed.objects.get(&(object.id.clone(), detail));
        let absent = || read(Detail::Metadata).filter(|it| matches!(it, Read::Absent));
        self.known(read(detail).or_else(absent), |needs| {
            needs
                .queries
                .objects
                .insert((object.id.clone(), detail), object.clone());
        })
    }

    pub fn live_by_id(&self, id: &ObjectId, detail: Detail) -> Result<&'a Read<Object>> {
        self.live(&Object::named(id.clone()), detail)
    }

    /// The live twins of those `objects` that exist. Fails unless all can be read.
    pub fn existing<'o>(
        &self,
        objects: impl IntoIterator<Item = &'o Object>,
        detail: Detail,
    ) -> Result<Vec<Object>> {
        let twins = all(objects
            .into_iter()
            .map(|it| self.live(it, detail)?.clone().known(&it.id)))?;
        Ok(twins.into_iter().flatten().collect())
    }

    pub fn existing_by_id<'i>(
        &self,
        ids: impl IntoIterator<Item = &'i ObjectId>,
        detail: Detail,
    ) -> Result<Vec<Object>> {
        self.existing(
            &Vec::from_iter(ids.into_iter().cloned().map(Object::named)),
            detail,
        )
    }

    /// The metadata of the volume claims in one namespace, or in all.
    pub fn claims(&self, namespace: Option<&str>) -> Result<&'a [Object]> {
        self.all_of("", CLAIM, namespace)
    }

    /// The metadata of a kind's objects in one namespace, or in all.
    pub fn all_of(&self, group: &str, kind: &str, namespace: Option<&str>) -> Result<&'a [Object]> {
        let resource = self
            .apis
            .preferred(group, kind)
            .with_context(|| format!("the cluster serves no {kind}"))?;
        self.list(ListQuery {
            resource: resource.clone(),
            namespace: namespace.map(String::from),
            detail: Detail::Metadata,
        })
    }

    /// The objects that a live CRD has stored, in all namespaces.
    pub fn custom_objects(&self, crd: Crd<'_>, detail: Detail) -> Result<&'a [Object]> {
        crd.stored_kind().map_or(Ok(&[]), |resource| {
            self.list(ListQuery {
                resource,
                namespace: None,
                detail,
            })
        })
    }

    /// Whether the live object can become `object`, or has a field that Kubernetes never changes.
    pub fn is_updatable(&self, object: &Object) -> Result<bool> {
        let known = self.observed.updatable.get(&object.id).copied();
        self.known(known, |needs| {
            needs
                .queries
                .updatable
                .extend([(object.id.clone(), object.clone())])
        })
    }

    pub fn dry_run(&self, key: WriteKey, write: impl FnOnce() -> Write) -> Result<&'a DryRun> {
        self.known(self.observed.dry_runs.get(&key), |needs| {
            needs.queries.dry_runs.extend([(key, write())])
        })
    }

    pub fn openapi(&self, api_version: &str) -> Result<&'a Read<Value>> {
        self.known(self.observed.schemas.get(api_version), |needs| {
            needs.queries.schemas.extend([api_version.to_owned()])
        })
    }

    pub fn allows(&self, permission: &Permission) -> Result<bool> {
        self.known(
            self.observed.permissions.get(permission).copied(),
            |needs| needs.queries.permissions.extend([permission.clone()]),
        )
    }

    pub fn record_resource(&self) -> &'static str {
        self.observed.record_resource
    }

    pub fn namespace(&self, name: &str) -> Result<&'a Read<Object>> {
        self.live_by_id(&ObjectId::of_namespace(name), Detail::Metadata)
    }

    pub fn autoscalers(&self, namespace: Option<&str>) -> Result<Read<Vec<&'a Object>>> {
        let kinds = AUTOSCALERS
            .iter()
            .filter_map(|(group, kind)| self.apis.preferred(group, kind));
        let lists = all(kinds.map(|resource| {
            self.listing(&ListQuery {
                resource: resource.clone(),
                namespace: namespace.map(String::from),
                detail: Detail::Whole,
            })
        }))?;
        let mut autoscalers = Vec::new();
        for list in lists {
            match list {
                Read::Present(objects) => autoscalers.extend(objects),
                Read::Unreadable(why) => return Ok(Read::Unreadable(why.clone())),
                Read::Absent => {}
            }
        }
        Ok(Read::Present(autoscalers))
    }

    fn listing(&self, query: &ListQuery) -> Result<&'a Read<Vec<Object>>> {
        self.known(self.observed.lists.get(query), |needs| {
            needs.queries.lists.extend([query.clone()])
        })
    }

    fn list(&self, query: ListQuery) -> Result<&'a [Object]> {
        match self.listing(&query)? {
            Read::Present(objects) => Ok(objects),
            Read::Absent => Ok(&[]),
            Read::Unreadable(why) => bail!("cannot list {}: {why}", query.resource.plural),
        }
    }
}
