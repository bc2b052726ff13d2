//! Which live values outlast an upgrade, and which the plan says that it overwrites.

use super::*;

on_both_helms!(
    an_autoscalers_replicas_outlast_upgrades_and_rollbacks,
    a_chart_hands_its_replicas_over_to_a_new_autoscaler,
    replicas_are_read_after_a_slow_hook,
    a_controller_keeps_its_field_until_the_chart_changes_it,
    ignored_and_filled_fields_keep_their_live_values,
    a_grown_claim_stays_grown,
    the_plan_shows_what_an_upgrade_overwrites_and_who_set_it,
);

const AUTOSCALER: &str = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: <ns>}, \
    spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}";

fn scale(w: &World, replicas: u8) {
    w.patch_as(
        "kube-controller-manager",
        &format!("{DEPLOYMENT}/scale"),
        json!({"spec": {"replicas": replicas}}),
    );
}

fn replicas(w: &World) -> Value {
    w.object(DEPLOYMENT)["spec"]["replicas"].take()
}

fn an_autoscalers_replicas_outlast_upgrades_and_rollbacks(w: &World) {
    w.app_chart("web");
    apply(w, "", "");
    w.apply(AUTOSCALER);
    scale(w, 3);
    let mut watch = w
        .kubectl("-n <ns> get deployment web --watch -o jsonpath={.spec.replicas}")
        .spawn();
    watch.wait_until_it_says("3");
    apply(w, "image: b, replicas: 2", "").says("spec.replicas is left to its autoscaler");
    assert_eq!(container(w)["image"], "b");
    w.bctl("plan --detailed-exitcode --rerender").ok();
    w.bctl("rollback web").ok();
    assert_eq!(container(w)["image"], "example.test/app:1.0");
    assert_eq!(watch.output().stdout.trim_matches('3'), "");

    w.bctl("resume web").ok();
    apply(w, "replicas: 0", "");
    assert_eq!(replicas(w), 0);
    apply(w, "", "");
    scale(w, 3);
    w.delete("HorizontalPodAutoscaler/<ns>/web");
    w.bctl("apply").ok();
    assert_eq!(replicas(w), 1);
}

fn a_chart_hands_its_replicas_over_to_a_new_autoscaler(w: &World) {
    let chart = w.app_chart("web");
    apply(w, "replicas: 3", "");
    chart.template("autoscaler.yaml", AUTOSCALER);
    w.edit(
        "charts/web/templates/deployment.yaml",
        "replicas: {{ .Values.replicas }}",
        "",
    );
    for image in ["a", "b"] {
        apply(w, &format!("image: {image}"), "");
        assert_eq!(replicas(w), 3);
    }
    w.kubectl("-n <ns> set image deployment/web app=hotfix")
        .ok();
    w.bctl("apply").ok();
    assert_eq!(
        (replicas(w), container(w)["image"].take()),
        (json!(3), json!("b"))
    );
    assert_settled(w);
}

fn replicas_are_read_after_a_slow_hook(w: &World) {
    w.app_chart("web")
        .hook("pre-upgrade")
        .template("autoscaler.yaml", AUTOSCALER);
    apply(w, "", "");
    web(w, "hookDelay: 1h", "");
    let run = w.bctl("apply").spawn();
    eventually("the hook runs", || {
        !w.list("Pod", "<ns>", "job-name").is_empty()
    });
    scale(w, 2);
    w.kubectl("-n <ns> annotate pods -l job-name sandbox.bctl.io/delay-")
        .ok();
    run.wait().exited(0);
    assert_eq!(replicas(w), 2);
}

