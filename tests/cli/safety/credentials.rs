//! Kubeconfigs as kubectl takes them, and credentials that expire in mid-run.

use std::time::{SystemTime, UNIX_EPOCH};

use super::access::sign_in;
use super::*;

const VERSION: &str = "client.authentication.k8s.io/v1";

/// A user whose plugin runs these lines, and then prints `$status`.
fn plugin(w: &World, lines: &str) -> Value {
    let print = format!(
        r#"printf '{{"apiVersion": "{VERSION}", "kind": "ExecCredential", "status": {{%s}}}}' "$status""#
    );
    let command = w.script(
        "sign-in",
        &format!("cd {}\n{}\n{print}", w.dir.display(), w.expand(lines)),
    );
    json!({"exec": {"apiVersion": VERSION, "command": command, "interactiveMode": "Never"}})
}

/// Signs in through a proxy that takes the token `until-SECONDS` up to that time.
fn expiring_tokens(w: &World, lines: &str) -> Proxy {
    let proxy = w.proxy();
    proxy.set_rule(|request| {
        let token = request.headers.get("authorization");
        let end = token.and_then(|it| it.strip_prefix("Bearer until-")?.parse::<u64>().ok());
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs();
        // Helm sends no credentials over plain HTTP.
        match is_helms(request) || end.is_some_and(|it| now < it) {
            true => Handling::Pass,
            false => Handling::Refuse(401),
        }
    });
    let mut config = w.plane().kubeconfig();
    config["clusters"][0]["cluster"] = json!({"server": proxy.url()});
    config["users"][0]["user"] = plugin(w, lines);
    w.use_kubeconfig(&config);
    proxy
}

/// The second addon is applied only after the first has taken this long.
fn slow_blueprint(w: &World, delay: &str) {
    w.app_chart("web");
    w.addons(&format!(
        "
        - {{name: web, namespace: <ns>, chart: {{path: charts/web, values: {{delay: {delay}}}}}}}
        - {{name: after, namespace: <ns>, dependsOn: [web], chart: {{path: charts/web}}}}
        "
    ));
}

