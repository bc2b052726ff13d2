//! A blueprint, its charts and a cluster, as values that answer what a decision asks.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::Arc;

use anyhow::Result;
use bctl::blueprint::Blueprint;
use bctl::chart::Store;
use bctl::error::Diagnostic;
use bctl::helm::{Helm, HelmVersion};
pub use bctl::object::*;
use bctl::observe::{DriftFindings, Observed, Queries};
pub use bctl::plan::*;
pub use bctl::release::*;
pub use bctl::render::*;
use bctl::resolve::{self, Addon, Desired};
pub use serde_json::{Value, json};

pub const DEFAULT: &str = "default";

pub struct World {
    folder: tempfile::TempDir,
    /// By chart: what Helm would print. `RELEASE` stands for the release's name, and `RANDOM` differs on a repeat.
    outputs: HashMap<String, String>,
    pub intent: Intent,
    pub owner: Owner,
    pub helm: &'static str,
    pub releases: Vec<Release>,
    payloads: HashMap<(ReleaseName, u32), Arc<Payload>>,
    pub live: BTreeMap<ObjectId, Read<Object>>,
    pub kept: Vec<KeptRecord>,
    pub drift: DriftFindings,
    /// The addons that do not render, with what they lack.
    pub broken: HashMap<&'static str, Option<Prerequisite>>,
    pub oversize: Option<usize>,
    /// By `Kind/name`, where the server does not accept a write.
    pub dry_runs: HashMap<&'static str, DryRun>,
}

