//! The next apply finishes what a dead one began.

use super::*;

const EXTRA: &str = "
    {{- if .Values.extra }}
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: extra}
    {{- end }}
";

/// Runs bctl until Helm writes to `part`, and kills it there.
fn crash_at(w: &World, proxy: &Proxy, command: &str, part: &str) {
    note_helm_pids(w);
    let held = hold(proxy, helm_writes(&w.expand(part)));
    let run = w.bctl(command).spawn();
    held.wait();
    crash(w, run);
}

on_both_helms!(a_killed_first_install_is_retried_with_its_install_hooks);
fn a_killed_first_install_is_retried_with_its_install_hooks(w: &World) {
    w.config_chart("web").hook("post-install");
    web(w, "", "");
    let proxy = w.proxy();
    crash_at(w, &proxy, "apply", "/configmaps");
    assert_eq!(w.history("<ns>", "web"), ["1 pending-install"]);

    w.bctl("plan").ok().says("pending-install");
    w.bctl("apply").ok();
    assert_eq!(w.history("<ns>", "web"), ["1 failed", "2 deployed"]);
    assert!(w.has("Job/<ns>/web-hook"));
}

on_both_helms!(a_killed_upgrade_is_finished_with_no_uninstall);
fn a_killed_upgrade_is_finished_with_no_uninstall(w: &World) {
    w.app_chart("web");
    web(w, "", "");
    let proxy = w.proxy();
    w.bctl("apply").ok();
    let uid = w.uid("Deployment/<ns>/web");

    web(w, "replicas: 2, config: {greeting: ahoy}", "");
    crash_at(w, &proxy, "apply", "/deployments");
    assert_eq!(
        w.history("<ns>", "web"),
        ["1 deployed", "2 pending-upgrade"]
    );
    w.bctl("apply").ok();
    assert_eq!(
        w.history("<ns>", "web"),
        ["1 superseded", "2 failed", "3 deployed"]
    );
    assert_eq!(w.object("Deployment/<ns>/web")["spec"]["replicas"], 2);
    assert_eq!(w.uid("Deployment/<ns>/web"), uid);
}

on_both_helms!(what_only_a_killed_upgrade_made_goes_when_the_change_is_reverted);
fn what_only_a_killed_upgrade_made_goes_when_the_change_is_reverted(w: &World) {
    w.app_chart("web").template("extra.yaml", EXTRA);
    web(w, "", "");
    let proxy = w.proxy();
    w.bctl("apply").ok();

    web(
        w,
        "extra: true, replicas: 2, config: {greeting: ahoy, added: x}",
        "",
    );
    crash_at(w, &proxy, "apply", "/deployments");
    assert!(w.has("ServiceAccount/<ns>/extra"));
    web(w, "", "");
    w.bctl("apply").ok();
    assert!(!w.has("ServiceAccount/<ns>/extra"));
    assert_eq!(
        w.object("ConfigMap/<ns>/web")["data"],
        json!({"greeting": "hello"})
    );
    w.bctl("plan --detailed-exitcode").ok();
}

on_both_helms!(a_killed_uninstall_is_finished_or_undone_as_the_file_says);
fn a_killed_uninstall_is_finished_or_undone_as_the_file_says(w: &World) {
    w.config_chart("web");
    web(w, "", "");
    let proxy = w.proxy();
    w.bctl("apply").ok();
    let uid = w.uid("ConfigMap/<ns>/web");

    crash_at(w, &proxy, "destroy --yes", "/configmaps");
    assert_eq!(w.history("<ns>", "web"), ["1 uninstalling"]);
    w.bctl("apply").ok();
    assert_eq!(w.history("<ns>", "web").last().unwrap(), "2 deployed");
    assert_eq!(w.uid("ConfigMap/<ns>/web"), uid);

    w.addons("[]");
    crash_at(w, &proxy, "apply", "/configmaps");
    w.bctl("apply").ok();
    assert!(!w.has("ConfigMap/<ns>/web") && w.history("<ns>", "web").is_empty());
}

