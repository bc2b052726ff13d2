//! Patches through `bctl apply`, judged by what is in the cluster.

use crate::support::*;

on_both_helms!(
    other_documents_stay_byte_for_byte,
    a_json_template_is_patched,
    anchored_annotations_gain_nothing_of_helms,
    annotations_that_are_an_alias_arrive,
    a_hook_is_patched_where_helm_allows,
    a_wrong_version_names_the_nearest_objects,
    a_delete_takes_only_the_named_object,
    one_protocol_of_a_port_changes,
    a_chart_may_end_up_with_no_objects,
    block_scalars_arrive_unchanged,
    a_renderer_that_fails_under_helm_is_heard,
    the_users_plugins_stay_within_helms_reach,
);

/// A blueprint with the addon `web`, whose first patch is on line 14.
fn patch_web(w: &World, patches: &str) {
    let addon = "
        - name: web
          namespace: <ns>
          chart: {path: charts/web}
          postRenderers:
            - kustomize:
                patches:
    ";
    w.addons(&(w.expand(addon) + &indent(patches, 10)));
}

const LABEL_ALL: &str = "- {target: {}, patch: {metadata: {labels: {patched: 'yes'}}}}";

/// The release's documents as Helm stored them.
fn stored(w: &World, release: &str) -> Vec<String> {
    let manifest = w
        .helm(&format!("get manifest {release} -n <ns>"))
        .ok()
        .stdout;
    bctl::yaml::split_documents(&manifest)
        .map(|text| text.trim_end().to_owned())
        .collect()
}

fn other_documents_stay_byte_for_byte(w: &World) {
    let crd = bctl::yaml::to_string(&widget_crd(&["size"])).unwrap();
    w.app_chart("web")
        .template("crd.yaml", &format!("# Why\n{crd}"))
        .template(
            "odd.yaml",
            "
        apiVersion: v1
        kind: Secret
        metadata:
          name: odd
          labels: &labels {a: 'on', b: \"0644\"} # flow
        stringData: *labels
        immutable: no
    ",
        );
    // Helm 4 reformats for any post-renderer, so the yardstick is one that changes nothing.
    w.write(
        "cat/plugin.yaml",
        "
        {apiVersion: v1, name: cat, version: 1.0.0, type: postrenderer/v1, runtime: subprocess,
         runtimeConfig: {platformCommand: [{command: cat}]}}
    ",
    );
    let plugins = if w.is_helm_4() {
        w.dir.clone()
    } else {
        w.path("none")
    };
    let plain = w
        .helm("template web charts/web -n <ns> --post-renderer cat")
        .env("HELM_PLUGINS", plugins)
        .ok()
        .stdout;
    patch_web(
        w,
        "- {target: {kind: Deployment}, patch: {spec: {replicas: 2}}}",
    );
    w.bctl("apply").ok();
    assert_eq!(w.object("Deployment/<ns>/web")["spec"]["replicas"], 2);

    let others = |documents: Vec<String>| {
        Vec::from_iter(
            documents
                .into_iter()
                .filter(|text| !text.contains("kind: Deployment")),
        )
    };
    let mut expected = others(
        bctl::yaml::split_documents(&plain)
            .map(|text| text.trim_end().to_owned())
            .collect(),
    );
    let mut found = others(stored(w, "web"));
    assert_eq!(found.len(), 3);
    // The CRD gains its keep mark, and nothing else.
    let mark = "  annotations:\n    helm.sh/resource-policy: keep\n";
    let crd = found
        .iter_mut()
        .find(|text| text.contains(mark))
        .expect("a keep mark");
    *crd = crd.replace(mark, "");
    expected.sort();
    found.sort();
    assert_eq!(found, expected);
}

fn a_json_template_is_patched(w: &World) {
    let template = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}, "data": {"a": "on"}});
    w.chart("web")
        .template("config.json", &template.to_string());
    patch_web(
        w,
        "
        - target: {name: json}
          patch:
            - {op: add, path: /metadata/annotations, value: {b: c}}
            - {op: add, path: /data/mode, value: '0644'}
    ",
    );
    w.bctl("apply").ok();
    let live = w.object("ConfigMap/<ns>/json");
    assert_eq!(live["data"], json!({"a": "on", "mode": "0644"}));
    assert_eq!(live["metadata"]["annotations"]["b"], "c");
    assert!(!live.to_string().contains("postrender-filename"), "{live}");
    let stored = stored(w, "web");
    assert!(
        stored[0].contains("# Source: web/templates/config.json"),
        "{stored:?}"
    );
}

