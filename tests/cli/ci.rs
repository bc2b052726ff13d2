//! The action, workflows, hook and CronJob that users copy. Their own scripts run here.

use std::collections::BTreeMap;

use base64::prelude::*;
use sha2::{Digest, Sha256};

use crate::support::*;

const ACTIONLINT: Tool = Tool::new("actionlint", "actionlint", "1.7.12");

fn documents(path: &str) -> Vec<Value> {
    bctl::yaml::parse_documents(&std::fs::read_to_string(in_repo(path)).unwrap()).unwrap()
}

/// A step as GitHub's runner starts it. `known` has the value of each expression.
fn step<'w>(w: &'w World, step: &Value, known: &BTreeMap<String, String>) -> Cmd<'w> {
    let mut shell = w
        .command("/bin/bash", "-eo pipefail -c")
        .arg(step["run"].as_str().unwrap());
    for (name, value) in step["env"].as_object().into_iter().flatten() {
        shell = shell.env(
            name,
            &known[value.as_str().unwrap().trim_matches(['$', '{', '}', ' '])],
        );
    }
    for name in ["GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"] {
        shell = shell.env(name, w.root.join(name));
    }
    shell.env("RUNNER_TEMP", w.root.join("tmp"))
}

fn expressions(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect()
}

/// Runs the steps of an example's job until one fails, and returns that one's status or 0.
fn job(w: &World, workflow: &str, name: &str) -> i32 {
    let kubeconfig = w.plane().kubeconfig().to_string();
    let outputs = std::fs::read_to_string(w.root.join("GITHUB_OUTPUT")).unwrap_or_default();
    let known = expressions(&[
        ("secrets.KUBECONFIG_PLAN", &kubeconfig),
        ("secrets.KUBECONFIG_APPLY", &kubeconfig),
        ("github.token", "token"),
        ("github.event.pull_request.number", "7"),
        (
            "needs.plan.outputs.ids",
            outputs.rsplit("ids=").next().unwrap().trim(),
        ),
    ]);
    let workflow = &documents(&format!("examples/ci/github/{workflow}.yaml"))[0];
    let steps = workflow["jobs"][name]["steps"].as_array().unwrap().iter();
    let mut ends = steps
        .filter(|it| it["run"].is_string())
        .map(|it| step(w, it, &known).run());
    ends.find(|it| it.code != Some(0))
        .inspect(|it| eprintln!("{it}"))
        .map_or(0, |it| it.code.unwrap())
}

#[test]
fn the_workflows_review_apply_the_approved_plan_and_find_drift() {
    let w = &World::new(HELM_4);
    w.provide_bctl();
    w.script("gh", &w.expand(r#"cp "$5" <dir>/../comment"#));
    w.config_chart("web");
    w.addons("[]");
    w.commit();
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
    w.commit();

    assert_eq!(job(w, "review", "review"), 0);
    assert!(w.read("../comment").contains("install"));
    assert_eq!([job(w, "apply", "plan"), job(w, "drift", "drift")], [0, 2]);
    w.edit("charts/web/values.yaml", "hello", "unreviewed");
    assert_eq!(job(w, "apply", "apply"), 1);
    w.edit("charts/web/values.yaml", "unreviewed", "hello");
    assert_eq!([job(w, "apply", "apply"), job(w, "drift", "drift")], [0, 0]);

    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": "by hand"}}),
    );
    assert_eq!(job(w, "drift", "drift"), 2);
    assert!(w.read("../GITHUB_STEP_SUMMARY").contains("by hand"));
}

#[test]
fn every_workflow_passes_actionlint() {
    let w = World::bare();
    w.copy_from_repo(".github/workflows");
    w.copy_from_repo("examples/ci/github");
    let files = Vec::from_iter(files_under(&w.dir).into_keys());
    assert_eq!(files.len(), 5);
    w.tool(
        ACTIONLINT,
        &format!("-shellcheck= -pyflakes= {}", files.join(" ")),
    )
    .ok();
}

#[test]
fn the_action_installs_only_an_archive_with_a_given_checksum() {
    let (w, name) = (&World::bare(), "bctl-v9.0.0-x86_64-unknown-linux-musl");
    w.write(&format!("{name}/bctl"), "#!/bin/sh\necho installed\n");
    w.sh(&format!("chmod +x {name}/bctl && tar -czf archive {name}"))
        .ok();
    let (server, archive) = (w.repository(), std::fs::read(w.path("archive")).unwrap());
    let checksum = hex::encode(Sha256::digest(&archive));
    server.serve(
        &format!("team/bctl/releases/download/v9.0.0/{name}.tar.gz"),
        archive,
    );
    let install = |checksums: &str| {
        let known = expressions(&[
            ("inputs.version", "v9.0.0"),
            ("inputs.sha256", checksums),
            ("inputs.repository || github.action_repository", "team/bctl"),
        ]);
        let shell = step(w, &documents("action.yml")[0]["runs"]["steps"][0], &known);
        shell
            .env("RUNNER_OS", "Linux")
            .env("RUNNER_ARCH", "X64")
            .env("GITHUB_SERVER_URL", server.url())
    };

    for wrong in ["", &checksum[..63], &"0".repeat(64)] {
        install(wrong).fails().says(&checksum);
    }
    assert!(!w.root.join("GITHUB_PATH").exists());
    install(&format!("{} {checksum}", "0".repeat(64))).ok();
    w.sh(r#""$(cat ../GITHUB_PATH)/bctl""#)
        .ok()
        .says("installed");
}

#[test]
fn the_pre_commit_hook_refuses_a_broken_blueprint() {
    let w = World::bare();
    w.provide_bctl();
    let hook = documents(".pre-commit-hooks.yaml")[0][0]["entry"].take();
    w.bctl("init").ok();
    w.sh(hook.as_str().unwrap()).ok();
    w.edit("blueprint.yaml", "components:", "component:");
    w.sh(hook.as_str().unwrap()).fails().says("blueprint.yaml:");
}

/// A shell script with what a pod has: the account's files in their fixed place, two variables, and no kubeconfig.
fn in_pod<'w>(w: &'w World, script: &str) -> Cmd<'w> {
    let mount = r#"mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
        cp -r account /var/run/secrets/kubernetes.io/serviceaccount && exec sh -ec "$0""#;
    let mut pod = w
        .command("unshare", "--map-root-user --mount sh -c")
        .arg(mount)
        .arg(script);
    pod.command.env_remove("KUBECONFIG");
    pod.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env(
        "KUBERNETES_SERVICE_PORT",
        w.plane().url().rsplit(':').next().unwrap(),
    )
}

