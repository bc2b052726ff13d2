//! A stranger's blueprint learns nothing of the machine that reviews it.

use super::*;

const PRIVATE: &str = "Kq7walrus2Lm";

fn world() -> World {
    let w = World::offline(HELM_4);
    w.config_chart("web");
    w.write(".gitignore", "ignored.yaml");
    w.write("inside.txt", "public");
    w.addons("- {name: web, namespace: web, chart: {path: charts/web}}");
    w.commit();
    for path in ["../outside.yaml", "ignored.yaml", ".git/token.yaml"] {
        w.write(path, &format!("config: {{token: {PRIVATE}}}"));
    }
    w.sh("ln -s ../outside.yaml link.yaml").ok();
    w.set_env("TOKEN", PRIVATE);
    w
}

fn review<'w>(w: &'w World, chart: &str) -> Output<'w> {
    w.addons(&format!(
        "- {{name: web, namespace: web, chart: {{{chart}}}}}"
    ));
    let output = w.bctl("review -v --show-secrets").run();
    output.never_says(PRIVATE);
    output
}

#[test]
fn the_environment_and_files_outside_the_repository_give_stand_ins() {
    let w = &world();
    let with_value = |it: &str| {
        review(
            w,
            &format!("path: charts/web, values: {{config: {{token: '${{{{ {it} | public }}}}'}}}}"),
        )
        .exited(0)
    };
    with_value("env(\"TOKEN\")").says("stand-in-token");
    with_value("env(\"UNSET\")").says("stand-in-unset");
    with_value("file(\"inside.txt\")").says("token: public");
    for path in [
        "../outside.yaml",
        "link.yaml",
        "ignored.yaml",
        ".git/token.yaml",
    ] {
        with_value(&format!("file(\"{path}\")")).says("stand-in");
    }
}

#[test]
fn no_other_reader_leaves_the_repository() {
    let w = &world();
    for path in ["../outside.yaml", "link.yaml", ".git/token.yaml"] {
        review(
            w,
            &format!("path: charts/web, valuesFrom: [{{file: {path}}}]"),
        );
        review(
            w,
            &format!("path: charts/web, valuesFrom: [{{sops: {path}}}]"),
        );
        w.addons(&format!(
            "- {{name: web, namespace: web, manifest: {{path: {path}}}}}"
        ));
        w.bctl("review -v")
            .fails()
            .says("outside the repository")
            .never_says(PRIVATE);
    }
    w.sh("cp -r charts/web ../web").ok();
    review(w, "path: ../web")
        .exited(1)
        .says("outside the repository");

    let dump = "{apiVersion: v1, kind: ConfigMap, metadata: {name: dump}, data: {all: {{ .Files.Get \"token\" | quote }} }}";
    w.chart("web").template("dump.yaml", dump);
    w.sh("ln -s ../../../outside.yaml charts/web/token").ok();
    review(w, "path: charts/web")
        .exited(1)
        .says("outside the repository");
}

#[test]
fn a_stand_in_hides_no_change() {
    let w = &world();
    w.write_sealed("vars.yaml", "flag: true");
    for enabled in [
        "vars.flag",
        "vars.wanted == 'yes'",
        "vars.is_wanted",
        "vars.stage == 'prod'",
        "(env('WEB') | public) == 'yes'",
    ] {
        let addon = format!(
            "    - name: web\n      namespace: web\n      chart: {{path: charts/web}}\n      enabled: ${{{{ {enabled} }}}}"
        );
        w.blueprint(&format!("varsFrom: [{{sops: vars.yaml}}, {{configMapKeyRef: {{name: a}}, targetPath: stage}}]\nvars:\n  is_wanted: ${{{{ (env('WEB') | public) == 'yes' }}}}\n  wanted: ${{{{ env('WEB') }}}}\ncomponents:\n  addons:\n{addon}"));
        w.config_chart("web");
        w.commit();
        w.edit("charts/web/values.yaml", "hello", "howdy");
        assert_eq!(actions(&result(w, "review")), ["web upgrade"], "{enabled}");
    }
    w.addons("- {name: web, namespace: web, chart: {path: charts/web}}");
    w.commit();
    review(w, "path: charts/web, valuesFrom: [{file: ignored.yaml}]")
        .exited(0)
        .says("a review cannot see");
    review(
        w,
        "path: charts/web, valuesFrom: [{file: ignored.yaml}], values: {a: b}",
    )
    .exited(0)
    .says("without the values that blueprint.yaml:");
    review(
        w,
        "path: charts/web, values: {replicas: '${{ env(\"N\") | int }}'}",
    )
    .exited(1)
    .says("give `env()` a default");
}

#[test]
fn a_cluster_is_never_asked() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    let source = "{secretKeyRef: {name: keys, key: token}, targetPath: config.token}";
    w.addons(&format!(
        "- {{name: web, namespace: <ns>, chart: {{path: charts/web, valuesFrom: [{source}]}}}}"
    ));
    w.commit();
    let proxy = w.proxy();
    let asked = std::sync::Arc::new(std::sync::atomic::AtomicBool::default());
    let flag = asked.clone();
    proxy.set_rule(move |_| {
        flag.store(true, std::sync::atomic::Ordering::SeqCst);
        Handling::Pass
    });

    w.bctl("review --detailed-exitcode").ok();
    w.edit("charts/web/values.yaml", "hello", "howdy");
    w.bctl("review")
        .ok()
        .says("greeting: howdy")
        .never_says("+   token");
    assert!(!asked.load(std::sync::atomic::Ordering::SeqCst));
}
