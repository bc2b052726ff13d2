//! Charts that read the cluster with `lookup`.

use super::common::*;
use crate::support::*;

on_both_helms!(
    a_secret_that_a_chart_looks_up_is_hidden_with_all_that_is_made_of_it,
    a_release_follows_what_its_dependency_writes_in_the_same_run,
    a_chart_that_looks_only_at_its_own_objects_is_not_rendered_again,
);

fn config_map(data: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: found}}\ndata:\n{}",
        indent(data, 2)
    )
}

fn found(w: &World) -> Value {
    w.object("ConfigMap/<ns>/found")["data"].take()
}

fn set_site(w: &World, name: &str) {
    w.apply(&format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: site, namespace: <ns>}}, data: {{name: {name}}}}}"
    ));
}

fn set_password(w: &World, password: &str) {
    w.apply(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: db, namespace: <ns>}}, stringData: {{password: {password}}}}}"
    ));
}

const SITE: &str =
    r#"site: {{ dig "data" "name" "none" (lookup "v1" "ConfigMap" .Release.Namespace "site") }}"#;

const FROM_PASSWORD: &str = r#"
    {{- $password := dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "db") | b64dec }}
    url: "postgres://app:{{ $password }}@db"
    hint: "h{{ $password | sha256sum | trunc 6 }}"
    shouted: "s{{ $password | upper }}"
"#;

fn a_secret_that_a_chart_looks_up_is_hidden_with_all_that_is_made_of_it(w: &World) {
    set_site(w, "berlin");
    set_password(w, "Lk7walrus");
    let chart = w.chart("web");
    let chart = chart.template("found.yaml", &(config_map(FROM_PASSWORD) + "\n  " + SITE));
    web(w, "");
    let first = w.bctl("plan -v").ok();
    first.says("site: berlin").says("url: (hidden)");
    w.bctl("apply").ok();
    assert_settled(w, "");
    let old = found(w);
    assert_eq!(old["url"], "postgres://app:Lk7walrus@db");

    set_password(w, "Nw8heron");
    let rotation = w.bctl("plan -v").ok();
    rotation.says("url: (hidden, changed)");
    w.bctl("apply").ok();
    let new = found(w);
    assert_eq!(new["url"], "postgres://app:Nw8heron@db");

    // Now only the release's labels know where it was.
    w.delete("Secret/<ns>/db");
    chart.template("found.yaml", &config_map("other: text"));
    let removal = w.bctl("plan -v").ok();
    removal.says("site: berlin");
    for output in [first, rotation, removal] {
        output.never_says("walrus").never_says("heron");
        for key in ["hint", "shouted"] {
            output
                .never_says(text(&old[key]))
                .never_says(text(&new[key]));
        }
    }
}

#[test]
fn a_failure_does_not_quote_a_secret_that_was_looked_up() {
    let w = &World::new(HELM_4);
    set_password(w, "Lk7walrus");
    let quoting = r#"{{ range (lookup "v1" "Secret" .Release.Namespace "").items }}{{ fail (print "too short: " (b64dec .data.password)) }}{{ end }}"#;
    w.config_chart("web").template("check.yaml", quoting);
    web(w, "");
    w.bctl("plan")
        .fails()
        .says("too short: (hidden)")
        .never_says("walrus")
        .never_says("round_trippers");
}

fn a_release_follows_what_its_dependency_writes_in_the_same_run(w: &World) {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: {{ .Values.password }}}}";
    w.chart("db").template("secret.yaml", secret);
    let chart = w.chart("web");
    let chart = chart.template("found.yaml", &config_map(FROM_PASSWORD));
    let apply = |password: &str| {
        w.addons(&format!(
            "
            - {{name: db, namespace: <ns>, chart: {{path: charts/db, values: {{password: {password}}}}}}}
            - {{name: web, namespace: <ns>, chart: {{path: charts/web}}, dependsOn: [db]}}
            "
        ));
        let plan = w.bctl("plan").ok();
        w.bctl("apply").ok();
        assert_eq!(found(w)["url"], format!("postgres://app:{password}@db"));
        assert_settled(w, "");
        plan
    };
    apply("Lk7walrus");
    apply("Nw8heron").says("known after db");

    let hint = found(w)["hint"].take();
    chart.template("found.yaml", &config_map("other: text"));
    w.bctl("plan -v --only web")
        .ok()
        .says("hint: (hidden)")
        .never_says(text(&hint));
}

