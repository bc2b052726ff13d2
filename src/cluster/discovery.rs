//! Which kinds the cluster serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Cluster, Request};
use crate::patch::ObjectId;

/// One answer covers every group, and a broken aggregated API only marks its own group as stale.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/// A kind that the cluster serves, in one version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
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

/// The cluster's version and API list at one moment.
#[derive(Debug, Clone, Default)]
pub struct Apis {
    pub version: String,
    /// By kind, each group's preferred version first.
    kinds: BTreeMap<String, Vec<Resource>>,
    /// API versions whose server does not answer.
    stale: BTreeSet<String>,
}

impl Apis {
    /// What the user says of a cluster that is not at hand.
    pub fn assumed(version: String, api_versions: impl IntoIterator<Item = String>) -> Self {
        Self {
            version,
            stale: api_versions.into_iter().collect(),
            ..Self::default()
        }
    }

    /// The kind in exactly this version.
    pub fn exact(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        self.kinds
            .get(kind)?
            .iter()
            .find(|resource| resource.api_version == api_version)
    }

    /// The kind in its preferred version.
    pub fn preferred(&self, group: &str, kind: &str) -> Option<&Resource> {
        self.kinds
            .get(kind)?
            .iter()
            .find(|resource| resource.group == group)
    }

    /// Finds `Certificate`, `certificates` or `Certificate.cert-manager.io`, as kubectl would.
    pub fn named(&self, word: &str) -> Option<&Resource> {
        let (name, group) = word
            .split_once('.')
            .map_or((word, None), |(name, group)| (name, Some(group)));
        self.resources().find(|resource| {
            (resource.kind.eq_ignore_ascii_case(name) || resource.plural == name)
                && group.is_none_or(|group| resource.group == group)
        })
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

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.kinds.values().flatten()
    }

    /// The list that charts see as `.Capabilities.APIVersions`.
    pub fn capabilities(&self) -> BTreeSet<String> {
        self.resources()
            .flat_map(|resource| {
                [
                    resource.api_version.clone(),
                    format!("{}/{}", resource.api_version, resource.kind),
                ]
            })
            .chain(self.stale.iter().cloned())
            .collect()
    }

    /// Adds a kind that is expected to be served.
    pub fn expect_kind(&mut self, resource: Resource) {
        self.kinds
            .entry(resource.kind.clone())
            .or_default()
            .push(resource);
    }

    /// Adds an aggregated API that is expected to be listed, and whose kinds only its server knows.
    pub fn expect_aggregated(&mut self, api_version: String) {
        self.stale.insert(api_version);
    }

    fn add(&mut self, group: Group) {
        let name = group.metadata.name;
        for served in group.versions {
            let api_version = if name.is_empty() {
                served.version
            } else {
                format!("{name}/{}", served.version)
            };
            if served.freshness == "Stale" {
                self.stale.insert(api_version.clone());
            }
            for listed in served.resources {
                let Some(Kind { kind }) = listed.response_kind else {
                    continue;
                };
                self.kinds.entry(kind.clone()).or_default().push(Resource {
                    group: name.clone(),
                    api_version: api_version.clone(),
                    kind,
                    plural: listed.resource,
                    namespaced: listed.scope == "Namespaced",
                });
            }
        }
    }
}

#[derive(Deserialize)]
struct Groups {
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    versions: Vec<GroupVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupVersion {
    version: String,
    freshness: String,
    resources: Vec<Listed>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    resource: String,
    response_kind: Option<Kind>,
    scope: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kind {
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ServerVersion {
    git_version: String,
}

impl Cluster {
    /// The API list as last read.
    pub async fn apis(&self) -> Result<Arc<Apis>> {
        let mut known = self.shared.apis.lock().await;
        match &*known {
            Some(apis) => Ok(apis.clone()),
            None => Ok(known.insert(Arc::new(self.discover().await?)).clone()),
        }
    }

    /// Reads the API list again.
    pub async fn refresh_apis(&self) -> Result<Arc<Apis>> {
        let mut known = self.shared.apis.lock().await;
        Ok(known.insert(Arc::new(self.discover().await?)).clone())
    }

    async fn discover(&self) -> Result<Apis> {
        let (version, core, others) = tokio::try_join!(
            self.send(Request::get("/version")),
            self.send(Request::get("/api").accept(AGGREGATED)),
            self.send(Request::get("/apis").accept(AGGREGATED)),
        )?;
        let mut apis = Apis {
            version: version.json::<ServerVersion>()?.git_version,
            ..Apis::default()
        };
        for reply in [core, others] {
            let groups: Groups = reply
                .json()
                .context("bctl needs Kubernetes 1.27 or later")?;
            groups.items.into_iter().for_each(|group| apis.add(group));
        }
        Ok(apis)
    }
}
