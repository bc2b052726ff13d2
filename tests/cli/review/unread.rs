//! Values that are set, and that the new chart does not read.

use super::*;

on_both_helms!(a_value_is_flagged_only_if_the_new_chart_cannot_read_it);

const VALUES: &str = "
    podSecurityPolicy:
      enabled: true
    server:
      port: 80
      oldPort: 81
    labels: {any: thing}
    metrics: {enabled: false, interval: 5s}
    zones: {east: a}
    zone: east
    script: '{{ .Values.onlyInScript }}'
    onlyInScript: b
    global: {tier: gold, gone: 1}
    cache: {size: 1, gone: 2}
    spare: {enabled: false, size: 3}
    dug: {key: c}
";

const READS: &str = r#"
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: web
      labels: {{ toJson .Values.labels }}
    data:
      token: {{ randAlphaNum 8 | quote }}
      {{- with .Values.server }}
      port: {{ .port | quote }}
      {{- end }}
      {{- if .Values.metrics.enabled }}
      interval: {{ .Values.metrics.interval }}
      dug: {{ dig "dug" "key" "" .Values.AsMap }}
      {{- end }}
      zone: {{ get (get .Values (printf "%ss" "zone")) .Values.zone }}
      script: {{ tpl .Values.script . }}
"#;

fn a_value_is_flagged_only_if_the_new_chart_cannot_read_it(w: &World) {
    w.config_chart("web");
    w.write("values.yaml", VALUES);
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web, valuesFrom: [{file: values.yaml, template: false}]}}");
    w.bctl("apply").ok();
    w.commit();

    let dependencies = json!([
        {"name": "redis", "version": "1.0.0", "alias": "cache"},
        {"name": "redis", "version": "1.0.0", "alias": "spare", "condition": "spare.enabled"},
    ]);
    let chart = w
        .chart("web")
        .describe(json!({"version": "2.0.0", "dependencies": dependencies}));
    // A key that is left in `values.yaml` is not thereby read.
    chart.values("podSecurityPolicy: {enabled: false}").template("reads.yaml", READS).subchart("redis").template(
        "cache.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: cache}, data: {size: '{{ .Values.size }}', tier: '{{ .Values.global.tier }}'}}",
    );
    for command in ["plan", "review"] {
        let unread = summary(w, command)["unreadValues"].take();
        let mut found = Vec::from_iter(
            items(&unread).map(|it| format!("{} {}", text(&it["path"]), text(&it["place"]))),
        );
        found.sort();
        assert_eq!(
            found,
            [
                "cache.gone values.yaml:13",
                "global.gone values.yaml:12",
                "podSecurityPolicy.enabled values.yaml:2",
                "server.oldPort values.yaml:5",
            ]
        );
        w.bctl(command)
            .ok()
            .says("the new chart does not read")
            .says("podSecurityPolicy.enabled (values.yaml:2)");
    }
}
