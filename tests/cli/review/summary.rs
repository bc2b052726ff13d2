//! A plan leads with its meaning.

use super::*;
use crate::check::as_hook;

on_both_helms!(a_plan_and_a_review_say_what_an_upgrade_means);

fn a_plan_and_a_review_say_what_an_upgrade_means(w: &World) {
    let (site, still) = (
        workload("Deployment", "site"),
        workload("Deployment", "still"),
    );
    let claim = crate::check::claim(json!({}));
    web(w, &[], "wait: false");
    chart_of(
        w,
        "web",
        &[&site, &still, &job("job:1"), &config_map("1"), &claim],
    )
    .describe(json!({"appVersion": "3.1.0"}));
    w.bctl("apply").ok();
    w.commit();

    let hook = with(
        &as_hook(&job("migrate:1"), "pre-upgrade"),
        json!({"metadata": {"name": "migrate"}}),
    );
    let never = with(
        &as_hook(&job("job:2"), "pre-install"),
        json!({"metadata": {"name": "never"}}),
    );
    let objects = [
        &with_container(&site, json!({"image": "app:2"})),
        &with(&still, json!({"spec": {"replicas": 2}})),
        &job("job:2"),
        &service(json!({})),
        &hook,
        &never,
    ];
    chart_of(w, "web", &objects)
        .describe(json!({"version": "2.0.0", "appVersion": "3.0.0", "deprecated": true}));

    let planned = summary(w, "plan");
    assert_eq!(
        [&planned["versionStep"], &planned["appVersionStep"]],
        ["major", "downgrade"]
    );
    assert_eq!(planned["deprecated"], true);
    assert_eq!(
        planned["images"],
        json!([{"old": "app:1", "new": "app:2"}, {"old": "job:1", "new": "job:2"}, {"old": null, "new": "migrate:1"}])
    );
    assert_eq!(each(&planned["restarts"], "name"), ["site"]);
    assert_eq!(each(&planned["hooks"], "name"), ["migrate"]);
    let counts = items(&planned["counts"]).map(|it| {
        format!(
            "{} {} {}",
            text(&it["effect"]),
            it["count"],
            text(&it["kind"])
        )
    });
    assert_eq!(
        std::collections::BTreeSet::from_iter(counts),
        [
            "create 1 Service",
            "update 2 Deployment",
            "recreate 1 Job",
            "delete 1 ConfigMap",
            "keep 1 PersistentVolumeClaim"
        ]
        .map(String::from)
        .into()
    );
    assert_eq!(summary(w, "review"), planned);

    for command in [
        "plan --summary",
        "review --summary",
        "plan --summary -o markdown",
    ] {
        w.bctl(command)
            .ok()
            .says("MAJOR STEP")
            .says("app 3.1.0 → 3.0.0 (downgrade)")
            .says("the chart is deprecated")
            .says("image app:1 → app:2")
            .says("restarts Deployment/site")
            .says("Job/migrate (pre-upgrade)")
            .says("creates 1 Service")
            .says("recreates Job/seed")
            .says("ConfigMap/settings")
            .says("PersistentVolumeClaim/uploads")
            .never_says("replicas");
    }
    let whole = w.bctl("plan").ok().stdout;
    assert!(whole.find("image app:1 → app:2").unwrap() < whole.find("replicas").unwrap());
}

