//! Charts and manifests in Git.

use super::*;

fn from_git(w: &World, name: &str) {
    w.addons(&format!(
        "- {{name: web, namespace: <ns>, chart: {{git: '<git>', ref: '{name}', path: charts/web}}}}"
    ));
}

/// Tags the chart `web`, with the tag for its greeting. Returns the commit.
fn release(origin: &World, tag: &str) -> String {
    greeter(origin, "web", "1.0.0", tag);
    origin.tag(tag)
}

on_both_helms!(a_locked_ref_stays_put_and_needs_no_network_when_nothing_changed);
fn a_locked_ref_stays_put_and_needs_no_network_when_nothing_changed(w: &World) {
    let origin = World::bare();
    let (first, server) = (release(&origin, "v1.0.0"), w.git_server(&origin, None));
    from_git(w, "v1.0.0");
    w.bctl("apply").ok();
    w.bctl("lock").ok().says(&first[..12]);
    assert!(w.read("blueprint.lock").contains("format: 2"));

    greeter(&origin, "web", "1.0.0", "moved");
    let moved = origin.tag("v1.0.0");
    empty_the_cache(w);
    server.take_requests();
    w.bctl("plan --detailed-exitcode").ok();
    assert_eq!(server.take_requests(), [""; 0]);
    assert_eq!(greetings(w), ["v1.0.0"]);
    w.bctl("lock").ok().never_says(&moved[..12]);

    w.bctl("lock --update web").ok().says(&moved[..12]);
    w.bctl("apply").ok();
    let greeting = || w.object("ConfigMap/<ns>/web")["data"]["greeting"].take();
    assert_eq!(greeting(), "moved");

    // A whole commit needs no lock, and the cache has its files.
    std::fs::remove_file(w.path("blueprint.lock")).unwrap();
    from_git(w, &first);
    drop(server);
    w.bctl("apply").ok();
    assert_eq!(greeting(), "v1.0.0");
}

#[test]
fn a_fetch_has_no_history_and_is_made_once() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    origin.sh("head -c 1000000 /dev/urandom > large").ok();
    origin.commit();
    origin.sh("rm large").ok();
    greeter(&origin, "other", "1.0.0", "other");
    release(&origin, "v1");
    let server = w.git_server(&origin, None);
    w.addons(
        "
        - {name: web, chart: {git: '<git>', path: charts/web}}
        - {name: other, chart: {git: '<git>', ref: v1, path: ./charts/other/}}
        ",
    );
    assert_eq!(greetings(w), ["v1", "other"]);
    let cached = files_under(&cache(w));
    assert!(cached.values().map(Vec::len).sum::<usize>() < 100_000);
    let packs = cached.keys().filter(|it| it.ends_with(".pack"));
    assert_eq!(packs.count(), 1);

    w.bctl("lock").ok();
    server.take_requests();
    assert_eq!(greetings(w), ["v1", "other"]);
    assert_eq!(server.take_requests(), [""; 0]);
    from_git(w, "v2");
    w.bctl("validate").fails().says("run `bctl lock`");
    w.bctl("lock").fails().says("no tag or branch `v2`");
}

#[test]
fn outdated_lists_newer_tags_and_a_branch_that_has_moved() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    release(&origin, "web-v1.9.0");
    origin.sh("git checkout -q -b stable").ok();
    let _server = w.git_server(&origin, None);
    w.addons(
        "
        - {name: tagged, chart: {git: '<git>', ref: web-v1.9.0, path: charts/web}}
        - {name: following, chart: {git: '<git>', ref: stable, path: charts/web}}
        ",
    );
    w.bctl("lock").ok();
    w.bctl("outdated --detailed-exitcode").ok();
    let tags = ["web-v1.10.0", "web-v2.0.0-rc.1", "other-v3.0.0"];
    let [.., newest] = tags.map(|it| release(&origin, it));
    let rows = w.bctl("outdated -o json").ok().json();
    assert_eq!(
        json!([rows[0]["current"], rows[0]["latest"], rows[1]["allowed"]]),
        json!(["web-v1.9.0", "web-v1.10.0", format!("stable@{newest:.7}")])
    );
}

