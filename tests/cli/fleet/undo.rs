//! `apply --atomic` and `rollback --run`.

use super::{applied, greeting, runs};
use crate::support::*;

const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";

/// `base` and `app` are installed. The file upgrades both, and adds `db` between them, with a CRD and a volume.
fn pending_change(w: &World, more: &str) {
    w.config_chart("web");
    w.config_chart("db")
        .template("claim.yaml", CLAIM)
        .file("crds/widgets.yaml", &widget_crd(&[]).to_string());
    let addon = |name: &str, chart: &str, word: &str, needs: &str| {
        format!(
            "- {{name: {name}, namespace: <ns>, dependsOn: [{needs}], chart: {{path: charts/{chart}, values: {{config: {{greeting: {word}}}}}}}}}\n"
        )
    };
    w.addons(&(addon("base", "web", "old", "") + &addon("app", "web", "old", "base")));
    w.bctl("apply").ok();
    w.addons(
        &[
            addon("base", "web", "new", ""),
            addon("db", "db", "new", "base"),
            addon("app", "web", "new", "db"),
            more.into(),
        ]
        .concat(),
    );
}

fn greetings(w: &World) -> Value {
    json!(["base", "db", "app"].map(|it| greeting(w, it)))
}

/// `VERB RELEASE` of each rollback and uninstall.
fn ways_back(spy: &HelmSpy) -> Vec<String> {
    let calls = spy
        .take()
        .into_iter()
        .map(|it| Vec::from_iter(it.split(' ').take(2)).join(" "));
    calls
        .filter(|it| it.starts_with("rollback") || it.starts_with("uninstall"))
        .collect()
}

on_both_helms!(an_atomic_run_that_fails_is_undone_dependants_first);
fn an_atomic_run_that_fails_is_undone_dependants_first(w: &World) {
    pending_change(
        w,
        "- {name: last, namespace: <ns>, dependsOn: [app], chart: {path: charts/web}, hooks: [{events: [postApply], command: test, args: [-e, fixed]}]}",
    );
    let spy = w.spy_on_helm();
    let failed = w.bctl("apply --atomic -o json").fails();
    let document = failed.json();
    assert_documented(&document);
    assert_eq!(
        ways_back(&spy),
        [
            "uninstall last",
            "rollback app",
            "uninstall db",
            "rollback base"
        ]
    );
    assert_eq!(
        (greetings(w), greeting(w, "last")),
        (json!(["old", null, "old"]), Value::Null)
    );
    assert!(w.has("PersistentVolumeClaim/<ns>/data") && w.has("CRD/widgets.<id>.test"));
    let undo = &document["clusters"][0]["undo"];
    assert_eq!(
        undo["warnings"],
        json!([
            "`db` keeps its CRDs as the run left them",
            "what the hooks of `last` did is not undone"
        ])
    );
    let runs = runs(w, "");
    assert_eq!(
        json!([runs[0]["id"], runs[0]["undoes"], runs[1]["outcome"]]),
        json!([undo["runId"], document["clusters"][0]["runId"], "failed"])
    );
    w.bctl("apply --atomic")
        .fails()
        .says("<id>, going back")
        .says("2 rolled back, 2 removed");

    // Nothing is suspended, and the volume is taken back.
    let claim = w.uid("PersistentVolumeClaim/<ns>/data");
    w.write("fixed", "");
    w.bctl("apply --atomic").ok().never_says("going back");
    assert_eq!(
        (greetings(w), w.uid("PersistentVolumeClaim/<ns>/data")),
        (json!(["new", "new", "new"]), claim)
    );
    w.bctl("plan --detailed-exitcode").ok();
}