impl World {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            outputs: HashMap::new(),
            intent: Intent::default(),
            owner: Owner {
                blueprint: "platform".into(),
                cluster: DEFAULT.into(),
            },
            helm: "v4.2.0",
            releases: Vec::new(),
            payloads: HashMap::new(),
            live: BTreeMap::new(),
            kept: Vec::new(),
            drift: DriftFindings::default(),
            broken: HashMap::new(),
            oversize: None,
            dry_runs: HashMap::new(),
        }
    }

    /// A chart's templates hold these `words`, such as `lookup`.
    pub fn chart_with(
        &mut self,
        name: &str,
        words: &str,
        crds: &[Value],
        objects: &[Value],
    ) -> &mut Self {
        let crds = crds.iter().map(|it| ("crds", it));
        let all = crds.chain(objects.iter().map(|it| ("templates", it)));
        let output = String::from_iter(
            all.map(|(folder, it)| format!("---\n# Source: {name}/{folder}/a.yaml\n{it}\n")),
        );
        let folder = self.folder.path().join(name);
        fs::create_dir_all(folder.join("templates")).unwrap();
        fs::write(
            folder.join("Chart.yaml"),
            format!("{{name: {name}, version: 1.0.0}}"),
        )
        .unwrap();
        fs::write(
            folder.join("templates/a.yaml"),
            format!("{words}\n{output}"),
        )
        .unwrap();
        self.outputs.insert(name.into(), output);
        self
    }

    pub fn chart(&mut self, name: &str, objects: &[Value]) -> &mut Self {
        self.chart_with(name, "", &[], objects)
    }

    /// Each is `NAME` or `NAME, FIELDS`. Its chart has its name unless it says otherwise, and is empty unless it was given.
    pub fn addons(&mut self, addons: &[&str]) -> &mut Self {
        let mut items = Vec::new();
        for addon in addons {
            let name = addon.split(',').next().unwrap();
            if !self.outputs.contains_key(name) {
                self.chart(name, &[]);
            }
            let chart = if addon.contains("chart:") {
                String::new()
            } else {
                format!(", chart: {{path: {name}}}")
            };
            items.push(format!("{{name: {addon}{chart}}}"));
        }
        self.spec(&format!("components: {{addons: [{}]}}", items.join(", ")))
    }

    pub fn spec(&mut self, spec: &str) -> &mut Self {
        let text = format!(
            "{{apiVersion: bctl/v1, kind: Blueprint, metadata: {{name: platform}}, spec: {{{spec}}}}}"
        );
        fs::write(self.folder.path().join("blueprint.yaml"), text).unwrap();
        self
    }

    pub fn create(&mut self, value: Value) -> ObjectId {
        let mut object = Object::new(value, DEFAULT, &self.apis()).unwrap();
        let id = object.id.clone();
        object.value_mut()["metadata"]["uid"] = id.to_string().into();
        self.live.insert(id.clone(), Read::Present(object));
        id
    }

    /// Merges into the live object that is shown as `Kind/name`.
    pub fn edit(&mut self, shown: &str, patch: Value) {
        let live = self
            .live
            .iter_mut()
            .find(|(id, _)| id.to_string() == shown)
            .unwrap()
            .1;
        *live = live.clone().map(|it| it.merged(&patch));
    }

    pub fn plan(&self) -> Plan {
        self.answer(decide).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, words: &str) {
        let said = format!("{:#}", self.answer(decide).unwrap_err());
        assert!(said.contains(words), "no `{words}` in: {said}");
    }

    /// Stores what each install or upgrade would, and makes its objects.
    pub fn apply(&mut self) -> &mut Self {
        for step in self.plan().addons {
            let Some(new) = step.new_release() else {
                continue;
            };
            let number = new
                .from
                .current
                .as_ref()
                .map_or(1, |it| it.release.latest.number + 1);
            let labels = new.labels.onto(&BTreeMap::new(), &new.owner_labels, number);
            let labels = labels.into_iter().chain([RevisionFlag::Ready.at(number)]);
            let labels = labels.map(|(key, value)| (key, value.unwrap())).collect();
            let revision = Revision {
                uid: format!("{}-{number}", step.release),
                created: None,
                number,
                status: Status::Deployed,
                labels,
            };
            self.releases.retain(|it| it.name != step.release);
            self.releases
                .extend(Release::new(step.release.clone(), vec![revision]));
            let Rendered {
                chart,
                objects,
                hooks,
                ..
            } = &*new.rendered;
            let payload = Payload {
                chart: chart.chart.name().into(),
                version: chart.chart.version().into(),
                objects: objects.clone(),
                hooks: hooks.clone(),
                ..Payload::default()
            };
            self.payloads
                .insert((step.release.clone(), number), payload.into());
            let crds = new.crds.iter().map(CrdCopy::annotated);
            for object in crds.chain(
                objects
                    .iter()
                    .map(|it| it.merged(&ownership(&step.release))),
            ) {
                self.create(Value::clone(&object.value));
            }
        }
        self
    }

    pub fn answer<T>(&self, question: impl Fn(Goal<'_>, &Facts<'_>) -> Result<T>) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let blueprint = Blueprint::load(self.folder.path(), &Default::default())?;
        let overrides = Default::default();
        let desired: Desired = runtime.block_on(resolve::desired(
            &blueprint,
            &blueprint.clusters[0],
            &overrides,
            None,
        ))?;
        let site = Site {
            owner: self.owner.clone(),
            context: None,
        };
        let goal = Goal {
            site: &site,
            desired: &desired,
            intent: &self.intent,
        };
        let (mut rendered, mut observed) = (Renderings::new(), Observed::default());
        loop {
            let facts = Facts::new(&rendered, &observed);
            let answer = question(goal, &facts);
            let Some(needs) = facts.into_needs() else {
                return answer;
            };
            self.observe(needs.queries, &mut observed);
            for (name, jobs) in needs.jobs {
                let addon = desired.addons.iter().find(|it| it.name == name).unwrap();
                runtime.block_on(self.render(addon, jobs, rendered.entry(name).or_default()))?;
            }
        }
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.live.values().filter_map(|it| {
            if let Read::Present(it) = it {
                Some(it)
            } else {
                None
            }
        })
    }

    fn apis(&self) -> Apis {
        let built_in = [
            (
                "",
                "v1",
                "ConfigMap Secret PersistentVolumeClaim Namespace ResourceQuota",
            ),
            ("apps", "apps/v1", "StatefulSet"),
            (
                "apiextensions.k8s.io",
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
            ),
        ];
        let built_in = built_in
            .into_iter()
            .flat_map(|(group, api_version, kinds)| {
                kinds.split(' ').map(|kind| {
                    Api::Kind(Resource {
                        group: group.into(),
                        api_version: api_version.into(),
                        kind: kind.into(),
                        plural: kind.to_lowercase() + "s",
                        namespaced: !matches!(kind, "Namespace" | "CustomResourceDefinition"),
                    })
                })
            });
        Apis::assumed("v1.34.0".into(), [])
            .with(built_in.chain(self.objects().flat_map(Api::added_by)))
    }

    /// Gives only what is asked for, so that a decision which forgets to ask is found out.
    fn observe(&self, queries: Queries, observed: &mut Observed) {
        observed.apis = Some(self.apis().into());
        if queries.releases {
            observed.releases = Some(self.releases.iter().cloned().map(Arc::new).collect());
        }
        if queries.kept {
            observed.kept = Some(self.kept.clone());
        }
        if queries.crds {
            let crds = self.objects().filter(|it| Crd::is(&it.id));
            observed.crds = Some(Read::Present(
                crds.map(|it| (Digest::of_text(&it.id.name), Value::clone(&it.value)))
                    .collect(),
            ));
        }
        for key in queries.payloads {
            observed
                .payloads
                .insert(key.clone(), self.payloads[&key].clone());
        }
        for key in queries.objects.into_keys() {
            let live = self.live.get(&key.0).cloned();
            observed.objects.insert(key, live.unwrap_or(Read::Absent));
        }
        for query in queries.lists {
            let is_listed = |it: &&Object| {
                it.id.kind == query.resource.kind
                    && (query.namespace.is_none() || it.id.namespace == query.namespace)
            };
            let listed = self.objects().filter(is_listed).cloned().collect();
            observed.lists.insert(query, Read::Present(listed));
        }
        observed
            .drift
            .extend(queries.drift.into_keys().map(|it| (it, self.drift.clone())));
        let answer = |key: &bctl::observe::WriteKey| {
            self.dry_runs
                .get(&*key.2.to_string())
                .cloned()
                .unwrap_or(DryRun::Accepted)
        };
        observed.dry_runs.extend(
            queries
                .dry_runs
                .into_keys()
                .map(|key| (key.clone(), answer(&key))),
        );
        observed
            .schemas
            .extend(queries.schemas.into_iter().map(|it| (it, Read::Absent)));
        observed.updatable.extend(
            queries
                .updatable
                .into_keys()
                .map(|id| (id.clone(), id.kind != "StatefulSet")),
        );
    }

    async fn render(
        &self,
        addon: &Addon,
        jobs: Vec<RenderJob>,
        known: &mut AddonRenderings,
    ) -> Result<()> {
        let store = Store::new(Helm::new(None, &Default::default()), Default::default());
        let inputs = RenderInputs::new(
            addon,
            addon.layers(None).await?,
            store.pin(&addon.chart).await?,
        )?;
        let (chart, helm) = (
            store.fetch(&inputs.pinned).await?,
            HelmVersion::parse(self.helm)?,
        );
        let chart = Arc::new(PreparedChart::new(
            addon,
            &inputs,
            chart,
            helm,
            &self.apis(),
        )?);
        known.inputs.get_or_insert(Ok(inputs.into()));
        known.chart = Some(Ok(chart.clone()));
        for job in jobs {
            match job {
                RenderJob::Render(options) => {
                    let (options, apis) = (
                        options.clone().for_chart(chart.traits),
                        self.apis().with(options.pending),
                    );
                    let text =
                        self.outputs[chart.chart.name()].replace("RELEASE", &addon.release_name);
                    let text = text.replace("RANDOM", &options.repeat.is_some().to_string());
                    let output = match self.broken.get(&*addon.name) {
                        Some(&missing) => Err(RenderError {
                            faults: Diagnostic::new("broken").into(),
                            missing,
                        }),
                        None => {
                            Ok(
                                Rendered::new(addon, chart.clone(), options.clone(), &text, &apis)?
                                    .into(),
                            )
                        }
                    };
                    known.outputs.push((options, output));
                }
                RenderJob::Inspect(rendered, _) => {
                    let inspection = Inspection {
                        oversize: self.oversize,
                        ..Inspection::default()
                    };
                    known.inspections.push((rendered, Ok(inspection.into())));
                }
                RenderJob::Inputs | RenderJob::InputsSoFar | RenderJob::Chart => {}
            }
        }
        Ok(())
    }
}

