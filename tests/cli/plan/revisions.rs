//! When the labels of a release are not enough: revisions made by hand, other APIs, `--rerender`.

use super::common::*;
use crate::support::*;

on_both_helms!(revisions_made_by_hand_are_compared);
fn revisions_made_by_hand_are_compared(w: &World) {
    w.config_chart("web").template("secret.yaml", RANDOM_SECRET);
    web(w, "");
    w.bctl("apply").ok();
    let greeting = || w.object("ConfigMap/<ns>/web")["data"]["greeting"].take();

    // The same chart and values, with another password.
    by_hand(w, "upgrade web charts/web");
    assert_settled(w, "");
    w.bctl("apply").ok();
    let helm = w.spy_on_helm();
    assert_eq!(actions(&result(w, "apply")), ["web unchanged"]);
    assert_eq!(helm.take(), [""; 0]);

    by_hand(w, "upgrade web charts/web --set config.greeting=hotfix");
    w.bctl("plan --detailed-exitcode")
        .exits(2)
        .says("revision 3 is a rollback or was made by hand")
        .says("hotfix");
    w.bctl("apply").ok();
    assert_eq!(greeting(), "hello");

    by_hand(w, "rollback web 3");
    assert_eq!(actions(&result(w, "apply")), ["web upgrade"]);
    assert_eq!(greeting(), "hello");

    by_hand(w, "rollback web 1");
    w.bctl("apply").ok();
    assert_eq!(w.history("<ns>", "web").last().unwrap(), "7 deployed");
    assert_settled(w, "");
}

on_both_helms!(a_patch_alone_is_an_upgrade_and_plain_helm_loses_it);
fn a_patch_alone_is_an_upgrade_and_plain_helm_loses_it(w: &World) {
    w.config_chart("web");
    let patch = "postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: [{op: add, path: /data/p, value: one}]}]}}]";
    web(w, patch);
    w.bctl("apply").ok();
    w.edit("blueprint.yaml", "value: one", "value: two");
    let applied = result(w, "apply");
    assert_eq!(actions(&applied), ["web upgrade"]);
    assert_eq!(applied["addons"][0]["reasons"], json!(["patches changed"]));

    by_hand(w, "upgrade web charts/web");
    assert_eq!(actions(&result(w, "apply")), ["web upgrade"]);
    assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["p"], "two");
}

/// Keeps its password as public charts do. The checksum is of another random one at the install.
const LOOKUPS: &str = r#"
    {{- define "password" }}
    {{- dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "kept") }}
    {{- end }}
    apiVersion: v1
    kind: Secret
    metadata: {name: kept}
    data: {password: {{ include "password" . }}}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web}
    data:
      checksum: {{ include "password" . | sha256sum | quote }}
      site: {{ dig "data" "name" "none" (lookup "v1" "ConfigMap" .Release.Namespace "site") }}
"#;

on_both_helms!(random_fields_change_nothing_until_a_lookup_finds_something_else);
fn random_fields_change_nothing_until_a_lookup_finds_something_else(w: &World) {
    w.chart("web")
        .template("lookups.yaml", LOOKUPS)
        .template("secret.yaml", RANDOM_SECRET);
    web(w, "");
    w.bctl("plan -v").ok().says("password: (generated)");
    w.bctl("apply").ok();
    let kept = w.object("Secret/<ns>/kept")["data"].take();
    assert_eq!(actions(&result(w, "apply")), ["web unchanged"]);
    assert_settled(w, &format!("--rerender {}", reader(w)));

    w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: <ns>}, data: {name: berlin}}");
    w.bctl("plan --detailed-exitcode")
        .exits(2)
        .says("an object that its chart looks up changed")
        .says("site: berlin")
        .never_says("generated anew");
    w.bctl("apply").ok();
    assert_settled(w, "");
    assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["site"], "berlin");
    assert_eq!(w.object("Secret/<ns>/kept")["data"], kept);
}

on_both_helms!(a_new_api_upgrades_only_the_charts_that_it_changes);
fn a_new_api_upgrades_only_the_charts_that_it_changes(w: &World) {
    let asking = |api: &str| {
        let object = widget("monitor", json!({}));
        format!("{{{{ if .Capabilities.APIVersions.Has \"{api}\" }}}}\n{object}\n{{{{ end }}}}\n")
    };
    w.config_chart("keen")
        .template("widget.yaml", &asking("<id>.test/v1"));
    w.config_chart("calm")
        .template("widget.yaml", &asking("other.test/v1"))
        .template("secret.yaml", RANDOM_SECRET);
    w.addons(
        "
        - {name: keen, namespace: <ns>, chart: {path: charts/keen}}
        - {name: calm, namespace: <ns>, chart: {path: charts/calm}}
        ",
    );
    w.bctl("apply").ok();
    w.apply(&widget_crd(&["size"]).to_string());
    let applied = result(w, "apply");
    assert_eq!(actions(&applied), ["keen upgrade", "calm unchanged"]);
    assert_eq!(
        applied["addons"][0]["reasons"],
        json!(["the cluster's version or APIs changed"])
    );
    assert!(w.has("Widget.<id>.test/<ns>/monitor"));
    assert_settled(w, "");
}
