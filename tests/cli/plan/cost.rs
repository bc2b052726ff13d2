//! What a run renders and reads, counted and never timed.

use std::collections::BTreeSet;

use crate::support::*;

/// The releases that `helm template` was run for.
fn rendered(spy: &HelmSpy) -> Vec<String> {
    let calls = spy.take();
    let names = calls
        .iter()
        .filter_map(|it| it.strip_prefix("template ")?.split(' ').next());
    let mut names = Vec::from_iter(names.map(String::from));
    names.sort();
    names
}

/// Five clusters, of which `c0` is `prod`.
fn fleet(w: &World, addons: &str) {
    let cluster = |at| json!({"name": format!("c{at}"), "kubeContext": "bctl-sandbox", "labels": {"env": if at == 0 { "prod" } else { "dev" }}});
    w.blueprint(&format!(
        "clusters: {}\ncomponents:\n  addons:\n{}",
        Value::from_iter((0..5).map(cluster)),
        indent(addons, 4)
    ));
}

fn greetings(output: &Output<'_>, release: &str) -> Vec<Value> {
    let documents = output
        .documents()
        .into_iter()
        .filter(|it| it["metadata"]["name"] == release);
    documents.map(|it| it["data"]["greeting"].clone()).collect()
}

on_both_helms!(offline: clusters_share_a_rendering_only_if_all_its_inputs_are_equal);
fn clusters_share_a_rendering_only_if_all_its_inputs_are_equal(w: &World) {
    w.config_chart("web");
    w.chart("placed").template("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: placed}, data: {greeting: {{ .Release.Namespace }} }}");
    fleet(
        w,
        "
        - {name: same, chart: {path: charts/web}}
        - {name: valued, chart: {path: charts/web, values: {config: {greeting: '${{ cluster.labels.env }}'}}}}
        - {name: placed, namespace: '${{ cluster.labels.env }}', chart: {path: charts/placed}}
        - name: patched
          chart: {path: charts/web}
          postRenderers:
            - kustomize:
                patches: [{target: {}, patch: [{op: add, path: /data/greeting, value: '${{ cluster.labels.env }}'}]}]
        ",
    );
    let spy = w.spy_on_helm();
    let output = w.bctl("template --all-clusters").ok();
    assert_eq!(
        rendered(&spy),
        [
            "patched", "patched", "placed", "placed", "same", "valued", "valued"
        ]
    );
    assert_eq!(greetings(&output, "same"), ["hello"; 5]);
    for release in ["valued", "placed", "patched"] {
        assert_eq!(
            greetings(&output, release),
            ["prod", "dev", "dev", "dev", "dev"]
        );
    }

    w.commit();
    w.edit(
        "blueprint.yaml",
        "same, chart: {",
        "same, chart: {values: {config: {greeting: new}}, ",
    );
    w.bctl("review --base HEAD --all-clusters")
        .ok()
        .says("greeting: new");
    assert_eq!(rendered(&spy), ["same", "same"]);
}

on_both_helms!(no_two_clusters_get_the_same_generated_password);
fn no_two_clusters_get_the_same_generated_password(w: &World) {
    w.config_chart("web").values("").template(
        "configmap.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {greeting: {{ tpl (.Files.Get \"password\") . }} }}", ).file("password", "{{ .Values.given | default (randAlpha 20) }}");
    fleet(
        w,
        "
        - {name: random, namespace: <ns>, chart: {path: charts/web}}
        - {name: given, namespace: <ns>, chart: {path: charts/web, values: {given: mine}}}
        ",
    );
    let spy = w.spy_on_helm();
    let output = w.bctl("template --all-clusters").ok();
    let passwords = greetings(&output, "random");
    assert_eq!(
        BTreeSet::from_iter(passwords.iter().map(Value::to_string)).len(),
        5
    );
    assert_eq!(greetings(&output, "given"), ["mine"; 5]);
    assert_eq!(rendered(&spy)[..3], ["given", "given", "random"]);

    w.edit(
        "blueprint.yaml",
        "random, namespace: <ns>",
        "random, namespace: '<ns>-${{ cluster.name }}'",
    );
    w.bctl("apply --all-clusters --only random").ok();
    let applied =
        (0..5).map(|it| w.object(&format!("ConfigMap/<ns>-c{it}/random"))["data"].to_string());
    assert_eq!(BTreeSet::from_iter(applied).len(), 5);
}

on_both_helms!(private: a_new_crd_renders_only_the_charts_that_may_ask_about_it);
fn a_new_crd_renders_only_the_charts_that_may_ask_about_it(w: &World) {
    let questions = [
        (
            "asks",
            r#".Capabilities.APIVersions.Has "<id>.test/v1/Widget""#,
        ),
        ("other", r#".Capabilities.APIVersions.Has "other.test/v1""#),
        (
            "removed",
            r#".Capabilities.APIVersions.Has "policy/v1beta1""#,
        ),
        ("version", ".Capabilities.KubeVersion.Major"),
        ("walks", "len .Capabilities.APIVersions"),
    ];
    let addon = |(name, question): (&str, &str)| {
        let map = format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{answer: '{{{{ {question} }}}}'}}}}"
        );
        w.chart(name).template("map.yaml", &map);
        format!("- {{name: {name}, namespace: <ns>, chart: {{path: charts/{name}}}}}\n")
    };
    w.addons(&questions.map(addon).concat());
    w.bctl("apply").ok();
    let answer = |name: &str| w.object(&format!("ConfigMap/<ns>/{name}"))["data"]["answer"].take();
    assert_eq!(["asks", "removed"].map(answer), ["false"; 2]);

    w.apply(&widget_crd(&[]).to_string());
    eventually("the kind is served", || {
        w.kubectl("api-resources").run().stdout.contains("Widget")
    });
    let spy = w.spy_on_helm();
    w.bctl("apply").ok().says("2 upgraded");
    assert_eq!(
        BTreeSet::from_iter(rendered(&spy)),
        ["asks", "walks"].map(String::from).into()
    );
    assert_eq!(["asks", "removed"].map(answer), ["true", "false"]);
    w.bctl("plan --detailed-exitcode").ok();
    assert_eq!(spy.take(), [""; 0]);
    w.bctl("plan --rerender --detailed-exitcode").ok();
}

