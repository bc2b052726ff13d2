//! In a release that bctl did not make, what looks secret is hidden.

use super::common::*;
use crate::support::*;

const CONFIG: &str = r#"
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web}
    data:
      region: {{ .Values.region }}
      {{- with .Values.old }}
      a: {{ .apiToken | quote }}
      b: {{ .apiToken | upper | trunc 10 | quote }}
      c: {{ .apiToken | sha256sum | quote }}
      d: {{ .url | quote }}
      e: {{ (first .env).value | b64enc | quote }}
      f: {{ .pass | quote }}
      g: {{ .existingSecret }}
      {{- end }}
"#;

const OLD: &str = "{region: northern, old: {apiToken: Tk4walrus8Qz, url: 'db://me:Pw4walrus@db', \
    env: [{name: DB_PASSWORD, value: Db4walrus}], pass: q^7, existingSecret: login}}";

#[track_caller]
fn assert_hidden(w: &World, command: &str) {
    let plan = result(w, command);
    assert_eq!(
        plan["addons"][0]["changes"][0]["before"]["data"],
        json!({
            "region": "northern", "a": "(hidden)", "b": "(hidden)", "c": "(hidden)",
            "d": "db://me:(hidden)@db", "e": "(hidden)", "f": "(hidden)", "g": "login",
        })
    );
    for format in ["text", "markdown"] {
        let plan = w.bctl(&format!("{command} -v -o {format}")).ok();
        plan.says("northern").says("southern").never_says("walrus");
    }
}

on_both_helms!(values_that_look_secret_are_hidden_unless_bctl_released_them);
fn values_that_look_secret_are_hidden_unless_bctl_released_them(w: &World) {
    w.chart("web").template("config.yaml", CONFIG);
    w.write("old.yaml", OLD);
    let by_hand = "upgrade --install web charts/web -n <ns> --create-namespace -f old.yaml";
    w.helm(by_hand).ok();
    w.addons(
        "- {name: web, namespace: <ns>, chart: {path: charts/web, values: {region: southern}}}",
    );
    w.patch("ConfigMap/<ns>/web", json!({"data": {"a": "Tk5walrus"}}));
    assert_hidden(w, "plan --adopt");
    w.bctl("plan --adopt --show-secrets").ok().says("Tk4walrus");
    w.bctl("apply --adopt -v").ok().never_says("walrus");

    w.delete("ConfigMap/<ns>/web");
    w.helm(by_hand).ok();
    w.patch("ConfigMap/<ns>/web", json!({"data": {"a": "Tk6walrus"}}));
    w.bctl("status").run().says("data.a").never_says("walrus");
    assert_hidden(w, "plan");
}
