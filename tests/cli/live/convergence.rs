//! A corrected blueprint always converges.

use super::*;

on_both_helms!(
    a_failed_hooks_leftover_does_not_block_the_next_try,
    a_stuck_stateful_set_pod_is_replaced,
    what_a_failed_revision_added_is_gone_before_the_wait,
    a_retry_runs_only_the_hooks_that_have_not_succeeded,
);

fn a_failed_hooks_leftover_does_not_block_the_next_try(w: &World) {
    w.config_chart("web").hook("pre-install,pre-upgrade");
    w.edit(
        "charts/web/templates/hook.yaml",
        "helm.sh/hook:",
        "helm.sh/hook-delete-policy: hook-succeeded\n    helm.sh/hook:",
    );
    for greeting in ["installed", "upgraded"] {
        web(w, "hookFail: Error", "");
        w.bctl("apply").fails();
        assert!(w.has("Job/<ns>/web-hook"));
        apply(w, &format!("config: {{greeting: {greeting}}}"), "");
        assert_eq!(data(w)["greeting"], greeting);
    }
    assert_settled(w);
}

fn a_stuck_stateful_set_pod_is_replaced(w: &World) {
    w.app_chart("web");
    let template = "charts/web/templates/deployment.yaml";
    w.edit(template, "kind: Deployment", "kind: StatefulSet");
    w.edit(
        template,
        "strategy: {rollingUpdate: {maxUnavailable: 0}}",
        "",
    );
    // After a bad install, and after a bad upgrade.
    for image in ["a", "b"] {
        web(w, "fail: ImagePullBackOff, image: bad", "");
        w.bctl("apply --no-wait").ok();
        w.wait_for("Pod/<ns>/web-0", |it| {
            it["spec"]["containers"][0]["image"] == "bad"
        });
        apply(w, &format!("image: {image}"), "").says("replacing Pod/web-0");
        assert_eq!(
            w.object("Pod/<ns>/web-0")["spec"]["containers"][0]["image"],
            image
        );
    }
    assert_settled(w);
}

fn what_a_failed_revision_added_is_gone_before_the_wait(w: &World) {
    let extra =
        "{{ if .Values.extra }}{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}{{ end }}";
    w.app_chart("web")
        .template("extra.yaml", extra)
        .hook("post-upgrade");
    apply(w, "", "");
    web(
        w,
        "extra: true, hookFail: Error",
        "onFailure: keep, wait: false",
    );
    w.bctl("apply").fails();
    assert!(w.has("ConfigMap/<ns>/extra"));
    web(w, "fail: ImagePullBackOff", "");
    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("waiting for Deployment/web");
    assert!(!w.has("ConfigMap/<ns>/extra"));
    w.kubectl("-n <ns> annotate pods -l app sandbox.bctl.io/fail-")
        .ok();
    run.wait().exited(0);
}

fn a_retry_runs_only_the_hooks_that_have_not_succeeded(w: &World) {
    let chart = w.config_chart("web").hook("pre-upgrade");
    let later = w
        .read("charts/web/templates/hook.yaml")
        .replace("-hook", "-later");
    chart.template("later.yaml", &later);
    apply(w, "", "historyMax: 2");
    let proxy = w.proxy();
    let refusals = std::sync::atomic::AtomicUsize::new(0);
    proxy.set_rule(move |it| {
        let is_later_hook = it.method != "GET"
            && String::from_utf8_lossy(&it.body).contains(r#""name":"web-later""#);
        let is_config_map = it.method == "PATCH" && it.path.contains("/configmaps/web");
        let is_refused = is_later_hook
            || (is_config_map && refusals.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 3);
        if is_helms(it) && is_refused {
            Handling::Overload(503)
        } else {
            Handling::Pass
        }
    });
    apply(w, "config: {greeting: ahoy}", "historyMax: 2").says("trying again");
    assert_eq!(data(w)["greeting"], "ahoy");
    eventually("the later hook has its event", || runs(w, "web-later") > 0);
    assert_eq!([runs(w, "web-hook"), runs(w, "web-later")], [1, 1]);
    let history = w.history("<ns>", "web");
    assert_eq!((history.len(), &*history[0]), (2, "1 superseded"));
}
