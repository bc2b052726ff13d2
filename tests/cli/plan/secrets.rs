//! Marker secrets, planted by every route, turn up in no output, process argument or file.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::common::*;
use crate::support::*;

const ROUTES: [&str; 10] = [
    "env", "filter", "secret", "sops", "var", "text", "patch", "json", "inline", "key",
];

/// Puts each value in a ConfigMap, a custom resource and a hook: as it is, encoded, cut and hashed.
const LEAKY: &str = r#"
    {{- define "spellings" }}
      {{- range $key, $value := .Values.leaked }}
      {{ $key }}: {{ $value | quote }}
      {{ $key }}Url: "db://me:{{ $value }}@host"
      {{ $key }}Base64: {{ $value | b64enc | quote }}
      {{ $key }}Upper: {{ $value | upper | quote }}
      {{ $key }}Sum: {{ $value | sha256sum | quote }}
      {{- end }}
      public: {{ .Values.public }}
      {{- range $key, $_ := .Values.key }}
      {{ $key }}: x
      {{- end }}
    {{- end }}
    {{- if .Values.explode }}{{ fail (toJson .Values.leaked) }}{{ end }}
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web}
    data: {{ include "spellings" . }}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}
    data: {{ include "spellings" . }}
    ---
    apiVersion: <id>.test/v1
    kind: Widget
    metadata: {name: web}
    spec: {long: {{ .Values.leaked.envLong | default "" | quote }}, short: {{ .Values.leaked.envShort | default "" | quote }}}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: web}
    data: {long: {{ .Values.data.long | b64enc }}, short: {{ .Values.data.short | b64enc }}}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: web
      annotations: {copy: {{ .Values.data.long }}}
      {{- if .Values.invalid }}
      labels: {a: "{{ .Values.leaked.envLong }} !", b: {{ .Values.leaked.envShort | quote }}}
      {{- end }}
"#;

const BLUEPRINT: &str = r#"
    varsFrom: [{sops: vars.enc.yaml}]
    components:
      addons:
        - name: web
          namespace: <ns>
          chart:
            path: charts/web
            valuesFrom:
              - secretKeyRef: {name: source}
              - sops: values.enc.yaml
              - file: data.yaml
            values:
              public: generation-GENERATION
              key: {'${{ env("key_long") }}': x}
              leaked:
                envLong: ${{ env("env_long") }}
                envShort: ${{ env("env_short") }}
                filterLong: ${{ file("filter.long") | secret }}
                filterShort: ${{ file("filter.short") | secret }}
            templatedValues: |
              leaked:
                textLong: ${{ env("text_long") }}
                textShort: "${{ env('text_short') }}"
            valuesPatch:
              - {op: add, path: /leaked/varLong, value: '${{ vars.varLong }}'}
              - {op: add, path: /leaked/varShort, value: '${{ vars.varShort }}'}
          postRenderers:
            - kustomize:
                patches:
                  - patch: |
                      apiVersion: v1
                      kind: ConfigMap
                      metadata: {name: web}
                      data:
                        patchLong: ${{ env("patch_long") }}
                        patchShort: ${{ env("patch_short") }}
                        patchText: <${{ env("patch_short") }}>
                  - target: {kind: ServiceAccount}
                    patch:
                      - {op: add, path: /metadata/annotations/a.test~1long, value: '${{ env("json_long") }}'}
                      - {op: add, path: /metadata/annotations/a.test~1short, value: '${{ env("json_short") }}'}
        - name: inline
          namespace: <ns>
          manifest:
            objects:
              - apiVersion: v1
                kind: ConfigMap
                metadata: {name: inline}
                data:
                  long: ${{ env("inline_long") }}
                  short: ${{ env("inline_short") }}
                  key-${{ env("inline_long") }}: x
"#;

/// A long and a very short marker.
fn markers(route: &str, generation: u8) -> [String; 2] {
    let index = ROUTES
        .iter()
        .position(|it| *it == route)
        .unwrap_or(ROUTES.len());
    let letter = char::from(b'a' + index as u8);
    [
        format!("Mk{generation}-{route}-7f3Kq9"),
        format!("{letter}^{generation}"),
    ]
}