on_both_helms!(a_run_is_undone_later_and_stays_so);
fn a_run_is_undone_later_and_stays_so(w: &World) {
    pending_change(w, "");
    let (id, spy) = (applied(w, ""), w.spy_on_helm());
    w.bctl("rollback --run r0")
        .fails()
        .says("no chosen cluster has a run `r0`");
    w.bctl(&format!("rollback --run {id} --dry-run"))
        .ok()
        .says("2 to roll back, 1 to remove")
        .says("PersistentVolumeClaim/data");
    assert_eq!(greetings(w), json!(["new", "new", "new"]));
    // An incident must not depend on the blueprint's addons.
    w.edit(
        "blueprint.yaml",
        "greeting: new",
        "greeting: '${{ fail(\"broken\") }}'",
    );
    w.bctl(&format!("rollback --run {id} --reason INC-7"))
        .ok()
        .says("`db` keeps its CRDs");
    w.edit(
        "blueprint.yaml",
        "greeting: '${{ fail(\"broken\") }}'",
        "greeting: new",
    );
    assert_eq!(
        ways_back(&spy),
        ["rollback app", "uninstall db", "rollback base"]
    );
    assert!(w.has("PersistentVolumeClaim/<ns>/data") && w.has("CRD/widgets.<id>.test"));
    w.bctl("history")
        .ok()
        .says("undone by")
        .says("reason: INC-7");

    w.bctl(&format!("rollback --run {id}"))
        .ok()
        .says("No changes");
    w.bctl("apply").ok().says("3 suspended");
    w.bctl("status")
        .fails()
        .says("suspended until `bctl resume db`");
    assert_eq!(
        (greetings(w), ways_back(&spy)),
        (json!(["old", null, "old"]), vec![])
    );
    for addon in ["base", "db", "app"] {
        w.bctl(&format!("resume {addon}")).ok();
    }
    w.bctl("apply").ok();
    assert_eq!(greetings(w), json!(["new", "new", "new"]));
}

#[test]
fn an_undone_install_that_leaves_the_file_leaves_no_record() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
    w.bctl(&format!("rollback --run {}", applied(w, ""))).ok();
    w.addons("[]");
    w.bctl("apply").ok();
    assert!(w.history("<ns>", "web").is_empty());
}

#[test]
fn runs_are_undone_newest_first_and_never_over_a_later_change() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
    let [first, second, third] =
        ["one", "two", "three"].map(|it| applied(w, &format!("--set web.config.greeting={it}")));
    let undo = |id: &str| w.bctl(&format!("rollback --run {id}"));
    undo(&second)
        .fails()
        .says("it has changed since, to revision 3");
    undo(&third).ok();
    undo(&second).ok();
    assert_eq!(greeting(w, "web"), "one");
    // A new release has the same numbers, and is not the run's.
    w.bctl("destroy --yes").ok();
    let removal = runs(w, "")[0]["id"].take();
    w.bctl("apply").ok();
    undo(&first).fails().says("it has changed since");
    undo(removal.as_str().unwrap())
        .fails()
        .says("it was uninstalled");
    assert_eq!(greeting(w, "web"), "hello");
}

#[test]
fn what_cannot_be_undone_is_said_and_left() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    let addons = |list: &[&str]| {
        w.addons(&String::from_iter(list.iter().map(|it| {
            format!("- {{name: {it}, chart: {{path: charts/web}}}}\n")
        })))
    };
    addons(&[
        "gone, namespace: <ns>",
        "moved, namespace: <ns>",
        "drifted, namespace: <ns>",
        "short, namespace: <ns>, historyMax: 1",
    ]);
    w.bctl("apply").ok();
    w.delete("ConfigMap/<ns>/drifted");
    w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: found, namespace: <ns>}}");
    addons(&[
        "moved, namespace: <ns>-new",
        "drifted, namespace: <ns>",
        "short, namespace: <ns>",
        "found, namespace: <ns>",
        "guarded, namespace: <ns>, protect: true",
        "plain, namespace: <ns>",
    ]);
    let id = applied(w, "--adopt --set short.config.greeting=new");
    w.delete("Secret/<ns>/sh.helm.release.v1.short.v1");
    let undone = w.bctl(&format!("rollback --run {id}")).ok();
    for said in [
        "`gone` is not undone: it was uninstalled",
        "`moved` is not undone: the release that it moved from is gone",
        "`drifted` is not undone: a repair",
        "`short` is not undone: Helm no longer has revision 1",
        "`found` is not undone: it took over objects",
        "`guarded` is not undone: it is protected",
    ] {
        undone.says(said);
    }
    assert_eq!(
        json!(["short", "found", "guarded", "plain"].map(|it| greeting(w, it))),
        json!(["new", "hello", "hello", null])
    );
}

