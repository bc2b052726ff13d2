//! The blueprint's own hooks.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::greeting;
use crate::support::*;

const ALL: &str = "events: [preApply, postApply, preRemove, postRemove, failure]";

/// Its hook `note` logs each event with the greeting that the cluster has, and fails while `fail-EVENT` exists.
fn world(w: &World) {
    w.provide(KUBECTL);
    w.config_chart("web");
    w.script(
        "note",
        &w.expand(
            r#"
            echo "$BCTL_EVENT $(kubectl get configmap "$BCTL_ADDON" --ignore-not-found -o 'jsonpath={.data.greeting}')" >> <dir>/log
            [ ! -e "<dir>/fail-$BCTL_EVENT" ] || { echo "it is broken" >&2; exit 3; }
            "#,
        ),
    );
    w.write("log", "");
}

fn web(w: &World, greeting: &str, more: &str) {
    let chart = format!("{{path: charts/web, values: {{config: {{greeting: {greeting}}}}}}}");
    w.addons(&format!("- {{name: web, namespace: <ns>, chart: {chart}, hooks: [{{{ALL}, command: note}}], {more}}}"));
}

/// The hooks that ran since the last call.
fn ran(w: &World) -> Vec<String> {
    let log = w.read("log");
    w.write("log", "");
    log.lines().map(|it| it.trim().to_owned()).collect()
}

fn mend(w: &World, event: &str) {
    std::fs::remove_file(w.path(&format!("fail-{event}"))).unwrap();
}

on_both_helms!(hooks_run_around_changes_and_at_no_other_time);
fn hooks_run_around_changes_and_at_no_other_time(w: &World) {
    world(w);
    web(w, "one", "");
    w.bctl("plan")
        .ok()
        .says("preApply hook: note")
        .says("failure hook: note")
        .never_says("preRemove");
    assert_documented(&w.bctl("plan -o json").ok().json());
    for command in ["template", "validate", "apply --dry-run"] {
        w.bctl(command).ok();
    }
    assert_eq!(ran(w), [""; 0]);
    w.bctl("apply").ok();
    assert_eq!(ran(w), ["preApply", "postApply one"]);
    web(w, "one", "protect: true");
    w.bctl("apply").ok().says("relabelled");
    web(w, "one", "");
    w.bctl("apply").ok();
    w.bctl("apply --rerender").ok();
    w.bctl("status").ok();
    assert_eq!(ran(w), [""; 0]);
    web(w, "two", "");
    w.bctl("apply").ok();
    assert_eq!(ran(w), ["preApply one", "postApply two"]);
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": "edited"}}),
    );
    w.bctl("apply").ok();
    assert_eq!(ran(w), ["preApply edited", "postApply two"]);
    web(w, "two", "enabled: false");
    w.bctl("plan")
        .ok()
        .says("preRemove hook: note")
        .never_says("preApply");
    w.bctl("apply").ok();
    w.bctl("apply").ok();
    assert_eq!(ran(w), ["preRemove two", "postRemove"]);
    web(w, "three", "");
    w.bctl("apply").ok();
    w.bctl("destroy --yes").ok();
    assert_eq!(
        ran(w),
        [
            "preApply",
            "postApply three",
            "preRemove three",
            "postRemove"
        ]
    );
}

