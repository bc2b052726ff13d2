//! Charts in folders and archives on this machine.

use super::*;

on_both_helms!(offline: unbuilt_dependencies_work_and_the_folder_is_left_alone);
fn unbuilt_dependencies_work_and_the_folder_is_left_alone(w: &World) {
    let repo = w.repository();
    publish(w, &repo, &["1.0.0", "1.1.0", "2.0.0"]);
    w.helm("repo add known <repo>").ok();
    greeter(w, "lib", "0.1.0", "lib").describe(json!({"dependencies": [
        {"name": "web", "version": "2.x", "repository": "@known"},
    ]}));
    greeter(w, "app", "0.1.0", "app")
        .file(".helmignore", "*.tgz")
        .describe(json!({"dependencies": [
            {"name": "lib", "version": "0.1.0", "repository": "file://../lib"},
            {"name": "web", "version": "~1", "repository": "<repo>"},
            {"name": "web", "version": "~1", "repository": "<repo>", "alias": "spare"},
        ]}));
    w.addons(
        "- {name: app, chart: {path: charts/app, values: {spare: {config: {greeting: spare}}}}}",
    );
    let sorted = || {
        let mut greetings = greetings(w);
        greetings.sort();
        greetings
    };
    let before = files_under(&w.path("charts"));
    assert_eq!(sorted(), ["1.1.0", "2.0.0", "app", "lib", "spare"]);
    assert!(files_under(&w.path("charts")) == before);

    w.bctl("lock").ok();
    publish(w, &repo, &["1.2.0"]);
    assert_eq!(sorted()[0], "1.1.0");
    w.bctl("lock --update app").ok();
    assert_eq!(sorted()[0], "1.2.0");
}

#[test]
fn only_what_helm_would_read_counts_as_a_change() {
    let w = &World::new(HELM_4);
    let chart = w.config_chart("web").file(".helmignore", "*.md\n");
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
    w.bctl("apply").ok();
    let chart = chart.file("NOTES.md", "for the team");
    w.bctl("plan --detailed-exitcode").ok();

    w.sh("tar -czf web-1.0.0.tgz -C charts --exclude '*.md' web")
        .ok();
    w.edit("blueprint.yaml", "charts/web", "web-1.0.0.tgz");
    w.bctl("plan --detailed-exitcode").ok();

    w.edit("blueprint.yaml", "web-1.0.0.tgz", "charts/web");
    chart.values("config: {greeting: changed}");
    w.bctl("apply").ok();
    assert_eq!(
        w.object("ConfigMap/<ns>/web")["data"]["greeting"],
        "changed"
    );
}

#[test]
fn what_is_not_a_chart_is_refused_by_name() {
    let w = &World::offline(HELM_4);
    w.write("empty/README.md", "");
    w.write("text.tgz", "not an archive at all");
    w.chart("lacking")
        .describe(json!({"dependencies": [{"name": "db"}]}));
    for (path, reason) in [
        ("empty", "no Chart.yaml"),
        ("text.tgz", "not a chart archive"),
        ("charts/lacking", "dependency db: it names no repository"),
    ] {
        w.addons(&format!("- {{name: web, chart: {{path: {path}}}}}"));
        w.bctl("template").fails().says(path).says(reason);
    }
}

on_both_helms!(offline: a_vendored_dependency_that_chart_yaml_no_longer_asks_for_is_not_used);
fn a_vendored_dependency_that_chart_yaml_no_longer_asks_for_is_not_used(w: &World) {
    let repo = w.repository();
    publish(w, &repo, &["1.0.0"]);
    let old = greeter(w, "web", "1.0.0", "vendored").package();
    publish(w, &repo, &["2.0.0"]);
    let ask = |version: &str, repository: &str| {
        let wanted = json!({"name": "web", "version": version, "repository": repository});
        w.chart("app").describe(json!({"dependencies": [wanted]}));
        w.write_bytes("charts/app/charts/web-1.0.0.tgz", &old);
    };
    w.addons("- {name: app, chart: {path: charts/app}}");
    for (version, repository, expected) in [
        ("^1", "<repo>", "vendored"),
        ("^2", "<repo>", "2.0.0"),
        ("2.0.0", "file://../web", "2.0.0"),
    ] {
        ask(version, repository);
        assert_eq!(greetings(w), [expected]);
        assert_eq!(files_under(&w.path("charts/app/charts")).len(), 1);
    }
    for repository in ["", "file://../web"] {
        ask("3.0.0", repository);
        w.bctl("template")
            .fails()
            .says("dependency web")
            .says("Chart.yaml");
    }
}
