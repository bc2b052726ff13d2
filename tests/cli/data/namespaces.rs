//! `spec.namespaces`, and namespaces that charts bring.

use super::*;

const NAMESPACE: &str = "Namespace/<ns>";

on_both_helms!(listed_labels_and_annotations_stay_set_and_others_are_left_alone);
fn listed_labels_and_annotations_stay_set_and_others_are_left_alone(w: &World) {
    let metadata = || w.object(NAMESPACE)["metadata"].take();
    w.config_chart("app");
    w.blueprint(
        "
        namespaces:
          - {name: <ns>, labels: {tier: gold, trial: 'yes'}, annotations: {owner: sre}}
          - {name: <ns>-spare}
        components:
          addons:
            - {name: app, namespace: <ns>, chart: {path: charts/app}}
        ",
    );
    w.bctl("plan --detailed-exitcode").exits(2);
    assert!(!w.has(NAMESPACE));
    w.bctl("apply").ok();
    assert_eq!(metadata()["labels"]["trial"], "yes");
    assert!(w.has("Namespace/<ns>-spare"));
    w.bctl("plan --detailed-exitcode").ok();

    let by_hand = json!({"labels": {"tier": "tin", "team": "a"}, "annotations": {"owner": null}});
    w.patch(NAMESPACE, json!({"metadata": by_hand}));
    w.bctl("plan --detailed-exitcode").exits(2).says("<ns>");
    w.bctl("apply").ok();
    assert_eq!(metadata()["labels"]["tier"], "gold");
    assert_eq!(metadata()["labels"]["team"], "a");
    assert_eq!(metadata()["annotations"]["owner"], "sre");

    w.edit("blueprint.yaml", ", trial: 'yes'", "");
    w.bctl("apply").ok();
    assert_eq!(metadata()["labels"]["trial"], Value::Null);
    assert_eq!(w.history("<ns>", "app"), ["1 deployed"]);

    w.bctl("destroy --yes --purge").ok();
    assert!(w.has(NAMESPACE) && w.has("Namespace/<ns>-spare"));
}

on_both_helms!(a_chart_may_define_the_namespace_that_it_is_installed_in);
fn a_chart_may_define_the_namespace_that_it_is_installed_in(w: &World) {
    let own = "{apiVersion: v1, kind: Namespace, metadata: {name: <ns>, labels: {from: chart}}}";
    w.config_chart("app").template("namespace.yaml", own);
    one_addon(w, "", "");

    w.bctl("apply").ok();
    assert_eq!(w.object(NAMESPACE)["metadata"]["labels"]["from"], "chart");

    w.bctl("destroy --yes --purge").ok();
    assert!(w.has(NAMESPACE));
    assert!(!w.has("ConfigMap/<ns>/app"));
}
