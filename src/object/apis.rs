//! Which kinds a cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use super::{Crd, Object, ObjectId};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    pub group: String,
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    /// The path of the collection: in one namespace, or in all.
    pub fn collection(&self, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!(
                "/{root}/{}/namespaces/{}/{}",
                self.api_version,
                segment(namespace),
                self.plural
            ),
            None => format!("/{root}/{}/{}", self.api_version, self.plural),
        }
    }

    /// Whether `Certificate`, `certificates` or `Certificate.cert-manager.io` means it, as to kubectl.
    pub fn is_called(&self, word: &str) -> bool {
        let (name, group) = word.split_once('.').unwrap_or((word, &self.group));
        (self.kind.eq_ignore_ascii_case(name) || self.plural == name) && self.group == group
    }

    pub fn path(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), segment(name))
    }
}

/// RBAC names may hold spaces and other characters that a path cannot.
fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}

/// What a CRD or an APIService adds to a cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Api {
    Kind(Resource),
    /// Only its own server knows its kinds.
    Aggregated {
        group: String,
        version: String,
    },
    /// An API version whose server does not answer.
    Stale(String),
}

impl Api {
    pub fn added_by(object: &Object) -> impl Iterator<Item = Self> {
        let spec = |key: &str| {
            object.value["spec"][key]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let is_aggregated = object.is("apiregistration.k8s.io", "APIService");
        let aggregated = is_aggregated.then(|| Self::Aggregated {
            group: spec("group"),
            version: spec("version"),
        });
        let served = Crd::of(object).into_iter().flat_map(Crd::served);
        served.map(Self::Kind).chain(aggregated)
    }

    pub fn group(&self) -> &str {
        match self {
            Self::Kind(Resource { group, .. }) | Self::Aggregated { group, .. } => group,
            Self::Stale(api_version) => super::schema::split_api_version(api_version).0,
        }
    }
}

/// The cluster's version and API list at one moment.
#[derive(Debug, Clone, Default)]
pub struct Apis {
    pub version: String,
    /// Whether a cluster serves these and no others.
    pub is_complete: bool,
    /// By kind, each group's preferred version first.
    kinds: BTreeMap<String, Vec<Resource>>,
    /// API versions whose server does not answer.
    stale: BTreeSet<String>,
    /// API versions that are taken to be served, with kinds that are not known.
    assumed: BTreeSet<String>,
}

impl Apis {
    /// What the user says of a cluster that is not at hand.
    pub fn assumed(version: String, api_versions: impl IntoIterator<Item = String>) -> Self {
        Self {
            version,
            assumed: api_versions.into_iter().collect(),
            ..Self::default()
        }
    }

    /// The kind in exactly this version.
    pub fn exact(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        let versions = self.kinds.get(kind)?;
        versions.iter().find(|it| it.api_version == api_version)
    }

    /// The kind in its preferred version.
    pub fn preferred(&self, group: &str, kind: &str) -> Option<&Resource> {
        self.kinds
            .get(kind)?
            .iter()
            .find(|resource| resource.group == group)
    }

    pub fn named(&self, word: &str) -> Option<&Resource> {
        self.resources().find(|it| it.is_called(word))
    }

    pub fn is_stale(&self, api_version: &str) -> bool {
        self.stale.contains(api_version)
    }

    /// Why it is unknown whether the object's kind is served, if its group's server does not answer.
    pub fn why_unreachable(&self, id: &ObjectId) -> Option<String> {
        let is_its_group = |it: &&String| {
            it.split_once('/')
                .is_some_and(|(group, _)| group == id.group)
        };
        let stale = self.stale.iter().find(is_its_group)?;
        Some(format!("the server of {stale} does not answer"))
    }

    pub fn assumed_versions(&self) -> impl Iterator<Item = &String> {
        self.assumed.iter()
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.kinds.values().flatten()
    }

    /// The list that charts see as `.Capabilities.APIVersions`. Helm leaves out what is stale.
    pub fn capabilities(&self) -> BTreeSet<String> {
        let mut all = BTreeSet::clone(&self.assumed);
        for resource in self
            .resources()
            .filter(|it| !self.is_stale(&it.api_version))
        {
            all.insert(resource.api_version.clone());
            all.insert(format!("{}/{}", resource.api_version, resource.kind));
        }
        all
    }

    pub fn serves(&self, object: &Object) -> bool {
        self.exact(object.api_version(), &object.id.kind).is_some()
    }

    pub fn has(&self, api: &Api) -> bool {
        match api {
            Api::Kind(kind) => self.exact(&kind.api_version, &kind.kind).is_some(),
            Api::Aggregated { group, version } => {
                self.capabilities().contains(&format!("{group}/{version}"))
            }
            Api::Stale(api_version) => self.is_stale(api_version),
        }
    }

    /// Adds APIs that are served, or are expected to be.
    #[must_use]
    pub fn with(mut self, apis: impl IntoIterator<Item = Api>) -> Self {
        for api in apis {
            match api {
                Api::Kind(resource) => self
                    .kinds
                    .entry(resource.kind.clone())
                    .or_default()
                    .push(resource),
                Api::Aggregated { group, version } => {
                    self.assumed.extend([format!("{group}/{version}")])
                }
                Api::Stale(api_version) => self.stale.extend([api_version]),
            }
        }
        self
    }
}
