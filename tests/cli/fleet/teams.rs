//! Globs in `extends`, `--with-dependencies`, and addons that move between blueprints.

use super::greeting;
use crate::support::*;

fn write(w: &World, path: &str, name: &str, addons: &str) {
    w.write(path, &format!("{{apiVersion: bctl/v1, kind: Blueprint, metadata: {{name: {name}}}, spec: {{components: {{addons: [{addons}]}}}}}}"));
}

#[test]
fn extends_takes_globs() {
    let w = &World::offline(HELM_4);
    let addon = |name| {
        format!(
            "{{name: {name}, manifest: {{objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}]}}}}"
        )
    };
    for (path, name) in [
        ("teams/b.yaml", "b"),
        ("teams/a.yaml", "a"),
        ("teams/.hidden.yaml", "hidden"),
        ("teams/c/blueprint.yaml", "c"),
        ("[old].yaml", "old"),
    ] {
        write(w, &format!("we[i]rd/{path}"), "team", &addon(name));
    }
    let names = |extends: &str| {
        w.write("we[i]rd/main.yaml", &format!("{{apiVersion: bctl/v1, kind: Blueprint, metadata: {{name: all}}, spec: {{extends: [{extends}]}}}}"));
        let documents = w.bctl("template -f we[i]rd/main.yaml").ok().documents();
        Vec::from_iter(
            documents
                .iter()
                .map(|it| it["metadata"]["name"].as_str().unwrap()),
        )
        .join(" ")
    };
    assert_eq!(names("teams/*.yaml"), "a b");
    assert_eq!(names("teams/*"), "a b c");
    assert_eq!(names("'**/*.yaml'"), "old a b c");
    assert_eq!(names("'[old].yaml'"), "old");
    for (extends, fault) in [
        ("team/*.yaml", "`team/*.yaml` matches no file"),
        ("'teams/a**'", "is not a valid glob"),
    ] {
        w.blueprint(&format!("extends: [{extends}]"));
        w.bctl("validate")
            .fails()
            .says(fault)
            .says("blueprint.yaml:6");
    }
}

#[test]
fn a_review_expands_globs_on_each_side_and_only_in_its_repository() {
    let w = &World::offline(HELM_4);
    w.config_chart("web");
    write(
        w,
        "teams/a.yaml",
        "team",
        "{name: first, chart: {path: ../charts/web}}",
    );
    w.blueprint("extends: [teams/*.yaml]");
    w.commit();
    std::fs::remove_file(w.path("teams/a.yaml")).unwrap();
    write(
        w,
        "teams/b.yaml",
        "team",
        "{name: second, chart: {path: ../charts/web}}",
    );
    w.bctl("review").ok().says("1 to install, 1 to remove");
    w.write("../home/private-name.yaml", "");
    w.blueprint("extends: [../home/*.yaml]");
    w.bctl("review")
        .fails()
        .says("matches no file")
        .never_says("private-name");
}

#[test]
fn with_dependencies_widens_a_selection() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.write_sealed("vars.yaml", "word: tiger-tail-42");
    w.blueprint(
        "
        varsFrom: [{sops: vars.yaml}]
        components:
          addons:
            - {name: app, namespace: <ns>, labels: {team: a}, dependsOn: [db, spare], chart: {path: charts/web}}
            - {name: db, namespace: <ns>, dependsOn: [base], chart: {path: charts/web}}
            - {name: base, namespace: <ns>, chart: {path: charts/web, values: {config: {greeting: '${{ vars.word }}'}}}}
            - {name: other, namespace: <ns>, dependsOn: [base], chart: {path: charts/web}}
            - {name: spare, enabled: false}
        "
    );
    assert_eq!(
        w.bctl("template --only db --with-dependencies")
            .ok()
            .documents()
            .len(),
        2
    );
    w.bctl("apply -l team=a --with-dependencies")
        .ok()
        .says("3 installed");
    assert_eq!(
        json!(["app", "db", "base", "other"].map(|it| greeting(w, it))),
        json!(["hello", "hello", "tiger-tail-42", null])
    );
    w.bctl("status --only app --with-dependencies")
        .ok()
        .says("3 healthy");
    w.bctl("destroy --yes --only app --with-dependencies")
        .fails()
        .says("destroy takes no --with-dependencies");
}