fn a_controller_keeps_its_field_until_the_chart_changes_it(w: &World) {
    w.config_chart("web");
    let control = || {
        w.patch_as(
            "mode-controller",
            CONFIG_MAP,
            json!({"data": {"mode": "closed"}}),
        )
    };
    apply(w, "config: {mode: open}", "");
    control();
    assert_settled(w).says("ConfigMap/web: data.mode is left to mode-controller");
    for greeting in ["ahoy", "moin"] {
        apply(
            w,
            &format!("config: {{mode: open, greeting: {greeting}}}"),
            "",
        );
        assert_eq!(data(w), json!({"mode": "closed", "greeting": greeting}));
    }
    // The release still knows the chart's own value.
    apply(w, "config: {mode: open, greeting: moin}", "drift: enforce");
    assert_eq!(data(w)["mode"], "open");
    control();
    web(w, "config: {mode: audit}", "");
    w.bctl("plan")
        .ok()
        .says(r#"data.mode is "closed""#)
        .says("set by mode-controller");
    w.bctl("apply").ok();
    assert_eq!(data(w)["mode"], "audit");
    assert_settled(w);
}

fn ignored_and_filled_fields_keep_their_live_values(w: &World) {
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: web, labels: {v: '{{ .Values.config.greeting }}'}}, rules: []}";
    w.config_chart("web").template("role.yaml", role);
    let (ignore, rules) = (
        "ignoreDrift: [{paths: [/data/zones, /data/untouched]}]",
        json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]),
    );
    apply(
        w,
        "config: {zones: stock, untouched: one, token: ''}",
        ignore,
    );
    w.patch(
        CONFIG_MAP,
        json!({"data": {"zones": "edited", "token": "filled"}}),
    );
    w.patch(
        "Role/<ns>/web",
        json!({"rules": rules, "metadata": {"labels": {"v": "spoilt"}}}),
    );
    w.bctl("apply").ok().says("metadata.labels.v");
    apply(
        w,
        "config: {zones: other, untouched: two, token: '', greeting: ahoy}",
        ignore,
    )
    .says("data.zones is left as set");
    assert_eq!(
        data(w),
        json!({"zones": "edited", "untouched": "two", "token": "filled", "greeting": "ahoy"})
    );
    assert_eq!(w.object("Role/<ns>/web")["rules"], rules);
    assert_settled(w);
}

fn a_grown_claim_stays_grown(w: &World) {
    w.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: <id>}, provisioner: a.test/disk, allowVolumeExpansion: true}");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: <id>, \
        accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size | default \"1Gi\" }} }}}}";
    w.config_chart("web").template("claim.yaml", claim);
    let name = "PersistentVolumeClaim/<ns>/data";
    let size = || w.object(name)["spec"]["resources"]["requests"]["storage"].take();
    apply(w, "", "");
    w.wait_for(name, |it| it["status"]["phase"] == "Bound");
    w.patch(
        name,
        json!({"spec": {"resources": {"requests": {"storage": "5Gi"}}}}),
    );
    assert_settled(w);
    apply(w, "size: 2Gi", "");
    assert_eq!(size(), "5Gi");
    w.bctl("destroy --yes").ok();
    w.bctl("apply").ok();
    assert_eq!(size(), "5Gi");
    apply(w, "size: 6Gi", "");
    assert_eq!(size(), "6Gi");
}

fn the_plan_shows_what_an_upgrade_overwrites_and_who_set_it(w: &World) {
    w.app_chart("web");
    apply(w, "", "drift: report");
    assert_settled(w);
    w.kubectl("-n <ns> set image deployment/web app=hotfix:7")
        .ok();
    let plan = w.bctl("plan --detailed-exitcode").exits(2);
    plan.says("(set by kubectl-set at 20")
        .says("drift is only reported");
    w.bctl("apply").ok();
    assert_eq!(container(w)["image"], "hotfix:7");

    // The chart is about to set a key that was added by hand.
    w.patch(CONFIG_MAP, json!({"data": {"extra": "by-hand"}}));
    web(w, "config: {extra: chart}", "drift: ignore");
    w.bctl("plan")
        .ok()
        .says("hotfix:7")
        .says("by-hand")
        .never_says("only reported");
    w.bctl("apply").ok();
    assert_eq!(container(w)["image"], "example.test/app:1.0");
}

on_both_helms!(a_rollback_leaves_the_fields_of_ignore_drift);
fn a_rollback_leaves_the_fields_of_ignore_drift(w: &World) {
    w.config_chart("web");
    let ignore = "ignoreDrift: [{paths: [/data/zones]}]";
    apply(w, "config: {zones: first, greeting: one}", ignore);
    apply(w, "config: {zones: second, greeting: two}", ignore);
    w.patch(CONFIG_MAP, json!({"data": {"zones": "edited"}}));
    w.bctl("rollback web").ok();
    assert_eq!(data(w), json!({"zones": "edited", "greeting": "one"}));

    web(w, "", "timeout: '${{ vars.broken }}'");
    w.bctl("rollback web --revision 2")
        .ok()
        .says("`ignoreDrift`");
    assert_eq!(data(w)["greeting"], "two");
}
