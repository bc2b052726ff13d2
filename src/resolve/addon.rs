//! One addon on one cluster: its parts merged, and their templates run.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::fields::FieldReader;
use super::reference::reference;
use super::sources::CheckedSource;
use super::values::AddonValues;
use super::{CommandHook, Demand, Disabled, RemovalRules, hooks, needs_unread_var};
use crate::blueprint::names::{HelmReleaseName, Valid, strings};
use crate::blueprint::part::AddonPart;
use crate::blueprint::{AddonEntry, HookEvent, OnRemove, Options};
use crate::chart::{Manifests, Reference, Signer};
use crate::cluster::Cluster;
use crate::error::{Diagnostic, Diagnostics, Span};
use crate::object::{ObjectId, ReleaseName};
use crate::patch::Renderer;
use crate::redact::{Allowed, Name, Secrets};
use crate::release::{Owner, OwnerLabels};
use crate::values::{Assignment, Layers};
use crate::yaml::{Node, SecretScalar, Spanned};

/// An enabled addon, as it should be on one cluster.
#[derive(Debug, Clone)]
pub struct Addon {
    pub name: String,
    pub namespace: String,
    pub release_name: String,
    /// What `--selector` matches.
    pub labels: BTreeMap<String, String>,
    /// The enabled addons that must be ready first, each named once.
    pub depends_on: Vec<String>,
    pub chart: Reference,
    /// Whose signature the chart must have.
    pub signer: Option<Signer>,
    /// The patches, in the order in which they apply.
    pub post_renderers: Vec<Renderer>,
    /// The secrets that its patches and inline objects hold.
    pub object_secrets: Vec<SecretScalar>,
    /// Those of its names, chart fields and options that are secret.
    pub secret_settings: Vec<String>,
    pub options: Options,
    /// Whether it takes over the release in its place.
    pub adopts: bool,
    /// Those that an install, upgrade, move or repair runs.
    pub hooks: Vec<CommandHook>,
    pub removal: RemovalRules,
    /// Where the blueprint names it.
    pub span: Span,
    pub(super) values: AddonValues,
}

impl Addon {
    /// Points each fault at this addon, unless it has a place of its own.
    pub fn blame(&self, Diagnostics(faults): Diagnostics) -> Vec<Diagnostic> {
        let blame = |fault: Diagnostic| match fault.span() {
            Some(_) => fault,
            None => fault
                .map_message(|it| format!("addon `{}`: {it}", self.name))
                .at(&self.span),
        };
        faults.into_iter().map(blame).collect()
    }

    /// Tells `secrets` of the names that the blueprint gives it in the open.
    pub(super) fn add_names(&self, secrets: &Secrets) {
        let chart = match &self.chart {
            Reference::Repository { name, .. } => name.clone(),
            Reference::Path(path) => path.display().to_string(),
            _ => String::new(),
        };
        let release = self.release().to_string();
        let names = [
            Name::new("addon", &self.name),
            Name::namespace(&self.namespace),
            Name::release(&self.release_name),
            Name::release(&release),
            Name::chart(&chart),
        ];
        for name in names {
            if !self.secret_settings.iter().any(|it| name.text.contains(it)) {
                secrets.add_name(name, Allowed::All);
            }
        }
    }

    /// What each revision of its release says of it, while it is not suspended.
    pub fn owner_labels(&self, owner: &Owner) -> OwnerLabels {
        OwnerLabels {
            owner: owner.clone(),
            addon: self.name.clone(),
            protect: self.options.protect,
            suspended: false,
            is_disowned_on_removal: self.removal.on_remove == Some(OnRemove::Disown),
            has_removal_hooks: self.removal.has_hooks(),
            needs: self.depends_on.iter().cloned().collect(),
        }
    }

    pub fn release(&self) -> ReleaseName {
        ReleaseName {
            namespace: self.namespace.clone(),
            name: self.release_name.clone(),
        }
    }

    /// Builds the values. Secrets and ConfigMaps are read afresh on each call, and one that is
    /// absent gives a [`MissingSource`].
    pub async fn layers(&self, cluster: Option<&Cluster>) -> Result<Layers> {
        self.values.checked_layers(cluster).await
    }

    /// The values without the Secrets and ConfigMaps that are absent.
    pub async fn layers_so_far(&self, cluster: Option<&Cluster>) -> Result<Layers> {
        self.values.lenient().checked_layers(cluster).await
    }

    /// For each item of `valuesFrom` that is in the cluster, which key goes where.
    pub fn cluster_routes(&self) -> Vec<Option<String>> {
        self.values.sources().map(|it| it.route()).collect()
    }