const ONCE: &str = r#"
    {{- if not (lookup "v1" "ConfigMap" .Release.Namespace "once") }}
    {apiVersion: v1, kind: ConfigMap, metadata: {name: once}}
    {{- end }}
"#;

fn a_chart_that_looks_only_at_its_own_objects_is_not_rendered_again(w: &World) {
    w.config_chart("web").template("once.yaml", ONCE);
    web(w, "");
    w.bctl("apply").ok();
    let helm = w.spy_on_helm();
    assert_settled(w, "");
    assert_eq!(helm.take(), [""; 0]);
}

#[test]
fn only_a_change_outside_the_release_has_it_compared() {
    let w = &World::new(HELM_4);
    set_site(w, "berlin");
    let data = format!("{SITE}\nrevision: r{{{{ .Release.Revision }}}}");
    let chart = w.chart("web").template("once.yaml", ONCE);
    chart.template("found.yaml", &config_map(&data));
    web(w, "");
    for site in ["berlin", "paris"] {
        set_site(w, site);
        w.bctl("apply").ok();
        assert_eq!(found(w)["site"], site);
        assert_settled(w, "");
    }
    assert_eq!(w.history("<ns>", "web"), ["1 superseded", "2 deployed"]);
}

#[test]
fn a_list_is_followed_and_a_write_that_changes_no_object_makes_no_revision() {
    let w = &World::new(HELM_3);
    let data = r#"sites: "{{ range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}{{ dig "data" "name" "" . }}{{ end }}""#;
    w.chart("web").template("found.yaml", &config_map(data));
    web(w, "");
    w.bctl("apply").ok();
    set_site(w, "berlin");
    assert_eq!(actions(&result(w, "apply")), ["web upgrade"]);
    assert_eq!(found(w)["sites"], "berlin");
    w.patch("ConfigMap/<ns>/site", json!({"data": {"unread": "x"}}));
    assert_eq!(actions(&result(w, "apply")), ["web unchanged"]);
}

#[test]
fn a_change_while_helm_renders_is_not_missed() {
    let w = &World::new(HELM_4);
    set_site(w, "berlin");
    w.chart("web").template("found.yaml", &config_map(SITE));
    web(w, "");
    w.provide(KUBECTL);
    w.wrap_helm(&w.expand(
        r#"
        if [ "$1" = template ]; then
          "$HELM" "$@" || exit
          exec kubectl -n <ns> patch configmap site -p '{"data": {"name": "paris"}}' > /dev/null
        fi
        "#,
    ));
    w.bctl("apply").ok();
    assert_eq!(found(w)["site"], "paris");
}

#[test]
fn what_cannot_be_looked_up_is_named_and_stops_nothing() {
    let w = &World::new(HELM_4);
    set_site(w, "berlin");
    let data = r#"site: {{ required "no site" (dig "data" "name" "" (lookup "v1" "ConfigMap" .Release.Namespace "site")) }}"#;
    w.chart("web").template("found.yaml", &config_map(data));
    web(w, "");
    w.bctl("apply").ok();
    w.delete("ConfigMap/<ns>/site");
    w.bctl("plan --detailed-exitcode")
        .ok()
        .says("what its chart looks up was not checked")
        .says("no site");
}

#[test]
fn an_object_that_helm_cannot_map_and_a_patch_deletes_does_not_stop_the_install() {
    let w = &World::new(HELM_4);
    set_site(w, "berlin");
    let gone = "{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: old}}";
    let chart = w.chart("web").template("old.yaml", gone);
    chart.template("found.yaml", &config_map(SITE));
    web(
        w,
        "postRenderers: [{kustomize: {patches: [{target: {kind: PodSecurityPolicy}, patch: {$patch: delete}}]}}]",
    );
    w.bctl("apply").ok();
    assert_eq!(found(w)["site"], "berlin");
    assert_settled(w, "");
}

on_both_helms!(an_old_secret_in_base64_stays_hidden_if_the_chart_needs_it_to_render);
fn an_old_secret_in_base64_stays_hidden_if_the_chart_needs_it_to_render(w: &World) {
    set_password(w, "Lk7walrus");
    let data = r#"copy: {{ required "no password" (dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "db")) }}"#;
    w.chart("web").template("found.yaml", &config_map(data));
    web(w, "");
    w.bctl("apply").ok();
    let old = found(w)["copy"].take();
    set_password(w, "Nw8heron");
    w.bctl("plan -v")
        .ok()
        .says("copy: (hidden, changed)")
        .never_says(text(&old));
}
