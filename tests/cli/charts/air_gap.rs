//! Bundles, and mirrors of images.

use super::registry::Registry;
use super::signatures::*;
use super::*;

const OPERATOR: &str = "
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: operator}
    spec:
      selector: {matchLabels: {app: operator}}
      template:
        metadata: {labels: {app: operator}}
        spec:
          containers:
            - name: operator
              image: nginx
              args:
                - --solver-image=quay.io/org/solver:v1.2
                - --config-reloader
                - quay.io/org/reloader:v0.9
                - --taint=quay.io/key:NoSchedule
                - --listen=quay.io:8080
              env:
                - {name: RELATED_IMAGE_AGENT, value: org/agent:stable}
                - {name: DOCS, value: 'https://quay.io/org/docs:1'}
";

on_both_helms!(a_bundle_serves_every_source_with_all_servers_stopped);
fn a_bundle_serves_every_source_with_all_servers_stopped(w: &World) {
    let (registry, origin) = (Registry::start(w), World::bare());
    registry.log_in();
    make_cosign_key(w, "team");
    sign_with_cosign(
        w,
        "team",
        &registry.push(&greeter(w, "web", "1.0.0", "oci")),
        true,
    );
    make_gpg_key(w, "team");
    let repo = w.repository();
    serve_signed(&repo, sign_with_gpg(w, "team", "1.0.0", "http"));
    repo.serve("operator.yaml", w.expand(OPERATOR));
    repo.serve("edge.tgz", greeter(w, "edge", "1.0.0", "edge").package());
    greeter(&origin, "web", "1.0.0", "git");
    origin.addons("- {name: based, namespace: '${{ vars.ns }}', chart: {path: charts/web}}");
    origin.tag("v1");
    greeter(&origin, "web", "1.0.0", "newer");
    origin.tag("v2");
    let server = w.git_server(&origin, None);
    w.blueprint(
        "
        extends: [{git: '<git>', ref: v1}]
        vars: {ns: <ns>}
        clusters: [{name: main, kubeContext: bctl-sandbox}, {name: edge, labels: {at: edge}, imageMirrors: {quay.io: edge.test/quay}}]
        components:
          addons:
            - {name: http, namespace: <ns>, chart: {name: web, repo: '<repo>', verify: {keyring: team.gpg}}}
            - {name: oci, namespace: <ns>, chart: {name: web, repo: 'oci://<registry>/team', version: ^1, verify: {cosign: {key: team.pub}}}}
            - {name: git, namespace: <ns>, chart: {git: '<git>', ref: v2, path: charts/web}}
            - {name: operator, namespace: <ns>, manifest: {url: '<repo>/operator.yaml'}}
            - {name: edge, namespace: <ns>, enabled: false, overrides: [{clusterSelector: at=edge, enabled: true}], chart: {url: '<repo>/edge.tgz'}}
        "
    );
    w.bctl("bundle offline").ok().says("6 downloads");
    assert!(!w.path("blueprint.lock").exists());
    assert_eq!(
        Vec::from_iter(w.read("offline/images.txt").lines()),
        [
            "nginx",
            "org/agent:stable",
            "quay.io/org/reloader:v0.9",
            "quay.io/org/reloader:v0.9 edge.test/quay/org/reloader:v0.9",
            "quay.io/org/solver:v1.2",
            "quay.io/org/solver:v1.2 edge.test/quay/org/solver:v1.2",
        ]
    );

    drop((registry, repo, server));
    empty_the_cache(w);
    w.bctl("apply --bundle offline --cluster main").ok();
    let said = |it| w.object(&format!("ConfigMap/<ns>/{it}"))["data"]["greeting"].take();
    assert_eq!(
        ["based", "http", "oci", "git"].map(said),
        ["git", "http", "oci", "newer"]
    );
    w.set_env("BCTL_BUNDLE", "offline");
    w.bctl("plan --cluster main --detailed-exitcode").ok();
    w.bctl("template --cluster edge").ok().says("edge");
    for command in ["validate", "graph --cluster main", "status --cluster main"] {
        w.bctl(command).ok();
    }
}