on_both_helms!(the_cron_job_applies_from_git_with_its_service_account);
fn the_cron_job_applies_from_git_with_its_service_account(w: &World) {
    w.provide_bctl();
    w.provide(KUBECTL);
    let example = std::fs::read_to_string(in_repo("examples/ci/cronjob.yaml")).unwrap();
    w.apply(
        &example
            .replace("bctl-system", "<ns>")
            .replace("{name: bctl}", "{name: <id>}")
            .replace(
                "  concurrencyPolicy",
                "  suspend: true\n  concurrencyPolicy",
            ),
    );
    let authority =
        w.plane().kubeconfig()["clusters"][0]["cluster"]["certificate-authority-data"].take();
    w.write_bytes(
        "account/ca.crt",
        BASE64_STANDARD.decode(authority.as_str().unwrap()).unwrap(),
    );
    w.write("account/namespace", "<ns>");
    w.write(
        "account/token",
        w.kubectl("create token bctl -n <ns>").ok().stdout.trim(),
    );
    let origin = World::bare();
    let _server = w.git_server(&origin, None);
    origin.config_chart("web");
    origin.blueprint(&w.expand(
        "
        clusters: [{name: prod, kubeContext: from-a-laptop}]
        components:
          addons:
            - name: web
              namespace: <ns>
              chart: {path: charts/web}
              hooks: [{events: [postApply], command: kubectl, args: [get, configmap, web]}]
    ",
    ));
    origin.commit();
    let job = w.object("CronJob/<ns>/bctl");
    let script = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["command"]
        [2]
    .as_str()
    .unwrap();

    let run = || {
        in_pod(w, script)
            .env("REPOSITORY", w.expand("<git>"))
            .env("CLUSTER", "prod")
            .ok()
    };

    run().says("1 installed");
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": "by hand"}}),
    );
    run();
    assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["greeting"], "hello");
    w.addons("[]");
    in_pod(w, "bctl plan").ok();
    // An entry's own context never means the cluster that bctl happens to run in.
    in_pod(w, &format!("bctl plan -f {}", origin.dir.display()))
        .fails()
        .says("no kubeconfig");
}

#[test]
fn a_blueprint_on_stdin_counts_as_the_default_file() {
    let w = &World::new(HELM_4);
    let repository = w.repository();
    repository.publish(&w.config_chart("web"));
    w.write("values.yaml", "config: {greeting: piped}");
    w.addons("- {name: web, namespace: <ns>, chart: {name: web, repo: '<repo>', valuesFrom: [{file: values.yaml}]}}");
    let text = w.read("blueprint.yaml");
    w.write("blueprint.yaml", "not read");

    w.bctl("lock -f -").stdin(&text).ok();
    repository.publish(&w.config_chart("web").version("2.0.0"));
    w.bctl("apply -f -").stdin(&text).ok().never_says("2.0.0");

    assert!(w.read("blueprint.lock").contains("1.0.0"));
    assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["greeting"], "piped");
    // What a generator that failed leaves.
    w.bctl("apply -f -").fails().says("stdin");
    assert!(w.has("ConfigMap/<ns>/web"));
    w.bctl("validate -f -")
        .stdin(&text.replace("spec:", "sepc:"))
        .fails()
        .says("stdin:5");
    for command in ["review", "post-render"] {
        w.bctl(&format!("{command} -f -"))
            .stdin(&text)
            .fails()
            .says("cannot be used here");
    }
    w.sh(r#""$BCTL" init -f - | "$BCTL" validate -f -"#).ok();
}
