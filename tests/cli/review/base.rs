//! `review --base`

use super::*;

on_both_helms!(offline: equal_changes_stand_once_and_equal_addons_are_not_rendered);

const FLEET: &str = "
    clusters:
      - {name: dev, kubeContext: dev, vars: {greeting: hi}}
      - {name: east, kubeContext: east}
      - {name: west, kubeContext: west}
    vars: {greeting: hello}
    components:
      addons:
        - {name: web, namespace: web, chart: {path: charts/web, values: {config: {greeting: '${{ vars.greeting }}'}}}}
        - {name: still, namespace: still, chart: {path: charts/still}}
        - {name: old, namespace: old, chart: {path: charts/still}}
";

fn fleet(w: &World) {
    w.config_chart("web");
    w.config_chart("still");
    w.blueprint(FLEET);
    w.commit();
}

fn equal_changes_stand_once_and_equal_addons_are_not_rendered(w: &World) {
    fleet(w);
    let spy = w.spy_on_helm();
    w.bctl("review --detailed-exitcode").ok();
    assert_eq!(
        Vec::from_iter(spy.take().into_iter().filter(|it| it.contains("template"))),
        [""; 0]
    );

    w.edit("blueprint.yaml", "greeting: hello", "greeting: howdy");
    let review = w.bctl("review --detailed-exitcode").exits(2);
    review.says("east, west").says("greeting: hello");
    assert_eq!(
        review.stdout.matches("greeting: howdy").count(),
        1,
        "{review}"
    );
    let calls = spy.take();
    assert!(
        calls.iter().any(|it| it.contains("web")) && calls.iter().all(|it| !it.contains("still")),
        "{calls:?}"
    );

    assert_eq!(
        w.bctl("review -o markdown")
            .ok()
            .stdout
            .matches("greeting: howdy")
            .count(),
        1
    );
    let json = w.bctl("review -o json").ok().json();
    assert_eq!(each(&json["clusters"], "cluster"), ["dev", "east", "west"]);
    assert_eq!(
        Vec::from_iter(items(&json["clusters"]).map(|it| &it["hasChanges"])),
        [false, true, true]
    );
    w.bctl("review --cluster dev --detailed-exitcode").ok();
    w.bctl("review --only still --detailed-exitcode").ok();
}

#[test]
fn it_shows_removals_and_leaves_the_checkout_untouched() {
    let w = &World::offline(HELM_4);
    fleet(w);
    w.edit(
        "blueprint.yaml",
        "name: old, namespace: old",
        "name: new, namespace: new",
    );
    w.commit();
    w.bctl("review --detailed-exitcode").ok();
    w.write("staged.txt", "a");
    w.sh("git add staged.txt").ok();
    w.write("untracked.txt", "b");

    let before = files_under(&w.path("."));
    let mut found = actions(&result(w, "review --base HEAD~1 --cluster dev"));
    found.sort();
    assert_eq!(
        found,
        [
            "new install",
            "old remove",
            "still unchanged",
            "web unchanged"
        ]
    );
    w.bctl("review --base HEAD~1")
        .ok()
        .says("dev, east, west")
        .says("ConfigMap/old");
    assert!(files_under(&w.path(".")) == before);
}

#[test]
fn a_new_blueprint_and_a_new_cluster_install_all() {
    let w = &World::offline(HELM_4);
    w.commit();
    web(w, &[&config_map("1")], "");
    assert_eq!(actions(&result(w, "review")), ["web install"]);

    fleet(w);
    w.edit(
        "blueprint.yaml",
        "name: west, kubeContext: west",
        "name: north, kubeContext: north",
    );
    w.edit("blueprint.yaml", "kubeContext: east", "kubeContext: other");
    let review = w.bctl("review -o markdown").ok().stdout;
    for text in ["3 to install", "is no longer listed", "has another"] {
        assert_eq!(review.matches(text).count(), 1, "{text}: {review}");
    }
}

#[test]
fn an_absolute_path_or_link_means_the_file_on_its_own_side() {
    let w = &World::offline(HELM_4);
    w.config_chart("web");
    w.write("values/web.yaml", "config: {size: small}");
    w.sh("ln -s \"$PWD/values\" link").ok();
    w.define("chart", w.path("charts/web").display());
    w.addons("- {name: web, namespace: web, chart: {path: '<chart>', valuesFrom: [{file: link/web.yaml}]}}");
    w.commit();
    w.edit("values/web.yaml", "small", "large");
    w.edit("charts/web/values.yaml", "hello", "howdy");
    w.bctl("review")
        .ok()
        .says("-   size: small")
        .says("-   greeting: hello");
}

