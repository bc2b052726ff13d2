//! Whole numbers that are set one by one reach the chart as integers.

use super::*;

on_both_helms!(whole_numbers_stay_whole);
fn whole_numbers_stay_whole(w: &World) {
    let template = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {all: "{{ index .Values "a.b" }} {{ .Values.list }}"}}"#;
    w.chart("web").template("config.yaml", template);
    apply(w, "a.b: 20270101, list: [x]", "");
    assert_eq!(data(w)["all"], "2.0270101e+07 [x]");
    w.bctl(r"apply --set web.a\.b=20270101 --set web.list[1]=1000000")
        .ok();
    assert_eq!(data(w)["all"], "20270101 [x 1000000]");

    w.write(
        "blueprint.yaml",
        r"
        apiVersion: blueprint.mirantis.com/v1alpha1
        kind: Blueprint
        metadata: {name: <id>}
        spec: {components: {addons: [{name: web, namespace: <ns>, chart: {path: charts/web, set: {'a\.b': 20270102, list: '{3000000}'}}}]}}
        ",
    );
    w.bctl("apply").ok();
    assert_eq!(data(w)["all"], "20270102 [3000000]");

    w.write("helmfile.yaml", r"releases: [{name: web, namespace: <ns>, chart: ./charts/web, set: [{name: 'a\.b', value: 20270103}, {name: list, values: [a, 4000000]}]}]");
    let built = w
        .tool(HELMFILE, "build")
        .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "1")
        .ok()
        .stdout;
    w.write(
        "blueprint.yaml",
        &w.bctl("import helmfile --name <id>")
            .stdin(&built)
            .ok()
            .stdout,
    );
    w.bctl("apply").ok();
    assert_eq!(data(w)["all"], "20270103 [a 4000000]");
    assert_settled(w);
}

#[test]
fn a_secret_number_stays_out_of_helms_arguments() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web, set: {config.pin: '${{ env(\"PIN\") | int }}'}}}");
    let helm = w.spy_on_helm();
    w.bctl("apply").env("PIN", "471147").ok();
    assert_eq!(data(w)["pin"], "471147");
    w.bctl("apply").env("PIN", "47114711").ok();
    assert_eq!(data(w)["pin"], "47114711");
    assert!(!helm.take().concat().contains("471147"));
}