/// On a control plane that trusts `ca.pem`, with a request for an administrator's certificate in `user.csr`.
fn with_an_authority() -> World {
    let mut w = World::offline(HELM_4);
    w.sh("
        key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=users -days 2 &&
        openssl req $key -keyout user.key -out user.csr -subj /O=system:masters/CN=user
    ")
        .ok();
    w.join(ControlPlane::with_flags(
        &w.expand(r#""$@" --client-ca-file=<dir>/ca.pem"#),
    ));
    w
}

#[test]
fn a_token_that_expires_unannounced_is_renewed() {
    let w = &World::new(HELM_4);
    let _proxy = expiring_tokens(w, r#"status="\"token\": \"until-$(($(date +%s) + 4))\"""#);
    slow_blueprint(w, "6s");
    w.bctl("apply").ok();
    assert_eq!(greeting(w, "after"), "hello");
}

#[test]
fn a_refusal_gets_one_retry_with_fresh_credentials() {
    let w = &World::new(HELM_4);
    let _proxy = expiring_tokens(w, r#"echo >> calls; status='"token": "until-0"'"#);
    w.addons("[]");
    w.bctl("plan")
        .fails()
        .says("refused the credentials")
        .never_says("until-0");
    assert_eq!(w.read("calls").lines().count(), 2);
}

#[test]
fn a_slow_plugin_with_a_token_near_its_end_is_asked_once_at_a_time() {
    let w = &World::new(HELM_4);
    let cached = r#"
        mkdir busy-$PPID || touch overlapped
        echo $PPID >> calls; sleep 1; rmdir busy-$PPID
        [ -e end ] || echo $(($(date +%s) + 6)) > end
        end=$(cat end); [ $end -gt $(date +%s) ] || end=$((end + 3600))
        status="\"token\": \"until-$end\", \"expirationTimestamp\": \"$(date -u -d @$end +%FT%TZ)\""
    "#;
    let _proxy = expiring_tokens(w, cached);
    slow_blueprint(w, "7s");
    let run = w.bctl("apply").spawn();
    let pid = run.pid().to_string();
    run.wait().exited(0);
    let calls = w.read("calls").lines().filter(|it| *it == pid).count();
    assert!((2..=4).contains(&calls), "{calls} calls");
    assert!(!w.path("overlapped").exists());
}

#[test]
fn a_client_certificate_is_renewed_and_one_of_version_1_gets_its_remedy() {
    let w = &with_an_authority();
    w.write(
        "ca.conf",
        "
        [ca]
        default_ca=own
        [own]
        database=index
        new_certs_dir=.
        rand_serial=yes
        default_md=sha256
        policy=names
        x509_extensions=client
        [names]
        O=supplied
        CN=supplied
        [client]
        extendedKeyUsage=clientAuth
        ",
    );
    let issue = r#"
        cd $(mktemp -d); : > index; end=$(($(date +%s) + 8))
        openssl ca -batch -notext -preserveDN -config <dir>/ca.conf -cert <dir>/ca.pem -keyfile <dir>/ca.key \
            -in <dir>/user.csr -out user.pem -enddate $(date -u -d @$end +%y%m%d%H%M%SZ) 2> log
        text() { awk '{printf "%s\\n", $0}' $1; }
        status="\"clientCertificateData\": \"$(text user.pem)\", \"clientKeyData\": \"$(text <dir>/user.key)\","
        status="$status \"expirationTimestamp\": \"$(date -u -d @$((end - 2)) +%FT%TZ)\""
    "#;
    sign_in(w, plugin(w, issue));
    slow_blueprint(w, "10s");
    w.bctl("apply").ok();
    assert_eq!(greeting(w, "after"), "hello");

    w.sh("
        sign='-in user.csr -CA ca.pem -CAkey ca.key -days 2 -out user.pem'
        openssl req -x509v1 -config /dev/null $sign || openssl x509 -req -set_serial 1 $sign
    ")
        .ok();
    sign_in(
        w,
        json!({"client-certificate": w.path("user.pem"), "client-key": w.path("user.key")}),
    );
    w.bctl("plan")
        .fails()
        .says("version 1")
        .says("reissue it as version 3");
}

#[test]
fn untidy_kubeconfigs_work_as_for_kubectl() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    let applies = |word: &str| {
        web(w, &format!("config: {{greeting: {word}}}"), "");
        w.bctl("apply").ok();
        assert_eq!(greeting(w, "web"), word);
    };
    let whole = w.plane().kubeconfig();
    let token = whole["users"][0]["user"]["token"].as_str().unwrap();
    w.write("../token", &format!("{token}\n"));
    sign_in(
        w,
        json!({"tokenFile": "token", "client-certificate": "", "client-key": ""}),
    );
    applies("token-file");

    let mut user = plugin(w, &format!(r#"status='"token": "{token}"'"#));
    user["token"] = "".into();
    sign_in(w, user);
    applies("blank-token");

    let (proxy, mut config) = (w.proxy(), whole.clone());
    config["clusters"][0]["cluster"] = json!({"server": proxy.url().replace("http://", "")});
    config["users"][0]["user"] = json!({});
    w.use_kubeconfig(&config);
    applies("no-scheme");

    w.use_kubeconfig(&whole);
    let blank = "{apiVersion: v1, kind: Config, clusters: null, contexts: null, users: null, current-context: ''}";
    let list = [
        w.write("blank", blank),
        w.write("empty", ""),
        w.kubeconfig_path(),
    ];
    w.set_env("KUBECONFIG", std::env::join_paths(list).unwrap());
    w.set_env("NO_PROXY", "a.test,,");
    w.set_env("HTTPS_PROXY", proxy.url());
    applies("blank-context");
}

#[test]
fn what_kubectl_cannot_use_either_gets_its_remedy() {
    let w = &World::new(HELM_4);
    w.addons("[]");
    sign_in(
        w,
        json!({"exec": {"apiVersion": VERSION, "command": "absent", "installHint": "ask the platform team"}}),
    );
    w.bctl("plan").fails().says("ask the platform team");
    let config = w.plane().kubeconfig().to_string().replace("https://", "");
    w.use_kubeconfig(&serde_json::from_str(&config).unwrap());
    w.bctl("plan").fails().says("must start with https://");
}

#[test]
fn no_kubeconfig_causes_a_panic() {
    let w = &World::new(HELM_4);
    w.addons("[]");
    let junk = [json!(""), json!("mark\ner"), json!("é:/ ["), json!("AAAA")];
    let user = [
        "token",
        "tokenFile",
        "username",
        "as",
        "client-certificate-data",
        "client-key-data",
        "client-key",
    ];
    let cluster = [
        "server",
        "certificate-authority-data",
        "certificate-authority",
        "tls-server-name",
    ];
    let mut edits = vec![
        ("users", "user", json!({"token": null, "exec": {}})),
        (
            "users",
            "user",
            json!({"token": null, "auth-provider": {"name": "oidc", "config": {"id-token": "mark\ner"}}}),
        ),
        (
            "users",
            "user",
            json!({"token": null, "auth-provider": {"name": "gcp", "config": {"access-token": "mark\ner"}}}),
        ),
        (
            "users",
            "user",
            json!({"token": null, "username": "a", "password": "mark\ner"}),
        ),
        (
            "users",
            "user",
            json!({"as": "a", "as-groups": ["mark\ner"]}),
        ),
        ("clusters", "cluster", json!({"proxy-url": "é:/ ["})),
        (
            "contexts",
            "context",
            json!({"cluster": "none", "user": "none"}),
        ),
    ];
    for value in junk {
        edits.extend(user.map(|key| ("users", "user", json!({key: value}))));
        // A bare word would be a host to look up.
        let keys = cluster
            .iter()
            .filter(|it| **it != "server" || value != "AAAA");
        edits.extend(keys.map(|key| ("clusters", "cluster", json!({*key: value}))));
    }
    for (list, field, edit) in edits {
        let mut config = w.plane().kubeconfig();
        json_patch::merge(&mut config[list][0][field], &edit);
        w.use_kubeconfig(&config);
        let output = w.bctl("status").run();
        assert!(matches!(output.code, Some(0 | 1)), "{edit}: {output}");
        output.never_says("panicked");
    }
}

#[test]
fn no_home_folder_is_needed() {
    let w = &World::new(HELM_4);
    let repo = w.repository();
    repo.publish(&w.config_chart("web"));
    w.addons("- {name: web, namespace: <ns>, chart: {name: web, repo: '<repo>'}}");
    // As a user whom /etc/passwd does not know.
    let homeless = "env -u HOME -u XDG_CACHE_HOME -u XDG_CONFIG_HOME -u XDG_DATA_HOME unshare --map-user=54321 --map-group=54321";
    for command in ["validate", "apply", "plan --detailed-exitcode"] {
        w.sh(&format!("{homeless} $BCTL {command}")).ok();
    }
    assert_eq!(greeting(w, "web"), "hello");
    assert_eq!(files_under(&w.root.join("tmp")).len(), 0);
}