on_both_helms!(a_killed_run_can_be_undone);
fn a_killed_run_can_be_undone(w: &World) {
    pending_change(w, "");
    w.wrap_helm(r#"[ "$1 $2" != "upgrade app" ] || { kill -9 $PPID; exit 1; }"#);
    assert_eq!(w.bctl("apply").run().code, None);
    w.drop_lock();
    let killed = &runs(w, "")[0];
    assert_eq!(
        (&killed["outcome"], greetings(w)),
        (&json!("unfinished"), json!(["new", "new", "old"]))
    );
    let command = format!("rollback --run {}", killed["id"].as_str().unwrap());
    w.bctl(&format!("{command} --dry-run"))
        .ok()
        .says("1 to roll back, 1 to remove");
    // So is the undo, and it goes on.
    w.wrap_helm(r#"[ "$1" != rollback ] || { kill -9 $PPID; exit 1; }"#);
    assert_eq!(w.bctl(&command).run().code, None);
    w.drop_lock();
    w.wrap_helm("");
    w.bctl(&command).ok();
    assert_eq!(greetings(w), json!(["old", null, "old"]));
}

#[test]
fn a_dependant_that_stays_broken_does_not_keep_its_dependency_from_going_back() {
    let w = &World::new(HELM_4);
    pending_change(w, "");
    w.edit("blueprint.yaml", "dependsOn: [db]", "dependsOn: [base]");
    let id = applied(w, "");
    w.wrap_helm(r#"[ "$1 $2" != "rollback app" ] || { echo 'Error: no way' >&2; exit 1; }"#);
    w.bctl(&format!("rollback --run {id}"))
        .fails()
        .says("no way");
    assert_eq!(greetings(w), json!(["old", null, "new"]));
}

#[test]
fn an_install_stays_if_it_is_to_be_disowned_or_a_staying_addon_needs_it() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.addons(
        "
        - {name: base, namespace: <ns>, chart: {path: charts/web}}
        - {name: db, namespace: <ns>, dependsOn: [base], onRemove: disown, chart: {path: charts/web}}
        - {name: plain, namespace: <ns>, chart: {path: charts/web}}
        ",
    );
    w.bctl(&format!("rollback --run {}", applied(w, "")))
        .ok()
        .says("`db` is not undone: it has `onRemove: disown`")
        .says("`base` is not undone: `db` depends on it, and stays");
    assert_eq!(
        json!(["base", "db", "plain"].map(|it| greeting(w, it))),
        json!(["hello", "hello", null])
    );
}

#[test]
fn going_back_to_a_failed_revision_needs_yes_and_an_adoption_stays() {
    let w = &World::new(HELM_4);
    w.app_chart("web");
    w.helm("install web charts/web -n <ns> --create-namespace")
        .ok();
    w.addons("- {name: web, namespace: <ns>, onFailure: keep, timeout: '${{ vars.t | default(\"2m\") }}', chart: {path: charts/web}}");
    let adoption = applied(w, "--adopt --set web.config.greeting=own");
    w.bctl(&format!("rollback --run {adoption} --dry-run"))
        .ok()
        .says("`web` stays adopted");
    w.bctl("apply --set web.fail=CrashLoopBackOff --var t=2s")
        .fails();
    let fix = applied(w, "");
    w.bctl(&format!("rollback --run {fix}"))
        .fails()
        .says("which was seen to fail")
        .says("--yes");
    w.bctl("status").ok();
}