#[test]
fn only_what_widens_is_a_risk() {
    let w = &World::offline(HELM_4);
    let rule = |resources: &[&str], verbs: &[&str]| json!({"apiGroups": [""], "resources": resources, "verbs": verbs});
    let host = json!({"spec": {"template": {"spec": {"hostNetwork": true}}}});
    let agent = with(&workload("DaemonSet", "agent"), host);
    let risks = |objects: &[&Value]| {
        web(w, objects, "");
        let risks = summary(w, "review")["risks"].take();
        Vec::from_iter(items(&risks).map(|it| {
            format!(
                "{} {} {}",
                text(&it["risk"]),
                text(&it["name"]),
                it["details"]
            )
        }))
    };
    web(
        w,
        &[
            &role(json!([rule(&["pods", "events"], &["*"])])),
            &agent,
            &service(json!({})),
            &widget_crd(&["size", "colour"]),
        ],
        "",
    );
    w.commit();

    let internal =
        json!({"metadata": {"annotations": {"networking.gke.io/load-balancer-type": "Internal"}}});
    let harmless = [
        &role(json!([
            rule(&["events"], &["get"]),
            rule(&["pods"], &["list"])
        ])),
        &with_container(&agent, json!({"image": "app:2"})),
        &with(&service(json!({"type": "LoadBalancer"})), internal),
        &widget_crd(&["size", "colour", "shape"]),
    ];
    assert_eq!(risks(&harmless), [""; 0]);

    let mounts = json!({"spec": {"template": {"spec": {"volumes": [{"name": "root", "hostPath": {"path": "/"}}]}}}});
    let hooks = json!({"webhooks": [{"name": "gate.example.test"}]});
    let risky = [
        &role(json!([rule(&["pods", "secrets"], &["get", "list"])])),
        &with_container(
            &with(&agent, mounts),
            json!({"securityContext": {"privileged": true}}),
        ),
        &service(json!({"type": "LoadBalancer"})),
        &widget_crd(&["size"]),
        &object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "gate",
            hooks,
        ),
        &object(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            "fence",
            json!({"spec": {"podSelector": {}}}),
        ),
    ];
    let found = risks(&risky);
    assert_eq!(
        found[..5],
        [
            r#"rbac reader ["secrets (get list)"]"#,
            r#"host-access agent ["privileged","hostPath /"]"#,
            r#"webhook gate ["gate.example.test"]"#,
            r#"network-policy fence ["ingress"]"#,
            r#"public-service door ["LoadBalancer"]"#,
        ]
    );
    assert!(
        found[5].starts_with("dropped-fields") && found[5].contains("spec.colour"),
        "{found:?}"
    );
    w.bctl("review --summary")
        .ok()
        .says("RBAC widens: Role/reader: secrets (get list)")
        .says("becomes public: Service/door");

    let mut unserved = widget_crd(&["size", "colour"]);
    unserved["spec"]["versions"][0]["served"] = false.into();
    assert!(risks(&[&unserved])[0].ends_with(r#"["v1"]"#));
}

#[test]
fn change_notes_are_those_of_the_versions_in_between() {
    let w = &World::new(HELM_4);
    let repository = w.repository();
    for (version, changes) in [
        ("1.0.0", "- Released already"),
        ("1.1.0", "- Skipped over\n- \"Pings @everyone <b>\""),
        ("2.0.0", "- {kind: Removed, description: The old port}"),
        ("2.1.0", "- Yet to come"),
    ] {
        let about = json!({"version": version, "annotations": {"artifacthub.io/changes": changes}});
        repository.publish(&w.config_chart("web").describe(about));
    }
    w.addons("- {name: web, namespace: <ns>, chart: {name: web, repo: '<repo>', version: 1.0.0}}");
    w.bctl("apply").ok().never_says("Released already");
    w.edit("blueprint.yaml", "1.0.0", "2.0.0");

    let notes = summary(w, "plan")["changeNotes"].take();
    assert_eq!(each(&notes, "version"), ["2.0.0", "1.1.0", "1.1.0"]);
    w.bctl("plan")
        .ok()
        .says("2.0.0 removed: The old port")
        .says("1.1.0: Skipped over");
    w.bctl("plan -o markdown")
        .ok()
        .says("Skipped over")
        .never_says("<b>")
        .never_says(" @everyone");
}

#[test]
fn a_summary_shows_no_secret() {
    let w = &World::new(HELM_4);
    w.app_chart("web");
    w.addons("- {name: web, namespace: <ns>, wait: false, chart: {path: charts/web, values: {image: 'app:${{ env(\"TAG\") }}'}}}");
    w.bctl("apply")
        .env("TAG", "Kq7walrus")
        .ok()
        .never_says("Kq7walrus");
    for format in ["text", "json", "markdown"] {
        let plan = w
            .bctl(&format!("plan --summary -o {format}"))
            .env("TAG", "Zx9heron")
            .ok();
        plan.says("hidden")
            .never_says("Kq7walrus")
            .never_says("Zx9heron");
    }
}