on_both_helms!(a_chart_is_rendered_again_only_if_it_may_be_random);
fn a_chart_is_rendered_again_only_if_it_may_be_random(w: &World) {
    let pod = "
        apiVersion: v1
        kind: Pod
        metadata:
          name: test-{{ randAlpha 5 | lower }}
          annotations:
            \"helm.sh/hook\": test
        spec: {restartPolicy: Never, containers: [{name: a, image: a}]}
    ";
    w.config_chart("plain");
    w.config_chart("tested").template("tests/pod.yaml", pod);
    w.config_chart("random").template(
        "tests/secret.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: {{ randAlpha 9 }} }}",
    );
    let addon = |it| {
        format!(
            "- {{name: {it}, namespace: <ns>, chart: {{path: charts/{it}, values: {{config: {{greeting: old}}}}}}}}\n"
        )
    };
    w.addons(&["plain", "tested", "random"].map(addon).concat());
    w.bctl("apply").ok();
    w.edit("blueprint.yaml", "greeting: old", "greeting: new");
    let (spy, password) = (w.spy_on_helm(), w.object("Secret/<ns>/a")["data"].take());
    for command in ["plan", "apply"] {
        w.bctl(command).ok();
        assert_eq!(rendered(&spy), ["plain", "random", "random", "tested"]);
    }
    assert_eq!(w.object("Secret/<ns>/a")["data"], password);
    w.bctl("plan --rerender --detailed-exitcode").ok();
}

#[test]
fn live_values_are_read_once_it_is_the_addons_turn() {
    let w = &World::new(HELM_4);
    w.app_chart("web");
    let addon = |it| {
        format!(
            "- {{name: {it}, namespace: <ns>, ignoreDrift: [{{paths: [/spec/replicas]}}], chart: {{path: charts/web}}}}\n"
        )
    };
    w.addons(&["first", "second"].map(addon).concat());
    w.bctl("apply").ok();
    w.provide(KUBECTL);
    // Whichever goes first scales the other, which has long been ready to go.
    w.wrap_helm(&w.expand(
        r#"if [ $1 = upgrade ] && mkdir <dir>/once; then sleep 1; [ $2 = first ] && other=second || other=first; kubectl -n <ns> scale deploy/$other --replicas 3 >&2; fi"#,
    ));
    w.bctl("apply --concurrency 1 --set first.config.greeting=a --set second.config.greeting=a")
        .ok();
    let replicas = ["first", "second"].map(|it| {
        w.object(&format!("Deployment/<ns>/{it}"))["spec"]["replicas"]
            .as_u64()
            .unwrap()
    });
    assert_eq!(replicas.iter().sum::<u64>(), 4);
}

/// Four addons of one ConfigMap each.
fn four_addons(w: &World) {
    w.config_chart("web");
    w.addons(&String::from_iter((0..4).map(|it| {
        format!("- {{name: web{it}, namespace: <ns>, chart: {{path: charts/web}}}}\n")
    })));
    w.bctl("apply").ok();
}

#[test]
fn other_peoples_objects_are_not_read_and_hide_no_drift() {
    let w = &World::new(HELM_4);
    four_addons(w);
    for number in 0..100 {
        let metadata = json!({"name": format!("other{number}"), "namespace": "<ns>", "labels": {"app.kubernetes.io/managed-by": "Helm"}});
        w.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": "x".repeat(100_000)}}).to_string());
    }
    w.patch(
        "ConfigMap/<ns>/web3",
        json!({"data": {"greeting": "edited"}}),
    );
    let proxy = w.proxy();
    w.bctl("plan").ok().says("1 to repair").says("3 unchanged");
    assert!(proxy.take_bytes_sent() < 100 * 50_000);
    let lists = Vec::from_iter(
        proxy
            .take_requests()
            .into_iter()
            .filter(|it| it.contains("/configmaps?")),
    );
    assert!(
        matches!(&lists[..], [only] if only.ends_with("limit=16")),
        "{lists:?}"
    );
    // A list that was cut short says nothing of what is absent.
    w.bctl("destroy --yes").ok();
    assert!(!w.has("ConfigMap/<ns>/web3"));
}

#[test]
fn a_wait_watches_and_polls_only_where_it_may_not() {
    for may_watch in [true, false] {
        let w = &World::new(HELM_4);
        w.config_chart("web");
        w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
        w.bctl("apply").ok();
        let finalize = |it: Value| {
            w.patch(
                "ConfigMap/<ns>/web",
                json!({"metadata": {"finalizers": it}}),
            )
        };
        finalize(json!(["example.test/slow"]));
        let proxy = w.proxy();
        proxy.set_rule(move |it| {
            if may_watch || !it.path.contains("watch=true") {
                Handling::Pass
            } else {
                Handling::Refuse(403)
            }
        });
        let mut run = w.bctl("destroy --yes").spawn();
        run.wait_until_it_says("to be deleted");
        proxy.take_requests();
        std::thread::sleep(std::time::Duration::from_secs(3));
        let reads = proxy
            .take_requests()
            .into_iter()
            .filter(|it| it.ends_with("/configmaps/web"));
        assert_eq!(reads.count() <= 1, may_watch);
        finalize(Value::Null);
        run.wait().exited(0);
    }
}
