//! Changes that would fail only because of how they are sent.

use super::*;

on_both_helms!(
    fields_that_the_server_filled_in_give_way,
    a_value_set_by_hand_gives_way_in_the_same_rollout,
    the_last_of_a_repeated_name_wins,
    a_dropped_api_version_is_no_obstacle,
    force_leaves_claims_and_jobs_alone,
    a_hook_may_have_a_generated_name,
    adoption_shows_what_the_live_object_loses,
);

const SITE: &str = "Deployment/<ns>/site";

fn fields_that_the_server_filled_in_give_way(w: &World) {
    let (site, db) = (
        workload("Deployment", "site"),
        workload("StatefulSet", "db"),
    );
    apply(w, &[&site, &db], "");
    let before = [w.uid(SITE), w.uid("StatefulSet/<ns>/db")];
    let changed = [
        &with(&site, json!({"spec": {"strategy": {"type": "Recreate"}}})),
        &with(
            &db,
            json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}),
        ),
    ];
    apply(w, &changed, "");
    assert_eq!(
        w.object(SITE)["spec"]["strategy"],
        json!({"type": "Recreate"})
    );
    assert_eq!(
        w.object("StatefulSet/<ns>/db")["spec"]["updateStrategy"],
        json!({"type": "OnDelete"})
    );

    w.patch(
        SITE,
        json!({"spec": {"strategy": {"type": "RollingUpdate"}}}),
    );
    apply(w, &changed, "").says("repaired");
    assert_eq!(
        w.object(SITE)["spec"]["strategy"],
        json!({"type": "Recreate"})
    );
    assert_eq!([w.uid(SITE), w.uid("StatefulSet/<ns>/db")], before);
}

