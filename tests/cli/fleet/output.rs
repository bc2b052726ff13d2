//! What is printed for many clusters. Here they are entries that share a control plane.

use crate::support::*;

/// Each entry has `web` and `db` in a namespace of its own, with charts whose version a var gives.
fn entries(count: usize) -> World {
    let w = World::new(HELM_4);
    for version in ["1.0.0", "1.1.0"] {
        w.config_chart(&format!("v{version}")).version(version);
    }
    let clusters = String::from_iter((1..=count).map(|it| {
        format!("- {{name: c{it:02}, kubeContext: bctl-sandbox, labels: {{number: '{it}'}}}}\n")
    }));
    w.write("clusters.yaml", &clusters);
    w.blueprint(
        "
        clustersFrom: [clusters.yaml]
        vars: {version: 1.0.0, word: hello}
        components:
          addons:
            - name: web
              namespace: <ns>-${{ cluster.name }}
              chart: {path: 'charts/v${{ vars.version }}', values: {config: {greeting: '${{ vars.word }}'}}}
        ",
    );
    w
}

#[test]
fn status_is_a_grid_in_which_equal_clusters_share_a_column() {
    let w = entries(9);
    w.bctl("apply --all-clusters --parallel-clusters 4").ok();
    assert_snapshot("grid_of_equals", &w.bctl("status --all-clusters").ok());
    w.bctl("apply --cluster c01,c02 --var version=1.1.0").ok();
    w.patch(
        "ConfigMap/<ns>-c03/web",
        json!({"data": {"greeting": "edited"}}),
    );
    w.bctl("suspend web --cluster c04").ok();
    w.bctl("destroy --yes --cluster c05").ok();
    w.edit("clusters.yaml", "c06, ", "c06, uid: another, ");
    w.define("uid", w.uid("Namespace/kube-system"));
    assert_snapshot("grid", &w.bctl("status --all-clusters").fails());
    w.bctl("status --all-clusters -o markdown")
        .fails()
        .says("| Addon | c01 +1 | c03 | c04 | c05 | c07 +2 | Details |");
    w.bctl("status --all-clusters -v")
        .fails()
        .says("<id> → c09");
    assert_documented(&w.bctl("status --all-clusters -o json").fails().json());
}

#[test]
fn plans_show_equal_changes_once() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    w.write(
        "clusters.yaml",
        &String::from_iter(
            (1..=8).map(|it| format!("- {{name: c{it}, kubeContext: bctl-sandbox}}\n")),
        ),
    );
    w.blueprint(
        "
        clustersFrom: [clusters.yaml]
        components:
          addons:
            - name: web
              namespace: <ns>
              hooks: [{events: [preApply], command: echo, args: ['${{ cluster.name }}']}]
              chart: {path: charts/web}
            - name: extra
              namespace: <ns>
              enabled: ${{ cluster.name == 'c2' }}
              chart: {path: charts/web}
        ",
    );
    assert_snapshot("equal_changes", &w.bctl("plan --all-clusters").ok());
    w.bctl("plan --cluster c3")
        .ok()
        .says("preApply hook: echo c3");
    let comment = w.bctl("plan --all-clusters -o markdown").ok().stdout;
    assert_eq!(comment.matches("| web |").count(), 1, "{comment}");
    assert_eq!(
        comment
            .lines()
            .filter(|it| it.starts_with("PLAN_ID: "))
            .count(),
        8
    );
}
