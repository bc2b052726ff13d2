//! What must never be read as "no addons".

use crate::support::*;

on_both_helms!(each_fault_gives_a_clear_error_and_removes_nothing);
fn each_fault_gives_a_clear_error_and_removes_nothing(w: &World) {
    w.config_chart("app");
    w.addons("- {name: app, namespace: <ns>, chart: {path: charts/app}}");
    w.bctl("apply").ok();
    let nothing_is_removed = || {
        assert_eq!(w.history("<ns>", "app"), ["1 deployed"]);
        assert!(w.has("ConfigMap/<ns>/app"));
    };

    w.edit("blueprint.yaml", "addons:", "adons:");
    w.bctl("apply")
        .fails()
        .says("blueprint.yaml:7")
        .says("unknown field `adons`")
        .says("did you mean `addons`?");
    nothing_is_removed();

    w.write("blueprint.yaml", "");
    w.bctl("apply").fails().says("blueprint.yaml").says("empty");
    nothing_is_removed();

    // From here on the file asks for a removal, which the fault must prevent.
    w.addons("[]");
    w.bctl("apply").env("PATH", &w.dir).fails().says("PATH");
    nothing_is_removed();

    let proxy = w.proxy();
    proxy.set_rule(|request| match request.path.contains("/secrets") {
        true => Handling::Refuse(403),
        false => Handling::Pass,
    });
    w.bctl("apply").fails().says("refused by the test's proxy");
    nothing_is_removed();

    proxy.set_rule(|_| Handling::Drop);
    w.bctl("apply").fails().says(&proxy.url());
    nothing_is_removed();
}

on_both_helms!(the_servers_warnings_are_passed_on);
fn the_servers_warnings_are_passed_on(w: &World) {
    w.app_chart("app");
    w.blueprint(
        "
        namespaces: [{name: <ns>, labels: {pod-security.kubernetes.io/warn: restricted}}]
        components:
          addons: [{name: app, namespace: <ns>, chart: {path: charts/app}}]
        ",
    );
    let output = w.bctl("apply").ok();
    output.says("warning: app: would violate PodSecurity \"restricted:latest\"");
}
