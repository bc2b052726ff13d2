//! Colour, control characters, closed pipes, and several clusters on one stream.

use std::process::Stdio;

use super::one_addon;
use crate::support::*;

#[test]
fn colour_is_for_terminals_unless_forced_and_no_color_wins() {
    let w = one_addon(json!({}));
    w.bctl("plan").ok().never_says("\x1b");
    w.set_env("CLICOLOR_FORCE", "1");
    w.bctl("plan").ok().says("\x1b[32m+ install");
    w.bctl("plan -o json").ok().never_says("\x1b");
    w.bctl("plan -o markdown").ok().never_says("\x1b");
    w.bctl("plan -f absent.yaml").fails().says("\x1b[31m");
    w.set_env("NO_COLOR", "1");
    w.bctl("plan").ok().never_says("\x1b");
    w.bctl("plan -f absent.yaml").fails().never_says("\x1b");
}

#[test]
fn control_characters_from_a_chart_or_the_cluster_are_spelt_out() {
    let w = one_addon(json!({}));
    w.bctl("apply").ok();
    let noise = "\x1b[2J\u{9b}2J\u{202e}\r.";
    w.patch("ConfigMap/<ns>/web", json!({"data": {"greeting": noise}}));
    w.write(
        "config.json",
        r#"{"config": {"new": "\u001b[2J\u202e\n."}}"#,
    );
    let assert_clean = |output: Output<'_>| {
        output.says("\\u001b");
        for character in ["\x1b", "\u{9b}", "\u{202e}", "\r"] {
            output.never_says(character);
        }
    };
    for format in ["text", "json"] {
        assert_clean(w.bctl(&format!("plan -o {format}")).ok());
    }
    let status = w.bctl("status -o json").ok().json();
    assert_eq!(
        status["clusters"][0]["addons"][0]["drift"][0]["fields"][0]["live"],
        noise
    );
    w.chart("web")
        .template("fail.yaml", r#"{{ fail "\x1b[2J" }}"#);
    assert_clean(w.bctl("plan -o markdown").fails());
}

#[test]
fn closed_pipes_change_neither_the_course_nor_the_status() {
    let w = one_addon(json!({}));
    let status_of = |args: &str| {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        let mut command = w.bctl(args).command;
        command.stdout(closed()).stderr(closed());
        command.status().unwrap().code()
    };
    assert_eq!(status_of("plan --detailed-exitcode"), Some(2));
    assert_eq!(status_of("status -o json"), Some(1));
    assert_eq!(status_of("apply -v"), Some(0));
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
    assert_eq!(status_of("apply --expect 0"), Some(1));
}

#[test]
fn with_several_clusters_each_line_says_which() {
    let w = one_addon(json!({}));
    w.define("uid", w.uid("Namespace/kube-system"));
    w.blueprint(
        "
        clusters: [{name: one, uid: <uid>}, {name: two, uid: <uid>}, {name: three, uid: <uid>}]
        components:
          addons:
            - {name: web, namespace: '<ns>-${{ cluster.name }}', chart: {path: charts/web}}
        ",
    );
    // The GitLab example reads the ids from the comment in this way.
    let ids = r"sed -n 's/^PLAN_ID: .\([0-9a-f]*\).*/\1/p' plan.md | paste -sd, -";
    assert!(include_str!("../../../../examples/ci/gitlab-ci.yaml").contains(ids));
    w.write(
        "plan.md",
        &w.bctl("plan --all-clusters -o markdown").ok().stdout,
    );
    let ids = w.sh(ids).ok().stdout;
    w.bctl(&format!(
        "apply --all-clusters --parallel-clusters 3 --expect {ids}"
    ))
    .ok()
    .says("one/web: installed in")
    .says("three/web: installed in")
    .says("<id> → two");

    w.edit("blueprint.yaml", "two, uid: <uid>", "two, uid: another");
    let failed = w.bctl("plan --all-clusters -o json").fails();
    let document = failed.says("error: cluster two: ").json();
    let clusters = document["clusters"].as_array().unwrap();
    let results = Vec::from_iter(clusters.iter().map(|it| &it["result"]));
    assert_eq!(results, ["plan", "error", "plan"]);
}

#[test]
fn a_secret_in_helms_error_is_hidden_on_both_streams() {
    let w = World::new(HELM_4);
    w.set_env("TOKEN", "not a label marker");
    let labelled = "
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: web, labels: {token: {{ .Values.token }} }}
    ";
    w.chart("web").template("labelled.yaml", labelled);
    w.addons(r#"[{name: web, namespace: <ns>, chart: {path: charts/web, values: {token: '${{ env("TOKEN") }}'}}}]"#);
    for flags in ["-v", "-o json", "-o markdown"] {
        let failed = w.bctl(&format!("apply {flags}")).fails();
        failed.says("(hidden)").never_says("marker");
    }
    w.bctl("apply --show-secrets").fails().says("marker");
}
