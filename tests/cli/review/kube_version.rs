//! `review --kube-version`

use super::*;

on_both_helms!(offline: only_what_would_break_is_blamed);

const ADAPTS: &str = r#"
    apiVersion: {{ ternary "policy/v1beta1" "policy/v1" (.Capabilities.APIVersions.Has "policy/v1beta1/PodDisruptionBudget") }}
    kind: PodDisruptionBudget
    metadata: {name: budget}
    {{- if semverCompare "<1.25-0" .Capabilities.KubeVersion.Version }}
    ---
    {apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: adapts}}
    {{- end }}
"#;

fn only_what_would_break_is_blamed(w: &World) {
    w.chart("adapts").template("budget.yaml", ADAPTS);
    chart_of(
        w,
        "fixed",
        &[&object("batch/v1beta1", "CronJob", "nightly", json!({}))],
    );
    w.config_chart("bounded")
        .describe(json!({"kubeVersion": "<1.30.0-0"}));
    w.addons(&String::from_iter(["adapts", "fixed", "bounded"].map(
        |it| format!("- {{name: {it}, namespace: {it}, chart: {{path: charts/{it}}}}}\n"),
    )));
    let broken = |version: &str| {
        let json = w
            .bctl(&format!("review --kube-version {version} -o json"))
            .fails()
            .json();
        Vec::from_iter(
            items(&json["clusters"][0]["addons"])
                .filter(|it| it["breaks"] == true)
                .map(|it| text(&it["name"]).to_owned()),
        )
    };

    w.bctl("review --kube-version 1.24")
        .ok()
        .says("batch/v1beta1 is deprecated since 1.21; use batch/v1")
        .says("Nothing breaks");
    assert_eq!(broken("1.25"), ["fixed"]);
    assert_eq!(broken("v1.36.2-eks-1"), ["fixed", "bounded"]);
    w.bctl("review --kube-version 1.36")
        .fails()
        .says("CronJob/nightly")
        .says("cronjob-nightly.yaml")
        .says("batch/v1beta1 is removed in 1.25")
        .says("<1.30.0-0")
        .never_says("adapts");
    w.bctl("review --kube-version 1.36 --only adapts").ok();
    w.bctl("review --kube-version latest")
        .fails()
        .says("is not a version of Kubernetes");
}
