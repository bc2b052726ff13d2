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
