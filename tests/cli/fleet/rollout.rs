//! Stages, on three control planes.

use std::sync::{Arc, LazyLock};

use super::greeting;
use crate::support::*;

const CLUSTERS: [&str; 3] = ["staging", "eu", "us"];
const STAGES: &str = "[{name: canary, clusterSelector: env=staging, soak: '${SOAK}'}, {name: prod, clusterSelector: env=prod}]";

/// A world that runs the commands, and a view of each cluster under its names.
struct Fleet {
    w: World,
    views: [World; 3],
}

impl Fleet {
    fn new(helm: Tool) -> Self {
        static PLANES: LazyLock<[Arc<ControlPlane>; 3]> = LazyLock::new(|| {
            [
                ControlPlane::shared(),
                ControlPlane::start(),
                ControlPlane::start(),
            ]
        });
        let w = World::new(helm);
        let views = PLANES.clone().map(|plane| w.view_of(plane));
        w.use_clusters(&Vec::from_iter(CLUSTERS.into_iter().zip(&views)));
        w.write(
            "clusters/staging.yaml",
            "{name: staging, kubeContext: staging, labels: {env: staging}}",
        );
        w.write("clusters/prod.yaml", "[{name: eu, kubeContext: eu, labels: {env: prod}}, {name: us, kubeContext: us, labels: {env: prod}}]");
        w.app_chart("web");
        Self { w, views }
    }

