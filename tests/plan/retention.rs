//! What stays in the cluster when it leaves a release.

use crate::world::*;

fn removed(objects: &[Value]) -> World {
    let mut w = World::new();
    w.chart("a", objects).addons(&["a"]).apply().addons(&[]);
    w
}

#[test]
fn data_and_its_passwords_are_kept_unless_purged() {
    let mut w = removed(&[
        config_map("c"),
        claim("v"),
        object("Secret", "s"),
        object("Namespace", "n"),
    ]);
    assert_eq!(
        effects(&w.plan()),
        [
            "Deleted ConfigMap/c",
            "Kept PersistentVolumeClaim/v",
            "Kept Secret/s",
            "Kept Namespace/n"
        ]
    );
    w.intent.purge = true;
    assert_eq!(
        effects(&w.plan())[1..],
        [
            "Purged PersistentVolumeClaim/v",
            "Purged Secret/s",
            "Kept Namespace/n"
        ]
    );
    assert_eq!(
        effects(&removed(&[object("Secret", "s")]).plan()),
        ["Deleted Secret/s"]
    );
}

#[test]
fn what_is_marked_or_is_another_releases_is_not_even_purged() {
    let mut w = removed(&[config_map("marked"), config_map("held")]);
    w.edit(
        "ConfigMap/marked",
        json!({"metadata": {"annotations": {KEEP: " Keep"}}}),
    );
    w.edit(
        "ConfigMap/held",
        ownership(&ReleaseName {
            namespace: DEFAULT.into(),
            name: "b".into(),
        }),
    );
    w.intent.purge = true;
    assert_eq!(
        effects(&w.plan()),
        ["Kept ConfigMap/marked", "LeftTo b ConfigMap/held"]
    );
}

fn owned_by(value: Value, kind: &str, name: &str) -> Value {
    let owner = with(
        object(kind, name),
        json!({"metadata": null, "name": name, "uid": format!("{kind}/{name}")}),
    );
    with(value, json!({"metadata": {"ownerReferences": [owner]}}))
}

#[test]
fn an_object_that_owns_a_claim_through_others_is_data() {
    let mut w = removed(&[widget_crd(&[]), object("Widget", "db")]);
    w.create(owned_by(config_map("between"), "Widget", "db"));
    w.create(owned_by(claim("v"), "ConfigMap", "between"));
    assert_eq!(
        effects(&w.plan())[1..],
        ["Kept Widget/db", "Kept PersistentVolumeClaim/v"]
    );
}

#[test]
fn a_stateful_set_goes_or_shrinks_without_its_claims() {
    let mut w = removed(&[stateful_set("db", 2)]);
    w.create(claim("data-db-0"));
    w.create(claim("data-db-1"));
    let kept = [
        "Kept PersistentVolumeClaim/data-db-0",
        "Kept PersistentVolumeClaim/data-db-1",
    ];
    assert_eq!(
        effects(&w.plan()),
        ["Deleted StatefulSet/db", kept[0], kept[1]]
    );
    w.chart("a", &[stateful_set("db", 1)]).addons(&["a"]);
    assert_eq!(effects(&w.plan()), ["Updated StatefulSet/db", kept[1]]);
}

#[test]
fn what_cannot_be_read_is_not_taken_for_absent() {
    let mut w = removed(&[config_map("c")]);
    w.live
        .values_mut()
        .for_each(|it| *it = Read::Unreadable("503".into()));
    w.assert_refused("cannot read ConfigMap/c: 503");
    w.releases.clear();
    assert_eq!(
        w.addons(&["a"]).plan().addons[0].notes,
        ["ConfigMap/c was not checked for an owner: 503"]
    );
}

#[test]
fn what_was_kept_is_taken_back_or_purged_later() {
    let mut w = removed(&[claim("v")]);
    w.releases.clear();
    let (_, live) = w.live.first_key_value().unwrap();
    let live = live.clone().known("").unwrap().unwrap();
    w.kept.push(KeptRecord {
        addon: "a".into(),
        namespace: DEFAULT.into(),
        objects: vec![KeptObject::new(&live, true)],
    });
    assert_eq!(
        w.addons(&["a"]).plan().addons[0]
            .new_release()
            .unwrap()
            .takes_back,
        [live.id]
    );
    (w.intent.removal, w.intent.purge) = (Removal::Kept, true);
    assert_eq!(effects(&w.plan()), ["Purged PersistentVolumeClaim/v"]);
    w.edit(
        "PersistentVolumeClaim/v",
        json!({"metadata": {"uid": "another"}}),
    );
    assert!(!w.plan().has_changes());
}

#[test]
fn the_safeguards_of_a_step_keep_more_than_its_plan_and_never_less() {
    let mut w = removed(&[
        config_map("plain"),
        config_map("gains"),
        config_map("loses"),
    ]);
    w.edit("ConfigMap/loses", KeepMark::Lasting.patch());
    let step = w.plan().removals.remove(0);
    w.edit("ConfigMap/loses", KeepMark::None.patch());
    w.create(owned_by(claim("v"), "ConfigMap", "gains"));
    let from = &step.old_releases()[0].payload.objects;
    let transition = Transition {
        release: &step.release,
        from,
        to: &[],
        approved: &step.changes,
        spared: &[],
    };
    let found = w.answer(|_, facts| safeguards(facts, transition)).unwrap();
    assert_eq!(
        Vec::from_iter(found.deleted.iter().map(|it| &it.id.name)),
        ["plain"]
    );
    assert_eq!(
        Vec::from_iter(found.kept.iter().map(|it| &it.id.name)),
        ["gains", "loses", "v"]
    );
}