fn a_value_set_by_hand_gives_way_in_the_same_rollout(w: &World) {
    let site = workload("Deployment", "site");
    apply(
        w,
        &[&with_container(
            &site,
            json!({"env": [{"name": "OWN", "value": "chart"}]}),
        )],
        "",
    );
    w.kubectl("set env deploy/site -n <ns> OWN=hand ADDED=hand OTHER=hand")
        .ok();
    let generation = w.object(SITE)["metadata"]["generation"].as_u64().unwrap();

    let from_pod = |name| json!({"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}});
    let changed = with_container(&site, json!({"env": [from_pod("OWN"), from_pod("ADDED")]}));
    web(w, &[&changed], "");
    w.bctl("plan")
        .ok()
        .says("containers[main].env[ADDED].value");
    apply(w, &[&changed], "");
    assert_eq!(
        container(w, SITE)["env"],
        json!([from_pod("OWN"), from_pod("ADDED"), {"name": "OTHER", "value": "hand"}])
    );
    assert_eq!(w.object(SITE)["metadata"]["generation"], generation + 1);
}

fn the_last_of_a_repeated_name_wins(w: &World) {
    let site = |env: &[(&str, &str)], ports: Value| {
        let env = Value::from_iter(
            env.iter()
                .map(|(name, value)| json!({"name": name, "value": value})),
        );
        with_container(
            &workload("Deployment", "site"),
            json!({"env": env, "ports": ports}),
        )
    };
    let values = || {
        Vec::from_iter(
            container(w, SITE)["env"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["value"].clone()),
        )
    };
    for mode in ["mine", "other"] {
        apply(
            w,
            &[&site(
                &[("MODE", "stock"), ("A", "a"), ("MODE", mode)],
                Value::Null,
            )],
            "",
        );
        assert_eq!(values(), ["a", mode]);
    }
    // Here the earlier items count too.
    let ports =
        json!([{"name": "web", "containerPort": 80}, {"name": "metrics", "containerPort": 80}]);
    for suffix in ["$(MODE):x", "$(MODE):y"] {
        apply(
            w,
            &[&site(
                &[("MODE", "stock"), ("A", "a"), ("MODE", suffix)],
                ports.clone(),
            )],
            "",
        );
        assert_eq!(values(), ["stock", "a", suffix]);
        assert_eq!(container(w, SITE)["ports"].as_array().unwrap().len(), 2);
    }
}

fn a_dropped_api_version_is_no_obstacle(w: &World) {
    let new = widget_crd(&["size"]);
    let mut old = new.clone();
    old["spec"]["versions"] = json!([
        new["spec"]["versions"][0],
        with(
            &new["spec"]["versions"][0],
            json!({"name": "v1alpha1", "storage": false})
        )
    ]);
    for (name, is_in_chart) in [("own", true), ("theirs", false)] {
        let [alpha, stable] = [("v1alpha1", "S"), ("v1", "L")].map(|(version, size)| {
            with(
                &widget(name, json!({"size": size})),
                json!({"apiVersion": format!("<id>.test/{version}")}),
            )
        });
        let apply = |crd: &Value, widget: &Value| {
            web(w, &[widget], "");
            match is_in_chart {
                true => {
                    drop(chart_of(w, "web", &[widget]).file("crds/widget.yaml", &crd.to_string()))
                }
                false => w.apply(&crd.to_string()),
            }
            let is_served = || {
                w.request(http::Method::GET, "/apis/<id>.test/v1alpha1", None)
                    .0
                    == 200
            };
            eventually("its versions are served", || {
                is_in_chart || is_served() == (*crd == old)
            });
            w.bctl("apply").ok();
            w.object(&format!("Widget.<id>.test/<ns>/{name}"))
        };
        let (before, after) = (apply(&old, &alpha), apply(&new, &stable));
        assert_eq!(
            [&after["metadata"]["uid"], &after["spec"]["size"]],
            [&before["metadata"]["uid"], &json!("L")]
        );
        assert_settled(w, "");
    }
}

fn force_leaves_claims_and_jobs_alone(w: &World) {
    let name = "PersistentVolumeClaim/<ns>/uploads";
    apply(
        w,
        &[&config_map("1"), &claim(json!({})), &job("job:1")],
        "force: true",
    );
    let bound = w.wait_for(name, |it| it["status"]["phase"] == "Bound");
    let seed = w.uid("Job/<ns>/seed");
    for (value, options) in [("2", "force: true"), ("3", "force: true"), ("4", "")] {
        let labelled = with(
            &claim(json!({})),
            json!({"metadata": {"labels": {value: "x"}}}),
        );
        apply(w, &[&config_map(value), &labelled, &job("job:1")], options);
        let mut live = w.object(name);
        assert_eq!(
            live["metadata"]["labels"].take(),
            json!({"app.kubernetes.io/managed-by": "Helm", value: "x"})
        );
        assert_eq!(
            [
                &live["spec"],
                &live["metadata"]["uid"],
                &live["metadata"]["finalizers"]
            ],
            [
                &bound["spec"],
                &bound["metadata"]["uid"],
                &bound["metadata"]["finalizers"]
            ]
        );
    }
    w.bctl("rollback web").ok();
    assert_eq!(w.uid("Job/<ns>/seed"), seed);

    web(w, &[], "force: true, serverSide: true");
    w.bctl("validate")
        .fails()
        .says("`force: true` beside `serverSide: true`")
        .says("blueprint.yaml:8");
}

fn a_hook_may_have_a_generated_name(w: &World) {
    for image in ["job:1", "job:2"] {
        let hook = as_hook(
            &with(
                &job(image),
                json!({"metadata": {"name": null, "generateName": "migrate-"}}),
            ),
            "pre-install,pre-upgrade",
        );
        apply(w, &[&config_map(image), &hook], "");
    }
    assert_eq!(uids(w, "Job", "").len(), 2);
}

fn adoption_shows_what_the_live_object_loses(w: &World) {
    let site = with(
        &workload("Deployment", "site"),
        json!({"metadata": {"namespace": "<ns>"}, "spec": {"replicas": 1, "strategy": {"type": "Recreate"}}}),
    );
    w.apply(
        &with(
            &with_container(&site, json!({"image": "by-hand"})),
            json!({"spec": {"replicas": 5, "strategy": null}}),
        )
        .to_string(),
    );
    let before = w.uid(SITE);
    web(w, &[&site], "");
    w.bctl("plan --adopt")
        .ok()
        .says("takes over Deployment/site")
        .says("-   replicas: 5")
        .says("image: by-hand")
        .never_says("is created");
    w.bctl("apply --adopt").ok();
    assert_eq!(
        (w.uid(SITE), w.object(SITE)["spec"]["replicas"].take()),
        (before, json!(1))
    );
    assert_settled(w, "");
}
