//! Drift in CRDs, from `crds/` and from `templates/`.

use std::sync::{Arc, Mutex};

use super::common::*;
use crate::support::*;

const CRD: &str = "CRD/widgets.<id>.test";

on_both_helms!(in_the_crds_folder, among_the_templates);
fn in_the_crds_folder(w: &World) {
    crds_are_watched_without_a_download(w, "crds");
}

fn among_the_templates(w: &World) {
    crds_are_watched_without_a_download(w, "templates");
}

fn crds_are_watched_without_a_download(w: &World, folder: &str) {
    let mut crd = widget_crd(&["size"]);
    crd["metadata"]["labels"] = json!({"tier": "base"});
    crd["spec"]["names"]["shortNames"] = json!(["<id>w"]);
    crd["spec"]["preserveUnknownFields"] = json!(false);
    w.config_chart("web")
        .file(&format!("{folder}/widgets.yaml"), &crd.to_string());
    web(w, "");
    w.bctl("apply").ok();
    let spec = w.object(CRD)["spec"].take();
    w.patch(CRD, json!({"metadata": {"labels": {"added": "x"}}}));
    assert_is_cheap(w);

    let size = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size";
    for (edit, field) in [
        (json!({"op": "remove", "path": size}), "properties"),
        (
            json!({"op": "remove", "path": "/spec/names/shortNames"}),
            "shortNames",
        ),
        (
            json!({"op": "add", "path": "/metadata/labels/tier", "value": "x"}),
            "tier",
        ),
    ] {
        w.patch(CRD, json!([edit]));
        let applied = result(w, "apply");
        assert_eq!(actions(&applied), ["web repair"], "{field}");
        assert!(drift(&applied)[0].contains(field), "{applied}");
        let live = w.object(CRD);
        assert_eq!(
            (&live["spec"], text(&live["metadata"]["labels"]["tier"])),
            (&spec, "base")
        );
    }

    w.delete(CRD);
    web(w, "drift: report");
    let reported = result(w, "apply");
    assert_eq!(
        drift(&reported),
        [w.expand("CustomResourceDefinition/widgets.<id>.test missing")]
    );
    assert!(!w.has(CRD));
    web(w, "");
    w.bctl("apply").ok();
    assert_eq!(w.object(CRD)["spec"], spec);
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
    assert_is_cheap(w);
}

/// An empty plan starts no Helm, and reads no more of a CRD than its metadata.
#[track_caller]
fn assert_is_cheap(w: &World) {
    let (helm, proxy) = (w.spy_on_helm(), w.proxy());
    let accepted = Arc::new(Mutex::new(Vec::new()));
    let log = accepted.clone();
    proxy.set_rule(move |request| {
        if request.path.contains("customresourcedefinitions") {
            log.lock().unwrap().push(request.headers["accept"].clone());
        }
        Handling::Pass
    });
    assert_settled(w, "");
    let accepted = accepted.lock().unwrap();
    assert!(
        accepted.len() == 1 && accepted[0].contains("PartialObjectMetadata"),
        "{accepted:?}"
    );
    assert_eq!(helm.take(), [""; 0]);
    w.use_kubeconfig(&w.plane().kubeconfig());
}

#[test]
fn added_and_exempt_fields_of_a_crd_stay() {
    let w = &World::new(HELM_4);
    let mut crd = widget_crd(&["size"]);
    crd["metadata"]["labels"] = json!({"exempt": "base", "watched": "base"});
    w.config_chart("web")
        .file("crds/widgets.yaml", &crd.to_string());
    web(w, "ignoreDrift: [{paths: [/metadata/labels/exempt]}]");
    w.bctl("apply").ok();
    w.patch(
        CRD,
        json!({"metadata": {"labels": {"exempt": "mine", "watched": "mine"}}}),
    );
    w.bctl("apply").ok();
    assert_eq!(
        w.object(CRD)["metadata"]["labels"],
        json!({"exempt": "mine", "watched": "base"})
    );
    assert_is_cheap(w);

    let wider = widget_crd(&["size", "colour"])["spec"]["versions"].take();
    w.patch(CRD, json!({"spec": {"versions": wider}}));
    assert_eq!(actions(&result(w, "apply")), ["web unchanged"]);
    assert_eq!(w.object(CRD)["spec"]["versions"], wider);
}
