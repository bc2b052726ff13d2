//! Shows Helm a list of APIs on loopback, as an empty cluster would.
//!
//! Offline, Helm adds every API that it has ever known to `.Capabilities`, and may cut the suffix off the version.

use std::collections::BTreeMap;
use std::convert::Infallible;

use anyhow::Result;
use futures::{StreamExt, stream};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use super::Helm;
use super::process::Invocation;
use crate::object::{Apis, split_api_version};

impl Helm {
    /// Runs a call against a cluster that serves `apis`, and has no object.
    pub(super) async fn run_against(
        &self,
        apis: &Apis,
        mut call: Invocation<'_>,
    ) -> Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let folder = tempfile::tempdir_in(self.scratch()?)?;
        let kubeconfig = tempfile::NamedTempFile::new_in(&folder)?;
        serde_json::to_writer(
            &kubeconfig,
            &json!({
                "apiVersion": "v1", "kind": "Config",
                "clusters": [{"name": "empty", "cluster": {"server": format!("http://{}", listener.local_addr()?)}}],
                "contexts": [{"name": "empty", "context": {"cluster": "empty"}}],
            }),
        )?;
        call.env.extend([
            ("KUBECONFIG", kubeconfig.path().into()),
            ("HELM_KUBECONTEXT", "empty".into()),
            ("KUBECACHEDIR", folder.path().into()),
        ]);
        let converse = async |client: std::io::Result<(TcpStream, _)>| {
            let service = service_fn(|request| async move { answer(apis, &request) });
            // Helm reports a connection that fails.
            if let Ok((client, _)) = client
                && client.set_nodelay(true).is_ok()
            {
                drop(
                    http1::Builder::new()
                        .serve_connection(TokioIo::new(client), service)
                        .await,
                );
            }
        };
        let serve = async {
            stream::unfold((), async |()| Some((listener.accept().await, ())))
                .for_each_concurrent(None, converse)
                .await;
            std::future::pending::<Infallible>().await
        };
        tokio::select! {
            output = call.run(self) => output,
            never = serve => match never {},
        }
    }
}

fn answer<B>(apis: &Apis, request: &Request<B>) -> http::Result<Response<String>> {
    let response = Response::builder();
    match request.uri().path() {
        path @ ("/api" | "/apis") => {
            // The versions of aggregated discovery differ only in name, and Helm names the one that it knows first.
            let accepted = request
                .headers()
                .get(ACCEPT)
                .and_then(|it| it.to_str().ok()?.split(',').next());
            let list =
                json!({"kind": "APIGroupDiscoveryList", "items": groups(apis, path == "/api")});
            response
                .header(CONTENT_TYPE, accepted.unwrap_or_default())
                .body(list.to_string())
        }
        "/version" => {
            let numbers = Vec::from_iter(apis.version.trim_start_matches('v').split('.'));
            response.body(json!({"gitVersion": apis.version, "major": numbers.first(), "minor": numbers.get(1)}).to_string())
        }
        // `lookup` asks for one version's kinds.
        path => {
            let api_version = path
                .trim_start_matches("/apis/")
                .trim_start_matches("/api/");
            let listed = apis.resources().filter(|it| it.api_version == api_version);
            match Vec::from_iter(
                listed.map(
                    |it| json!({"name": it.plural, "kind": it.kind, "namespaced": it.namespaced}),
                ),
            ) {
                none if none.is_empty() => {
                    response.status(StatusCode::NOT_FOUND).body(String::new())
                }
                resources => response
                    .header(CONTENT_TYPE, "application/json")
                    .body(json!({"resources": resources}).to_string()),
            }
        }
    }
}

fn groups(apis: &Apis, is_core: bool) -> Vec<Value> {
    let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for assumed in apis.assumed_versions() {
        let (api_version, kind) = assumed
            .rsplit_once('/')
            .filter(|it| it.1.starts_with(char::is_uppercase))
            .unwrap_or((assumed, ""));
        let (group, version) = split_api_version(api_version);
        let resources = groups.entry(group).or_default().entry(version).or_default();
        resources.extend(
            (!kind.is_empty()).then(|| describe(api_version, kind, &kind.to_lowercase(), true)),
        );
    }
    for resource in apis
        .resources()
        .filter(|it| !apis.is_stale(&it.api_version))
    {
        let (group, version) = split_api_version(&resource.api_version);
        groups
            .entry(group)
            .or_default()
            .entry(version)
            .or_default()
            .push(describe(
                &resource.api_version,
                &resource.kind,
                &resource.plural,
                resource.namespaced,
            ));
    }
    let group = |(group, versions): (_, BTreeMap<_, _>)| {
        let versions = versions
            .into_iter()
            .map(|(version, resources)| json!({"version": version, "resources": resources}));
        json!({"metadata": {"name": group}, "versions": Value::from_iter(versions)})
    };
    groups
        .into_iter()
        .filter(|(group, _)| group.is_empty() == is_core)
        .map(group)
        .collect()
}

fn describe(api_version: &str, kind: &str, plural: &str, is_namespaced: bool) -> Value {
    let (group, version) = split_api_version(api_version);
    json!({
        "resource": plural,
        "responseKind": {"group": group, "version": version, "kind": kind},
        "scope": if is_namespaced { "Namespaced" } else { "Cluster" },
        "verbs": ["get", "list"],
    })
}