#[test]
fn a_dependency_that_git_ignores_is_built_anew_for_the_base() {
    let w = &World::offline(HELM_4);
    let repository = w.repository();
    w.write(".gitignore", "*.tgz");
    w.addons("- {name: web, namespace: web, chart: {path: charts/web}}");
    let depend_on = |version: &str| {
        let inner = w
            .config_chart("inner")
            .version(version)
            .values(&format!("config: {{from: v{version}}}"));
        repository.publish(&inner);
        w.chart("web").describe(json!({"dependencies": [{"name": "inner", "version": version, "repository": repository.url()}]}));
        w.write_bytes(
            &format!("charts/web/charts/inner-{version}.tgz"),
            inner.package(),
        );
    };
    depend_on("1.0.0");
    w.commit();
    w.bctl("review --detailed-exitcode").ok();
    depend_on("2.0.0");
    w.bctl("review")
        .ok()
        .says("-   from: v1.0.0")
        .says("+   from: v2.0.0");
}

#[test]
fn a_lock_that_pairs_a_version_with_another_digest_harms_no_other_run() {
    let w = &World::offline(HELM_4);
    let repository = w.repository();
    for version in ["1.1.0", "1.2.0"] {
        repository.publish(
            &w.config_chart("web")
                .version(version)
                .values(&format!("config: {{from: v{version}}}")),
        );
    }
    w.addons("- {name: web, namespace: web, chart: {name: web, repo: '<repo>', version: ^1}}");
    w.bctl("lock").ok();
    w.bctl("template").ok().says("v1.2.0");
    w.commit();

    w.edit("blueprint.lock", "1.2.0", "1.1.0");
    for command in ["review", "review", "template"] {
        w.bctl(command).fails().says("it was locked as sha256:");
    }
    w.sh("rm blueprint.lock").ok();
    w.edit("blueprint.yaml", "^1", "1.1.0");
    w.bctl("template").ok().says("v1.1.0");
}

#[test]
fn a_move_lists_the_old_delete_hooks() {
    let w = &World::offline(HELM_4);
    w.config_chart("web").hook("pre-delete");
    w.addons("- {name: web, namespace: here, chart: {path: charts/web}}");
    w.commit();
    w.edit("blueprint.yaml", "here", "there");
    assert_eq!(
        each(&summary(w, "review")["hooks"], "event"),
        ["pre-delete"]
    );
}

#[test]
fn it_works_from_another_folder_and_sees_a_changed_chart() {
    let w = &World::offline(HELM_4);
    web(w, &[&config_map("1")], "");
    w.sh("mkdir deploy && mv blueprint.yaml charts deploy").ok();
    w.commit();
    w.edit(
        "deploy/charts/web/templates/configmap-settings.yaml",
        "value",
        "other",
    );
    w.bctl("review -f deploy")
        .ok()
        .says("ConfigMap/settings changes");
    w.sh("cd deploy/charts && $BCTL review -f ../blueprint.yaml")
        .ok()
        .says("ConfigMap/settings changes");
}

on_both_helms!(offline: a_lookup_excuses_only_the_failure_of_its_own_template);

fn a_lookup_excuses_only_the_failure_of_its_own_template(w: &World) {
    let needs = r#"{{ $_ := required "no keys" (lookup "v1" "Secret" "a" "keys").data }}"#;
    web(w, &[], "");
    w.commit();
    w.chart("web").template("needs.yaml", needs);
    w.bctl("review")
        .ok()
        .says("does not render without its cluster");
    w.bctl("review --kube-version 1.36").ok().says("unknown");

    let tries = r#"{{ $_ := lookup "v1" "Secret" "a" "keys" }}"#;
    w.chart("web")
        .template("tries.yaml", tries)
        .template("validate.yaml", r#"{{ fail "sliceMode is gone" }}"#);
    w.bctl("review").fails().says("sliceMode is gone");
    w.bctl("review --kube-version 1.36")
        .fails()
        .says("sliceMode is gone");
}

#[test]
fn a_fault_is_named_with_its_side() {
    let w = &World::offline(HELM_4);
    web(w, &[&config_map("1")], "");
    w.bctl("review")
        .fails()
        .says("a review compares with a commit");
    w.commit();
    w.bctl("review --base nowhere")
        .fails()
        .says("Git has no commit `nowhere`");
    w.bctl("review --base=--output=x")
        .fails()
        .says("Git has no commit");

    w.chart("web")
        .template("broken.yaml", "{{ fail \"on purpose\" }}");
    w.bctl("review").fails().says("on purpose");
    w.commit();
    // The change that mends a chart can be reviewed.
    web(w, &[&config_map("2")], "");
    w.bctl("review").ok().says("does not render at HEAD");
}