#[test]
fn manifests_and_a_charts_dependencies_come_along() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    let repo = w.repository();
    publish(w, &repo, &["1.0.0"]);
    greeter(&origin, "beside", "1.0.0", "beside").template(
        "configmap.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: beside}, data: {greeting: beside}}",
    );
    origin.chart("app").describe(json!({"dependencies": [
        {"name": "beside", "version": "1.0.0", "repository": "file://../beside"},
        {"name": "web", "version": "^1", "repository": repo.url()},
    ]}));
    origin.write(
        "deploy/map.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {greeting: plain}}",
    );
    origin.tag("v1");
    let _server = w.git_server(&origin, None);
    w.addons(
        "
        - {name: app, chart: {git: '<git>', ref: v1, path: charts/app}}
        - {name: plain, manifest: {git: '<git>', ref: v1, path: deploy}}
        ",
    );
    w.bctl("lock").ok();
    publish(w, &repo, &["1.1.0"]);
    assert_eq!(greetings(w), ["beside", "1.0.0", "plain"]);
}

#[test]
fn a_dependency_that_moves_in_the_lock_changes_the_addon() {
    let (w, origin) = (&World::new(HELM_4), World::bare());
    let repo = w.repository();
    publish(w, &repo, &["1.0.0"]);
    let wanted = json!({"name": "web", "version": "^1", "repository": repo.url()});
    origin
        .chart("web")
        .describe(json!({"name": "app", "dependencies": [wanted]}));
    origin.tag("v1");
    let server = w.git_server(&origin, None);
    from_git(w, "v1");
    w.bctl("lock").ok();
    w.bctl("apply").ok();
    publish(w, &repo, &["1.1.0"]);
    w.bctl("lock --update").ok().says("1.0.0 → 1.1.0");
    w.bctl("apply").ok();
    assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["greeting"], "1.1.0");
    drop((server, repo));
    empty_the_cache(w);
    w.bctl("plan --detailed-exitcode").ok();
}

#[test]
fn the_users_credentials_apply_and_a_login_is_never_shown() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    release(&origin, "v1");
    let server = w.git_server(&origin, Some("me:open-sesame"));
    let signed_in = server.url().replace("://", "://me:open-sesame@");
    from_git(w, "v1");
    w.bctl("template").fails().says("cannot read <git>");

    w.write("../home/.git-credentials", &signed_in);
    w.sh("git config --global credential.helper store").ok();
    assert_eq!(greetings(w), ["v1"]);

    w.sh("rm ~/.git-credentials ~/.gitconfig").ok();
    empty_the_cache(w);
    w.script(
        "git",
        &w.expand(r#"echo "$*" >> <dir>/calls; exec /usr/bin/git "$@""#),
    );
    w.edit("blueprint.yaml", &server.url(), &signed_in);
    w.bctl("lock").ok().never_says("open-sesame");
    assert_eq!(greetings(w), ["v1"]);
    assert!(!(w.read("calls") + &w.read("blueprint.lock")).contains("open-sesame"));
}

#[test]
fn no_path_or_link_leaves_the_checkout() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    let private = "{apiVersion: v1, kind: ConfigMap, metadata: {name: marker}}";
    let outside = w.write("private/map.yaml", private);
    w.config_chart("own");
    origin.define("outside", w.dir.display());
    origin.config_chart("linked");
    let wanted =
        json!({"name": "own", "version": "1.0.0", "repository": "file://<outside>/charts/own"});
    origin
        .chart("needy")
        .describe(json!({"dependencies": [wanted]}));
    origin.write(
        "kustomized/kustomization.yaml",
        "resources: [<outside>/private]",
    );
    w.write("private/kustomization.yaml", "resources: [map.yaml]");
    w.provide(KUSTOMIZE);
    let links = "
        ln -s $0 charts/linked/templates/map.yaml; ln -s <outside>/charts/own charts/away
        mkdir deploy; ln -s $0 deploy/map.yaml
    ";
    origin.sh(links).arg(&outside).ok();
    origin.tag("v1");
    let _server = w.git_server(&origin, None);
    for (kind, path) in [
        ("chart", "charts/linked"),
        ("chart", "charts/away"),
        ("chart", "charts/needy"),
        ("manifest", "deploy"),
        ("manifest", "deploy/map.yaml"),
        ("manifest", "kustomized"),
    ] {
        w.addons(&format!(
            "- {{name: web, {kind}: {{git: '<git>', path: {path}}}}}"
        ));
        let refused = w.bctl("template").fails();
        refused
            .says("out of its Git repository")
            .never_says("marker");
    }
}

