//! Which kinds the cluster serves.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use k8s_openapi::apimachinery::pkg::version::Info;
use kube::core::GroupVersion;
use kube::core::discovery::v2::{
    ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscovery, APIGroupDiscoveryList,
};
use serde_json::Value;

use super::{ApiError, Cluster, Request};
use crate::object::{Api, Apis, Read, Resource};

impl Cluster {
    pub async fn apis(&self) -> Result<Arc<Apis>> {
        self.apis_since(None).await
    }

    pub async fn refresh_apis(&self) -> Result<Arc<Apis>> {
        self.apis_since(Some(Instant::now())).await
    }

    /// All who waited for one discovery share the next.
    async fn apis_since(&self, oldest: Option<Instant>) -> Result<Arc<Apis>> {
        let mut known = self.shared.apis.lock().await;
        if let Some((apis, _)) = known.as_ref().filter(|(_, asked)| Some(*asked) > oldest) {
            return Ok(apis.clone());
        }
        let asked = Instant::now();
        Ok(known
            .insert((Arc::new(self.discover().await?), asked))
            .0
            .clone())
    }

    /// The schemas of the kinds in an API version.
    pub async fn openapi(&self, api_version: &str) -> Result<Read<Value>> {
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        match self
            .find(Request::get(format!("/openapi/v3/{root}/{api_version}")).dispensable())
            .await
        {
            Ok(document) => Ok(document.map_or(Read::Absent, Read::Present)),
            Err(refusal @ ApiError::Refused { .. }) => Ok(Read::Unreadable(refusal.to_string())),
            Err(error) => Err(error.into()),
        }
    }

    /// One answer covers every group, and a broken aggregated API only marks its own group as stale.
    async fn discover(&self) -> Result<Apis> {
        let groups = |path| self.send(Request::get(path).accept(ACCEPT_AGGREGATED_DISCOVERY_V2));
        let version = self.send(Request::get("/version"));
        let (version, core, others) = tokio::try_join!(version, groups("/api"), groups("/apis"))?;
        let [core, others] = [core, others].map(|reply| reply.json::<APIGroupDiscoveryList>());
        let groups = [core?.items, others?.items].into_iter().flatten();
        let version = version.json::<Info>()?.git_version;
        let mut apis = Apis::assumed(version, []).with(groups.flat_map(apis_of));
        apis.is_complete = true;
        let has_kinds = apis.resources().next().is_some();
        ensure!(has_kinds, "bctl needs Kubernetes 1.27 or later");
        Ok(apis)
    }
}

fn apis_of(discovered: APIGroupDiscovery) -> Vec<Api> {
    let group = discovered
        .metadata
        .and_then(|it| it.name)
        .unwrap_or_default();
    let mut apis = Vec::new();
    for served in discovered.versions {
        let version = served.version.unwrap_or_default();
        let api_version = GroupVersion::gv(&group, &version).api_version();
        apis.extend(served.resources.into_iter().filter_map(|listed| {
            Some(Api::Kind(Resource {
                group: group.clone(),
                api_version: api_version.clone(),
                kind: listed.response_kind?.kind?,
                plural: listed.resource?,
                namespaced: listed.scope.as_deref() == Some("Namespaced"),
            }))
        }));
        if served.freshness.as_deref() == Some("Stale") {
            apis.push(Api::Stale(api_version));
        }
    }
    apis
}
