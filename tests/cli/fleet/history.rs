//! `bctl history`, and what it stores.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{applied, greeting, history_secret, runs};
use crate::support::*;

/// `COMMAND OUTCOME: ADDON ACTION OUTCOME`, oldest first.
fn story(w: &World, args: &str) -> Vec<String> {
    let word = |it: &Value, key: &str| it[key].as_str().unwrap().to_owned();
    let line = |run: &Value| {
        let changes = run["changes"].as_array().unwrap().iter().map(|it| {
            ["addon", "action", "outcome"]
                .map(|key| word(it, key))
                .join(" ")
        });
        format!(
            "{} {}: {}",
            word(run, "command"),
            word(run, "outcome"),
            Vec::from_iter(changes).join(", ")
        )
    };
    runs(w, args).iter().rev().map(line).collect()
}

fn stored(w: &World) -> Value {
    let text = BASE64_STANDARD.decode(
        w.object(&history_secret(w))["data"]["history"]
            .as_str()
            .unwrap(),
    );
    serde_json::from_slice(&text.unwrap()).unwrap()
}

fn store(w: &World, history: &str) {
    w.patch(
        &history_secret(w),
        json!({"data": {"history": BASE64_STANDARD.encode(history)}}),
    );
}

fn web(w: &World) {
    w.config_chart("web");
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
}

on_both_helms!(every_kind_of_change_is_listed);
fn every_kind_of_change_is_listed(w: &World) {
    web(w);
    w.app_chart("app");
    w.bctl("history").ok().says("No run is recorded");
    w.bctl("apply").ok();
    w.bctl("apply").ok().never_says("RUN_ID");
    w.config_chart("web").version("1.1.0");
    w.addons("[{name: web, namespace: <ns>, chart: {path: charts/web}}, {name: app, namespace: <ns>, timeout: 5s, chart: {path: charts/app}}]");
    w.bctl("apply").ok();
    w.delete("ConfigMap/<ns>/web");
    w.bctl("apply").ok();
    w.bctl("apply --set app.fail=ImagePullBackOff").fails();
    w.helm("upgrade web charts/web -n <ns> --set config.greeting=hotfix")
        .ok();
    assert_eq!(story(w, "").last().unwrap(), "helm done: web by-hand done");
    w.bctl("suspend web --reason")
        .arg("INC-7: don't \"touch\"")
        .ok();
    w.bctl("rollback web").ok();
    w.bctl("resume web").ok();
    w.bctl("destroy --yes --only web").ok();
    w.bctl("disown app").ok();
    let expected = [
        "apply done: web install done",
        "apply done: web upgrade done, app install done",
        "apply done: web repair done",
        "apply failed: app upgrade rolled-back",
        "helm done: web by-hand done",
        "suspend done: web suspend done",
        "rollback done: web rollback done",
        "resume done: web resume done",
        "destroy done: web remove done",
        "disown done: app disown done",
    ];
    assert_eq!(story(w, ""), expected);
    assert_eq!(
        story(w, "app"),
        ["apply done: app install done", expected[3], expected[9]]
    );
    let upgrade = json!({
        "addon": "web", "action": "upgrade", "outcome": "done", "oldVersion": "1.0.0", "newVersion": "1.1.0",
        "oldRevision": 1, "newRevision": 2, "restoredRevision": null,
    });
    assert_eq!(runs(w, "web")[6]["changes"], json!([upgrade]));
    w.define("host", rustix::system::uname().nodename().to_string_lossy());
    let output = w.bctl("history").ok();
    // The columns are as wide as the machine's name.
    let words = Vec::from_iter(
        output
            .stdout
            .lines()
            .map(|it| Vec::from_iter(it.split_whitespace()).join(" ")),
    )
    .join("\n");
    assert_text_snapshot("history", &w.generalize(&words));
}

#[test]
fn a_run_says_who_from_which_commit_and_in_which_job() {
    let w = &World::new(HELM_4);
    web(w);
    let commit = w.commit();
    let github = [
        ("GITHUB_ACTOR", "octocat"),
        ("GITHUB_SERVER_URL", "https://git.example.test"),
        ("GITHUB_REPOSITORY", "org/platform"),
        ("GITHUB_RUN_ID", "77"),
    ];
    let id = github
        .into_iter()
        .fold(w.bctl("apply -o json"), |it, (name, value)| {
            it.env(name, value)
        })
        .ok()
        .json()["clusters"][0]["runId"]
        .take();
    w.write("untracked.yaml", "");
    let gitlab = w.bctl("apply").env("GITLAB_USER_LOGIN", "tanuki").env(
        "CI_JOB_URL",
        "https://bot:hush@ci.example.test/jobs/5?token=hush",
    );
    gitlab.arg("--set=web.config.a=b").ok();
    let fields = |run: &Value| json!(["who", "commit", "dirty", "jobUrl"].map(|key| &run[key]));
    let runs = runs(w, "");
    assert_eq!(
        fields(&runs[0]),
        json!(["tanuki", commit, true, "https://ci.example.test/jobs/5"])
    );
    assert_eq!(
        fields(&runs[1]),
        json!([
            "octocat",
            commit,
            false,
            "https://git.example.test/org/platform/actions/runs/77"
        ])
    );
    assert_eq!(runs[1]["id"], id);
    assert_eq!(
        runs[1]["account"],
        w.kubectl("auth whoami -o json").ok().json()["status"]["userInfo"]["username"]
    );
    w.bctl("history").ok().says(&format!("{commit:.7} (dirty)"));
}