#[test]
fn what_could_pass_for_an_option_is_refused_with_its_line() {
    let w = &World::bare();
    w.script("git", &w.expand("touch <dir>/ran"));
    for (keys, fault) in [
        (
            "git: '--upload-pack=touch x'",
            "not the URL of a Git repository",
        ),
        (
            "git: 'ssh://-oProxyCommand=x/a'",
            "not the URL of a Git repository",
        ),
        ("git: 'ext::sh -c x'", "not the URL of a Git repository"),
        ("git: 'https://git.test/a', ref: '--all'", "not a valid ref"),
        ("git: 'https://git.test/a', ref: 'a:b'", "not a valid ref"),
        ("git: 'https://git.test/a', path: ../x", "must lead down"),
        ("git: 'https://git.test/a', path: /etc", "must lead down"),
        (
            "git: 'https://git.test/a', version: 1.0.0",
            "does not go with",
        ),
        ("path: ., ref: v1", "`ref` does not go with"),
    ] {
        w.addons(&format!("- {{name: web, chart: {{{keys}}}}}"));
        w.bctl("validate")
            .fails()
            .says(fault)
            .says("blueprint.yaml:8");
    }
    assert!(!w.path("ran").exists());
}

#[test]
fn an_override_may_change_the_ref_alone() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    release(&origin, "v1");
    release(&origin, "1.10");
    w.define("git", format!("file://{}", origin.dir.display()));
    w.blueprint(
        "
        clusters: [{name: prod}, {name: staging, labels: {env: staging}}]
        components:
          addons:
            - name: web
              chart: {git: '<git>', ref: v1, path: charts/web}
              overrides: [{clusterSelector: env=staging, chart: {ref: 1.10}}]
        ",
    );
    let documents = w.bctl("template --all-clusters").ok().documents();
    let said = Vec::from_iter(documents.iter().map(|it| &it["data"]["greeting"]));
    assert_eq!(said, ["v1", "1.10"]);
}

#[test]
fn a_submodule_or_a_file_in_lfs_is_never_taken_for_empty() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 5\n",
        "0".repeat(64)
    );
    origin.config_chart("large").file("logo.png", &pointer);
    origin
        .config_chart("ignoring")
        .file("logo.png", &pointer)
        .file(".helmignore", "*.png");
    origin.config_chart("nested");
    origin.write(
        "deploy/map.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    );
    let commit = origin.commit();
    for path in ["deploy/vendor", "charts/nested/templates/vendor"] {
        origin
            .sh(&format!(
                "mkdir {path}; git update-index --add --cacheinfo 160000,{commit},{path}"
            ))
            .ok();
    }
    origin.commit();
    let _server = w.git_server(&origin, None);
    let from = |kind: &str, path: &str| {
        w.addons(&format!(
            "- {{name: web, {kind}: {{git: '<git>', path: {path}}}}}"
        ))
    };
    for (kind, path, fault) in [
        ("manifest", "deploy", "`deploy/vendor` is a submodule"),
        (
            "manifest",
            "deploy/vendor/inner",
            "`deploy/vendor` is a submodule",
        ),
        ("chart", "charts/nested", "templates/vendor` is a submodule"),
        ("chart", "charts/large", "logo.png` is in Git LFS"),
    ] {
        from(kind, path);
        w.bctl("template").fails().says(fault);
    }
    from("chart", "charts/ignoring");
    assert_eq!(greetings(w), ["hello"]);
}

#[test]
fn a_commit_gives_the_same_bytes_whatever_the_settings_and_the_cache_hold() {
    let (w, origin) = (&World::offline(HELM_4), World::bare());
    origin.write(".gitattributes", "* text=auto ident");
    origin.chart("web").file("text", "$Id$\n").template(
        "map.yaml",
        r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {greeting: {{ .Files.Get "text" | toJson }} }}"#,
    );
    origin.tag("v1");
    let _server = w.git_server(&origin, None);
    w.sh("git config --global core.eol crlf; git config --global core.autocrlf true")
        .ok();
    from_git(w, "v1");
    assert_eq!(greetings(w), ["$Id$\n"]);
    w.sh("for file in $0/*; do echo damaged > $file; done")
        .arg(cache(w))
        .ok();
    assert_eq!(greetings(w), ["$Id$\n"]);

    w.bctl("lock").ok();
    let moved = origin.tag("v1");
    w.bctl("outdated").ok().says(&format!("v1@{moved:.7}"));
}
