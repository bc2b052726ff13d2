//! Accounts, kubeconfigs and storage as real clusters have them.

use reqwest::Method;

use super::*;

/// A token for the service account `<ns>/deployer`, which may do anything in its namespace and nothing elsewhere.
fn limited_token(w: &World) -> String {
    w.create_namespace("<ns>");
    w.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer, namespace: <ns>}}");
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/safety.md")).unwrap();
    let rbac = manual
        .split("```yaml\n")
        .find(|block| block.contains("kind: RoleBinding"))
        .unwrap();
    w.write(
        "rbac.yaml",
        &rbac.split("```").next().unwrap().replace("team-a", "<ns>"),
    );
    w.kubectl("apply -f rbac.yaml").ok();
    w.kubectl("create token deployer -n <ns>")
        .ok()
        .stdout
        .trim()
        .to_owned()
}

pub fn sign_in(w: &World, user: Value) {
    let mut config = w.plane().kubeconfig();
    config["users"][0]["user"] = user;
    w.use_kubeconfig(&config);
}

on_both_helms!(an_account_limited_to_its_namespace_works_with_the_documented_rights);
fn an_account_limited_to_its_namespace_works_with_the_documented_rights(w: &World) {
    w.app_chart("web");
    web(w, "", "");
    let token = limited_token(w);
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    let command = w.script("sign-in", &format!("echo '{plugin}'"));
    sign_in(
        w,
        json!({"exec": {"apiVersion": plugin["apiVersion"], "command": command, "interactiveMode": "Never"}}),
    );
    w.bctl("apply").fails().says("forbidden");

    w.edit("blueprint.yaml", "spec:\n", "spec:\n  scope: [<ns>]\n");
    w.bctl("apply").ok();
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": "changed"}}),
    );
    w.bctl("apply").ok();
    assert_eq!(greeting(w, "web"), "hello");
    w.bctl("apply --set web.replicas=2").ok();
    w.bctl("status").ok();
    w.bctl("destroy --yes").ok();
    assert!(!w.has("Deployment/<ns>/web"));
}

on_both_helms!(helm_goes_where_bctl_goes_whatever_the_environment_says);
fn helm_goes_where_bctl_goes_whatever_the_environment_says(w: &World) {
    w.config_chart("web");
    web(w, "", "");
    let elsewhere = Server::start(|_, reply| reply.send(500, &[], b""));
    let other = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "other",
        "clusters": [{"name": "other", "cluster": {"server": elsewhere.url()}}],
        "contexts": [{"name": "other", "context": {"cluster": "other", "user": "bctl-sandbox"}}],
    });
    let list = [
        w.path("absent"),
        w.write("other.yaml", &other.to_string()),
        w.kubeconfig_path(),
    ];
    w.bctl("apply --context bctl-sandbox")
        .env("KUBECONFIG", std::env::join_paths(list).unwrap())
        .env("HELM_KUBEAPISERVER", elsewhere.url())
        .env("HELM_KUBECONTEXT", "other")
        .env("HELM_KUBETOKEN", "wrong")
        .env("HELM_KUBEASUSER", "nobody")
        .env("HELM_NAMESPACE", "wrong")
        .ok();
    assert_eq!(w.history("<ns>", "web"), ["1 deployed"]);
    assert_eq!(elsewhere.take_requests(), [""; 0]);
    w.bctl("apply --context nope")
        .fails()
        .says("no context `nope`")
        .says("bctl-sandbox");
}

on_both_helms!(releases_can_be_stored_in_config_maps);
fn releases_can_be_stored_in_config_maps(w: &World) {
    w.config_chart("web")
        .template("claim.yaml", super::kills::CLAIM);
    web(w, "", "");
    w.bctl("apply")
        .env("HELM_DRIVER", "sql")
        .fails()
        .says("HELM_DRIVER=sql");
    w.set_env("HELM_DRIVER", "configmap");
    w.bctl("apply").ok();
    assert!(w.has("ConfigMap/<ns>/sh.helm.release.v1.web.v1"));
    w.bctl("plan --detailed-exitcode").ok();
    w.helm("upgrade web charts/web -n <ns>").ok();
    w.bctl("destroy --yes").ok();
    assert!(w.list("ConfigMap", "<ns>", "owner=helm").is_empty());
    assert!(w.object("PersistentVolumeClaim/<ns>/data")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_broken_aggregated_api_and_thousands_of_records_hide_no_release() {
    let w = World::private(HELM_4);
    w.config_chart("web");
    web(&w, "", "");
    w.bctl("apply").ok();
    w.apply(
        "
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {name: v1.broken.test}
        spec: {group: broken.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: none, namespace: <ns>}}
        ",
    );
    // 300 releases of 7 revisions, which are listed before `web`.
    let mut record = w.object("Secret/<ns>/sh.helm.release.v1.web.v1");
    let labels = record["metadata"]["labels"].clone();
    for (release, version) in
        (0..300).flat_map(|release| (1..=7).map(move |version| (format!("copy{release}"), version)))
    {
        record["metadata"] =
            json!({"name": format!("sh.helm.release.v1.{release}.v{version}"), "labels": labels});
        let status = if version == 7 {
            "deployed"
        } else {
            "superseded"
        };
        let own = json!({"name": release, "bctl.io/addon": release, "version": version.to_string(), "status": status});
        json_patch::merge(&mut record["metadata"]["labels"], &own);
        let (code, answer) = w.request(
            Method::POST,
            "/api/v1/namespaces/<ns>/secrets",
            Some(("application/json", &record)),
        );
        assert_eq!(code, 201, "{answer}");
    }
    w.bctl("plan")
        .ok()
        .says("300 to remove")
        .says("1 unchanged");
    w.bctl("apply --only web --set web.config.greeting=ahoy")
        .ok();
    assert_eq!(greeting(&w, "web"), "ahoy");
}

#[test]
fn a_failed_sign_in_says_why_and_quotes_no_credential() {
    let w = World::new(HELM_4);
    w.addons("[]");
    w.write("broken", "users:\n- user: {token: marker\nclusters: [\n");
    let broken = w.bctl("plan --kubeconfig broken").fails();
    broken.says("not valid at line").never_says("marker");

    for (script, reason) in [
        ("echo marker; echo session over >&2; exit 1", "session over"),
        ("echo '{token: [marker'", "no valid ExecCredential"),
    ] {
        let (version, command) = (
            "client.authentication.k8s.io/v1",
            w.script("sign-in", script),
        );
        sign_in(
            &w,
            json!({"exec": {"apiVersion": version, "command": command, "interactiveMode": "Never"}}),
        );
        w.bctl("plan").fails().says(reason).never_says("marker");
    }
}