fn plant(w: &World, generation: u8) {
    let pair = |route: &str| {
        let [long, short] = markers(route, generation);
        json!({format!("{route}Long"): long, format!("{route}Short"): short})
    };
    for route in ROUTES {
        let [long, short] = markers(route, generation);
        w.set_env(&format!("{route}_long"), long);
        w.set_env(&format!("{route}_short"), short);
    }
    let [long, short] = markers("filter", generation);
    w.write("filter.long", &long);
    w.write("filter.short", &short);
    let [long, short] = markers("data", generation);
    w.write(
        "data.yaml",
        &json!({"data": {"long": long, "short": short}}).to_string(),
    );
    w.write_sealed("vars.enc.yaml", &pair("var").to_string());
    w.write_sealed(
        "values.enc.yaml",
        &json!({"leaked": pair("sops")}).to_string(),
    );
    let values = json!({"values.yaml": json!({"leaked": pair("secret")}).to_string()});
    let metadata = json!({"name": "source", "namespace": "<ns>"});
    w.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values})
            .to_string(),
    );
    w.blueprint(&BLUEPRINT.replace("GENERATION", &generation.to_string()));
}

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    let routes = ROUTES.iter().chain(&["data"]);
    for marker in routes.flat_map(|route| (1..=3).flat_map(|generation| markers(route, generation)))
    {
        let (encoded, sum) = (
            BASE64_STANDARD.encode(&marker),
            hex::encode(Sha256::digest(&marker)),
        );
        // Four characters of base64 turn up by chance in other base64.
        let has_encoded = text
            .split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c))
            .any(|word| word == encoded);
        let leaks = has_encoded
            || [marker.to_uppercase(), sum, marker.clone()]
                .iter()
                .any(|it| text.contains(it));
        assert!(!leaks, "{marker} is in {place}:\n{text}");
    }
}

/// Runs a command in each format, and returns all that it said.
#[track_caller]
fn said(w: &World, command: &str, formats: &[&str], code: i32) -> String {
    let run = |format| {
        w.bctl(&format!("{command} -v -o {format}"))
            .exits(code)
            .all()
    };
    let all = String::from_iter(formats.iter().map(run));
    assert_clean(command, &all);
    all
}

on_both_helms!(a_marker_is_found_nowhere_as_it_is_planted_rotated_and_removed);
fn a_marker_is_found_nowhere_as_it_is_planted_rotated_and_removed(w: &World) {
    let every = ["text", "json", "markdown"];
    w.apply(&widget_crd(&["long", "short"]).to_string());
    w.chart("web")
        .values("leaked: {}")
        .template("leaky.yaml", LEAKY);
    let helm = w.spy_on_helm();
    plant(w, 1);
    assert!(said(w, "plan", &["json"], 0).contains("generation-1"));
    said(w, "apply", &["text"], 0);
    let live = w.object("ConfigMap/<ns>/web")["data"].take();
    for route in &ROUTES[..7] {
        assert_eq!(
            [
                &live[format!("{route}Long")],
                &live[format!("{route}Short")]
            ]
            .map(text),
            markers(route, 1)
        );
    }

    plant(w, 2);
    assert!(said(w, "plan", &every, 0).contains("envShort: (hidden, changed)"));
    let shown = w.bctl("plan --show-secrets").ok();
    shown
        .says(&markers("sops", 1)[0])
        .says(&markers("patch", 2)[1]);
    assert!(said(w, "plan --set web.explode=true", &["text"], 1).contains("execution error"));
    assert!(
        said(w, "apply --set web.invalid=true --only web", &["json"], 1).contains("Invalid value")
    );
    said(w, "apply", &["markdown"], 0);

    // Someone rotates them by hand, in the live objects.
    let [long, short] = markers("env", 3);
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"envLong": long, "envShort": short, "patchShort": short}}),
    );
    w.patch("ConfigMap/<ns>/inline", json!({"data": null}));
    w.patch(
        "Widget.<id>.test/<ns>/web",
        json!({"spec": {"long": long, "short": short}}),
    );
    w.patch(
        "Secret/<ns>/web",
        json!({"stringData": {"long": long, "short": short}}),
    );
    w.patch(
        "ServiceAccount/<ns>/web",
        json!({"metadata": {"annotations": null}}),
    );
    assert!(said(w, "status", &every, 0).contains("data.envShort"));
    assert!(said(w, "plan", &["text", "json"], 0).contains("data.patchShort"));

    // Now only the release's record knows what was secret.
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web, values: {public: x, data: {long: a, short: b}}}}");
    assert!(said(w, "plan", &["text", "json"], 0).contains("generation-2"));
    said(w, "destroy --dry-run", &["json"], 0);
    said(w, "apply", &["json"], 0);

    assert_clean("Helm's arguments", &helm.take().join("\n"));
    for record in w.list("Secret", "<ns>", "owner=helm") {
        assert_clean("a record's metadata", &record["metadata"].to_string());
    }
    let inputs = ["work/filter.long", "work/filter.short", "work/data.yaml"];
    for (path, bytes) in files_under(&w.root) {
        // Binary caches hold any three bytes by chance.
        if !inputs.contains(&path.as_str())
            && let Ok(content) = str::from_utf8(&bytes)
        {
            assert_clean(&path, content);
        }
    }
    assert_eq!(
        Vec::from_iter(files_under(&w.root.join("tmp")).keys()),
        [""; 0]
    );
}

