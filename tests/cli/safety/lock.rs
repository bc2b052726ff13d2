//! One run at a time.

use super::*;

#[test]
fn five_applies_started_together_never_overlap_and_all_end_well() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    web(&w, "", "");
    w.wrap_helm(&w.expand(
        r#"
        case $1 in install|upgrade)
          mkdir <dir>/busy || touch <dir>/overlap
          "$HELM" "$@"; code=$?
          rmdir <dir>/busy; exit $code
        esac
        "#,
    ));
    let runs: Vec<_> = (0..5)
        .map(|run| {
            w.bctl(&format!("apply --set web.config.greeting=run{run}"))
                .spawn()
        })
        .collect();
    for run in runs {
        run.wait().exited(0);
    }
    assert!(!w.path("overlap").exists());
    assert_eq!(
        w.history("<ns>", "web"),
        [
            "1 superseded",
            "2 superseded",
            "3 superseded",
            "4 superseded",
            "5 deployed"
        ]
    );
    assert_eq!(w.leases(), [""; 0]);
}

#[test]
fn a_second_run_names_the_holder_and_a_dead_runs_lock_lapses() {
    let w = World::new(HELM_3);
    w.config_chart("web");
    web(&w, "", "");
    note_helm_pids(&w);
    let proxy = w.proxy();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let mut first = w.bctl("apply").spawn();
    held.wait();

    let holder = format!("pid {}", first.pid());
    w.bctl("apply --lock-timeout 0s")
        .fails()
        .says(&holder)
        .says("--lock-timeout");
    w.bctl("plan").ok();

    first.signal(Signal::KILL);
    wait_until_helm_is_dead(&w);
    drop(held);
    w.bctl("apply --lock-timeout 20s").ok().says(&holder);
    assert_eq!(greeting(&w, "web"), "hello");
}

#[test]
fn a_run_that_loses_its_lock_stops_with_its_helm() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    web(&w, "", "");
    note_helm_pids(&w);
    let proxy = w.proxy();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let run = w.bctl("apply").spawn();
    held.wait();

    let lease = format!("Lease/bctl-system/{}", w.leases()[0]);
    w.patch(&lease, json!({"spec": {"holderIdentity": "a rival"}}));
    run.wait().exited(1).says("lock was lost").says("a rival");
    wait_until_helm_is_dead(&w);
    assert_eq!(w.object(&lease)["spec"]["holderIdentity"], "a rival");
}

#[test]
fn a_slow_server_does_not_cost_a_run_its_lock() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    web(
        &w,
        "",
        "hooks: [{events: [preApply], command: sleep, args: ['16']}]",
    );
    let proxy = w.proxy();
    proxy.set_rule(|request| {
        match request.method == "PATCH" && request.path.contains("/leases/") {
            true => Handling::Delay(std::time::Duration::from_millis(4200)),
            false => Handling::Pass,
        }
    });
    w.bctl("apply").ok();
    assert_eq!(greeting(&w, "web"), "hello");
}

#[test]
fn an_addon_reads_its_records_only_when_its_turn_has_come() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    w.addons(
        &["a", "b", "c"]
            .map(|it| format!("- {{name: {it}, namespace: <ns>, chart: {{path: charts/web}}}}\n"))
            .concat(),
    );
    let proxy = w.proxy();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let run = w.bctl("apply --concurrency 1").spawn();
    held.wait();

    let requests = proxy.take_requests().join("\n");
    let has_read =
        ["a", "b", "c"].map(|it| requests.contains(&format!("owner%3Dhelm%2Cname%3D{it}")));
    assert_eq!(has_read.iter().filter(|it| **it).count(), 1, "{requests}");
    held.let_through();
    run.wait().exited(0);
}
