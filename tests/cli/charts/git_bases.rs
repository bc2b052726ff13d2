//! Blueprints that extend one in Git.

use super::*;

fn extend(w: &World, keys: &str) {
    w.blueprint(&format!(
        "extends: [{{git: '<git>', {keys}}}]\nvars: {{word: own}}"
    ));
}

/// The addon `web` from the base's own chart, with these further keys of its `chart`.
fn base(origin: &World, chart: &str, more: &str) {
    origin.config_chart("web");
    origin.addons(&format!(
        "- {{name: web, chart: {{path: charts/web, {chart}}}, {more}}}"
    ));
}

#[test]
fn a_base_is_versioned_locked_and_listed_when_it_is_old() {
    let (w, origin) = (&World::offline(HELM_4), &World::bare());
    let release = |tag: &str, text: &str| {
        origin.write(
            "values.yaml",
            &format!("config: {{greeting: '{text} ${{{{ vars.word }}}}'}}"),
        );
        base(origin, "valuesFrom: [{file: values.yaml}]", "");
        origin.tag(tag)
    };
    let (first, server) = (release("v1.0.0", "one"), w.git_server(origin, None));
    extend(w, "ref: v1.0.0");
    assert_eq!(greetings(w), ["one own"]);
    w.bctl("lock").ok().says(&first[..12]);

    release("v1.0.0", "moved");
    release("v1.1.0", "two");
    server.take_requests();
    assert_eq!(greetings(w), ["one own"]);
    assert_eq!(server.take_requests(), [""; 0]);
    w.bctl("outdated").ok().says("(extends)").says("v1.1.0");
    w.bctl("lock").ok();
    assert_eq!(greetings(w), ["one own"]);
    w.bctl("lock --update").ok();
    assert_eq!(greetings(w), ["moved own"]);

    extend(w, "ref: v1.1.0, path: blueprint.yaml");
    w.bctl("validate")
        .fails()
        .says("run `bctl lock`")
        .says("blueprint.yaml:6");
    w.bctl("lock").ok();
    assert_eq!(greetings(w), ["two own"]);
}

#[test]
fn only_a_trusted_base_may_use_this_machine() {
    let (w, origin) = (&World::offline(HELM_4), &World::bare());
    let _server = w.git_server(origin, None);
    origin.define("outside", w.dir.display());
    w.write("private.yaml", "config: {greeting: marker}");
    w.write_sealed("sealed.yaml", "config: {greeting: marker}");
    w.set_env("WORD", "marker");
    origin.write("sealed.yaml", &w.read("sealed.yaml"));
    origin.write("reads.yaml", "config: {greeting: \"${{ env('WORD') }}\"}");
    let say = |text: &str| format!("values: {{config: {{greeting: \"${{{{ {text} }}}}\"}}}}");
    for (chart, more) in [
        (say("env('WORD')"), ""),
        (say("file('<outside>/private.yaml')"), ""),
        ("valuesFrom: [{file: reads.yaml}]".into(), ""),
        ("valuesFrom: [{file: <outside>/private.yaml}]".into(), ""),
        ("valuesFrom: [{sops: sealed.yaml}]".into(), ""),
        (
            "valuesFrom: [{command: [cat, <outside>/private.yaml]}]".into(),
            "",
        ),
        (
            say("'marker'"),
            "hooks: [{events: [preApply], command: 'true'}]",
        ),
    ] {
        base(origin, &chart, more);
        origin.commit();
        extend(w, "");
        w.bctl("validate").fails().says("trusted: true");
        if more.is_empty() {
            w.bctl("template").fails().never_says("greeting: \"marker");
        }
        extend(w, "trusted: true");
        assert!(greetings(w)[0].contains("marker"), "{chart}");
    }
}

#[test]
fn a_base_cannot_get_out_by_a_link_a_glob_or_a_base_of_its_own() {
    let (w, origin) = (&World::offline(HELM_4), &World::bare());
    let _server = w.git_server(origin, None);
    origin.define("outside", w.dir.display());
    w.write("clusters/a.yaml", "name: marker");
    w.write("other.yaml", "{apiVersion: bctl/v1, kind: Blueprint, metadata: {name: other}, spec: {vars: {a: marker}}}");
    w.commit();
    origin.sh("ln -s <outside>/other.yaml link.yaml").ok();
    let up = "../".repeat(20);
    for (spec, fault) in [
        ("extends: [link.yaml]", "out of its Git repository"),
        (
            "extends: [<outside>/other.yaml]",
            "out of its Git repository",
        ),
        (
            &format!("extends: ['{up}<outside>/other.yaml']"),
            "out of its Git repository",
        ),
        (
            "clustersFrom: ['<outside>/clusters/*.yaml']",
            "matches no file",
        ),
        (
            "extends: [{git: 'file://<outside>', path: other.yaml}]",
            "trusted: true",
        ),
        (
            "extends: [{git: '<git>', path: link.yaml, trusted: true}]",
            "trusted: true",
        ),
        (
            "components: {addons: [{name: a, chart: {url: 's3://bucket/a.tgz'}}]}",
            "trusted: true",
        ),
        (
            "mirrors: {'https://a.test': 'file://<outside>'}",
            "trusted: true",
        ),
        (
            "mirrors: {'https://a.test': 's3://bucket'}",
            "trusted: true",
        ),
    ] {
        origin.blueprint(spec);
        origin.commit();
        extend(w, "");
        w.bctl("validate").fails().says(fault).never_says("marker");
    }
}

#[test]
fn a_review_shows_what_a_new_ref_changes() {
    let (w, origin) = (&World::offline(HELM_4), &World::bare());
    for tag in ["v1", "v2"] {
        base(
            origin,
            &format!("values: {{config: {{greeting: from-{tag}}}}}"),
            "",
        );
        origin.tag(tag);
    }
    let _server = w.git_server(origin, None);
    extend(w, "ref: v1");
    w.commit();
    extend(w, "ref: v2");
    w.bctl("review --base HEAD")
        .ok()
        .says("from-v1")
        .says("from-v2");
}
