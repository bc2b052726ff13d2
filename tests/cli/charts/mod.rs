//! Where charts come from: repositories, registries, folders and plain manifests, and the lock file.

mod access;
mod air_gap;
mod git;
mod git_bases;
mod local;
mod lock;
mod manifests;
mod oci;
mod ranges;
mod registry;
mod repositories;
mod secret_urls;
mod signatures;
mod tls;

use crate::support::*;

/// The chart `name`, whose ConfigMap says `greeting`.
fn greeter<'w>(w: &'w World, name: &str, version: &str, greeting: &str) -> Chart<'w> {
    let values = json!({"config": {"greeting": greeting}});
    w.config_chart(name)
        .version(version)
        .values(&values.to_string())
}

/// Publishes versions of the chart `web`, each with its version for a greeting.
fn publish(w: &World, repo: &Repository, versions: &[&str]) {
    for version in versions {
        repo.publish(&greeter(w, "web", version, version));
    }
}

/// A blueprint with the one addon `web`, from the chart `web` in `<repo>`.
fn ask_for(w: &World, version: &str) {
    w.addons(&format!(
        "
        - name: web
          namespace: <ns>
          chart: {{name: web, repo: '<repo>', version: '{version}'}}
        "
    ));
}

/// What the rendered ConfigMaps say.
#[track_caller]
fn greetings(w: &World) -> Vec<String> {
    let documents = w.bctl("template").ok().documents();
    let greetings = documents
        .iter()
        .filter_map(|object| object["data"]["greeting"].as_str());
    greetings.map(str::to_owned).collect()
}

fn cache(w: &World) -> std::path::PathBuf {
    w.root.join("home/.cache/bctl/charts")
}

fn empty_the_cache(w: &World) {
    std::fs::remove_dir_all(cache(w)).unwrap();
}

/// An index with the one chart `web` 1.0.0 at `url`, and no digest.
fn index_naming(url: &str) -> String {
    format!(
        "apiVersion: v1\nentries:\n  web:\n  - name: web\n    version: 1.0.0\n    urls:\n    - {url}\n"
    )
}

/// A server of fixed files that first lets `intercept` answer with a status and headers instead.
fn serve(
    files: Vec<(&'static str, Vec<u8>)>,
    intercept: impl Fn(&Request) -> Option<(u16, Vec<(&'static str, String)>)> + Send + Sync + 'static,
) -> Server {
    Server::start(move |request, reply| {
        if let Some((status, headers)) = intercept(&request) {
            let headers: Vec<_> = headers
                .iter()
                .map(|(name, value)| (*name, value.as_str()))
                .collect();
            return reply.send(status, &headers, b"");
        }
        match files.iter().find(|(path, _)| request.path.ends_with(path)) {
            Some((_, bytes)) => reply.send(200, &[], bytes),
            None => reply.send(404, &[], b""),
        }
    })
}

/// The files of a repository with `web` 1.0.0, which says `hello`.
fn one_chart(w: &World) -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("/index.yaml", index_naming("web.tgz").into()),
        ("/web.tgz", w.config_chart("web").package()),
    ]
}