fn anchored_annotations_gain_nothing_of_helms(w: &World) {
    w.chart("web").template(
        "config.yaml",
        "
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: web
          annotations: &shared {a: b}
        data:
          <<: *shared
    ",
    );
    patch_web(w, LABEL_ALL);
    w.bctl("apply").ok();
    assert_eq!(w.object("ConfigMap/<ns>/web")["data"], json!({"a": "b"}));
}

/// Helm 4 drops such annotations on the way to any post-renderer.
fn annotations_that_are_an_alias_arrive(w: &World) {
    let template = "
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: aliased
          labels: &labels {a: b}
          annotations: *labels
    ";
    w.app_chart("web").template("aliased.yaml", template);
    patch_web(
        w,
        "- {target: {kind: Deployment}, patch: {spec: {replicas: 2}}}",
    );
    w.bctl("apply").ok();
    assert_eq!(
        w.object("ConfigMap/<ns>/aliased")["metadata"]["annotations"]["a"],
        "b"
    );
}

fn a_hook_is_patched_where_helm_allows(w: &World) {
    w.config_chart("web").hook("post-install");
    patch_web(
        w,
        "- {target: {kind: Job}, patch: {spec: {backoffLimit: 4}}}",
    );
    if w.is_helm_4() {
        w.bctl("apply").ok();
        assert_eq!(w.object("Job/<ns>/web-hook")["spec"]["backoffLimit"], 4);
    } else {
        w.bctl("apply")
            .fails()
            .says("hook Job/web-hook")
            .says("Helm 3")
            .says("blueprint.yaml:14");
        assert!(w.history("<ns>", "web").is_empty());
    }
}

fn a_wrong_version_names_the_nearest_objects(w: &World) {
    w.app_chart("web");
    patch_web(
        w,
        "- {target: {kind: Deployment, version: v1beta1}, patch: {spec: {replicas: 2}}}",
    );
    w.bctl("apply")
        .fails()
        .says("the nearest: Deployment/web (apps/v1, in <ns>)")
        .says("blueprint.yaml:14");
    assert!(w.history("<ns>", "web").is_empty());

    w.edit("blueprint.yaml", "{target:", "{optional: true, target:");
    w.bctl("apply").ok();
    assert_eq!(w.object("Deployment/<ns>/web")["spec"]["replicas"], 1);
}

fn a_delete_takes_only_the_named_object(w: &World) {
    w.config_chart("web").template(
        "more.yaml",
        "
        {apiVersion: v1, kind: ConfigMap, metadata: {name: web-2}}
        ---
        {apiVersion: v1, kind: Secret, metadata: {name: web}}
    ",
    );
    patch_web(
        w,
        "
        - patch: |
            $patch: delete
            apiVersion: v1
            kind: ConfigMap
            metadata:
              name: web
    ",
    );
    w.bctl("apply").ok();
    let present = [
        "ConfigMap/<ns>/web",
        "ConfigMap/<ns>/web-2",
        "Secret/<ns>/web",
    ]
    .map(|name| w.has(name));
    assert_eq!(present, [false, true, true]);
}

