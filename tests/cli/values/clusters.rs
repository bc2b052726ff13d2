//! One blueprint on two control planes.

use super::*;

#[test]
fn a_fleet_is_applied_cluster_by_cluster() {
    let (w, west) = (World::new(HELM_4), World::private(HELM_4));
    w.use_clusters(&[("east", &w), ("west", &west)]);
    w.define("uid", west.uid("Namespace/kube-system"));
    w.config_chart("web");
    w.blueprint(
        "
        vars: {release: 1}
        clusters:
          - {name: staging, kubeContext: east, labels: {env: staging}, vars: {size: small}}
          - {name: prod, kubeContext: west, uid: <uid>, labels: {env: prod}, vars: {size: large}}
        components:
          addons:
            - name: web
              namespace: <ns>
              chart:
                path: charts/web
                values:
                  config:
                    greeting: ${{ cluster.name }} ${{ vars.size }} ${{ vars.release }}
        ",
    );
    let greetings = || {
        let name = w.expand("ConfigMap/<ns>/web");
        json!([&w, &west].map(|plane| {
            plane
                .get(&name)
                .map(|mut found| found["data"]["greeting"].take())
        }))
    };

    w.bctl("apply").fails().says("--all-clusters");
    assert_eq!(greetings(), json!([null, null]));

    w.bctl("apply --cluster-selector env=prod").ok();
    assert_eq!(greetings(), json!([null, "prod large 1"]));

    w.bctl("apply --all-clusters --var release=2").ok();
    assert_eq!(greetings(), json!(["staging small 2", "prod large 2"]));

    // Each upgrade waits until the other has begun, so this ends only if they run together.
    w.wrap_helm(
        r#"case " $* " in *" upgrade "*) touch "<dir>/began.$$"
           until [ "$(ls <dir>/began.* | wc -l)" -ge 2 ] || [ ! -d <dir> ]; do sleep 0.05; done;; esac"#,
    );
    w.bctl("apply --all-clusters --parallel-clusters 2 --var release=3")
        .ok();
    let settled = json!(["staging small 3", "prod large 3"]);
    assert_eq!(greetings(), settled);
    w.bctl("plan --all-clusters --var release=3 --detailed-exitcode")
        .ok();

    w.edit("blueprint.yaml", "kubeContext: west", "kubeContext: east");
    for command in ["apply", "plan", "destroy --yes"] {
        w.bctl(&format!("{command} --cluster prod"))
            .fails()
            .says("<uid>");
    }
    assert_eq!(greetings(), settled);
    w.edit("blueprint.yaml", "east, uid", "west, uid");

    w.edit(
        "blueprint.yaml",
        "size: small",
        "size: \"${{ fail('staging is broken') }}\"",
    );
    w.bctl("apply --all-clusters --var release=4")
        .fails()
        .says("staging is broken");
    assert_eq!(greetings(), settled);
}

on_both_helms!(the_context_of_another_entry_is_refused);
fn the_context_of_another_entry_is_refused(w: &World) {
    w.use_contexts(&["staging", "prod", "spare"]);
    w.config_chart("web");
    w.blueprint(
        "
        varsFrom: [{configMapKeyRef: {name: vars, namespace: <ns>}, optional: true}]
        clusters:
          - {name: staging, kubeContext: staging}
          - {name: prod, kubeContext: prod}
          - {name: canary, kubeContext: prod}
          - {name: loose}
        components:
          addons:
            - name: web
              namespace: <ns>
              releaseName: ${{ cluster.name }}
              chart: {path: charts/web}
        ",
    );
    let refused = |command: &str, cluster: &str| {
        w.bctl(&format!("{command} --cluster {cluster} --context prod"))
            .fails()
            .says(&format!("cluster entry `prod`, not of `{cluster}`"))
            .says("--cluster prod");
    };
    for cluster in ["staging", "loose"] {
        refused("apply", cluster);
        assert!(!w.has(&format!("ConfigMap/<ns>/{cluster}")));
    }

    w.bctl("apply --cluster staging --context spare").ok();
    w.bctl("apply --cluster canary --context prod").ok();
    assert!(w.has("ConfigMap/<ns>/staging") && w.has("ConfigMap/<ns>/canary"));

    let commands = "plan, status, destroy --yes, suspend web, resume web, rollback web, disown web, \
        template, images, values web, graph, outdated";
    for command in commands.split(", ") {
        refused(command, "staging");
    }
    w.bctl("lock --context prod")
        .fails()
        .says("not of `staging`");
    for command in ["apply", "suspend web"] {
        w.bctl(&format!("{command} --all-clusters --context staging"))
            .fails()
            .says("--context names one cluster");
    }
    w.bctl("plan --cluster staging --context staging --detailed-exitcode")
        .ok()
        .never_says("suspended");
}