on_both_helms!(an_addon_moves_between_blueprints_in_either_order);
fn an_addon_moves_between_blueprints_in_either_order(w: &World) {
    w.config_chart("db");
    let db = "name: db, namespace: <ns>, protect: true, chart: {path: charts/db}, hooks: [{events: [preApply, postApply, preRemove], command: echo, args: [ran]}]";
    write(w, "a.yaml", "<id>-a", &format!("{{{db}}}"));
    w.bctl("apply -f a.yaml").ok();
    let uid = w.uid("ConfigMap/<ns>/db");
    for (old, new, order) in [("a", "b", ["a", "b"]), ("b", "a", ["a", "b"])] {
        write(
            w,
            &format!("{old}.yaml"),
            &format!("<id>-{old}"),
            "{name: db, enabled: false, onRemove: disown}",
        );
        write(
            w,
            &format!("{new}.yaml"),
            &format!("<id>-{new}"),
            &format!("{{{db}, adopt: true}}"),
        );
        w.bctl(&format!("validate -f {old}.yaml"))
            .ok()
            .never_says("warning");
        w.bctl(&format!("plan -f {old}.yaml"))
            .ok()
            .says("1 to disown");
        w.bctl(&format!("status -f {old}.yaml"))
            .ok()
            .says("so apply would disown it");
        for file in order {
            w.bctl(&format!("apply -f {file}.yaml"))
                .ok()
                .never_says("| ran");
        }
        for file in order {
            w.bctl(&format!("plan -f {file}.yaml --detailed-exitcode"))
                .ok();
        }
        w.bctl(&format!("status -f {new}.yaml"))
            .ok()
            .says("1 healthy");
        w.bctl(&format!("destroy -f {old}.yaml --yes")).ok();
        assert_eq!(
            (w.uid("ConfigMap/<ns>/db"), w.history("<ns>", "db")),
            (uid.clone(), vec!["1 deployed".to_owned()])
        );
    }
}

#[test]
fn on_remove_outlasts_the_addons_entry() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    let addons = |more: &str| {
        w.addons(&String::from_iter(["a", "b", "c"].map(|it| {
            format!("- {{name: {it}, namespace: <ns>, chart: {{path: charts/web}}, {more}}}\n")
        })))
    };
    addons("");
    w.bctl("apply").ok();
    addons("onRemove: disown");
    w.bctl("apply").ok().says("onRemove is now disown");
    w.bctl("destroy --yes --only a").ok().says("1 disowned");
    w.addons("[{name: c, enabled: false, onRemove: uninstall}]");
    w.bctl("apply").ok().says("1 disowned, 1 removed");
    assert_eq!(
        json!(["a", "b", "c"].map(|it| greeting(w, it))),
        json!(["hello", "hello", null])
    );
}

#[test]
fn adopt_takes_only_its_own_addon_and_ends_no_suspension() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    let addon = |name: &str, more: &str| {
        format!("{{name: {name}, namespace: <ns>, chart: {{path: charts/web}}, {more}}}")
    };
    write(
        w,
        "old.yaml",
        "<id>-old",
        &[addon("a", ""), addon("b", "")].join(", "),
    );
    w.bctl("apply -f old.yaml").ok();
    w.bctl("suspend a -f old.yaml").ok();
    write(
        w,
        "new.yaml",
        "<id>-new",
        &[addon("a", "adopt: true"), addon("b", "")].join(", "),
    );
    w.bctl("apply -f new.yaml")
        .fails()
        .says("<ns>/b exists")
        .never_says("<ns>/a exists");
    w.bctl("apply -f new.yaml --only a --set a.config.greeting=new")
        .ok()
        .says("not adopted while it is suspended");
    assert_eq!(greeting(w, "a"), "hello");
    w.bctl("resume a -f old.yaml").ok();
    w.bctl("apply -f new.yaml --only a --set a.config.greeting=new")
        .ok();
    assert_eq!(greeting(w, "a"), "new");
}
