//! A bad link and a restarting server.

use super::*;

const TWO: &str = "
    - {name: web, namespace: <ns>, chart: {path: charts/web}}
    - {name: next, namespace: <ns>, chart: {path: charts/web}, dependsOn: [web]}
";

on_both_helms!(dropped_refused_and_delayed_requests_lose_nothing);
fn dropped_refused_and_delayed_requests_lose_nothing(w: &World) {
    w.config_chart("web").template(
        "claim.yaml",
        &super::kills::CLAIM.replace("name: data", "name: '{{ .Release.Name }}'"),
    );
    w.addons(TWO);
    let proxy = w.proxy();
    let random = Mutex::new(fastrand::Rng::with_seed(7));
    proxy.set_rule(move |_| match random.lock().unwrap().u8(..40) {
        0 => Handling::Drop,
        1 => Handling::DropReply,
        2 => Handling::Overload(429),
        3 => Handling::Overload(503),
        4..8 => Handling::Delay(std::time::Duration::from_millis(100)),
        _ => Handling::Pass,
    });
    w.bctl("apply").ok();
    let claim = w.uid("PersistentVolumeClaim/<ns>/next");
    w.bctl("apply --set next.config.greeting=ahoy").ok();
    assert_eq!(greeting(w, "next"), "ahoy");
    w.bctl("destroy --yes").ok();
    assert!(!w.has("ConfigMap/<ns>/web") && !w.has("ConfigMap/<ns>/next"));
    assert_eq!(w.uid("PersistentVolumeClaim/<ns>/next"), claim);
}

#[test]
fn an_api_server_that_restarts_in_mid_run_loses_nothing() {
    let w = World::private(HELM_4);
    w.config_chart("web");
    w.addons(TWO);
    let proxy = w.proxy();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let run = w.bctl("apply").spawn();
    held.wait();
    std::thread::scope(|scope| {
        scope.spawn(|| w.plane().restart_api_server());
        drop(held);
    });
    // A restart that outlasts the lock stops the run, and then the next one finishes.
    let first = run.wait();
    if first.code != Some(0) {
        first.says("lock was lost");
        w.bctl("apply").ok();
    }
    assert_eq!(
        (greeting(&w, "web"), greeting(&w, "next")),
        (json!("hello"), json!("hello"))
    );
    w.bctl("plan --detailed-exitcode").ok();
}