fn one_protocol_of_a_port_changes(w: &World) {
    w.chart("web").template(
        "dns.yaml",
        "
        apiVersion: v1
        kind: Service
        metadata: {name: dns}
        spec:
          ports:
            - {name: tcp, port: 53, protocol: TCP}
            - {name: udp, port: 53, protocol: UDP}
    ",
    );
    patch_web(
        w,
        "- {target: {name: dns}, patch: {spec: {ports: [{port: 53, protocol: UDP, targetPort: 5353}]}}}",
    );
    w.bctl("apply").ok();
    assert_eq!(
        w.object("Service/<ns>/dns")["spec"]["ports"],
        json!([
            {"name": "tcp", "port": 53, "protocol": "TCP", "targetPort": 53},
            {"name": "udp", "port": 53, "protocol": "UDP", "targetPort": 5353},
        ])
    );
}

fn a_chart_may_end_up_with_no_objects(w: &World) {
    w.chart("web");
    patch_web(w, "- {target: {}, patch: {$patch: delete}, optional: true}");
    w.bctl("apply").ok();
    w.config_chart("web");
    w.bctl("apply").ok();
    assert_eq!(w.history("<ns>", "web"), ["1 superseded", "2 deployed"]);
    assert!(!w.has("ConfigMap/<ns>/web"));
}

/// With any post-renderer, Helm 4 cuts the newline off a block that ends a document, and adds some to a folded one.
fn block_scalars_arrive_unchanged(w: &World) {
    let cases = [
        ("literal", "|\n    text\n", "text\n"),
        ("stripped", "|-\n    text\n", "text"),
        (
            "folded",
            ">\n    one\n    two\n      indented\n    three\n",
            "one two\n  indented\nthree\n",
        ),
        ("patched", "|\n    text\n", "text\n"),
        (
            "revision-{{ .Release.Revision }}",
            "|\n    text\n",
            "text\n",
        ),
        (
            "last",
            "|\n    no newline in the file",
            "no newline in the file\n",
        ),
    ];
    let document = |(name, block, _)| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  a: {block}")
    };
    w.chart("web")
        .template("blocks.yaml", &cases.map(document).join("---\n"));
    for revision in ["1", "2"] {
        w.define("revision", revision);
        patch_web(
            w,
            "- {target: {name: patched}, patch: {data: {b: '<revision>'}}}",
        );
        w.bctl("apply").ok();
        for (name, _, expected) in cases {
            let name = name.replace("{{ .Release.Revision }}", revision);
            assert_eq!(
                w.object(&format!("ConfigMap/<ns>/{name}"))["data"]["a"],
                expected,
                "{name}"
            );
        }
    }
    w.bctl("plan --detailed-exitcode").ok();
}

/// The check passes, as `helm template` always renders revision 1. Helm 4 would drop the renderer's stderr.
fn a_renderer_that_fails_under_helm_is_heard(w: &World) {
    w.chart("web").template(
        "config.yaml",
        "
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: web}
        data: {revision{{ .Release.Revision }}: a}
    ",
    );
    patch_web(w, LABEL_ALL);
    w.bctl("apply").ok();
    patch_web(
        w,
        "- {target: {name: web}, patch: [{op: remove, path: /data/revision1}]}",
    );
    w.bctl("apply")
        .fails()
        .says("cannot patch ConfigMap/web")
        .says("blueprint.yaml:14");
    assert_eq!(
        w.object("ConfigMap/<ns>/web")["metadata"]["labels"]["patched"],
        "yes"
    );
}

fn the_users_plugins_stay_within_helms_reach(w: &World) {
    w.write(
        "greet/plugin.yaml",
        "{name: greet, version: 1.0.0, command: echo hello}",
    );
    w.helm("plugin install ./greet").ok();
    w.bctl("helm-plugin install").ok();
    w.wrap_helm(&w.expand(
        r#"case "$*" in *post-renderer*) "$HELM" greet > '<dir>/greeting' 2>&1 < /dev/null;; esac"#,
    ));
    w.config_chart("web");
    patch_web(w, LABEL_ALL);
    w.bctl("apply").ok();
    assert_eq!(w.read("greeting"), "hello\n");
}
