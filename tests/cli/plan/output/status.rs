//! `bctl status`

use crate::support::*;

on_both_helms!(says_why_an_addon_is_not_healthy);
fn says_why_an_addon_is_not_healthy(w: &World) {
    w.app_chart("app");
    w.config_chart("small");
    w.addons(
        "
        - {name: stuck, namespace: <ns>, chart: {path: charts/app, values: {fail: ImagePullBackOff}}}
        - {name: frozen, namespace: <ns>, chart: {path: charts/small}}
        - {name: old, namespace: <ns>, chart: {path: charts/small}}
        ",
    );
    w.bctl("apply --no-wait").ok();
    w.bctl("suspend frozen").ok();
    w.edit("blueprint.yaml", "name: old", "name: new");
    eventually("status names the pod's reason", || {
        w.bctl("status").fails().stdout.contains("ImagePullBackOff")
    });
    w.bctl("status")
        .fails()
        .says("Deployment/stuck")
        .says("suspended until `bctl resume frozen`")
        .says("no longer in the blueprint, so apply would remove it")
        .says("2 healthy, 1 not ready, 1 not installed");

    let document = w.bctl("status -o json").fails().json();
    let addons = document["clusters"][0]["addons"].as_array().unwrap();
    let healths = Vec::from_iter(addons.iter().map(|it| json!([it["name"], it["health"]])));
    let expected = json!([
        ["stuck", "not-ready"],
        ["frozen", "healthy"],
        ["new", "not-installed"],
        ["old", "healthy"]
    ]);
    assert_eq!((json!(healths), &document["ok"]), (expected, &json!(false)));
    w.bctl("status --only frozen").ok().never_says("stuck");
}
