//! Plain Helm against the sandbox, through the harness's repository and proxy.

use crate::support::*;

on_both_helms!(plain_helm_waits_runs_hooks_and_tests);
fn plain_helm_waits_runs_hooks_and_tests(w: &World) {
    let test_pod = "
        apiVersion: v1
        kind: Pod
        metadata: {name: check, annotations: {helm.sh/hook: test}}
        spec: {restartPolicy: Never, containers: [{name: check, image: example.test/check}]}
    ";
    let chart = w.app_chart("web").hook("pre-install");
    let repo = w.repository();
    repo.publish(&chart.template("test.yaml", test_pod));
    let proxy = w.proxy();

    w.helm("install app web --repo <repo> -n <ns> --create-namespace --wait")
        .ok();
    w.helm("test app -n <ns>").ok();

    assert_eq!(w.history("<ns>", "app"), ["1 deployed"]);
    assert_eq!(
        w.object("Deployment/<ns>/app")["status"]["readyReplicas"],
        1
    );
    assert_eq!(w.object("Job/<ns>/app-hook")["status"]["succeeded"], 1);
    assert_eq!(w.object("Pod/<ns>/check")["status"]["phase"], "Succeeded");
    assert_eq!(
        repo.take_requests(),
        ["GET /index.yaml", "GET /web-1.0.0.tgz"]
    );

    proxy.set_rule(|_| Handling::Refuse(403));
    w.helm("uninstall app -n <ns>").fails();
    proxy.set_rule(|_| Handling::Pass);
    w.helm("uninstall app -n <ns>").ok();
    eventually("the pods are gone", || {
        w.list("Pod", "<ns>", "app=app").is_empty()
    });
}
