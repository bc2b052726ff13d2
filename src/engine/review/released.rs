//! A cluster as an apply of the base would have left it, for the planner to look at.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::blueprint::CrdPolicy;
use crate::chart::NO_VERSION;
use crate::object::{Apis, Crd, DryRun, Object, ObjectId, Read, ReleaseName, ownership};
use crate::observe::{Observed, Queries};
use crate::release::{
    CrdCopy, CrdState, Digest, Owner, Payload, Release, Revision, RevisionFlag, RevisionLabels,
    Salt, Status,
};
use crate::render::{Inspection, RenderInputs, Rendered};
use crate::resolve::{Addon, Namespace};

#[derive(Default)]
pub struct Released {
    pub apis: Arc<Apis>,
    releases: Vec<Arc<Release>>,
    payloads: HashMap<ReleaseName, Arc<Payload>>,
    objects: BTreeMap<ObjectId, Object>,
}

/// One addon of the base.
pub struct BaseAddon<'a> {
    pub addon: &'a Addon,
    pub inputs: Option<&'a RenderInputs>,
    /// `None` if it was not worth rendering, or failed to.
    pub rendered: Option<(Arc<Rendered>, Arc<Inspection>)>,
}

impl Released {
    pub fn new(apis: Apis) -> Self {
        Self {
            apis: apis.into(),
            ..Self::default()
        }
    }

    pub fn add_namespace(
        &mut self,
        Namespace {
            name,
            labels,
            annotations,
        }: &Namespace,
        owner: &Owner,
    ) {
        let held = |map: &BTreeMap<String, String>| {
            Value::from_iter(map.keys().map(|it| (format!("f:{it}"), json!({}))))
        };
        let fields =
            json!({"f:metadata": {"f:labels": held(labels), "f:annotations": held(annotations)}});
        let metadata = json!({"labels": labels, "annotations": annotations, "managedFields": [{"manager": owner.slug(), "fieldsV1": fields}]});
        self.add_object(Object::with_id(
            ObjectId::of_namespace(name),
            json!({"metadata": metadata}),
        ));
    }

    pub fn add_release(
        &mut self,
        BaseAddon {
            addon,
            inputs,
            rendered,
        }: BaseAddon<'_>,
        owner: &Owner,
    ) {
        let (name, salt) = (addon.release(), Salt::default());
        let mut labels = RevisionLabels {
            inputs: inputs
                .map(|it| it.digests(addon, &salt))
                .unwrap_or_default(),
            secrets: inputs
                .into_iter()
                .flat_map(|it| it.secrecy.clone())
                .collect(),
            timeout: addon.options.timeout,
            hooks: addon.options.chart_hooks,
            salt,
            ..RevisionLabels::default()
        };
        let mut payload = Payload {
            version: inputs
                .and_then(|it| it.pinned.version.clone())
                .unwrap_or(NO_VERSION.into()),
            ..Payload::default()
        };
        if let Some((rendered, inspection)) = rendered {
            // A kind's scope may have been learnt since.
            let rescoped =
                |objects: &[Object]| {
                    Vec::from_iter(objects.iter().filter_map(|it| {
                        Object::new(it.value.clone(), &addon.namespace, &self.apis)
                    }))
                };
            let chart = &rendered.chart.chart;
            payload = Payload {
                chart: chart.name().into(),
                version: chart.version().into(),
                app_version: chart.about().app_version.clone(),
                values: rendered.chart.values.value.clone(),
                objects: rescoped(&rendered.objects),
                hooks: rescoped(&rendered.hooks),
                ..payload
            };
            labels.secrets = inspection.secret_labels.clone();
            for (object, digest) in rendered
                .crds_with_digests()
                .filter(|_| addon.options.crds != CrdPolicy::Skip)
            {
                labels.crds.extend(Crd::is(&object.id).then(|| {
                    (
                        Digest::of_text(&object.id.name),
                        CrdState::Applied(digest.clone()),
                    )
                }));
                self.add_object(
                    CrdCopy {
                        object: object.clone(),
                        digest: digest.clone(),
                    }
                    .annotated(),
                );
            }
            for object in &payload.objects {
                self.add_object(object.with_encoded_data().merged(&ownership(&name)));
            }
        }
        let labels = labels.onto(&BTreeMap::new(), &addon.owner_labels(owner), 1);
        let labels = labels
            .into_iter()
            .chain([RevisionFlag::Ready.at(1)])
            .filter_map(|(key, value)| Some((key, value?)))
            .collect();
        self.releases.extend(
            Release::new(
                name.clone(),
                vec![Revision {
                    uid: String::new(),
                    created: None,
                    number: 1,
                    status: Status::Deployed,
                    labels,
                }],
            )
            .map(Arc::new),
        );
        self.payloads.insert(name, payload.into());
    }

    fn add_object(&mut self, object: Object) {
        let uid = json!({"metadata": {"uid": format!("{:?}", object.id)}});
        self.objects.insert(object.id.clone(), object.merged(&uid));
    }

    /// Nothing has drifted there, and it takes no dry run.
    pub fn observe(&self, queries: Queries, observed: &mut Observed) {
        observed.apis = Some(self.apis.clone());
        (observed.releases, observed.kept) = (Some(self.releases.clone()), Some(Vec::new()));
        if queries.crds {
            let crds = self.objects.values().filter(|it| Crd::is(&it.id));
            observed.crds = Some(Read::Present(
                crds.map(|it| {
                    (
                        Digest::of_text(&it.id.name),
                        json!({"metadata": it.value["metadata"]}),
                    )
                })
                .collect(),
            ));
        }
        observed
            .payloads
            .extend(queries.payloads.into_iter().map(|key| {
                (
                    key.clone(),
                    self.payloads.get(&key.0).cloned().unwrap_or_default(),
                )
            }));
        for key @ (id, _) in queries.objects.keys() {
            let live = match self.objects.get(id) {
                Some(object) => Read::Present(object.clone()),
                None if id.is_namespace() => Read::Present(Object::named(id.clone())),
                None => Read::Absent,
            };
            observed.objects.insert(key.clone(), live);
        }
        for query in queries.lists {
            let is_listed = |it: &&Object| {
                it.is(&query.resource.group, &query.resource.kind)
                    && (query.namespace.is_none() || it.id.namespace == query.namespace)
            };
            observed.lists.insert(
                query.clone(),
                Read::Present(self.objects.values().filter(is_listed).cloned().collect()),
            );
        }
        observed
            .drift
            .extend(queries.drift.into_keys().map(|it| (it, Default::default())));
        observed
            .updatable
            .extend(queries.updatable.into_keys().map(|it| (it, true)));
        observed.dry_runs.extend(
            queries
                .dry_runs
                .into_keys()
                .map(|it| (it, DryRun::Forbidden)),
        );
        observed
            .schemas
            .extend(queries.schemas.into_iter().map(|it| (it, Read::Absent)));
    }
}