    pub fn sops_files(&self) -> impl Iterator<Item = &std::path::Path> {
        self.values.sources().filter_map(|it| it.sops_file())
    }

    /// Whether a review lacks some of its values altogether.
    pub fn has_opaque_source(&self) -> bool {
        self.opaque_sources().next().is_some()
    }

    /// Those whose values a review cannot see.
    pub fn opaque_sources(&self) -> impl Iterator<Item = &CheckedSource> {
        self.values.sources().filter(|it| it.is_opaque())
    }

    pub fn cluster_sources(&self) -> Vec<ObjectId> {
        self.values.sources().filter_map(|it| it.object()).collect()
    }
}

pub enum EvaluatedAddon {
    Enabled(Box<Addon>),
    Disabled(Disabled),
    /// Too faulty to say, though its values may still be worth checking.
    Faulty(Option<AddonValues>),
}

/// Evaluates an addon, and gives the names in its `dependsOn`, which are not yet checked.
pub fn evaluate(
    entry: &AddonEntry,
    sets: Vec<Assignment>,
    demand: Demand<'_>,
    fields: &mut FieldReader,
) -> (EvaluatedAddon, Vec<Spanned<String>>) {
    let defaults = &fields.blueprint.defaults;
    let own = entry.parts(fields.cluster);
    let parts: Vec<_> = defaults.iter().chain(own).cloned().collect();
    let (name, own) = (&entry.name, &parts[defaults.len()..]);
    let literal_dependencies = || {
        let lists = own.iter().filter_map(|part| part.depends_on.literal());
        lists.flat_map(Result::unwrap_or_default).collect()
    };
    if entry.faulty {
        return (EvaluatedAddon::Faulty(None), literal_dependencies());
    }

    // `enabled` may use the namespace, yet a disabled addon's namespace need not evaluate.
    let known = fields.faults.len();
    fields.secret_settings = Vec::from_iter(entry.span.is_secret().then(|| name.clone()));
    fields.scope = fields.scope.for_addon(name, DEFAULT_NAMESPACE);
    let written = fields.last(own, |part| &part.namespace);
    let namespace_faults = fields.faults.split_off(known);
    let (namespace, namespace_span) = match written {
        Some(Spanned { value, span }) => (value.into(), span),
        None => (DEFAULT_NAMESPACE.to_owned(), entry.span.clone()),
    };
    fields.scope = fields.scope.for_addon(name, &namespace);
    let enabled = match own
        .iter()
        .map(|it| &it.enabled)
        .rfind(|it| it.node().is_some())
    {
        // Taken for disabled, it would hide each change to it.
        Some(field) if fields.is_guessed(field) => None,
        _ => fields.value(own, |part| &part.enabled),
    };
    if fields.faults.len() > known {
        return (EvaluatedAddon::Faulty(None), literal_dependencies());
    }
    let labels = strings(fields.all(own, |part| &part.labels).into_iter().collect());
    let removal = RemovalRules::read(&parts, fields);
    if enabled == Some(false) {
        let name = name.clone();
        let state = EvaluatedAddon::Disabled(Disabled {
            name,
            labels,
            removal,
        });
        return (state, literal_dependencies());
    }

    let has_namespace = namespace_faults.is_empty();
    fields.faults.extend(namespace_faults);
    if has_namespace {
        fields.check_scope(&namespace, &namespace_span);
    }
    let depends_on = fields.all(own, |part| &part.depends_on);
    let release_name = release_name(entry, own, fields);
    let options = options(&parts, fields);
    let adopts = fields.value(&parts, |part| &part.adopt).unwrap_or_default();
    // From here on it is about what is rendered, but for where a chart comes from.
    let (is_demanded, mut known) = (demand.includes(name, &labels), fields.faults.len());
    let mut chart = reference(own, &entry.span, fields);
    if chart.is_none() && !is_demanded && own.iter().any(|it| has_inline_objects(it)) {
        chart = Some(Reference::Manifests(Manifests::Objects(Vec::new())));
    } else {
        known = fields.faults.len();
    }
    let signer = chart
        .as_ref()
        .and_then(|it| super::reference::signer(&parts, defaults.len(), it, fields));
    let mut post_renderers = post_renderers(&parts, defaults.len(), fields);
    let mirrors = &fields.cluster.image_mirrors;
    post_renderers.extend((!mirrors.0.is_empty()).then(|| Renderer::mirroring(mirrors.clone())));
    let mut object_secrets = std::mem::take(&mut fields.object_secrets);
    object_secrets.extend(post_renderers.iter().flat_map(Renderer::secrets).cloned());
    let mut with_values = parts.as_slice();
    if let Some(Reference::Manifests(_)) = chart {
        with_values = &[];
        fields.faults.extend(sets.first().map(|set| {
            Diagnostic::new(format!("`{name}` is a manifest, which takes no values"))
                .at(&set.value.span)
        }));
    }
    let values = AddonValues::new(with_values, sets, &namespace, fields);
    let hooks = fields
        .note(hooks::read(&parts, &HookEvent::OF_APPLY, fields))
        .unwrap_or_default();
    fields.faults.extend(removal.hooks.clone().err());
    let content_faults = fields.faults.split_off(known);
    fields.faults.extend(
        content_faults
            .into_iter()
            .filter(|it| is_demanded || !needs_unread_var(it)),
    );
    let (Some(release_name), Some(chart), true) = (release_name, chart, has_namespace) else {
        return (EvaluatedAddon::Faulty(Some(values)), depends_on);
    };
    let addon = Addon {
        name: name.clone(),
        namespace,
        release_name,
        labels,
        depends_on: Vec::new(),
        chart,
        signer,
        post_renderers,
        object_secrets,
        secret_settings: std::mem::take(&mut fields.secret_settings),
        options,
        adopts,
        hooks,
        removal,
        span: entry.span.clone(),
        values,
    };
    (EvaluatedAddon::Enabled(Box::new(addon)), depends_on)
}

