//! Values that other tools have been known to get wrong.

use super::*;

on_both_helms!(offline: what_is_empty_or_false_still_wins, null_deletes_a_default, templates_leave_the_rest_alone);
on_both_helms!(scalars_are_helms_own_and_stay_unchanged);

fn what_is_empty_or_false_still_wins(w: &World) {
    mirror_chart(w, "mirror", "{skip: true, count: 1, name: a, list: [a]}");
    w.write("first.yaml", "{skip: true, count: 2, name: b, list: [b]}");
    w.addons(
        "
        - name: web
          chart:
            path: charts/mirror
            valuesFrom: [{file: first.yaml}]
            values: {skip: false, count: 0, name: '', list: []}
        ",
    );
    assert_eq!(
        seen(w.bctl("template")),
        [json!({"skip": false, "count": 0, "name": "", "list": []})]
    );
}

fn null_deletes_a_default(w: &World) {
    let probe = "probe: {httpGet: {port: 80}}";
    mirror_chart(w, "mirror", probe)
        .subchart("sub")
        .values(probe);
    w.addons(
        "
        - name: nulled
          chart:
            path: charts/mirror
            values:
              probe: &probe {httpGet: null, tcpSocket: {port: 80}}
              sub: {probe: *probe}
        - name: patched
          chart:
            path: charts/mirror
            valuesPatch:
              - {op: move, from: /probe/httpGet, path: /probe/tcpSocket}
              - {op: replace, path: /sub/probe, value: {tcpSocket: {port: 80}}}
        ",
    );
    let all = seen(w.bctl("template"));
    let probes: Vec<_> = all
        .iter()
        .flat_map(|values| [&values["probe"], &values["sub"]["probe"]])
        .collect();
    assert_eq!(probes, [&json!({"tcpSocket": {"port": 80}}); 4]);
}

fn templates_leave_the_rest_alone(w: &World) {
    mirror_chart(w, "mirror", "{}");
    let words = "word ".repeat(40);
    w.define("words", &words);
    w.blueprint(
        r#"
        clusters:
          - {name: prod, kubeContext: prod, vars: {zones: [a, b]}}
        components:
          addons:
            - name: web
              chart:
                path: charts/mirror
                values: |
                  long: <words>${{ "it's" ~ ' a "quoted"  one' | upper }} <words>end
                  alert: '{{ $labels.instance }} is down in ${{ cluster.name }}'
                  url: s3://${S3_ACCESS_KEY}@bucket
                  zones: ${{ vars.zones }}
        "#,
    );
    let expected = json!({
        "long": format!("{words}it's A \"QUOTED\"  ONE {words}end"),
        "alert": "{{ $labels.instance }} is down in prod",
        "url": "s3://${S3_ACCESS_KEY}@bucket",
        "zones": ["a", "b"],
    });
    assert_eq!(
        seen(w.bctl("template").env("S3_ACCESS_KEY", "wrong")),
        [expected]
    );
}

fn scalars_are_helms_own_and_stay_unchanged(w: &World) {
    w.chart("printer").template(
        "printed.yaml",
        r#"
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: printed
        data:
          text: {{ printf "%#v" .Values.all | quote }}
        "#,
    );
    w.write(
        "values.yaml",
        "all: {answer: \"no\", size: 1000000, on: 1, mode: 0644}",
    );
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/printer, valuesFrom: [{file: values.yaml}]}}");
    w.bctl("apply").ok();
    let plain = w
        .helm("template charts/printer -f values.yaml")
        .ok()
        .documents();
    assert_eq!(w.object("ConfigMap/<ns>/printed")["data"], plain[0]["data"]);

    w.bctl("plan --rerender --detailed-exitcode").ok();
    w.write(
        "values.yaml",
        "all: {mode: 420, 'true': 1.0, size: 1e6, answer: 'no'}",
    );
    w.bctl("apply").ok();
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
}
