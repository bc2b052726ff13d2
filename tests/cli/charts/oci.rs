//! Charts in an OCI registry.

use super::registry::Registry;
use super::*;

on_both_helms!(installs_from_a_registry_with_helms_login);
fn installs_from_a_registry_with_helms_login(w: &World) {
    let registry = Registry::start(w);
    ask_for(w, "1.0.1+up2");
    w.bctl("template")
        .fails()
        .says("helm registry login <registry>");

    registry.log_in();
    registry.push(&greeter(w, "web", "1.0.1+up2", "tagged 1.0.1_up2"));
    // Helm 4.2.1 and later print this on stdout for whatever they take from a registry.
    w.wrap_helm(r#"case "$*" in *oci://*) printf 'Pulled: web\nDigest: sha256:0\n' ;; esac"#);
    let rendered = w.bctl("template").ok();
    assert_eq!(rendered.never_says("Pulled").documents().len(), 1);
    w.bctl("apply").ok();
    assert_eq!(
        w.object("ConfigMap/<ns>/web")["data"]["greeting"],
        "tagged 1.0.1_up2"
    );

    drop(registry);
    assert_eq!(greetings(w), ["tagged 1.0.1_up2"]);
    empty_the_cache(w);
    w.bctl("plan --detailed-exitcode").ok();
}

on_both_helms!(offline: ranges_and_locks_work_with_a_registry);
fn ranges_and_locks_work_with_a_registry(w: &World) {
    let registry = Registry::start(w);
    registry.log_in();
    for version in ["1.1.0", "2.0.0"] {
        registry.push(&greeter(w, "web", version, version));
    }
    ask_for(w, "~1");
    assert_eq!(greetings(w), ["1.1.0"]);

    w.wrap_helm(
        "mkdir <dir>/failed 2>/dev/null && { echo 'Error: connection reset by peer' >&2; exit 1; }",
    );
    w.bctl("lock").ok();
    assert!(w.path("failed").exists());
    registry.push(&greeter(w, "web", "1.2.0", "1.2.0"));
    empty_the_cache(w);
    assert_eq!(greetings(w), ["1.1.0"]);
    let newer = &w.bctl("outdated -o json").ok().json()[0];
    assert_eq!([&newer["allowed"], &newer["latest"]], ["1.2.0", "2.0.0"]);

    registry.push(&greeter(w, "web", "1.1.0", "pushed again"));
    empty_the_cache(w);
    w.bctl("template").fails().says("has changed");
}

#[test]
fn an_index_may_point_into_a_registry() {
    let w = &World::offline(HELM_4);
    let registry = Registry::start(w);
    registry.log_in();
    registry.push(&w.config_chart("web"));
    let index = index_naming(&w.expand("<repo>/web:1.0.0"));
    let repo = w.repository();
    repo.serve("index.yaml", index);
    ask_for(w, "latest");
    assert_eq!(greetings(w), ["hello"]);
}
