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
    assert!(w.history("<ns>", "next").is_empty() && w.leases().is_empty());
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

on_both_helms!(a_signal_while_a_move_is_retried_brings_the_old_release_back);
fn a_signal_while_a_move_is_retried_brings_the_old_release_back(w: &World) {
    w.config_chart("web");
    web(w, "", "");
    w.bctl("apply").ok();
    w.edit("blueprint.yaml", "<ns>", "<ns>-new");
    w.wrap_helm("[ $1 = install ] && { echo 'Error: failed calling webhook \"w\"' >&2; exit 1; }");
    let mut run = w.bctl("apply").spawn();
    run.wait_until_it_says("trying again");
    run.signal(Signal::TERM);
    run.wait().exited(1).says("restored <ns>/web");
    assert_eq!(w.history("<ns>", "web").last().unwrap(), "2 deployed");
    assert_eq!(greeting(w, "web"), "hello");
}

on_both_helms!(ctrl_z_and_a_hangup_leave_the_run_going_with_its_lock);
fn ctrl_z_and_a_hangup_leave_the_run_going_with_its_lock(w: &World) {
    w.config_chart("web");
    web(w, "", "");
    let proxy = w.proxy();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let mut run = w.bctl("apply").spawn();
    held.wait();
    run.signal(Signal::HUP);
    run.signal(Signal::TSTP);
    run.wait_until_it_says("cannot be suspended");
    held.let_through();
    run.wait().exited(0);
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
}

#[test]
fn helm_is_dead_before_the_lock_of_a_run_that_stands_still_lapses() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    web(&w, "", "");
    note_helm_pids(&w);
    let proxy = w.proxy();
    let held = hold(&proxy, helm_writes("/configmaps"));
    let mut run = w.bctl("apply").spawn();
    held.wait();
    run.signal(Signal::STOP);
    // The second run's Helm fails unless the first one's is gone.
    let first = w.read("helm.pid");
    w.wrap_helm(&format!(
        "grep -qs '^State:.[^Z]' /proc/{}/status && exit 1",
        first.trim()
    ));
    w.bctl("apply --set web.config.greeting=ahoy").ok();
    drop(held);
    run.signal(Signal::CONT);
    run.wait().exited(1).says("lock was lost");
    assert_eq!(w.history("<ns>", "web"), ["1 failed", "2 deployed"]);
    assert_eq!(greeting(&w, "web"), "ahoy");
}
