//! Ctrl-C and SIGTERM.

use super::*;

const CHAIN: &str = "
    - {name: web, namespace: <ns>, chart: {path: charts/web}}
    - {name: next, namespace: <ns>, chart: {path: charts/web}, dependsOn: [web]}
";

on_both_helms!(a_signal_winds_helm_up_starts_nothing_and_frees_the_lock);
fn a_signal_winds_helm_up_starts_nothing_and_frees_the_lock(w: &World) {
    w.config_chart("web");
    w.addons(CHAIN);
    let proxy = w.proxy();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let mut run = w.bctl("apply").spawn();
    held.wait();

    run.signal(if w.is_helm_4() {
        Signal::INT
    } else {
        Signal::TERM
    });
    run.wait().exited(1).says("interrupted");
    drop(held);
    assert_eq!(w.history("<ns>", "web"), ["1 failed"]);
    assert!(w.history("<ns>", "next").is_empty() && leases(w).is_empty());
    w.bctl("apply --lock-timeout 0s").ok();
    assert_eq!(w.history("<ns>", "next"), ["1 deployed"]);
}

#[test]
fn a_second_signal_stops_at_once_and_takes_helm_along() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    w.addons(CHAIN);
    w.bctl("apply").ok();
    note_helm_pids(&w);
    let proxy = w.proxy();
    let held = hold(&proxy, helm_writes("/configmaps"));
    // An uninstall is never told to stop, so only the second signal can end this run.
    let mut run = w.bctl("destroy --yes").spawn();
    held.wait();

    run.signal(Signal::INT);
    run.wait_until_it_says("second signal");
    run.signal(Signal::INT);
    run.wait().exited(1);
    wait_until_helm_is_dead(&w);
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
}

#[test]
fn a_signal_in_mid_move_still_installs_the_new_release() {
    let w = World::new(HELM_3);
    w.config_chart("web");
    web(&w, "", "");
    let proxy = w.proxy();
    w.bctl("apply").ok();
    w.edit("blueprint.yaml", "<ns>", "<ns>-new");
    let held = hold(&proxy, helm_writes("/configmaps"));
    let mut run = w.bctl("apply").spawn();
    held.wait();

    run.signal(Signal::TERM);
    run.wait_until_it_says("stopping");
    held.let_through();
    run.wait();
    assert_eq!(w.history("<ns>-new", "web"), ["1 deployed"]);
}