#[test]
fn only_a_bundle_is_read_and_all_of_it_is_checked() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    let (repo, server) = (w.repository(), w.git_server(&origin, None));
    publish(w, &repo, &["1.0.0", "2.0.0"]);
    greeter(&origin, "web", "1.0.0", "git");
    origin.tag("v1");
    let addons = |version: &str| {
        w.addons(&format!(
            "
            - {{name: web, chart: {{name: web, repo: '<repo>', version: {version}}}}}
            - {{name: git, chart: {{git: '<git>', ref: v1, path: charts/web}}}}
            "
        ));
    };
    addons("2.0.0");
    assert_eq!(greetings(w), ["2.0.0", "git"]);
    addons("1.0.0");
    w.bctl("bundle charts")
        .fails()
        .says("neither empty nor a bundle");
    assert!(w.path("charts/web/Chart.yaml").exists());
    w.bctl("template --bundle charts")
        .fails()
        .says("is not a bundle");
    w.bctl("bundle offline --no-images").ok();
    repo.take_requests();
    server.take_requests();

    // The servers run and the cache is warm.
    for (name, whole) in files_under(&w.path("offline/files")) {
        let path = format!("offline/files/{name}");
        w.write_bytes(&path, &whole[..whole.len() - 1]);
        w.bctl("template --bundle offline").fails().says(&name);
        std::fs::remove_file(w.path(&path)).unwrap();
        w.bctl("template --bundle offline")
            .fails()
            .says("does not have");
        w.write_bytes(&path, whole);
    }
    w.bctl("template --bundle offline").ok();
    addons("2.0.0");
    w.bctl("template --bundle offline")
        .fails()
        .says("bctl bundle");
    for command in ["lock", "outdated"] {
        w.bctl(&format!("{command} --bundle offline"))
            .fails()
            .says("--bundle");
    }
    assert_eq!(
        [repo.take_requests(), server.take_requests()].concat(),
        [""; 0]
    );

    // A second one replaces the first, and follows the blueprint's lock.
    w.bctl("lock").ok();
    w.bctl("bundle offline").ok();
    assert_eq!(w.read("offline/blueprint.lock"), w.read("blueprint.lock"));
    assert_eq!(files_under(&w.path("offline/files")).len(), 2);
    addons("1.0.0");
    w.bctl("bundle offline").fails().says("run `bctl lock`");
    w.write("offline/bundle.json", r#"{"format": 2}"#);
    w.bctl("validate --bundle offline")
        .fails()
        .says("newer bctl");
}

on_both_helms!(mirrors_reach_hooks_and_the_images_that_operators_are_told_of);
fn mirrors_reach_hooks_and_the_images_that_operators_are_told_of(w: &World) {
    let resource = widget(
        "one",
        json!({"image": "quay.io/org/server:v3", "note": "quay.io/org"}),
    );
    w.chart("web")
        .file(
            "crds/widgets.yaml",
            &widget_crd(&["image", "note"]).to_string(),
        )
        .template("operator.yaml", OPERATOR)
        .template("widget.yaml", &resource.to_string())
        .hook("post-install,post-upgrade");
    let blueprint = |mirrors: &str| {
        w.blueprint(&format!(
            "
            imageMirrors: {{{mirrors}}}
            clusters: [{{name: only, kubeContext: bctl-sandbox, imageMirrors: {{example.test: own.test}}}}]
            components: {{addons: [{{name: web, namespace: <ns>, chart: {{path: charts/web}}}}]}}
            "
        ));
    };
    blueprint("docker.io: m.test/hub, quay.io: m.test/quay, example.test: lost.test");
    w.bctl("apply").ok();
    let container = |name| w.object(name)["spec"]["template"]["spec"]["containers"][0].take();
    let operator = container("Deployment/<ns>/operator");
    assert_eq!(
        json!([
            operator["image"],
            operator["args"],
            operator["env"][0]["value"],
            operator["env"][1]["value"]
        ]),
        json!([
            "m.test/hub/library/nginx",
            [
                "--solver-image=m.test/quay/org/solver:v1.2",
                "--config-reloader",
                "m.test/quay/org/reloader:v0.9",
                "--taint=quay.io/key:NoSchedule",
                "--listen=quay.io:8080"
            ],
            "m.test/hub/org/agent:stable",
            "https://quay.io/org/docs:1",
        ])
    );
    assert_eq!(
        w.object("Widget.<id>.test/<ns>/one")["spec"],
        json!({"image": "m.test/quay/org/server:v3", "note": "quay.io/org"})
    );
    assert_eq!(container("Job/<ns>/web-hook")["image"], "own.test/hook:1.0");
    w.bctl("plan --detailed-exitcode").ok();
    w.bctl("images")
        .ok()
        .says("m.test/quay/org/solver:v1.2")
        .never_says("quay.io");

    blueprint("docker.io: other.test");
    w.bctl("apply").ok();
    assert_eq!(
        container("Deployment/<ns>/operator")["image"],
        "other.test/library/nginx"
    );
    blueprint("'https://docker.io': m.test");
    w.bctl("validate")
        .fails()
        .says("image prefix")
        .says("blueprint.yaml:6");
}

