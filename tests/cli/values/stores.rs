//! Commands as secret sources.

use super::*;

const VAULT: Tool = Tool::new("vault", "vault", "2.0.1");

/// The `command` of the manual's recipe for Vault that has `flag`.
fn recipe(flag: &str) -> &'static str {
    let mut lines = include_str!("../../../docs/values.md").lines();
    let row = lines.find(|it| it.contains("[vault,") && it.contains(flag));
    row.unwrap()
        .split('`')
        .find(|it| it.contains("[vault,"))
        .unwrap()
}

on_both_helms!(the_recipes_for_vault_work_with_a_real_one);
fn the_recipes_for_vault_work_with_a_real_one(w: &World) {
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    w.provide(VAULT);
    w.set_env("VAULT_ADDR", format!("http://{address}"));
    w.set_env("VAULT_TOKEN", "root-token");
    let start = format!(
        "server -dev -dev-no-store-token -dev-root-token-id=root-token -dev-listen-address={address}"
    );
    let mut server = w.tool(VAULT, &start).spawn();
    server.wait_until_it_says("Root Token");
    let store = |password: &str| {
        w.tool(
            VAULT,
            &format!("kv put secret/app password={password} user=admin"),
        )
        .run()
        .code
            == Some(0)
    };
    eventually("Vault takes a secret", || store("first-marker"));
    mirror_chart(w, "web", "");
    w.addons(&format!(
        "- {{name: web, namespace: <ns>, chart: {{path: charts/web, valuesFrom: [{}, {}]}}}}",
        recipe("-field=data"),
        recipe("-field=password")
    ));
    w.bctl("apply -v").ok().never_says("marker");
    let applied = || mirrored(&w.object("ConfigMap/<ns>/web"));
    assert_eq!(
        applied(),
        json!({"password": "first-marker", "user": "admin", "auth": {"password": "first-marker"}})
    );
    w.bctl("plan --detailed-exitcode").ok();
    w.bctl("values web")
        .ok()
        .says("(hidden)")
        .never_says("marker");

    assert!(store("second-marker"));
    w.bctl("apply")
        .env("VAULT_TOKEN", "wrong")
        .fails()
        .says("permission denied")
        .says("blueprint.yaml:8");
    w.bctl("apply -v").ok().never_says("marker");
    assert_eq!(applied()["password"], "second-marker");
}

/// `fetch WORD` notes the call, and prints `WORD: WORD-marker`.
fn fetcher(w: &World) -> impl Fn() -> Vec<String> {
    w.script(
        "fetch",
        &w.expand(r#"echo "$1" >> <dir>/calls; echo "$1: $1-marker""#),
    );
    || {
        let calls = std::fs::read_to_string(w.path("calls")).unwrap_or_default();
        w.write("calls", "");
        let mut calls = Vec::from_iter(calls.lines().map(String::from));
        calls.sort();
        calls
    }
}

#[test]
fn a_command_runs_once_and_only_for_a_selected_addon_that_needs_it() {
    let w = &World::new(HELM_4);
    let calls = fetcher(w);
    mirror_chart(w, "web", "");
    w.blueprint(
        "
        varsFrom: [{command: [fetch, var], targetPath: token}]
        clusters: [{name: a, kubeContext: bctl-sandbox}, {name: b, kubeContext: b}]
        components:
          addons:
            - {name: one, namespace: <ns>, chart: {path: charts/web, valuesFrom: [{command: [fetch, shared]}]}}
            - {name: two, namespace: <ns>, chart: {path: charts/web, valuesFrom: [{command: [fetch, shared]}, {command: [fetch, own]}]}}
            - {name: three, namespace: <ns>, chart: {path: charts/web, values: {token: '${{ vars.token }}'}}}
            - {name: plain, namespace: <ns>, chart: {path: charts/web}}
        ",
    );
    let values = seen(w.bctl("template --all-clusters"));
    assert_eq!(
        values[1..3],
        [
            json!({"shared": "shared-marker", "own": "own-marker"}),
            json!({"token": "var: var-marker"})
        ]
    );
    assert_eq!(calls(), ["own", "shared", "var"]);
    w.commit();
    for (command, expected) in [
        ("apply --cluster a --only one", &["shared"][..]),
        ("apply --cluster a --only three", &["var"]),
        ("apply --cluster a --only plain", &[]),
        ("apply --cluster a", &["own", "shared", "var"]),
        ("status --cluster a", &[]),
        ("validate", &[]),
        ("lock", &[]),
        ("review --base HEAD", &[]),
        ("destroy --cluster a --yes", &[]),
    ] {
        w.bctl(command).ok().never_says("marker");
        assert_eq!(calls(), expected, "{command}");
    }
}

#[test]
fn a_command_gets_no_shell_and_runs_beside_its_file() {
    let w = &World::offline(HELM_4);
    mirror_chart(w, "web", "");
    w.write("team/word", "beside");
    w.addons(
        "
        - name: web
          chart:
            path: ../charts/web
            valuesFrom:
              - {command: [cat, word], targetPath: a}
              - {command: [printf, '%s\\n\\n', '$HOME; `x` *', 1.10], targetPath: b}
        ",
    );
    w.sh("mv blueprint.yaml team").ok();
    assert_eq!(
        seen(w.bctl("template -f team")),
        [json!({"a": "beside", "b": "$HOME; `x` *\n\n1.10\n"})]
    );
}

#[test]
fn a_failure_or_an_empty_output_is_an_error_that_quotes_no_secret() {
    let w = &World::offline(HELM_4);
    mirror_chart(w, "web", "");
    let with = |more: &str| {
        w.addons(&format!("- {{name: web, chart: {{path: charts/web, valuesFrom: [{{command: [fetch], {more}}}]}}}}"))
    };
    with("");
    w.bctl("template").fails().says("cannot run `fetch`");
    for (script, more, fault) in [
        ("echo 'a: marker'; echo sealed >&2; exit 3", "", "sealed"),
        ("echo", "", "printed nothing"),
        ("echo", "targetPath: a", "printed nothing"),
        ("echo 'a: [marker'", "", "the output of `fetch`"),
        ("echo marker", "", "the output of `fetch`"),
        ("echo null", "", "has no values"),
        ("echo {}", "", "has no values"),
        ("echo 'a: b'", "optional: true", "never `optional`"),
    ] {
        w.script("fetch", script);
        with(more);
        w.bctl("template").fails().says(fault).never_says("marker");
    }
    w.script("fetch", "echo $$ > pid; exec sleep 600");
    with("timeout: 2s");
    w.bctl("template").fails().says("did not end within 2s");
    let stat = format!("/proc/{}/stat", w.read("pid").trim());
    eventually("it has ended", || {
        !std::fs::read_to_string(&stat).is_ok_and(|it| !it.contains(") Z "))
    });
}
