//! What a plan refuses, and what it does only with `--yes`.

use crate::world::*;

#[test]
fn a_release_of_another_owner_needs_adopt() {
    let mut w = World::new();
    w.addons(&["a"]).apply();
    w.owner.blueprint = "other".into();
    w.assert_refused("belongs to blueprint `platform`");
    w.releases[0].latest.labels.clear();
    w.assert_refused("was not installed by bctl");
    w.intent.adopt = true;
    assert_eq!(actions(&w.plan()), ["a adopt"]);
    (w.intent.adopt, w.releases[0].latest.status) = (false, Status::Uninstalled);
    assert_eq!(actions(&w.plan()), ["a install"]);
}

#[test]
fn adopting_from_flux_is_warned_of() {
    let mut w = World::new();
    let labels = json!({"metadata": {"labels": {"helm.toolkit.fluxcd.io/name": "web"}}});
    w.chart("a", &[with(config_map("c"), labels)])
        .addons(&["a"])
        .apply();
    w.releases[0].latest.labels.clear();
    w.intent.adopt = true;
    assert!(w.plan().addons[0].notes[0].contains("suspend the HelmRelease `web`"));
}

#[test]
fn labels_of_a_newer_format_are_refused() {
    let mut w = World::new();
    w.addons(&["a"]).apply();
    w.releases[0]
        .latest
        .labels
        .insert("bctl.io/format".into(), "2".into());
    w.assert_refused("newer bctl");
}

#[test]
fn a_protected_release_is_neither_removed_nor_moved() {
    let mut w = World::new();
    w.addons(&["a, protect: true"]).apply();
    w.addons(&[]).assert_refused("is protected");
    w.addons(&["a, namespace: new"])
        .assert_refused("is protected");
}

#[test]
fn every_fault_is_reported_at_once() {
    let mut w = World::new();
    w.addons(&["safe, protect: true"])
        .apply()
        .addons(&["a", "b"]);
    w.broken.extend([("a", None), ("b", None)]);
    for fault in ["addon `a`", "addon `b`", "is protected"] {
        w.assert_refused(fault);
    }
}

#[test]
fn removing_all_of_several_releases_is_a_hazard_unless_the_file_says_so() {
    let mut w = World::new();
    w.addons(&["a", "b"]).apply();
    assert!(w.spec("components: null").plan().hazards[0].contains("may be cut off"));
    assert!(w.addons(&["c"]).plan().hazards[0].contains("shares no addon"));
    for addons in [&[][..], &["a"]] {
        let plan = w.addons(addons).plan();
        assert!(plan.hazards.is_empty() && plan.needs_confirmation());
    }
}

fn with_a_volume() -> World {
    let mut w = World::new();
    w.chart("db", &[claim("RELEASE")]).addons(&["db"]).apply();
    w
}

#[test]
fn starting_on_other_volumes_is_a_hazard() {
    let mut w = with_a_volume();
    assert!(w.addons(&["new, chart: {path: db}"]).plan().hazards[0].contains("`releaseName: db`"));
    assert!(
        w.addons(&["db, namespace: new"]).plan().hazards[0].contains("PersistentVolumeClaim/db")
    );
    assert!(
        w.chart("other", &[claim("x")])
            .addons(&["other"])
            .plan()
            .hazards
            .is_empty()
    );
}

#[test]
fn a_deferred_step_does_no_more_than_was_approved() {
    let mut w = with_a_volume();
    w.intent.purge = true;
    w.broken.insert("db", Some(Prerequisite::Object));
    w.chart("db", &[claim("other")])
        .addons(&["first", "db, dependsOn: [first]"]);
    let approved = w.plan().addons.remove(1);
    let Action::Deferred { from, .. } = &approved.action else {
        panic!("{approved:?}")
    };
    w.broken.clear();
    let again =
        |w: &World| w.answer(|goal, facts| decide_deferred(goal, facts, &approved, from, &[]));
    assert!(again(&w).unwrap_err().to_string().contains("pass --yes"));
    w.intent.accepts_hazards = true;
    let changes = again(&w).unwrap().changes;
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| &it.effect)),
        [&Effect::Created, &Effect::Kept]
    );
}

#[test]
fn an_object_that_exists_is_taken_only_from_whoever_lets_go() {
    let mut w = World::new();
    w.create(config_map("c"));
    w.chart("a", &[config_map("c")])
        .addons(&["a"])
        .assert_refused("belongs to no release");
    let gone = ReleaseName {
        namespace: DEFAULT.into(),
        name: "gone".into(),
    };
    w.edit("ConfigMap/c", ownership(&gone));
    w.assert_refused("was left by the release default/gone");
    w.edit("ConfigMap/c", KeepMark::Lasting.patch());
    assert_eq!(
        w.plan().addons[0].new_release().unwrap().adoptions[0].from,
        Some(gone)
    );

    w.apply().chart("b", &[config_map("c")]).addons(&["a", "b"]);
    w.intent.adopt = true;
    w.assert_refused("belongs to the release default/a");
    assert_eq!(
        effects(&w.chart("a", &[]).plan()),
        ["LeftTo b ConfigMap/c", "Adopted ConfigMap/c"]
    );
}

#[test]
fn two_addons_cannot_make_one_object() {
    let mut w = World::new();
    w.chart("a", &[config_map("c")])
        .addons(&["a", "b, chart: {path: a}"]);
    w.assert_refused("also made by the addon `a`");
}

#[test]
fn a_kind_that_no_crd_could_add_is_refused_and_another_is_waited_for() {
    let mut w = World::new();
    w.chart("a", &[object("Configmap", "c")])
        .addons(&["a"])
        .assert_refused("it serves ConfigMap in v1");
    assert!(
        w.chart("a", &[object("Widget", "w")]).plan().addons[0].notes[0]
            .contains("apply waits for it")
    );
}

#[test]
fn what_helm_would_refuse_midway_is_refused_first() {
    let mut w = World::new();
    w.helm = "v3.19.0";
    w.addons(&["a, serverSide: true"])
        .assert_refused("needs Helm 4");
    w.oversize = Some(2 << 20);
    w.addons(&["a"]).assert_refused("about 2048 KiB");
}

#[test]
fn a_purge_is_refused_while_a_release_that_stays_needs_it() {
    let mut w = with_a_volume();
    w.chart(
        "user",
        &[with(config_map("c"), json!({"spec": {"claimName": "db"}}))],
    );
    w.addons(&["db", "user"]).apply().intent.purge = true;
    w.addons(&["user"])
        .assert_refused("the release default/user stays, and uses it");

    let mut w = World::new();
    w.chart("operator", &[widget_crd(&[])])
        .chart("user", &[object("Widget", "w")]);
    w.addons(&["operator", "user"]).apply().intent.purge = true;
    w.addons(&["user"])
        .assert_refused("stays, and has Widget/w");
}

#[test]
fn destroying_a_dependency_alone_is_warned_of() {
    let mut w = World::new();
    w.addons(&["a", "b, dependsOn: [a]"]).apply();
    (w.intent.removal, w.intent.selection.only) = (Removal::Everything, vec!["a".into()]);
    assert_eq!(w.plan().removals[0].notes, ["`b` depends on it, and stays"]);
}
