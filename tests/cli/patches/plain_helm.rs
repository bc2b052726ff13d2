//! `post-render` and `helm-plugin`, for people who run Helm themselves.

use std::os::unix::fs::symlink;

use crate::support::*;

on_both_helms!(offline:
    one_command_line_patches_a_chart,
    an_error_reaches_the_user,
    other_plugins_keep_working,
);

const TEMPLATE: &str = "template web charts/web \
    --post-renderer bctl --post-renderer-args post-render --post-renderer-args --file=patches.yaml";

fn prepare(w: &World, kind: &str) {
    // Helm 4 would cut a plugin's command at the space.
    w.set_env("XDG_DATA_HOME", w.root.join("my data"));
    symlink(BCTL, w.root.join("bin/bctl")).unwrap();
    w.app_chart("web");
    w.define("kind", kind);
    w.write(
        "patches.yaml",
        "
        postRenderers:
          - kustomize:
              patches:
                - target: {kind: <kind>}
                  patch: {spec: {replicas: 3}}
    ",
    );
}

fn replicas(output: &Output) -> Value {
    let deployment = output
        .documents()
        .into_iter()
        .find(|object| object["kind"] == "Deployment");
    deployment.unwrap()["spec"]["replicas"].take()
}

fn one_command_line_patches_a_chart(w: &World) {
    prepare(w, "Deployment");
    w.bctl("helm-plugin install").ok();
    w.bctl("helm-plugin install").ok();
    let output = w.helm(TEMPLATE).ok();
    assert_eq!(replicas(&output), 3);
    output.says("# Source: web/templates/deployment.yaml");

    w.bctl("helm-plugin uninstall").ok();
    assert_eq!(w.helm(TEMPLATE).run().code, Some(w.is_helm_4().into()));
}

fn an_error_reaches_the_user(w: &World) {
    prepare(w, "Deploymnet");
    w.bctl("helm-plugin install").ok();
    w.helm(TEMPLATE)
        .fails()
        .says("matches nothing")
        .says("patches.yaml:4")
        .says("the nearest: Deployment/web");

    w.app_chart("web").hook("post-install");
    w.edit("patches.yaml", "Deploymnet", "Job");
    if w.is_helm_4() {
        w.helm(TEMPLATE).ok().says("replicas: 3");
    } else {
        w.helm(TEMPLATE)
            .fails()
            .says("a hook cannot be patched on Helm 3");
    }

    w.edit("patches.yaml", "patches:", "pathces:");
    w.helm(TEMPLATE)
        .fails()
        .says("unknown field `pathces`")
        .says("patches.yaml:3")
        .says("did you mean `patches`?");
}

fn other_plugins_keep_working(w: &World) {
    prepare(w, "Deployment");
    w.write(
        "greet/plugin.yaml",
        "{name: greet, version: 1.0.0, command: echo hello}",
    );
    w.helm("plugin install ./greet").ok();
    w.bctl("helm-plugin install").ok();
    w.helm("greet")
        .ok()
        .says("hello")
        .never_says("failed to load");
}

const WEB: &str =
    "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}\n";

#[test]
fn an_addons_patches_come_from_a_blueprint() {
    let w = World::bare();
    w.chart("web");
    w.write(
        "patches/scale.yaml",
        "spec:\n  replicas: ${{ vars.size }}\n",
    );
    w.blueprint(
        "
        vars: {size: 2}
        components:
          addons:
            - name: web
              namespace: apps
              chart: {path: charts/web}
              postRenderers:
                - kustomize:
                    patches: [{target: {namespace: apps}, path: patches/scale.yaml}]
    ",
    );
    let filter = |args: &str| {
        w.bctl(&format!("post-render -f blueprint.yaml {args}"))
            .stdin(WEB)
    };
    assert_eq!(replicas(&filter("--addon web").ok()), 2);
    assert_eq!(replicas(&filter("--addon web --var size=5").ok()), 5);
    filter("--addon wbe").fails().says("`web`");
    filter("").fails().says("--addon");
}

#[test]
fn a_helm_release_of_flux_serves_as_it_is() {
    let w = World::bare();
    w.write(
        "release.yaml",
        "
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata: {name: web}
        spec:
          postRenderers:
            - kustomize:
                patches:
                  - target: {version: v1, kind: Deployment, namespace: apps}
                    patch: |
                      - op: replace
                        path: /spec/replicas
                        value: 4
    ",
    );
    assert_eq!(
        replicas(
            &w.bctl("post-render -f release.yaml -n apps")
                .stdin(WEB)
                .ok()
        ),
        4
    );
    let missed = w.bctl("post-render -f release.yaml").stdin(WEB).fails();
    missed.says("Deployment/web (apps/v1, in default)");
    assert_eq!(missed.stdout, "");
}

#[test]
fn a_file_without_renderers_is_an_error() {
    let w = World::bare();
    for text in [
        "",
        "# later\n",
        "postRenderer: []\n",
        "- kustomize: {}\n",
        "postRenderers: []\n---\npostRenderers: []\n",
    ] {
        w.write("patches.yaml", text);
        w.bctl("post-render -f patches.yaml")
            .stdin(WEB)
            .fails()
            .says("patches.yaml")
            .says("`postRenderers");
    }
}

#[test]
fn a_job_that_fails_leaves_its_error_in_a_file() {
    let w = World::bare();
    let job = bctl::patch::Job::new(Vec::new(), "apps");
    w.write("job.json", &serde_json::to_string(&job).unwrap());
    w.bctl("post-render --job=job.json")
        .stdin("# Source: a/templates/b.yaml\n{\n")
        .fails();
    assert!(w.read("job.json.error").contains("a/templates/b.yaml"));
}
