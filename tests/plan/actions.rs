//! Which action a release gets, and why.

use bctl::blueprint::Options;
use bctl::observe::Drift;

use crate::world::*;

fn installed(addon: &str) -> World {
    let mut w = World::new();
    w.chart("a", &[config_map("RELEASE")])
        .addons(&[addon])
        .apply();
    w
}

fn reasons(w: &World) -> (ActionKind, Vec<Reason>) {
    let step = w.plan().addons.remove(0);
    (step.kind(), step.reasons)
}

const UNCHANGED: (ActionKind, Vec<Reason>) = (ActionKind::Unchanged, Vec::new());

#[test]
fn a_plan_is_owned_and_the_same_facts_give_the_same_one() {
    let w = installed("a");
    let plan = w.plan();
    let id = std::thread::spawn(move || plan.id.to_string());
    assert!(w.plan().id.is(&id.join().unwrap()));
}

#[test]
fn an_unchanged_addon_is_not_rendered() {
    let mut w = installed("a");
    w.broken.insert("a", None);
    assert_eq!(reasons(&w), UNCHANGED);
    w.intent.rerender = true;
    w.assert_refused("addon `a`: broken");
}

#[test]
fn each_changed_input_is_named() {
    let patch = "postRenderers: [{kustomize: {patches: [{target: {}, patch: {data: {a: b}}}]}}]";
    for (fields, reason) in [
        ("chart: {path: a, values: {x: 1}}", Reason::Values),
        (patch, Reason::Patches),
        ("force: true", Reason::Options),
    ] {
        let mut w = installed("a");
        w.addons(&[&format!("a, {fields}")]);
        assert_eq!(reasons(&w), (ActionKind::Upgrade, vec![reason]));
    }
    let mut w = installed("a");
    w.chart("a", &[]);
    assert_eq!(reasons(&w), (ActionKind::Upgrade, vec![Reason::Chart]));
}

#[test]
fn labels_are_trusted_only_on_the_deployed_revision_that_bctl_made() {
    let mut w = installed("a");
    w.releases[0].latest.labels.remove("bctl.io/revision");
    assert_eq!(reasons(&w), UNCHANGED);
    w.broken.insert("a", None);
    w.assert_refused("broken");
    w.broken.clear();
    w.releases[0].latest.status = Status::Uninstalled;
    assert_eq!(
        reasons(&w),
        (ActionKind::Install, vec![Reason::NotInstalled])
    );

    let mut w = installed("a");
    w.releases[0].latest.status = Status::Failed;
    assert_eq!(
        reasons(&w),
        (
            ActionKind::Install,
            vec![Reason::Unfinished(Status::Failed)]
        )
    );
}

#[test]
fn new_apis_make_only_a_chart_that_reads_them_render() {
    let mut w = World::new();
    w.chart_with("a", "range .Capabilities.APIVersions", &[], &[])
        .chart_with("c", ".Capabilities.KubeVersion", &[], &[])
        .addons(&["a", "b", "c"])
        .apply();
    w.create(widget_crd(&[]));
    w.broken.extend([("b", None), ("c", None)]);
    assert_eq!(
        actions(&w.plan()),
        ["a unchanged", "b unchanged", "c unchanged"]
    );
    w.broken.insert("a", None);
    w.assert_refused("addon `a`: broken");
}

const HOW_TO_WAIT: [&str; 6] = [
    "timeout: 1h",
    "wait: false",
    "waitFor: [{kind: Job, name: j}]",
    "onFailure: keep",
    "test: true",
    "historyMax: 3",
];

#[test]
fn options_that_say_how_to_wait_make_no_revision() {
    for option in HOW_TO_WAIT {
        let addon = format!("a, {option}");
        assert_eq!(
            reasons(installed("a").addons(&[&addon])),
            UNCHANGED,
            "{option}"
        );
        assert_eq!(
            reasons(installed(&addon).addons(&["a"])),
            UNCHANGED,
            "{option}"
        );
    }
}

#[test]
fn nor_do_they_where_the_stored_digest_covers_them() {
    let mut w = installed("a");
    let (latest, old) = (
        &mut w.releases[0].latest,
        Options {
            history_max: Some(7),
            ..Options::default()
        },
    );
    let digest = latest
        .revision_labels()
        .unwrap()
        .salt
        .digest(old.fingerprint());
    latest
        .labels
        .insert("bctl.io/options".into(), digest.to_string());
    for option in HOW_TO_WAIT.into_iter().chain(["historyMax: 7"]) {
        assert_eq!(
            reasons(w.addons(&[&format!("a, {option}")])),
            UNCHANGED,
            "{option}"
        );
    }
    for options in [
        "historyMax: 7, force: true",
        "historyMax: 8, chartHooks: false",
    ] {
        let upgrade = (ActionKind::Upgrade, vec![Reason::Options]);
        assert_eq!(
            reasons(w.addons(&[&format!("a, {options}")])),
            upgrade,
            "{options}"
        );
    }
}

#[test]
fn a_repair_goes_before_a_relabel_and_that_before_a_wait() {
    let mut w = installed("a");
    w.releases[0].latest.labels.remove("bctl.io/ready");
    assert_eq!(
        reasons(&w),
        (ActionKind::Wait, vec![Reason::NeverSeenReady])
    );
    w.addons(&["a, protect: true"]);
    assert_eq!(
        reasons(&w),
        (ActionKind::Relabel, vec![Reason::Protect(true)])
    );
    w.drift.drift.push(Drift::new(
        &ObjectId::of(&config_map("a")).unwrap(),
        Vec::new(),
    ));
    assert_eq!(reasons(&w), (ActionKind::Repair, vec![Reason::Drift]));
    w.addons(&["a, drift: report"]);
    assert_eq!(reasons(&w).0, ActionKind::Wait);
}

#[test]
fn a_suspended_release_is_left_alone_even_when_it_leaves_the_file() {
    let mut w = installed("a");
    w.releases[0]
        .latest
        .labels
        .insert("bctl.io/suspended".into(), "true".into());
    for addons in [&["a, force: true"][..], &["a, namespace: other"], &[]] {
        assert_eq!(actions(&w.addons(addons).plan()), ["a suspended"]);
    }
}

#[test]
fn only_the_owners_releases_move_or_go() {
    let mut w = World::new();
    w.owner.cluster = "staging".into();
    w.addons(&["moved, namespace: staging", "theirs"]).apply();
    w.owner.cluster = DEFAULT.into();
    w.addons(&["moved", "gone", "former"]).apply();
    w.addons(&[
        "moved, namespace: new",
        "renamed, releaseName: former, chart: {path: former}",
    ]);
    assert_eq!(
        actions(&w.plan()),
        ["moved move", "renamed relabel", "gone remove"]
    );
    w.intent.removal = Removal::Nothing;
    assert_eq!(actions(&w.plan())[2], "gone keep");
}

#[test]
fn an_install_that_reuses_a_removed_releases_objects_is_a_move() {
    let mut w = World::new();
    w.chart("a", &[config_map("fixed"), stateful_set("fixed", 0)])
        .addons(&["a"])
        .apply();
    let plan = w.addons(&["b, chart: {path: a}"]).plan();
    assert_eq!(actions(&plan), ["b move"]);
    let handed_over = &plan.addons[0].new_release().unwrap().handed_over;
    assert_eq!(
        Vec::from_iter(handed_over.iter().map(ToString::to_string)),
        ["ConfigMap/fixed"]
    );
}
