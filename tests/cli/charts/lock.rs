//! `bctl lock` and `bctl outdated`.

use super::*;

const FLEET: &str = "
    vars: {version: ~1}
    clusters:
      - {name: staging, kubeContext: staging, vars: {version: latest}}
      - {name: prod, kubeContext: prod}
    components:
      addons:
        - {name: web, chart: {name: web, repo: '<repo>', version: '${{ vars.version }}'}}
        - {name: db, chart: {name: db, repo: '<repo>', version: ^1}}
";

fn fleet(w: &World) -> Repository {
    let repo = w.repository();
    publish(w, &repo, &["1.0.0", "2.0.0"]);
    repo.publish(&greeter(w, "db", "1.0.0", "db"));
    w.blueprint(FLEET);
    repo
}

#[test]
fn a_lock_covers_every_cluster_and_moves_only_when_told() {
    let w = &World::bare();
    let repo = fleet(w);
    let lock = |args: &str| w.generalize(&w.bctl(&format!("lock {args}")).ok().stdout);
    assert_eq!(
        lock(""),
        "+ db ^1 from <repo>: 1.0.0\n+ web latest from <repo>: 2.0.0\n+ web ~1 from <repo>: 1.0.0\nwrote blueprint.lock\n"
    );
    publish(w, &repo, &["1.1.0"]);
    repo.publish(&greeter(w, "db", "1.5.0", "db"));
    repo.take_requests();
    assert_eq!(lock(""), "blueprint.lock is up to date\n");
    assert_eq!(repo.take_requests(), [""; 0]);

    assert_eq!(
        lock("--update db"),
        "~ db ^1 from <repo>: 1.0.0 → 1.5.0\nwrote blueprint.lock\n"
    );
    assert_eq!(
        lock("--update"),
        "~ web ~1 from <repo>: 1.0.0 → 1.1.0\nwrote blueprint.lock\n"
    );
    w.edit("blueprint.yaml", ", vars: {version: latest}", "");
    assert_eq!(lock(""), "- web latest from <repo>\nwrote blueprint.lock\n");
}

#[test]
fn a_lock_that_fails_leaves_the_file_as_it_was() {
    let w = &World::bare();
    let repo = fleet(w);
    w.bctl("lock").ok();
    let before = w.read("blueprint.lock");
    publish(w, &repo, &["1.1.0"]);
    w.bctl("lock --update wbe").fails().says("`web`");
    w.bctl("lock --cluster prod").fails().says("every cluster");
    w.edit("blueprint.yaml", "^1", "^7");
    w.bctl("lock --update")
        .fails()
        .says("addon db")
        .says("no version of db matches `^7`");
    assert_eq!(w.read("blueprint.lock"), before);
}

#[test]
fn a_lock_is_binding_and_only_lock_writes_it() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    publish(w, &repo, &["1.0.0", "2.0.0"]);
    ask_for(w, "1.0.0");
    greetings(w);
    assert!(!w.path("blueprint.lock").exists());

    w.bctl("lock").ok();
    ask_for(w, "2.0.0");
    for command in ["template", "validate"] {
        w.bctl(command)
            .fails()
            .says("is not in blueprint.lock")
            .says("bctl lock");
    }
    w.bctl("lock").ok();
    assert_eq!(greetings(w), ["2.0.0"]);
}

#[test]
fn content_that_changed_under_its_version_is_refused_until_the_addon_is_named() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    publish(w, &repo, &["1.0.0"]);
    ask_for(w, "1.0.0");
    w.bctl("lock").ok();
    repo.publish(&greeter(w, "web", "1.0.0", "published again"));
    assert_eq!(greetings(w), ["1.0.0"]);

    empty_the_cache(w);
    for command in ["template", "lock --update", "template"] {
        w.bctl(command)
            .fails()
            .says("has changed")
            .says("bctl lock --update ADDON");
    }
    w.bctl("lock --update web").ok();
    assert_eq!(greetings(w), ["published again"]);
}

#[test]
fn a_secret_is_not_written_to_the_lock() {
    let w = &World::bare();
    let repo = serve(
        vec![("?token=open-sesame", w.config_chart("web").package())],
        |_| None,
    );
    w.define("repo", repo.url());
    w.set_env("TOKEN", "open-sesame");
    w.addons(r#"- {name: web, chart: {url: '<repo>/web.tgz?token=${{ env("TOKEN") }}'}}"#);
    w.bctl("lock")
        .fails()
        .says("would hold a secret")
        .never_says("open-sesame");
    assert!(!w.path("blueprint.lock").exists());
}

/// Users have committed files like this one, so it must never be edited to make the test pass.
const FORMAT_1: &str = include_str!("format-1.lock");

#[test]
fn a_lock_file_of_format_1_is_read_and_written_as_it_always_was() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    let archive = include_bytes!("web-1.0.0.tgz");
    publish(w, &repo, &["1.1.0"]);
    let newer = "  - version: 1.1.0\n    urls: [web-1.1.0.tgz]\n";
    repo.serve("index.yaml", index_naming("web.tgz") + newer);
    repo.serve("web.tgz", archive);
    w.blueprint(
        "
        mirrors: {'https://charts.invalid': '<repo>'}
        components:
          addons:
            - {name: a, chart: {name: web, repo: 'https://charts.invalid', version: ~1}}
            - {name: b, chart: {url: 'https://charts.invalid/web.tgz'}}
        ",
    );
    w.write("blueprint.lock", &FORMAT_1.replace('\n', "\r\n"));
    assert_eq!(greetings(w), ["frozen", "frozen"]);

    std::fs::remove_file(w.path("blueprint.lock")).unwrap();
    repo.serve("index.yaml", index_naming("web.tgz"));
    w.bctl("lock").ok();
    assert_eq!(w.read("blueprint.lock"), FORMAT_1);

    w.edit("blueprint.lock", "format: 1", "format: 3");
    for command in ["template", "lock"] {
        w.bctl(command)
            .fails()
            .says("blueprint.lock:2")
            .says("newer bctl");
    }
}

#[test]
fn outdated_lists_what_is_newer() {
    let w = &World::bare();
    let repo = fleet(w);
    w.bctl("lock").ok();
    w.bctl("outdated --cluster staging").ok().says("up to date");

    publish(w, &repo, &["1.1.0", "3.0.0-rc.1"]);
    assert_eq!(
        w.bctl("outdated").ok().stdout,
        "CLUSTER  ADDON  CHART  CURRENT  ALLOWED  LATEST\nprod     web    web    1.0.0    1.1.0    2.0.0\n"
    );
    assert_eq!(
        w.bctl("outdated -o json").ok().json(),
        json!([{"cluster": "prod", "addon": "web", "chart": "web", "current": "1.0.0", "allowed": "1.1.0", "latest": "2.0.0"}])
    );
    w.bctl("outdated -o markdown")
        .ok()
        .says("| prod | web | web | 1.0.0 | 1.1.0 | 2.0.0 |");
    assert_eq!(w.bctl("outdated --only db -o json").ok().json(), json!([]));
    w.bctl("outdated --detailed-exitcode").exits(2);
}

#[test]
fn outdated_copes_with_a_chart_that_has_only_prereleases() {
    let w = &World::bare();
    let repo = w.repository();
    publish(w, &repo, &["1.0.0-rc.1"]);
    ask_for(w, "1.0.0-rc.1");
    w.bctl("outdated").ok().says("up to date");
}