#[test]
fn the_list_of_images_has_those_of_an_upgrade_and_nothing_hidden() {
    let w = &World::offline(HELM_4);
    w.chart("web").template(
        "pod.yaml",
        "
        apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec:
          containers:
            - {name: a, image: 'org/{{ .Release.IsUpgrade | ternary \"upgrade\" \"install\" }}:{{ .Values.tag }}'}
            - name: b
              image: auto
              env: [{name: WIDE_IMAGE, value: '16:9'}, {name: LOGO_IMAGE, value: cdn.test/logo.png}]
        ",
    );
    w.addons("- {name: web, chart: {path: charts/web, values: {tag: '${{ env(\"TAG\") }}'}}}");
    w.set_env("TAG", "v1.2.3");
    w.bctl("bundle offline")
        .fails()
        .says("| public")
        .never_says("v1.2.3");
    w.edit("blueprint.yaml", ") }}", ") | public }}");
    w.bctl("bundle offline").ok();
    let expected = "org/install:v1.2.3\norg/upgrade:v1.2.3\n";
    assert_eq!(
        [w.read("offline/images.txt"), w.bctl("images").ok().stdout],
        [expected; 2]
    );
}

#[test]
fn a_bundle_has_each_signature_of_one_archive() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    make_gpg_key(w, "one");
    let [archive, provenance] = sign_with_gpg(w, "one", "1.0.0", "signed");
    // The same text, signed by another.
    w.write_bytes("signed", &provenance);
    w.sh("
        export GNUPGHOME=$(mktemp -d); trap 'gpgconf --kill gpg-agent' EXIT
        gpg -q --batch --passphrase '' --quick-generate-key two rsa2048 sign never && gpg --export > two.gpg &&
        gpg --keyring ./one.gpg --decrypt signed | gpg --clearsign > again
    ").ok();
    for (name, signature) in [("one", provenance), ("two", w.read("again").into())] {
        repo.serve(&format!("{name}.tgz"), archive.clone());
        repo.serve(&format!("{name}.tgz.prov"), signature);
    }
    w.addons(&["one", "two"].map(|it| format!("- {{name: {it}, chart: {{url: '<repo>/{it}.tgz', verify: {{keyring: {it}.gpg}}}}}}\n")).concat());
    w.bctl("bundle offline").ok();
    w.bctl("template --bundle offline").ok();
}

#[test]
fn a_group_in_a_new_name_is_an_error() {
    let w = &World::offline(HELM_4);
    w.app_chart("web");
    w.addons("- {name: web, chart: {path: charts/web}, postRenderers: [{kustomize: {images: [{name: 'example.test/(.*)', newName: m.test/$1}]}}]}");
    w.bctl("validate")
        .fails()
        .says("imageMirrors")
        .says("blueprint.yaml:8");
}

#[test]
fn the_cache_drops_what_was_not_used_for_30_days() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    let (repo, _server) = (w.repository(), w.git_server(&origin, None));
    publish(w, &repo, &["1.0.0", "2.0.0"]);
    origin.config_chart("web");
    origin.commit();
    let blobs_and_packs = || {
        let names = Vec::from_iter(
            cache(w)
                .read_dir()
                .unwrap()
                .map(|it| it.unwrap().file_name()),
        );
        ["sha256-", "git-"].map(|kind| {
            names
                .iter()
                .filter(|it| it.to_string_lossy().starts_with(kind))
                .count()
        })
    };
    w.addons("- {name: web, chart: {git: '<git>', path: charts/web}}");
    greetings(w);
    for version in ["1.0.0", "2.0.0"] {
        ask_for(w, version);
        greetings(w);
    }
    drop(repo);
    for (days, left) in [(29, [2, 1]), (31, [1, 0])] {
        w.sh(&format!("touch -d '{days} days ago' $0/*"))
            .arg(cache(w))
            .ok();
        assert_eq!(greetings(w), ["2.0.0"]);
        assert_eq!(blobs_and_packs(), left);
    }
}