on_both_helms!(a_killed_rollback_is_recovered);
fn a_killed_rollback_is_recovered(w: &World) {
    w.config_chart("web");
    web(w, "", "");
    let proxy = w.proxy();
    w.bctl("apply").ok();
    web(w, "config: {greeting: ahoy}", "");
    w.bctl("apply").ok();

    crash_at(w, &proxy, "rollback web", "/configmaps");
    assert_eq!(
        w.history("<ns>", "web").last().unwrap(),
        "3 pending-rollback"
    );
    w.bctl("resume web").ok();
    w.bctl("apply").ok();
    assert_eq!(w.history("<ns>", "web").last().unwrap(), "4 deployed");
    assert_eq!(greeting(w, "web"), "ahoy");
}

on_both_helms!(a_move_that_was_killed_and_then_fails_is_restored);
fn a_move_that_was_killed_and_then_fails_is_restored(w: &World) {
    w.app_chart("web").template("token.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: '{{ randAlpha 16 }}'}}\n");
    web(w, "", "");
    let proxy = w.proxy();
    w.bctl("apply").ok();
    let token = w.object("Secret/<ns>/token")["data"].clone();

    web(w, "fail: ImagePullBackOff", "timeout: 3s");
    w.edit("blueprint.yaml", "<ns>", "<ns>-new");
    crash_at(w, &proxy, "apply", "<ns>-new/deployments");
    assert_eq!(w.history("<ns>", "web"), ["1 uninstalled"]);

    w.bctl("apply").fails().says("ImagePullBackOff");
    assert_eq!(w.history("<ns>", "web").last().unwrap(), "2 deployed");
    assert_eq!(w.object("Secret/<ns>/token")["data"], token);
    assert!(w.history("<ns>-new", "web").is_empty() && !w.has("ConfigMap/<ns>-new/web"));
}

on_both_helms!(someone_elses_live_helm_is_waited_for);
fn someone_elses_live_helm_is_waited_for(w: &World) {
    w.config_chart("web");
    web(w, "", "");
    let proxy = w.proxy();
    w.bctl("apply").ok();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let theirs = w
        .helm("upgrade web charts/web -n <ns> --set config.greeting=theirs")
        .spawn();
    held.wait();

    web(w, "", "timeout: 1s");
    w.bctl("apply").fails().says("may still be at work");
    assert_eq!(
        w.history("<ns>", "web"),
        ["1 deployed", "2 pending-upgrade"]
    );

    web(w, "", "");
    let mut ours = w.bctl("apply").spawn();
    ours.wait_until_it_says("someone else's Helm");
    held.let_through();
    theirs.wait().exited(0);
    ours.wait().exited(0);
    assert_eq!(
        w.history("<ns>", "web"),
        ["1 superseded", "2 superseded", "3 deployed"]
    );
    assert_eq!(greeting(w, "web"), "hello");
}

#[test]
fn someone_elses_long_dead_helm_is_recovered_from() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    web(&w, "", "");
    let proxy = w.proxy();
    w.bctl("apply").ok();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let theirs = w
        .helm("upgrade web charts/web -n <ns> --set config.greeting=theirs")
        .spawn();
    held.wait();
    drop((theirs, held));

    let record = "Secret/<ns>/sh.helm.release.v1.web.v2";
    w.write(
        "record",
        w.object(record)["data"]["release"].as_str().unwrap(),
    );
    let backdate = r#"base64 -d < record | base64 -d | gunzip | sed 's/"last_deployed":"2.../"last_deployed":"2001/' | gzip | base64 | tr -d '\n'"#;
    w.patch(
        record,
        json!({"stringData": {"release": w.sh(backdate).ok().stdout}}),
    );
    w.bctl("apply").ok();
    assert_eq!(
        w.history("<ns>", "web"),
        ["1 superseded", "2 failed", "3 deployed"]
    );
}