const DEFAULT_NAMESPACE: &str = "default";

fn has_inline_objects(part: &AddonPart) -> bool {
    part.manifest
        .as_ref()
        .is_some_and(|it| it.objects.node().is_some())
}

fn release_name(
    entry: &AddonEntry,
    parts: &[Arc<AddonPart>],
    fields: &mut FieldReader,
) -> Option<String> {
    if parts.iter().any(|part| part.release_name.node().is_some()) {
        return fields
            .value(parts, |part| &part.release_name)
            .map(String::from);
    }
    let name = Valid::<HelmReleaseName>::try_from(entry.name.clone()).map_err(|reason| {
        let fault = Diagnostic::new(reason).at(&entry.span);
        fault.hint("rename the addon, or give it a `releaseName`")
    });
    fields.note(name).map(String::from)
}

fn options(parts: &[Arc<AddonPart>], fields: &mut FieldReader) -> Options {
    let default = Options::default();
    macro_rules! last {
        ($option:ident) => {
            fields.value(parts, |part| &part.$option)
        };
    }
    let force = fields.last(parts, |part| &part.force).filter(|it| it.value);
    let server_side = last!(server_side);
    if let (Some(force), Some(true)) = (&force, server_side) {
        let fault =
            Diagnostic::new("Helm refuses `force: true` beside `serverSide: true`").at(&force.span);
        fields
            .faults
            .push(fault.hint("take `force` out: bctl recreates what cannot change in place"));
    }
    Options {
        wait: last!(wait).unwrap_or(default.wait),
        timeout: last!(timeout).map_or(default.timeout, |timeout| timeout.0),
        wait_for: last!(wait_for).unwrap_or(default.wait_for),
        ignore_health: last!(ignore_health).unwrap_or(default.ignore_health),
        on_failure: last!(on_failure).unwrap_or(default.on_failure),
        crds: last!(crds).unwrap_or(default.crds),
        drift: last!(drift).unwrap_or(default.drift),
        ignore_drift: last!(ignore_drift).unwrap_or(default.ignore_drift),
        protect: last!(protect).unwrap_or(default.protect),
        chart_hooks: last!(chart_hooks).unwrap_or(default.chart_hooks),
        test: last!(test).unwrap_or(default.test),
        server_side,
        history_max: last!(history_max),
        force: force.is_some(),
        recreate: last!(recreate).unwrap_or(default.recreate),
        schema_validation: last!(schema_validation).unwrap_or(default.schema_validation),
    }
}

/// The first `defaults` parts are for every addon, so their patches may match nothing.
fn post_renderers(
    parts: &[Arc<AddonPart>],
    defaults: usize,
    fields: &mut FieldReader,
) -> Vec<Renderer> {
    let mut renderers = Vec::new();
    for (at, part) in parts.iter().enumerate() {
        let Some(list) = part.post_renderers.node() else {
            continue;
        };
        let (optional, scope) = (at < defaults, fields.scope.clone());
        if list.is_list() {
            let read = |item| Renderer::read_with(item, optional, &|node| scope.render(node));
            renderers.extend(list.items().iter().filter_map(|it| fields.note(read(it))));
        } else {
            // The whole list is one expression, and what that yields is not a template.
            let items = fields.note(fields.evaluate::<Vec<Node>>(list));
            let items = items.iter().flat_map(|items| items.iter());
            renderers.extend(items.filter_map(|item| fields.note(Renderer::read(item, optional))));
        }
    }
    renderers
}