on_both_helms!(post_apply_is_part_of_being_ready);
fn post_apply_is_part_of_being_ready(w: &World) {
    world(w);
    web(w, "one", "");
    w.write("fail-postApply", "");
    w.bctl("apply -q")
        .fails()
        .says("the postApply hook note (blueprint.yaml:8) ended with exit status: 3")
        .says("it is broken");
    w.bctl("status")
        .fails()
        .says("postApply hooks have not passed");
    w.bctl("apply").fails();
    assert_eq!(
        ran(w),
        [
            "preApply",
            "postApply one",
            "failure one",
            "postApply one",
            "failure one"
        ]
    );
    mend(w, "postApply");
    w.bctl("plan")
        .ok()
        .says("postApply hook: note")
        .never_says("preApply");
    w.bctl("apply").ok();
    w.bctl("apply").ok();
    w.bctl("status").ok();
    assert_eq!(ran(w), ["postApply one"]);
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);

    web(w, "two", "");
    w.write("fail-postApply", "");
    w.bctl("apply").fails().says("rolled back to revision 1");
    assert_eq!(ran(w), ["preApply one", "postApply two", "failure one"]);
    mend(w, "postApply");
    w.bctl("apply --no-wait").ok();
    assert_eq!(ran(w), ["preApply one"]);
    w.bctl("apply").ok();
    assert_eq!(ran(w), ["postApply two"]);

    // A repair makes no revision, and owes it all the same.
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": "edited"}}),
    );
    w.write("fail-postApply", "");
    w.bctl("apply").fails();
    mend(w, "postApply");
    w.bctl("apply").ok();
    assert_eq!(
        ran(w),
        [
            "preApply edited",
            "postApply two",
            "failure two",
            "postApply two"
        ]
    );
}

#[test]
fn a_failed_pre_hook_stops_its_addon_and_a_failed_removal_is_taken_up() {
    let w = &World::new(HELM_4);
    world(w);
    web(
        w,
        "one",
        "}\n- {name: user, namespace: <ns>, chart: {path: charts/web}, dependsOn: [web]",
    );
    w.write("fail-preApply", "");
    w.write("fail-failure", "");
    w.bctl("apply")
        .fails()
        .says("web had to succeed first")
        .says("warning: web: the failure hook");
    assert_eq!(
        (ran(w), greeting(w, "web"), greeting(w, "user")),
        (
            vec!["preApply".into(), "failure".into()],
            Value::Null,
            Value::Null
        )
    );
    mend(w, "preApply");
    w.bctl("apply").ok();
    ran(w);
    w.write("fail-preRemove", "");
    w.bctl("destroy --yes").fails();
    assert_eq!(greeting(w, "web"), "one");
    mend(w, "preRemove");
    w.write("fail-postRemove", "");
    w.bctl("destroy --yes").fails();
    mend(w, "postRemove");
    w.bctl("destroy --yes").ok();
    assert_eq!(
        ran(w),
        [
            "preRemove one",
            "failure one",
            "preRemove one",
            "postRemove",
            "failure",
            "postRemove"
        ]
    );
    assert!(w.history("<ns>", "web").is_empty());
}

#[test]
fn a_pre_hook_comes_before_crds_that_go_ahead_and_after_its_dependencies() {
    let w = &World::new(HELM_4);
    world(w);
    w.chart("operator")
        .file("crds/widgets.yaml", &widget_crd(&[]).to_string());
    w.chart("user")
        .template("widget.yaml", &widget("first", json!({})).to_string());
    w.script("look", &w.expand("kubectl get configmap/web crd/widgets.<id>.test --ignore-not-found -o name >> log; [ ! -e fail-look ]"));
    w.addons(
        "
        - {name: web, namespace: <ns>, chart: {path: charts/web}}
        - {name: operator, namespace: <ns>, chart: {path: charts/operator}, dependsOn: [web], hooks: [{events: [preApply], command: look}]}
        - {name: user, namespace: <ns>, chart: {path: charts/user}}
        ",
    );
    w.write("fail-look", "");
    w.bctl("apply").fails();
    assert!(!w.has("CRD/widgets.<id>.test"));
    mend(w, "look");
    w.bctl("apply").ok();
    assert_eq!(ran(w), ["configmap/web", "configmap/web"]);
    assert!(w.has("Widget.<id>.test/<ns>/first"));
}

