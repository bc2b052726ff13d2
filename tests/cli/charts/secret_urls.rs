//! A chart's address that holds a secret is not among Helm's arguments.

use super::registry::Registry;
use super::*;

const TOKEN: &str = "tk4walrus8qz";

/// Renders with a cold cache, and checks what was said and what Helm was given.
#[track_caller]
fn template<'w>(w: &'w World, helm: &HelmSpy, code: i32) -> Output<'w> {
    if cache(w).exists() {
        empty_the_cache(w);
    }
    let output = w.bctl("template -v").env("TOKEN", TOKEN).exits(code);
    let arguments = helm.take().join("\n");
    assert!(!arguments.contains("walrus"), "{arguments}");
    output.never_says("walrus");
    output
}

fn from(w: &World, chart: &str) {
    let chart = chart.replace("TOKEN", r#"${{ env("TOKEN") }}"#);
    w.addons(&format!("- {{name: web, chart: {{{chart}}}}}"));
}

on_both_helms!(offline: a_plugin_gets_the_whole_address);
fn a_plugin_gets_the_whole_address(w: &World) {
    let plugin = "../home/.local/share/helm/plugins/shelf";
    w.write(
        &format!("{plugin}/plugin.yaml"),
        "{name: shelf, version: 1.0.0, downloaders: [{command: get, protocols: [shelf]}]}",
    );
    let get = w.script(
        "get",
        r#"
        case "$4" in *closed*) echo "no entry to $4" >&2; exit 1 ;; *tk4walrus8qz*) ;; *) exit 1 ;; esac
        file=${4%%\?*}
        exec cat "<dir>/shelf/${file##*/}"
        "#,
    );
    std::fs::rename(get, w.path(&format!("{plugin}/get"))).unwrap();
    for (path, bytes) in one_chart(w) {
        w.write_bytes(&format!("shelf{path}"), bytes);
    }
    let helm = w.spy_on_helm();
    for chart in [
        "name: web, repo: 'shelf://room/TOKEN', version: 1.0.0",
        "name: web, repo: 'shelf://me:TOKEN@room/a', version: ^1",
        "name: web, repo: 'shelf://room/a?key=TOKEN'",
        "url: 'shelf://room/TOKEN/web.tgz'",
    ] {
        from(w, chart);
        template(w, &helm, 0).says("hello");
    }

    let login = format!("shelf://me:{TOKEN}@room");
    let dependency = json!({"name": "web", "version": "1.0.0", "repository": login});
    w.chart("top")
        .describe(json!({"dependencies": [dependency]}));
    from(w, "path: charts/top");
    template(w, &helm, 0).says("hello");

    let mirrored = |mirror: &str| {
        w.blueprint(&format!(
            "
            mirrors: {{'shelf://far': '{mirror}'}}
            components: {{addons: [{{name: web, chart: {{name: web, repo: 'shelf://far'}}}}]}}
            "
        ));
    };
    mirrored(&login);
    template(w, &helm, 0).says("hello");
    mirrored(&format!("{login}/closed"));
    template(w, &helm, 1).says("cannot pull shelf://room/closed");
}

#[test]
fn so_it_does_from_the_oldest_helm() {
    a_plugin_gets_the_whole_address(&World::offline(HELM_3_14));
}

on_both_helms!(offline: a_registry_may_have_a_secret_path_but_no_login);
fn a_registry_may_have_a_secret_path_but_no_login(w: &World) {
    let registry = Registry::start(w);
    w.define("repo", w.expand(&format!("oci://<registry>/{TOKEN}")));
    let helm = w.spy_on_helm();
    from(
        w,
        "name: web, repo: 'oci://<registry>/TOKEN', version: 1.1.0",
    );
    template(w, &helm, 1).says("helm registry login <registry>");

    registry.log_in();
    for version in ["1.1.0", "1.2.0+up", "2.0.0"] {
        registry.push(&greeter(w, "web", version, version));
    }
    for (chart, greeting) in [
        (
            "name: web, repo: 'oci://<registry>/TOKEN', version: 1.1.0",
            "1.1.0",
        ),
        (
            "name: web, repo: 'oci://<registry>/TOKEN', version: ~1",
            "1.2.0+up",
        ),
        ("name: web, repo: 'oci://<registry>/TOKEN'", "2.0.0"),
        ("url: 'oci://<registry>/TOKEN/web:1.1.0'", "1.1.0"),
    ] {
        from(w, chart);
        assert_eq!(
            template(w, &helm, 0).documents()[0]["data"]["greeting"],
            greeting
        );
    }

    from(w, "name: web, repo: 'oci://me:TOKEN@<registry>/team'");
    let refused = template(w, &helm, 1);
    refused
        .says("blueprint.yaml:")
        .says("helm registry login <registry>");
}