    /// `more` has further keys of the addon `web`, whose greeting is in a file.
    fn blueprint(&self, stages: &str, more: &str) {
        self.w.blueprint(&format!(
            "
            clustersFrom: [clusters/*.yaml]
            rollout: {{stages: {stages}}}
            components:
              addons:
                - {{name: web, namespace: <ns>, chart: {{path: charts/web, valuesFrom: [{{file: values.yaml}}]}}, {more}}}
            "
        ));
    }

    /// Installed everywhere with the greeting `old`, and with `new` in the file.
    fn installed(helm: Tool, soak: &str) -> Self {
        let fleet = Self::new(helm);
        fleet.greet("old");
        fleet.soak("0s");
        fleet.w.bctl("apply --all-clusters").ok();
        fleet.greet("new");
        fleet.soak(soak);
        fleet
    }

    fn soak(&self, soak: &str) {
        self.blueprint(&STAGES.replace("${SOAK}", soak), "");
    }

    fn greet(&self, greeting: &str) {
        self.w
            .write("values.yaml", &format!("config: {{greeting: {greeting}}}"));
    }

    fn greetings(&self) -> Value {
        self.views.iter().map(|it| greeting(it, "web")).collect()
    }

    /// With `None`, the canary's pods get well again.
    fn crash_canary(&self, reason: Option<&str>) {
        let annotations = json!({"sandbox.bctl.io/fail": reason});
        self.views[0].patch_as(
            "operator",
            "Deployment/<ns>/web",
            json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
        );
        eventually("the canary's health has changed", || {
            self.w.bctl("status --cluster staging").run().code == Some(i32::from(reason.is_some()))
        });
    }

    fn results(&self, output: &Output<'_>) -> Value {
        let document = output.json();
        assert_documented(&document);
        let result = |name| {
            document["clusters"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["cluster"] == name)
                .unwrap()["result"]
                .clone()
        };
        CLUSTERS.map(result).into_iter().collect()
    }
}

on_both_helms!(helm: a_canary_that_turns_unhealthy_in_its_soak_stops_production);
fn a_canary_that_turns_unhealthy_in_its_soak_stops_production(helm: Tool) {
    let fleet = Fleet::installed(helm, "0s");
    let w = &fleet.w;
    // Long enough never to end, and it is looked at every 10 s.
    fleet.soak("1h");
    let mut run = w.bctl("apply --all-clusters -o json").spawn();
    run.wait_until_it_says("stage canary: soaking for");
    fleet.crash_canary(Some("CrashLoopBackOff"));
    let stopped = run.wait().exited(1);
    stopped
        .says("cluster staging is not healthy: web: Deployment/web")
        .says("the later stages were not touched");
    assert_eq!(
        fleet.results(&stopped),
        json!(["apply", "not-reached", "not-reached"])
    );
    assert_eq!(fleet.greetings(), json!(["new", "old", "old"]));

    // Neither a second try nor a shorter soak gets past it.
    fleet.soak("1s");
    w.bctl("apply --all-clusters").fails().says("not healthy");
    w.bctl("apply --stage prod")
        .fails()
        .says("staging: it is not healthy");
    assert_eq!(fleet.greetings(), json!(["new", "old", "old"]));

    // Once it is well again, the soak begins anew.
    fleet.crash_canary(None);
    w.bctl("apply --stage prod")
        .fails()
        .says("1s of its soak left");
    w.bctl("apply --all-clusters").ok().says("soaking for 1s");
    assert_eq!(fleet.greetings(), json!(["new", "new", "new"]));
    w.bctl("apply --all-clusters").ok().never_says("soaking");
}

on_both_helms!(helm: a_killed_rollout_goes_on_with_the_rest_of_its_soak);
fn a_killed_rollout_goes_on_with_the_rest_of_its_soak(helm: Tool) {
    let fleet = Fleet::installed(helm, "1h");
    let w = &fleet.w;
    let soaking = || {
        let mut run = w.bctl("apply --all-clusters").spawn();
        run.wait_until_it_says("soaking for ");
        let said = run.output().stderr;
        let left = said
            .rsplit("soaking for ")
            .next()
            .unwrap()
            .lines()
            .next()
            .unwrap();
        (humantime::parse_duration(left).unwrap().as_secs(), run)
    };
    let (first, mut run) = soaking();
    run.signal(Signal::KILL);
    std::thread::sleep(std::time::Duration::from_secs(2));
    let (second, mut run) = soaking();
    assert!(
        second <= first - 2,
        "{first} s were left, and then {second} s"
    );
    run.signal(Signal::INT);
    run.wait().exited(1).says("the rollout was interrupted");
    assert_eq!(fleet.greetings(), json!(["new", "old", "old"]));

    // The time that has passed is a whole soak of 2 s. This run is killed between the two clusters of production.
    fleet.soak("2s");
    w.wrap_helm(&w.expand(r#"[ "$1 $HELM_KUBECONTEXT" != "upgrade us" ] || [ -e <dir>/killed ] || { touch <dir>/killed; kill -9 $PPID; exit 1; }"#));
    let killed = w.bctl("apply --all-clusters").run();
    assert_eq!(killed.never_says("soaking").code, None);
    assert_eq!(fleet.greetings(), json!(["new", "new", "old"]));
    fleet.views[2].drop_lock();
    w.bctl("apply --all-clusters").ok().never_says("soaking");
    assert_eq!(fleet.greetings(), json!(["new", "new", "new"]));
    for view in &fleet.views {
        assert_eq!(view.history("<ns>", "web"), ["1 superseded", "2 deployed"]);
    }
    let outcomes = Vec::from_iter(
        super::runs(w, "--cluster us")
            .iter()
            .map(|it| it["outcome"].clone()),
    );
    assert_eq!(outcomes, ["done", "interrupted", "done"]);
}

#[test]
fn a_run_is_undone_on_every_cluster_and_is_not_passed_on_again() {
    let fleet = Fleet::installed(HELM_4, "0s");
    let w = &fleet.w;
    let id = super::applied(w, "--all-clusters");
    w.bctl(&format!("rollback --run {id} --all-clusters")).ok();
    assert_eq!(fleet.greetings(), json!(["old", "old", "old"]));
    w.bctl("resume web --stage prod").ok();
    for choice in ["--all-clusters", "--stage prod"] {
        w.bctl(&format!("apply {choice}"))
            .fails()
            .says("`web` is suspended in the stage `canary`");
    }
    assert_eq!(fleet.greetings(), json!(["old", "old", "old"]));
    w.bctl("resume web --stage canary").ok();
    w.bctl("apply --all-clusters").ok();
    assert_eq!(fleet.greetings(), json!(["new", "new", "new"]));
}

#[test]
fn a_stage_waits_for_the_earlier_ones() {
    let fleet = Fleet::installed(HELM_4, "1h");
    let w = &fleet.w;
    w.bctl("apply --stage prod")
        .fails()
        .says("the stage `canary` comes first")
        .says("staging: it is not applied: web (upgrade)");
    w.bctl("apply --stage prd").fails().says("`prod`");
    w.bctl("apply --all-clusters --no-wait")
        .fails()
        .says("--no-wait cannot go with stages");
    assert_eq!(fleet.greetings(), json!(["old", "old", "old"]));
    // A cluster that is chosen by name is no rollout.
    w.bctl("apply --cluster staging").ok().never_says("soaking");
    w.bctl("apply --stage prod")
        .fails()
        .says("of its soak left");
    w.bctl("apply --cluster eu").ok();
    assert_eq!(fleet.greetings(), json!(["new", "new", "old"]));

    fleet.greet("newer");
    fleet.soak("2s");
    let ids = w.bctl("plan --all-clusters -o json").ok().json();
    let ids = Vec::from_iter(
        ids["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["planId"].as_str().unwrap()),
    )
    .join(",");
    w.bctl(&format!("apply --stage canary --expect {ids}")).ok();
    assert_eq!(fleet.greetings(), json!(["newer", "new", "old"]));
    w.bctl("apply --stage prod --expect 0")
        .fails()
        .says("the plan is now");
    // The canary's plan has another id by now.
    w.bctl(&format!("apply --all-clusters --expect {ids}")).ok();
    w.bctl("apply --stage prod").ok();
    assert_eq!(fleet.greetings(), json!(["newer", "newer", "newer"]));
}

#[test]
fn a_canary_that_was_rolled_back_meanwhile_stops_production() {
    let fleet = Fleet::installed(HELM_4, "0s");
    let w = &fleet.w;
    // The first cluster of the second stage undoes the first stage.
    w.script("undo", &w.expand(r#"[ $BCTL_CLUSTER != eu ] || helm rollback web 1 -n <ns> --kubeconfig <dir>/../kubeconfig --kube-context staging"#));
    w.edit(
        "clusters/prod.yaml",
        "kubeContext: us, labels: {env: prod}",
        "kubeContext: us",
    );
    fleet.blueprint(
        "[{name: canary, clusterSelector: env=staging}, {name: second, clusterSelector: env=prod}, {name: last}]",
        "hooks: [{events: [postApply], command: undo}]",
    );
    w.bctl("apply --all-clusters")
        .fails()
        .says("cluster staging no longer has the change");
    assert_eq!(fleet.greetings(), json!(["old", "new", "old"]));
}

#[test]
fn the_soak_of_one_addon_is_not_served_by_a_run_for_another() {
    let fleet = Fleet::installed(HELM_4, "1h");
    let w = &fleet.w;
    w.bctl("apply --cluster staging").ok();
    w.config_chart("other");
    w.write(
        "blueprint.yaml",
        &(w.read("blueprint.yaml")
            + "      - {name: other, namespace: <ns>, chart: {path: charts/other}}\n"),
    );
    fleet.crash_canary(Some("CrashLoopBackOff"));
    w.edit("blueprint.yaml", "1h", "2s");
    w.bctl("apply --all-clusters --only web")
        .fails()
        .says("not healthy");
    w.bctl("apply --all-clusters --only other")
        .ok()
        .says("soaking");
    fleet.crash_canary(None);
    w.bctl("apply --stage prod")
        .fails()
        .says("2s of its soak left");
}

#[test]
fn every_cluster_is_planned_before_the_first_changes() {
    let fleet = Fleet::installed(HELM_4, "0s");
    let w = &fleet.w;
    w.write(
        "values.yaml",
        "config: {greeting: \"${{ fail('not here') if cluster.name == 'us' else 'new' }}\"}",
    );
    for stages in [true, false] {
        if !stages {
            w.edit("blueprint.yaml", "rollout:", "# ");
        }
        let refused = w.bctl("apply --all-clusters -o json").fails();
        refused
            .says("not here")
            .says("nothing was changed: us could not be planned");
        assert_eq!(
            fleet.results(&refused),
            json!(["not-reached", "not-reached", "error"])
        );
        assert_eq!(fleet.greetings(), json!(["old", "old", "old"]));
    }
}

#[test]
fn failures_count_against_the_limit_of_their_stage() {
    let fleet = Fleet::installed(HELM_4, "0s");
    let w = &fleet.w;
    let stages = |limit| {
        format!(
            "[{{name: first, clusterSelector: env=prod, maxFailures: {limit}}}, {{name: rest}}]"
        )
    };
    let hook =
        r#"hooks: [{events: [preApply], command: test, args: ['${{ cluster.name }}', '!=', eu]}]"#;
    fleet.blueprint(&stages("0"), hook);
    let stopped = w.bctl("apply --all-clusters -o json").fails();
    assert_eq!(
        fleet.results(stopped.says("`maxFailures` of the stage `first` is 0")),
        json!(["not-reached", "apply", "not-reached"])
    );
    assert_eq!(fleet.greetings(), json!(["old", "old", "old"]));
    fleet.blueprint(&stages("50%"), hook);
    w.bctl("apply --all-clusters").fails();
    assert_eq!(fleet.greetings(), json!(["new", "old", "new"]));

    // A cluster that cannot be reached is a failure.
    let gone = Server::start(|_, _| Ok(()));
    let config = std::fs::read_to_string(w.kubeconfig_path())
        .unwrap()
        .replace(fleet.views[1].plane().url(), &gone.url());
    w.use_kubeconfig(&serde_json::from_str(&config).unwrap());
    fleet.greet("newer");
    fleet.blueprint(&stages("0"), "");
    w.bctl("apply --all-clusters")
        .fails()
        .says("cannot reach the cluster");
    assert_eq!(fleet.greetings(), json!(["new", "old", "new"]));
    fleet.blueprint(&stages("1"), "");
    w.bctl("apply --all-clusters").fails();
    assert_eq!(fleet.greetings(), json!(["newer", "old", "newer"]));
}

#[test]
fn parallel_says_how_many_clusters_change_at_once() {
    let fleet = Fleet::installed(HELM_4, "0s");
    let w = &fleet.w;
    // Each waits for a second one to begin. Two thirds of three is two.
    w.script("meet", &w.expand("echo in >> <dir>/log; until [ $(grep -c in <dir>/log) -ge $1 ]; do sleep 0.05; done; echo out >> <dir>/log"));
    for (parallel, meeting, start) in [
        (", parallel: 67%", 2, "in\nin\nout\n"),
        ("", 1, "in\nout\nin\nout\nin\nout\n"),
    ] {
        w.write("log", "");
        fleet.greet(&format!("at-once-{meeting}"));
        fleet.blueprint(
            &format!("[{{name: all{parallel}}}]"),
            &format!("hooks: [{{events: [preApply], command: meet, args: [{meeting}]}}]"),
        );
        w.bctl("apply --all-clusters").ok();
        assert!(w.read("log").starts_with(start), "{}", w.read("log"));
    }
}

#[test]
fn later_stages_get_what_the_canary_got() {
    let fleet = Fleet::installed(HELM_4, "0s");
    let w = &fleet.w;
    // As if someone switched branches during the soak.
    w.script("switch", "echo 'config: {greeting: untried}' > values.yaml; sed -i s/greeting/x/ charts/web/values.yaml; echo '  extra: untried' >> charts/web/templates/configmap.yaml");
    fleet.blueprint(
        &STAGES.replace("${SOAK}", "1s"),
        "hooks: [{events: [postApply], command: switch}]",
    );
    w.bctl("apply --all-clusters").ok();
    for view in &fleet.views {
        assert_eq!(
            view.object("ConfigMap/<ns>/web")["data"],
            json!({"greeting": "new"})
        );
    }
}

#[test]
fn an_addon_that_is_not_waited_for_gets_its_timeout_before_it_counts_as_unhealthy() {
    let fleet = Fleet::new(HELM_4);
    fleet.w.write("values.yaml", "delay: 2s");
    fleet.blueprint(&STAGES.replace("${SOAK}", "1s"), "wait: false");
    fleet.w.bctl("apply --all-clusters").ok();
    fleet.w.write(
        "values.yaml",
        "{fail: CrashLoopBackOff, config: {greeting: bad}}",
    );
    fleet.blueprint(&STAGES.replace("${SOAK}", "0s"), "wait: false, timeout: 2s");
    fleet
        .w
        .bctl("apply --all-clusters")
        .fails()
        .says("staging is not healthy");
    assert_eq!(fleet.greetings(), json!(["bad", "hello", "hello"]));
}

#[test]
fn faults_in_stages_and_cluster_files_are_named() {
    let w = World::bare();
    w.write(
        "clusters/a.yaml",
        "name: a\nkubeContext: a\nlabels: {env: prod}\n",
    );
    for (spec, fault) in [
        (
            "rollout: {stages: [{name: one, clusterSelector: env=staging}]}",
            "the cluster `a` matches no stage",
        ),
        ("rollout: {stages: []}", "the cluster `a` matches no stage"),
        (
            "rollout: {stages: [{name: one}, {name: one}]}",
            "two stages are named `one`",
        ),
        (
            "rollout: {stages: [{name: one, parallel: 0}]}",
            "`parallel` must be at least 1",
        ),
        (
            "rollout: {stages: [{name: one, parallel: 120%}]}",
            "`120%` is not a number of clusters",
        ),
        (
            "rollout: {stages: [{name: one, maxFailures: -1}]}",
            "`-1` is not a number of clusters",
        ),
        (
            "rollout: {stages: [{name: one, soak: 10}]}",
            "`10` is not a valid soak",
        ),
        (
            "rollout: {stages: [{name: one, clusterSelector: }]}",
            "clusterSelector",
        ),
        ("clusters: [{name: a}]", "two clusters are named `a`"),
    ] {
        w.blueprint(&format!("clustersFrom: [clusters/*.yaml]\n{spec}"));
        w.bctl("validate")
            .fails()
            .says(fault)
            .says("blueprint.yaml:7");
    }
    w.blueprint("clustersFrom: [cluster/*.yaml]");
    w.bctl("validate")
        .fails()
        .says("`cluster/*.yaml` matches no file");
    w.blueprint("clustersFrom: [clusters/*.yaml]\nrollout: {stages: [{name: all}, {name: none}]}");
    w.bctl("validate")
        .ok()
        .says("the stage `none` has no cluster");
    w.blueprint("clustersFrom: [clusters/*.yaml]\nrollout: {stages: [{name: all, maxFailures: 1}, {name: none}]}");
    w.bctl("validate")
        .ok()
        .says("even if every cluster of the stage `all` fails");
    for (text, fault) in [
        ("# nothing\n", "clusters/b.yaml has no cluster"),
        ("name: b\nkubecontext: b\n", "clusters/b.yaml:2"),
    ] {
        w.write("clusters/b.yaml", text);
        w.bctl("validate").fails().says(fault);
    }
}

#[test]
fn a_cluster_file_is_read_as_people_save_it() {
    let w = World::offline(HELM_4);
    w.config_chart("web");
    w.write_bytes(
        "clusters/eu.yaml",
        "\u{feff}---\r\n# Europe\r\nname: eu\r\nvarsFrom: [{file: vars/eu.yml}]\r\n",
    );
    w.write("clusters/vars/eu.yml", "word: hallo");
    w.write("clusters/.eu.yaml", "an editor's copy");
    w.write(
        "clusters/more.yaml",
        "- {name: b, vars: {word: b}}\n---\n{name: c, vars: {word: c}}\n---\n",
    );
    w.blueprint(
        "
        clustersFrom: [clusters/*.yaml]
        components:
          addons: [{name: web, chart: {path: charts/web, values: {config: {greeting: '${{ vars.word }}'}}}}]
        ",
    );
    let documents = w.bctl("template --all-clusters").ok().documents();
    assert_eq!(
        Vec::from_iter(documents.iter().map(|it| &it["data"]["greeting"])),
        ["hallo", "b", "c"]
    );
}