#[test]
fn marking_an_unchanged_value_as_secret_is_recorded() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    let blueprint = |value: &str| {
        w.addons(&format!(
            r#"
            - {{name: web, namespace: <ns>, chart: {{path: charts/web, values: {{config: {{key: {value}}}}}}}}}
            - name: inline
              namespace: <ns>
              manifest: {{objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: inline}}, data: {{key: {value}}}}}]}}
            "#
        ));
    };
    blueprint("x^1");
    w.bctl("apply").ok();
    blueprint(r#"'${{ "x^1" | secret }}'"#);
    assert_eq!(
        actions(&result(w, "apply")),
        ["web relabel", "inline relabel"]
    );
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
    assert_settled(w, "");

    blueprint("other");
    w.bctl("plan").ok().never_says("x^1");
    blueprint("x^1");
    w.bctl("apply").ok();
    blueprint("other");
    w.bctl("plan").ok().says("x^1");
}

#[test]
fn no_digest_serves_to_test_a_guess_at_a_manifests_secret() {
    let w = &World::new(HELM_4);
    w.addons(
        r#"
        - name: inline
          namespace: <ns>
          manifest: {objects: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: '${{ env("PIN") }}'}}]}
        "#,
    );
    let helm = w.spy_on_helm();
    let digests = |pin| {
        w.set_env("PIN", pin);
        let mut seen = w.bctl("apply").ok().stdout + &w.bctl("status -o json").ok().all();
        seen += &w.helm("get all inline -n <ns>").ok().all();
        let record = w.object("Secret/<ns>/sh.helm.release.v1.inline.v1");
        seen += &record["metadata"]["labels"].to_string();
        seen += &helm.take().concat();
        w.bctl("destroy --yes").ok();
        let words = seen.split(|c: char| !c.is_ascii_hexdigit());
        Vec::from_iter(words.filter(|word| word.len() >= 12).map(String::from))
    };
    let [real, right_guess, wrong_guess] = ["4711", "4711", "0815"].map(digests);
    assert!(!real.is_empty());
    for digest in real {
        assert_eq!(
            right_guess.contains(&digest),
            wrong_guess.contains(&digest),
            "{digest}"
        );
    }
}

#[test]
fn everyday_words_in_a_secret_leave_the_rest_of_the_diff_readable() {
    let w = &World::new(HELM_4);
    w.config_chart("web").template(
        "secret.yaml",
        r#"
        apiVersion: v1
        kind: Secret
        metadata: {name: monitoring}
        stringData: {user: admin, port: "5432", db: monitoring, password: swordfish, file: "global:\n  enabled: true\n  token: t0k3n-9f\n"}
        "#,
    );
    w.addons(
        r#"
        - name: web
          namespace: <ns>
          chart:
            path: charts/web
            values:
              replicas: ${{ 1 | secret }}
              config: {role: admin, url: "monitoring:5432", dsn: "me:swordfish@db", one: 1, file: "global:\n  more: x\n  enabled: true\n  token: t0k3n-9f\n"}
        "#,
    );
    let plan = result(w, "plan");
    let after = |kind| {
        &items(&plan["addons"][0]["changes"])
            .find(|it| it["kind"] == kind)
            .unwrap()["after"]
    };
    assert_eq!(
        after("ConfigMap")["data"],
        json!({
            "greeting": "hello", "role": "admin", "url": "monitoring:5432", "one": "1",
            "dsn": "me:(hidden)@db", "file": "global:\n  more: x\n  enabled: true\n  (hidden)\n",
        })
    );
    assert_eq!(after("Secret")["metadata"]["name"], "monitoring");
    assert!(
        after("Secret")["stringData"]
            .as_object()
            .unwrap()
            .values()
            .all(|it| it == "(hidden)")
    );
}

#[test]
fn a_short_secret_hides_only_its_own_field_even_if_the_schema_refuses_a_decoy() {
    let w = &World::new(HELM_4);
    let schema = json!({"properties": {"config": {"properties": {"mode": {"enum": ["a", "c"]}}}}});
    w.config_chart("web")
        .file("values.schema.json", &schema.to_string());
    w.addons(r#"- {name: web, namespace: <ns>, chart: {path: charts/web, values: {config: {mode: '${{ "a" | secret }}', other: a}}}}"#);
    assert_eq!(
        result(w, "plan")["addons"][0]["changes"][0]["after"]["data"],
        json!({"greeting": "hello", "mode": "(hidden)", "other": "a"})
    );
}
