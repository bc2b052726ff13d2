//! Helm and the server quote a secret after it was cut, or turned into something else.

use sha2::{Digest, Sha256};

use crate::support::*;

fn with_password(w: &World, template: &str) {
    w.chart("web").template("object.yaml", template);
    w.addons(r#"- {name: web, namespace: <ns>, chart: {path: charts/web, values: {password: '${{ env("PASSWORD") }}'}}}"#);
}

/// The command fails, says why, and shows `piece` in no case.
#[track_caller]
fn hides(w: &World, command: &str, why: &str, piece: &str) {
    let failed = w.bctl(command).fails();
    let said = failed.says(why).says("(hidden)").all();
    assert!(!said.to_lowercase().contains(piece), "{said}");
}

on_both_helms!(helms_errors_show_no_piece_of_a_secret);
fn helms_errors_show_no_piece_of_a_secret(w: &World) {
    let object = |rest: &str| format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n{rest}");
    with_password(w, &object("stringData:\n  p: {{ .Values.password }}"));
    w.set_env("PASSWORD", "*Kq7walrus2Lm");
    for format in ["text", "json", "markdown"] {
        let plan = format!("plan -v -o {format}");
        hides(w, &plan, "unknown anchor", "walrus");
    }
    w.set_env("PASSWORD", "*walrus,Kq7");
    hides(w, "plan", "unknown anchor", "walrus");
    w.set_env("PASSWORD", "{Kq7walrus: 1}");
    with_password(w, &object("stringData:\n  {{ .Values.password }}: a"));
    hides(w, "plan", "invalid map key", "walrus");

    w.set_env("PASSWORD", "Kq7walrus_2Lm*x");
    for (filters, piece) in [
        ("trunc 6", "kq7wal"),
        ("substr 2 11 | upper", "walrus"),
        ("lower | title", "walrus"),
        ("b64enc | trunc 12", "s3e3d2fs"),
        ("printf \"%x\"", "4b713777"),
    ] {
        let fail = format!("{{{{ .Values.password | {filters} | cat \"no good:\" | fail }}}}");
        with_password(w, &fail);
        hides(w, "plan -o markdown", "no good:", piece);
    }
}

on_both_helms!(the_servers_errors_show_nothing_made_of_a_secret);
fn the_servers_errors_show_nothing_made_of_a_secret(w: &World) {
    let label = |filter: &str| {
        let labels = format!("labels: {{key: {{{{ .Values.password | {filter} | quote }}}} }}");
        let object =
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, {labels}}}}}");
        with_password(w, &object);
    };
    let password = "invalid-value-Zq9walrus!x";
    w.set_env("PASSWORD", password);
    label("upper");
    for format in ["text", "json", "markdown"] {
        let apply = format!("apply -v -o {format}");
        hides(w, &apply, "Invalid value", "walrus");
    }
    label("sha256sum");
    let sum = hex::encode(Sha256::digest(password));
    hides(w, "apply", "must be no more than 63", &sum[..12]);
}

on_both_helms!(a_number_in_a_secret_is_not_quoted);
fn a_number_in_a_secret_is_not_quoted(w: &World) {
    w.addons("- {name: pin, namespace: <ns>, manifest: {path: pin.yaml}}");
    let write = |data: &str| {
        let secret = format!("{{apiVersion: v1, kind: Secret, metadata: {{name: pin}}, {data}}}");
        w.write("pin.yaml", &secret);
    };
    // The server quotes the patch of an upgrade.
    write("stringData: {pin: none}");
    w.bctl("apply").ok();
    for (data, digits) in [
        ("stringData: {pin: 87654321}", "7654321"),
        ("data: {pin: -98765432.5}", "8765432"),
        ("stringData: {pin: 47119}", "47119"),
        ("stringData: {pin: 471}", ":471}"),
    ] {
        write(data);
        w.bctl("apply")
            .fails()
            .says("Secret/pin")
            .never_says(digits);
    }
}

on_both_helms!(a_secret_name_is_in_no_echo_and_no_progress);
fn a_secret_name_is_in_no_echo_and_no_progress(w: &World) {
    w.config_chart("web");
    w.set_env("TENANT", "kq7walrus");
    w.addons(r#"- {name: web, namespace: <ns>, releaseName: '${{ env("TENANT") }}', chart: {path: charts/web, values: {config: {a: '${{ env("TENANT") }}'}}}}"#);
    for command in ["plan -v", "apply -v", "status -v", "destroy --yes -v"] {
        w.bctl(command).ok().never_says("walrus");
    }
}