/// `ADDON ACTION` for each step, followed by `after` and the addons that it waits for.
pub fn actions(plan: &Plan) -> Vec<String> {
    let describe = |steps: &[Step]| {
        Vec::from_iter(steps.iter().map(|step| {
            let after = String::from_iter(
                step.after
                    .iter()
                    .map(|at| format!(" after {}", steps[*at].addon)),
            );
            format!("{} {}{after}", step.addon, step.kind())
        }))
    };
    [describe(&plan.addons), describe(&plan.removals)].concat()
}

/// `EFFECT Kind/name` for each change.
pub fn effects(plan: &Plan) -> Vec<String> {
    let describe = |it: &Change| match &it.effect {
        Effect::LeftTo(release) => format!("LeftTo {} {}", release.name, it.id),
        effect => format!("{effect:?} {}", it.id),
    };
    plan.steps()
        .flat_map(|step| &step.changes)
        .map(describe)
        .collect()
}

pub fn object(kind: &str, name: &str) -> Value {
    let api_version = match kind {
        "Widget" => "example.test/v1",
        "StatefulSet" => "apps/v1",
        _ => "v1",
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn with(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

pub fn config_map(name: &str) -> Value {
    object("ConfigMap", name)
}

pub fn claim(name: &str) -> Value {
    object("PersistentVolumeClaim", name)
}

/// Its claims are named `data-NAME-ORDINAL`.
pub fn stateful_set(name: &str, replicas: u8) -> Value {
    let spec = json!({
        "replicas": replicas,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
    });
    with(object("StatefulSet", name), json!({"spec": spec}))
}

pub const CRD: &str = "CustomResourceDefinition/widgets.example.test";

pub fn widget_crd(fields: &[&str]) -> Value {
    let fields = Value::from_iter(fields.iter().map(|it| (*it, json!({"type": "string"}))));
    let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": fields}}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.test"},
        "spec": {
            "group": "example.test",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}