on_both_helms!(a_hook_runs_once_however_often_helm_is_tried);
fn a_hook_runs_once_however_often_helm_is_tried(w: &World) {
    world(w);
    web(w, "one", "");
    let proxy = w.proxy();
    let writes = AtomicUsize::new(0);
    proxy.set_rule(move |it| {
        let is_write = is_helms(it) && it.method != "GET" && it.path.contains("/configmaps");
        if is_write && writes.fetch_add(1, Ordering::SeqCst) < 2 {
            Handling::Overload(503)
        } else {
            Handling::Pass
        }
    });
    w.bctl("apply").ok().says("trying again");
    assert_eq!(ran(w), ["preApply", "postApply one"]);
}

#[test]
fn a_hook_gets_its_own_folder_arguments_and_cluster() {
    let w = &World::new(HELM_4);
    world(w);
    w.use_contexts(&["other", "target"]);
    w.set_env("TOKEN", "tiger-tail-42");
    w.set_env("HELM_KUBECONTEXT", "other");
    let script = w.script(
        "tell",
        r#"
        printf '[%s]' "$@"; echo
        echo "in ${PWD##*/}: $BCTL_ADDON $BCTL_NAMESPACE $BCTL_CLUSTER $BCTL_EVENT ${HELM_KUBECONTEXT-unset}" >&2
        echo "contexts: $(kubectl --kubeconfig "$KUBECONFIG" config get-contexts -o name), current: $(kubectl config current-context)"
        printf 'twice\ntwice\n\033[31m\377'
        "#,
    );
    w.write("team/blueprint.yaml", "
        apiVersion: bctl/v1
        kind: Blueprint
        metadata: {name: team}
        spec:
          defaults:
            hooks:
              - {events: [preApply], command: ./tell.sh, args: ['$HOME; *', '', 1.10, '${{ cluster.name }}', '${{ env(\"TOKEN\") }}']}
    ");
    w.blueprint(
        "
        extends: [team]
        clusters: [{name: prod, kubeContext: target}]
        components:
          addons: [{name: web, namespace: <ns>, chart: {path: charts/web}, hooks: [{events: [preApply], command: echo, args: [second]}]}]
        ",
    );
    for command in ["validate", "plan", "apply"] {
        w.bctl(command)
            .fails()
            .says("`./tell.sh` does not exist")
            .says("team/blueprint.yaml:7");
    }
    std::fs::rename(script, w.path("team/tell.sh")).unwrap();
    w.bctl("plan")
        .ok()
        .says(r#"preApply hook: ./tell.sh "$HOME; *" "" 1.10 prod (hidden)"#);
    let output = w.bctl("apply").ok();
    output
        .says("prod/web | [$HOME; *][][1.10][prod][(hidden)]")
        .never_says("tiger");
    output
        .says("in team: web <ns> prod preApply unset")
        .says("contexts: target, current: target");
    output.says("prod/web | twice\nprod/web | twice\nprod/web | \\u001b[31m\u{fffd}\nprod/web: running the preApply hook echo\nprod/web | second");
    assert!(!output.stdout.contains("twice"));

    // Nothing of the command is in the cluster, and a status needs none of its secrets.
    let stored = [
        w.list("Secret", "<ns>", ""),
        vec![w.object(&super::history_secret(w))],
    ]
    .concat();
    assert!(!json!(stored).to_string().contains("tell"));
    w.edit(
        "blueprint.yaml",
        "command: echo",
        "command: no-such-program",
    );
    w.bctl("plan --set web.config.a=b")
        .ok()
        .says("is not on this machine's PATH");
    w.bctl("apply --set web.config.a=b")
        .fails()
        .says("`no-such-program` is not on PATH")
        .never_says("running");
}

#[test]
fn a_hook_and_all_that_it_starts_end_with_its_time_and_with_bctl() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.script("linger", "sleep 600 & echo $! > pid; echo \"$KUBECONFIG\" > file; echo started; [ \"$1\" = leave ] || wait");
    let start = |hook: &str| {
        w.addons(&format!("- {{name: web, namespace: <ns>, chart: {{path: charts/web}}, hooks: [{{events: [preApply], command: linger, {hook}}}]}}"));
        let mut run = w.bctl("apply").spawn();
        run.wait_until_it_says("web | started");
        run
    };
    let is_gone = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", w.read("pid").trim()));
        stat.map_or(true, |it| it.contains(") Z "))
            && !std::path::Path::new(w.read("file").trim()).exists()
    };
    start("timeout: 1s")
        .wait()
        .exited(1)
        .says("did not end within 1s");
    eventually("the hook is gone", is_gone);
    for signal in [Signal::INT, Signal::KILL] {
        let mut run = start("");
        run.signal(signal);
        run.wait();
        eventually("the hook is gone", is_gone);
        w.drop_lock();
    }
    assert_eq!(greeting(w, "web"), Value::Null);
    start("args: [leave]").wait().exited(0);
    eventually("the hook is gone", is_gone);
}

