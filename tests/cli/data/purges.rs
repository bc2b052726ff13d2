//! A purge deletes what its plan listed, and only after all else went well.

use super::*;

const LEDGER: &str = "PersistentVolumeClaim/<ns>/ledger";

on_both_helms!(a_signal_or_a_failure_stops_the_purge);
fn a_signal_or_a_failure_stops_the_purge(w: &World) {
    w.config_chart("app")
        .template("claim.yaml", &claim("ledger").to_string());
    w.config_chart("slow").hook("pre-delete");
    let install = |hook: &str| {
        w.addons(&format!(
            "[{{name: app, namespace: <ns>, chart: {{path: charts/app}}}}, {{name: slow, namespace: <ns>, chart: {{path: charts/slow, values: {{{hook}}}}}}}]"
        ));
        w.bctl("apply").ok();
    };
    install("hookDelay: 1h");
    let stateful = Stateful::new(w, &[LEDGER]);
    let mut run = w.bctl("destroy --purge --yes").spawn();
    run.wait_until_it_says("app: removed");
    eventually("the hook runs", || !w.list("Pod", "<ns>", "").is_empty());
    run.signal(Signal::TERM);
    run.wait_until_it_says("stopping");
    w.kubectl("annotate pods --all -n <ns> sandbox.bctl.io/delay-")
        .ok();
    run.wait().exited(1);
    stateful.assert_intact();

    install("hookFail: Error");
    w.bctl("destroy --purge --yes")
        .fails()
        .says("kept PersistentVolumeClaim/ledger");
    stateful.assert_intact();
    w.helm("uninstall slow -n <ns> --no-hooks").ok();
    w.bctl("destroy --purge --yes").ok();
    assert!(!w.has(LEDGER));
}

on_both_helms!(an_addon_that_was_put_off_purges_nothing_that_the_plan_did_not_list);
fn an_addon_that_was_put_off_purges_nothing_that_the_plan_did_not_list(w: &World) {
    w.config_chart("settings");
    let ledger = format!(
        "{{{{ if eq .Values.mode \"hello\" }}}}\n{}\n{{{{ end }}}}",
        claim("ledger")
    );
    w.config_chart("app").template("claim.yaml", &ledger);
    w.addons(
        "
        - {name: settings, namespace: <ns>, chart: {path: charts/settings}}
        - name: app
          namespace: <ns>
          dependsOn: [settings]
          chart: {path: charts/app, valuesFrom: [{configMapKeyRef: {name: settings, key: greeting}, targetPath: mode}]}
        ",
    );
    w.bctl("apply").ok();
    let stateful = Stateful::new(w, &[LEDGER]);
    w.bctl("apply --purge --yes --set settings.config.greeting=bye")
        .ok()
        .says("kept PersistentVolumeClaim/ledger");
    stateful.assert_intact();
}

on_both_helms!(a_crd_is_purged_with_its_objects_counted_and_never_while_a_release_has_one);
fn a_crd_is_purged_with_its_objects_counted_and_never_while_a_release_has_one(w: &World) {
    chart_with(w, IN_CRDS, &widget_crd(&[]));
    one_addon(w, "", "");
    w.bctl("apply").ok();
    w.chart("theirs")
        .template("widget.yaml", &widget("theirs", json!({})).to_string());
    w.helm("install theirs charts/theirs -n <ns>").ok();
    w.bctl("destroy --yes --purge")
        .fails()
        .says("<ns>/theirs stays")
        .says("Widget/theirs");
    assert!(w.has("ConfigMap/<ns>/app"));
    w.helm("uninstall theirs -n <ns>").ok();

    let stateful = Stateful::widget(w);
    w.create_for(WIDGET, claim("ledger"));
    let plan = w.bctl("destroy --purge --dry-run -o json").ok();
    plan.says("takes 1 object along: <ns>/stateful")
        .says("ledger");
    let id = plan.json()["clusters"][0]["planId"].take();
    w.apply(&widget("newer", json!({})).to_string());
    w.bctl("destroy --yes --purge --expect")
        .arg(id.as_str().unwrap())
        .fails()
        .says("nothing was changed");

    let late = w.write("late.json", &widget("late", json!({})).to_string());
    w.provide(KUBECTL);
    w.wrap_helm(&format!(
        "[ $1 = uninstall ] && kubectl create -f {}",
        late.display()
    ));
    w.bctl("destroy --yes --purge").fails().says("Widget/late");
    stateful.assert_intact();
    w.bctl("purge app --yes").ok().says("takes 3 objects along");
    assert!(w.get(CRD).is_none() && !w.has(LEDGER));
}

on_both_helms!(a_claim_that_another_addon_mounts_is_not_purged);
fn a_claim_that_another_addon_mounts_is_not_purged(w: &World) {
    w.chart("app")
        .template("claim.yaml", &claim("ledger").to_string());
    one_addon(w, "", "");
    w.bctl("apply").ok();
    w.chart("reader").template(
        "pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {containers: [{name: a, image: a}], volumes: [{name: a, persistentVolumeClaim: {claimName: ledger}}]}}",
    );
    w.addons("- {name: reader, namespace: <ns>, wait: false, chart: {path: charts/reader}}");
    w.bctl("apply --purge").fails().says("<ns>/reader stays");
    w.bctl("apply").ok();
    w.bctl("purge app --yes").fails().says("<ns>/reader stays");
    assert!(w.has(LEDGER));
}
