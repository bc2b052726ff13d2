//! Addons made of plain manifests.

use super::*;

fn config_map(name: &str, greeting: &str) -> String {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"greeting": greeting}});
    bctl::yaml::to_string(&object).unwrap()
}

on_both_helms!(manifests_are_a_release_like_any_other);
fn manifests_are_a_release_like_any_other(w: &World) {
    const ALERT: &str = "{{ $labels.pod }} has <no value>\n---\n{{ fail \"x\" }}\n";
    w.write(
        "m/a.yaml",
        &format!(
            "{}---\n{}",
            config_map("alert", ALERT),
            config_map("patched", "plain")
        ),
    );
    w.write("m/crd/widgets.json", &widget_crd(&["colour"]).to_string());
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [widget("first", json!({"colour": "red"}))]});
    w.write("m/widgets.yml", &list.to_string());
    w.write("m/README.md", "not: [yaml");
    w.write("m/.hidden/x.yaml", "not: [yaml");
    std::os::unix::fs::symlink("nowhere", w.path("m/.#a.yaml")).unwrap();
    w.addons(
        "
        - name: things
          namespace: <ns>
          manifest: {path: m}
          postRenderers:
            - kustomize:
                patchesStrategicMerge:
                  - {apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, data: {greeting: patched}}
        ",
    );
    w.bctl("apply").ok();
    assert_eq!(w.object("ConfigMap/<ns>/alert")["data"]["greeting"], ALERT);
    assert_eq!(
        w.object("ConfigMap/<ns>/patched")["data"]["greeting"],
        "patched"
    );
    assert_eq!(
        w.object("Widget.<id>.test/<ns>/first")["spec"]["colour"],
        "red"
    );

    w.write(
        "m/a.yaml",
        &format!("# A comment.\n{}", w.read("m/a.yaml")).replace('\n', "\r\n"),
    );
    w.bctl("plan --detailed-exitcode").ok();

    w.write("m/a.yaml", &config_map("patched", "plain"));
    w.write(
        "m/crd/widgets.json",
        &widget_crd(&["colour", "size"]).to_string(),
    );
    w.edit("m/widgets.yml", "colour", "size");
    w.bctl("apply").ok();
    assert!(!w.has("ConfigMap/<ns>/alert"));
    assert_eq!(
        w.object("Widget.<id>.test/<ns>/first")["spec"]["size"],
        "red"
    );

    w.addons("[]");
    w.bctl("apply").ok();
    assert!(!w.has("ConfigMap/<ns>/patched") && !w.has("Widget.<id>.test/<ns>/first"));
    assert!(w.has("CRD/widgets.<id>.test"));
}

on_both_helms!(a_manifest_of_only_crds_installs);
fn a_manifest_of_only_crds_installs(w: &World) {
    w.write("crd.yaml", &widget_crd(&[]).to_string());
    w.addons("- {name: crds, namespace: <ns>, manifest: {path: crd.yaml}}");
    w.bctl("apply").ok();
    assert!(w.has("CRD/widgets.<id>.test"));
    w.bctl("plan --detailed-exitcode").ok();
}

#[test]
fn a_file_a_url_and_inline_objects_all_render() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    repo.serve("install.yaml", config_map("b", "from a url"));
    w.write("one.txt", &config_map("a", "from a file"));
    w.blueprint(
        "
        vars: {where: inline}
        components:
          addons:
            - {name: a, manifest: {path: one.txt}}
            - {name: b, manifest: {url: '<repo>/install.yaml'}}
            - name: c
              manifest:
                objects:
                  - {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {greeting: '${{ vars.where }} {{ .X }}'}}
        ",
    );
    assert_eq!(
        greetings(w),
        ["from a file", "from a url", "inline {{ .X }}"]
    );
    assert_eq!(repo.take_requests(), ["GET /install.yaml"]);

    w.bctl("lock").ok();
    repo.serve("install.yaml", config_map("b", "changed"));
    assert_eq!(greetings(w)[1], "from a url");
    empty_the_cache(w);
    w.bctl("template")
        .fails()
        .says("<repo>/install.yaml has changed");
    w.bctl("lock --update").ok();
    assert_eq!(greetings(w)[1], "changed");
}

#[test]
fn a_kustomization_is_built_by_kustomize_or_kubectl() {
    for tool in [KUSTOMIZE, KUBECTL] {
        let w = &World::offline(HELM_4);
        w.set_env("PATH", w.root.join("bin"));
        w.write("base/map.yaml", &config_map("map", "hello"));
        w.write("base/kustomization.yaml", "resources: [map.yaml]");
        w.write(
            "prod/kustomization.yaml",
            "{resources: [../base], namePrefix: prod-}",
        );
        w.addons("- {name: a, manifest: {path: prod}}");
        w.bctl("template")
            .fails()
            .says("put kustomize or kubectl on PATH");

        w.provide(tool);
        w.bctl("template").ok().says("prod-map");
        w.addons("- {name: a, manifest: {path: prod/kustomization.yaml}}");
        w.edit("base/kustomization.yaml", "map.yaml", "gone.yaml");
        w.bctl("template")
            .fails()
            .says("cannot build")
            .says("gone.yaml");
    }
}

#[test]
fn a_faulty_manifest_is_refused_with_its_place() {
    let w = &World::offline(HELM_4);
    w.addons("- {name: a, manifest: {path: m}}");
    for (text, expected) in [
        ("# all gone\n", "m holds no objects"),
        (
            "\n\napiVersion: v1\nkind: ConfigMap\n",
            "m/a.yaml:3: a Kubernetes object needs `metadata.name`",
        ),
        (
            "kind: Secret\nstringData: {key: \"open-sesame\" x}\n",
            "m/a.yaml:2",
        ),
    ] {
        w.write_bytes("m/a.yaml", text);
        w.bctl("template")
            .fails()
            .says(expected)
            .never_says("open-sesame");
    }
}
