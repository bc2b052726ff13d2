//! Only a command that renders needs a secret, and only for the selected addons.

use super::*;

/// Its sops files cannot be opened: `sops` fails, and leaves the file `asked`.
fn take_key_away(w: &World) {
    w.script(
        "sops",
        &format!(
            "touch {}; echo no key >&2; exit 128",
            w.path("../asked").display()
        ),
    );
}

fn two_addons(w: &World) {
    w.config_chart("web");
    w.write_sealed("vars.yaml", "db: {password: Kq7walrus}");
    w.write_sealed(
        "values.yaml",
        "config: {token: Zx9heron, stays: Pw3otter, goes: Lm5stoat}",
    );
    w.blueprint(
        "
        varsFrom: [{sops: vars.yaml}]
        components:
          addons:
            - {name: plain, namespace: <ns>, chart: {path: charts/web}}
            - name: sealed
              namespace: <ns>
              chart:
                path: charts/web
                valuesFrom: [{sops: values.yaml}]
                values:
                  config:
                    password: ${{ vars.db.password }}
                    user: ${{ env('DB_USER') }}
        ",
    );
}

#[test]
fn commands_that_render_nothing_need_no_key() {
    let w = &World::new(HELM_4);
    two_addons(w);
    w.bctl("apply").env("DB_USER", "Hq2badger").ok();
    take_key_away(w);
    for command in [
        "validate",
        "lock",
        "outdated",
        "status",
        "graph",
        "template --only plain",
        "plan --only plain",
        "apply --only plain",
        "values plain",
    ] {
        w.bctl(command).ok();
        assert!(!w.path("../asked").exists(), "{command} ran sops");
    }
    for command in ["plan", "apply", "template", "values sealed"] {
        w.bctl(command)
            .env("DB_USER", "Hq2badger")
            .fails()
            .says("no key");
    }
}

#[test]
fn a_changed_sops_file_is_reviewed_by_its_keys() {
    let w = &World::offline(HELM_4);
    two_addons(w);
    w.commit();
    for edit in [
        r#"set values.yaml ["config"]["token"] "Yv4marten""#,
        r#"set values.yaml ["config"]["comes"] "Tb6shrew""#,
        r#"unset values.yaml ["config"]["goes"]"#,
    ] {
        w.tool(SOPS, edit).ok();
    }
    take_key_away(w);

    let review = result(w, "review");
    assert_eq!(
        review["sopsFiles"],
        json!([{"file": "values.yaml", "added": ["config.comes"], "changed": ["config.token"], "removed": ["config.goes"]}])
    );
    assert_eq!(actions(&review), ["plain unchanged", "sealed upgrade"]);
    let [first, second] = [(); 2].map(|()| w.bctl("review --show-secrets").ok());
    assert_eq!(
        first
            .says("changes config.token")
            .never_says("Yv4marten")
            .stdout,
        second.stdout
    );
    w.commit();
    w.bctl("review --detailed-exitcode").ok();
    assert!(!w.path("../asked").exists());
}

#[test]
fn validate_writes_json() {
    let w = &World::offline(HELM_4);
    two_addons(w);
    let valid = w.bctl("validate -o json").ok().json();
    assert_eq!([&valid["ok"], &valid["errors"]], [&json!(true), &json!([])]);
    assert!(
        valid["unchecked"].to_string().contains("vars.yaml"),
        "{valid}"
    );

    w.edit("blueprint.yaml", "name: plain,", "name: plain, timeot: 1m,");
    let invalid = w.bctl("validate -o json").fails().json();
    let error = &invalid["errors"][0];
    assert_eq!(
        [&invalid["ok"], &error["file"], &error["line"]],
        [&json!(false), &json!("blueprint.yaml"), &json!(9)]
    );
    assert!(text(&error["message"]).contains("timeot"));
    assert_eq!(
        w.bctl("validate -o json -f absent.yaml").fails().json()["ok"],
        false
    );
}