#[test]
fn the_plan_warns_of_removal_hooks_that_left_with_their_addon() {
    let w = &World::new(HELM_4);
    world(w);
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
    w.bctl("apply").ok();
    // Adding them changes nothing, and is noted all the same.
    web(w, "hello", "");
    w.edit(
        "blueprint.yaml",
        ", values: {config: {greeting: hello}}",
        "",
    );
    w.bctl("apply").ok().says("No changes");
    w.addons("[]");
    w.bctl("plan").ok().says("warning: `web` had removal hooks");
    // A disabled addon may use variables that its cluster lacks, unless a hook of it is about to run.
    w.addons("- {name: web, enabled: false, hooks: [{events: [preApply], command: '${{ vars.none }}'}, {events: [preRemove], command: note, args: ['${{ vars.gone }}']}]}");
    w.bctl("apply")
        .fails()
        .says("gone")
        .never_says("vars.none`");
    w.bctl("apply --var gone=1").ok().never_says("warning");
    w.bctl("apply").ok();
    assert_eq!(ran(w), ["preRemove hello"]);
}

#[test]
fn a_changed_hook_is_another_plan_and_shows_in_a_review() {
    let w = &World::new(HELM_4);
    world(w);
    web(w, "one", "");
    w.commit();
    let id = w.bctl("plan -o json").ok().json()["clusters"][0]["planId"].take();
    w.edit(
        "blueprint.yaml",
        "command: note",
        "command: note, args: [more]",
    );
    w.bctl(&format!("apply --expect {}", id.as_str().unwrap()))
        .fails()
        .says("the plan is now");
    w.bctl("review --detailed-exitcode")
        .exits(2)
        .says("`web` changes its hooks");
    assert_eq!(ran(w), [""; 0]);
}

#[test]
fn only_a_command_that_runs_a_hook_needs_its_secrets() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.write_sealed("vars.yaml", "token: tiger-tail-42");
    w.script("keep", "echo \"$1\" > got");
    w.blueprint(
        "
        varsFrom: [{sops: vars.yaml}]
        components:
          addons: [{name: web, namespace: <ns>, chart: {path: charts/web}, hooks: [{events: [preRemove], command: keep, args: ['${{ vars.token }}']}]}]
        ",
    );
    w.bctl("apply").ok();
    w.script("sops", "exit 1");
    w.bctl("status").ok();
    w.bctl("destroy --yes").fails().says("sops");
    w.provide(SOPS);
    w.bctl("destroy --yes").ok().never_says("tiger");
    assert_eq!(w.read("got"), "tiger-tail-42\n");
}

#[test]
fn a_script_with_windows_line_ends_fails_the_plan_with_the_cause() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.sh(r"printf '#!/bin/sh\r\ntrue\r\n' > hook.sh; chmod +x hook.sh")
        .ok();
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}, hooks: [{events: [postApply], command: ./hook.sh}]}");
    w.bctl("plan")
        .fails()
        .says("Windows line ends")
        .says("blueprint.yaml:8");
}