#[test]
fn it_holds_no_secret_even_of_a_failure() {
    let w = &World::new(HELM_4);
    w.set_env("TOKEN", "tiger-tail-42");
    w.config_chart("web");
    w.script("shout", "echo \"$1\"; exit 1");
    w.addons(
        r#"
        - name: web
          namespace: <ns>
          chart: {path: charts/web, values: {config: {token: '${{ env("TOKEN") }}'}}}
          hooks: [{events: [postApply], command: shout, args: ['${{ env("TOKEN") }}']}]
        "#,
    );
    w.bctl("apply --show-secrets").fails().says("tiger");
    let text = stored(w).to_string();
    assert!(
        text.contains("failed") && !text.contains("tiger") && !text.contains("shout"),
        "{text}"
    );
}

#[test]
fn it_is_bounded_by_runs_and_by_size() {
    let w = &World::new(HELM_4);
    web(w);
    w.bctl("apply").ok();
    let (mut history, mut greetings) = (stored(w), 1..);
    let run = history["runs"][0].take();
    for (copies, reason) in [(100, String::new()), (50, "x".repeat(10_000))] {
        let copy = |at: usize| {
            let mut copy = run.clone();
            json_patch::merge(
                &mut copy,
                &json!({"id": format!("old{at}"), "reason": reason}),
            );
            copy
        };
        history["runs"] = (0..copies).map(copy).collect();
        store(w, &history.to_string());
        let id = applied(
            w,
            &format!("--set web.config.greeting={}", greetings.next().unwrap()),
        );
        let runs = runs(w, "");
        assert_eq!(
            json!([runs[0]["id"], runs[1]["id"]]),
            json!([id, format!("old{}", copies - 1)])
        );
        assert!(runs.len() <= 100 && stored(w).to_string().len() <= 256 << 10);
        assert!(runs.iter().all(|it| it["id"] != "old0"));
    }
}

/// Clusters hold this, so never rewrite it: when it fails, fix the code.
const FORMAT_1: &str = r#"{"commit":{"id":"0123456789abcdef0123456789abcdef01234567","time":"2027-01-04T10:00:00Z"},
"soaks":{"db":"due","web":{"healthySince":"2999-01-04T10:02:00.5Z"}},"runs":[{"id":"r0000001","command":"apply","started":"2027-01-04T10:01:00Z",
"finished":"2027-01-04T10:02:00Z","who":"ci","account":"deployer","commit":{"id":"0123456789abcdef0123456789abcdef01234567",
"time":"2027-01-04T10:00:00Z"},"dirty":true,"jobUrl":"https://ci.example.test/1","reason":"why","undoes":"r0000000","outcome":"failed",
"hasChangedNamespaces":true,"changes":[{"addon":"web","action":"upgrade","outcome":"rolled-back","oldVersion":"1.0.0","newVersion":"2.0.0",
"found":{"number":1,"uid":"a"},"from":{"number":1,"uid":"a"},"to":{"number":3,"uid":"c"},"restored":{"number":1,"uid":"a"},
"hasAdoptedObjects":true,"sideEffects":["crds","hooks","purge","adoption"]}]}]}"#;

#[test]
fn format_1_opens_whole_and_no_other_is_guessed_at() {
    let w = &World::new(HELM_4);
    web(w);
    w.bctl("apply").ok();
    store(w, FORMAT_1);
    w.bctl("suspend web").ok();
    let mut rewritten = stored(w);
    rewritten["runs"].as_array_mut().unwrap().truncate(1);
    assert_eq!(rewritten, serde_json::from_str::<Value>(FORMAT_1).unwrap());

    store(w, "{");
    w.bctl("apply").fails().says("is damaged").says("delete it");
    // An incident does not wait for that.
    w.bctl("resume web").ok().says("this run is not recorded");
    w.patch(
        &history_secret(w),
        json!({"metadata": {"labels": {"bctl.io/format": "2"}}}),
    );
    for command in ["apply", "history"] {
        w.bctl(command).fails().says("written by a newer bctl");
    }
    w.delete(&history_secret(w));
    w.bctl("apply").ok();
}

#[test]
fn an_account_that_may_not_write_it_applies_with_a_warning_but_serves_no_soak() {
    let w = &World::new(HELM_4);
    web(w);
    let proxy = w.proxy();
    proxy.set_rule(|it| {
        if it
            .path
            .starts_with("/api/v1/namespaces/bctl-system/secrets")
        {
            Handling::Refuse(403)
        } else {
            Handling::Pass
        }
    });
    w.bctl("apply")
        .ok()
        .says("this run is not recorded")
        .never_says("RUN_ID");
    w.bctl("history")
        .fails()
        .says("cannot read the history of runs");
    w.edit(
        "blueprint.yaml",
        "spec:",
        "spec:\n  rollout: {stages: [{name: all, soak: 1s}]}",
    );
    w.bctl("apply --set web.config.greeting=new")
        .fails()
        .says("a soak needs the history");
    assert_eq!(greeting(w, "web"), "hello");
}

#[test]
fn it_is_a_config_map_with_that_driver() {
    let w = &World::new(HELM_4);
    w.set_env("HELM_DRIVER", "configmap");
    web(w);
    w.bctl("apply").ok();
    assert_eq!(story(w, ""), ["apply done: web install done"]);
    assert_eq!(
        w.list(
            "ConfigMap",
            "bctl-system",
            "bctl.io/history,bctl.io/blueprint=<id>"
        )
        .len(),
        1
    );
}
