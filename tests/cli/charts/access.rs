//! Private repositories: logins, certificates, proxies and Helm's plugins.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::tls::Gateway;
use super::*;

const PASSWORD: &str = "open-sesame";

/// Answers 401 unless the request has the login `me`.
fn demand_login(request: &Request) -> Option<(u16, Vec<(&'static str, String)>)> {
    let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("me:{PASSWORD}")));
    (request.headers.get("authorization") != Some(&expected)).then(|| (401, vec![]))
}

on_both_helms!(offline: helms_login_is_used_and_stays_with_its_server);
fn helms_login_is_used_and_stays_with_its_server(w: &World) {
    let elsewhere = serve(one_chart(w), |request| {
        request
            .headers
            .contains_key("authorization")
            .then(|| (400, vec![]))
    });
    let archive = format!("{}/web.tgz", elsewhere.url());
    let index = index_naming("web.tgz")
        + &format!("  - name: web\n    version: 2.0.0\n    urls: ['{archive}']\n");
    let private = serve(vec![("/index.yaml", index.into())], move |request| {
        let redirect =
            || (request.path == "/web.tgz").then(|| (307, vec![("location", archive.clone())]));
        demand_login(request).or_else(redirect)
    });
    w.define("repo", private.url());
    ask_for(w, "1.0.0");
    w.bctl("template").fails().says("401").says("helm repo add");

    w.helm("repo add private <repo> --username me --password-stdin")
        .stdin(PASSWORD)
        .ok();
    for version in ["1.0.0", "2.0.0"] {
        ask_for(w, version);
        assert_eq!(greetings(w), ["hello"]);
        assert_eq!(elsewhere.take_requests(), ["GET /web.tgz"]);
    }
}

#[test]
fn a_login_in_the_address_is_used_and_never_shown() {
    let w = &World::offline(HELM_4);
    let private = serve(one_chart(w), demand_login);
    w.define(
        "repo",
        private.url().replace("://", &format!("://me:{PASSWORD}@")),
    );
    ask_for(w, "2.0.0");
    w.bctl("template")
        .fails()
        .says("no version")
        .never_says(PASSWORD);
    ask_for(w, "1.0.0");
    w.bctl("lock").ok().never_says(PASSWORD);
    assert!(!w.read("blueprint.lock").contains(PASSWORD));
    empty_the_cache(w);
    assert_eq!(greetings(w), ["hello"]);
}

#[test]
fn a_private_authority_and_a_client_certificate_come_from_helm() {
    let w = &World::offline(HELM_4);
    let server = serve(one_chart(w), |_| None);
    let gateway = Gateway::start(w, &server);
    w.define("repo", &gateway.url);
    ask_for(w, "1.0.0");
    w.bctl("template")
        .fails()
        .says("certificate")
        .says("--ca-file");

    let add = "repo add private <repo> --force-update --cert-file <dir>/client.crt --key-file <dir>/client.key";
    for trust in ["--ca-file <dir>/ca.crt", "--insecure-skip-tls-verify"] {
        w.helm(&format!("{add} {trust}")).ok();
        assert_eq!(greetings(w), ["hello"]);
        empty_the_cache(w);
    }
}

#[test]
fn a_proxy_is_used_for_all_but_this_machine() {
    let w = &World::offline(HELM_4);
    let (proxy, nearby) = (serve(one_chart(w), |_| None), serve(one_chart(w), |_| None));
    w.set_env("HTTP_PROXY", proxy.url());
    // Plain HTTP needs no root certificates.
    w.set_env("SSL_CERT_FILE", w.write("no-roots.pem", ""));
    for repo in ["http://charts.invalid".to_owned(), nearby.url()] {
        w.define("repo", repo);
        ask_for(w, "1.0.0");
        assert_eq!(greetings(w), ["hello"]);
    }
    assert_eq!(
        proxy.take_requests(),
        [
            "GET http://charts.invalid/index.yaml",
            "GET http://charts.invalid/web.tgz"
        ]
    );
}

on_both_helms!(offline: a_plugins_scheme_goes_through_helm);
fn a_plugins_scheme_goes_through_helm(w: &World) {
    let plugin = "../home/.local/share/helm/plugins/shelf";
    w.write(
        &format!("{plugin}/plugin.yaml"),
        "{name: shelf, version: 1.0.0, downloaders: [{command: get, protocols: [shelf]}]}",
    );
    let get = w.script("get", r#"exec cat "<dir>/shelf/${4##*/}""#);
    std::fs::rename(get, w.path(&format!("{plugin}/get"))).unwrap();
    for (path, bytes) in one_chart(w) {
        w.write_bytes(&format!("shelf{path}"), bytes);
    }
    w.addons(
        "
        - {name: a, chart: {name: web, repo: 'shelf://room', version: ^1}}
        - {name: b, chart: {url: 'shelf://room/web.tgz'}}
        ",
    );
    assert_eq!(greetings(w), ["hello", "hello"]);
}

#[test]
fn a_certificate_that_is_its_own_authority_is_refused_with_the_remedy() {
    let w = &World::offline(HELM_4);
    for (name, bytes) in one_chart(w) {
        w.write_bytes(&name[1..], bytes);
    }
    let make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=charts -addext subjectAltName=IP:127.0.0.1 -addext";
    for is_authority in [true, false] {
        w.sh(&format!(
            "{make} basicConstraints=CA:{is_authority} -config /dev/null"
        ))
        .ok();
        let serve = "s_server -WWW -accept 127.0.0.1:0 -cert cert.pem -key key.pem";
        let mut server = w.command("openssl", serve).spawn();
        server.wait_until_it_says("ACCEPT ");
        let said = server.output().stdout;
        w.define(
            "repo",
            format!("https://{}", said.split("ACCEPT ").nth(1).unwrap().trim()),
        );
        ask_for(w, "1.0.0");
        w.bctl("template").fails().says("certificate");
        w.helm("repo add own <repo> --force-update --ca-file <dir>/cert.pem")
            .ok();
        if is_authority {
            w.bctl("template").fails().says("basicConstraints=CA:FALSE");
        } else {
            assert_eq!(greetings(w), ["hello"]);
        }
    }
}
