//! Charts that are pinned by digest, or signed with real gpg and cosign.

use super::registry::Registry;
use super::*;

const COSIGN: Tool = Tool::new("cosign", "cosign", "3.0.4");

/// Writes the keyrings `NAME.gpg` and `NAME-secret.gpg`.
pub fn make_gpg_key(w: &World, name: &str) {
    let script = "
        export GNUPGHOME=$(mktemp -d); trap 'gpgconf --kill gpg-agent' EXIT
        gpg -q --batch --passphrase '' --quick-generate-key $0 rsa2048 sign never &&
        gpg --export > $0.gpg && gpg --export-secret-keys > $0-secret.gpg
    ";
    w.sh(script).arg(name).ok();
}

/// Packages `web` and signs it. Returns the archive and its provenance file.
pub fn sign_with_gpg(w: &World, key: &str, version: &str, greeting: &str) -> [Vec<u8>; 2] {
    greeter(w, "web", version, greeting);
    w.helm(&format!(
        "package charts/web --sign --key {key} --keyring {key}-secret.gpg"
    ))
    .ok();
    ["", ".prov"].map(|it| std::fs::read(w.path(&format!("web-{version}.tgz{it}"))).unwrap())
}

pub fn serve_signed(repo: &Repository, [archive, provenance]: [Vec<u8>; 2]) {
    repo.serve("index.yaml", index_naming("web.tgz"));
    repo.serve("web.tgz", archive);
    repo.serve("web.tgz.prov", provenance);
}

/// Writes `NAME.key` and `NAME.pub`, and puts cosign on `PATH`.
pub fn make_cosign_key(w: &World, name: &str) {
    w.provide(COSIGN);
    w.set_env("COSIGN_PASSWORD", "");
    w.tool(
        COSIGN,
        &format!("generate-key-pair --output-key-prefix {name}"),
    )
    .ok();
}

/// Signs what `digest` names in `<repo>/web`, in cosign's bundle format or its older one.
pub fn sign_with_cosign(w: &World, key: &str, digest: &str, as_bundle: bool) {
    let offline = "--tlog-upload=false --use-signing-config=false";
    let args = format!(
        "sign -y --key {key}.key {offline} --new-bundle-format={as_bundle} <registry>/team/web@{digest}"
    );
    w.tool(COSIGN, &args)
        .env("DOCKER_CONFIG", w.root.join("home/.config/helm/registry"))
        .ok();
}

pub fn ask_for_signed(w: &World, version: &str, verify: &str) {
    w.addons(&format!(
        "- {{name: web, namespace: <ns>, chart: {{name: web, repo: '<repo>', version: '{version}', verify: {verify}}}}}"
    ));
}

#[track_caller]
fn assert_refused(w: &World, command: &str) {
    w.bctl(command).fails().says("cannot verify the signature");
}

on_both_helms!(a_digest_pins_a_chart_whose_tag_moves);
fn a_digest_pins_a_chart_whose_tag_moves(w: &World) {
    let registry = Registry::start(w);
    registry.log_in();
    let digest = registry.push(&greeter(w, "web", "1.0.0", "pinned"));
    let other = registry.push(&greeter(w, "web", "1.0.0", "other"));
    // What the tag has is in the cache now, and must not pass for the pin.
    ask_for(w, "1.0.0");
    assert_eq!(greetings(w), ["other"]);
    ask_for(w, &format!("1.0.0@{digest}"));
    w.bctl("apply").ok();
    let greeting = || w.object("ConfigMap/<ns>/web")["data"]["greeting"].take();
    assert_eq!(greeting(), "pinned");
    w.bctl("lock").ok();
    empty_the_cache(w);
    w.bctl("plan --detailed-exitcode").ok();
    w.bctl("apply --rerender").ok();
    assert_eq!(greeting(), "pinned");

    std::fs::remove_file(w.path("blueprint.lock")).unwrap();
    ask_for(w, &format!("1.0.0@{other}"));
    w.bctl("apply").ok();
    assert_eq!(greeting(), "other");
    ask_for(w, &format!("2.0.0@{digest}"));
    w.bctl("plan").fails().says("1.0.0");
    for bad in ["1.0.0@sha256:ab", &format!("^1@{digest}")] {
        ask_for(w, bad);
        w.bctl("validate").fails().says("blueprint.yaml:");
    }
}

on_both_helms!(provenance_is_checked_in_every_plan);
fn provenance_is_checked_in_every_plan(w: &World) {
    ["team", "stranger"]
        .iter()
        .for_each(|it| make_gpg_key(w, it));
    let repo = w.repository();
    let [archive, provenance] = sign_with_gpg(w, "team", "1.0.0", "signed");
    ask_for_signed(w, "1.0.0", "{keyring: team.gpg}");
    repo.serve("index.yaml", index_naming("web.tgz"));
    repo.serve("web.tgz", archive.clone());
    assert_refused(w, "apply");

    let [altered, strangers] = sign_with_gpg(w, "stranger", "1.0.0", "altered");
    let older = sign_with_gpg(w, "team", "0.9.0", "older");
    for served in [
        [altered.clone(), strangers],
        [altered, provenance.clone()],
        older,
    ] {
        empty_the_cache(w);
        serve_signed(&repo, served);
        assert_refused(w, "apply");
    }
    assert!(w.history("<ns>", "web").is_empty());

    empty_the_cache(w);
    serve_signed(&repo, [archive, provenance]);
    w.bctl("apply").ok();
    assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["greeting"], "signed");
    drop(repo);
    w.bctl("plan --detailed-exitcode").ok();
    // Neither the cache nor an unchanged release gets round it.
    ask_for_signed(w, "1.0.0", "{keyring: stranger.gpg}");
    assert_refused(w, "plan");
}

#[test]
fn defaults_cover_every_download_and_an_addon_can_opt_out() {
    let w = &World::offline(HELM_4);
    make_gpg_key(w, "team");
    let repo = w.repository();
    serve_signed(&repo, sign_with_gpg(w, "team", "1.0.0", "signed"));
    let unsigned = greeter(w, "plain", "1.0.0", "plain").package();
    repo.serve("plain.tgz", unsigned.clone());
    w.write_bytes("plain.tgz", unsigned);
    let wanted = json!({"name": "web", "version": "1.0.0", "repository": repo.url()});
    w.chart("outer").describe(json!({"dependencies": [wanted]}));
    let with = |chart: &str| {
        w.blueprint(&format!(
            "defaults: {{chart: {{verify: {{keyring: team.gpg}}}}}}\ncomponents: {{addons: [{{name: a, chart: {{{chart}}}}}]}}"
        ));
    };
    for (chart, greeting) in [
        ("url: '<repo>/web.tgz'", "signed"),
        ("path: web-1.0.0.tgz", "signed"),
        ("path: charts/outer", "signed"),
        ("path: charts/plain", "plain"),
        ("url: '<repo>/plain.tgz', verify: false", "plain"),
    ] {
        with(chart);
        assert_eq!(greetings(w), [greeting], "{chart}");
    }
    empty_the_cache(w);
    repo.serve("web.tgz.prov", "");
    for chart in [
        "url: '<repo>/plain.tgz'",
        "path: plain.tgz",
        "path: charts/outer",
    ] {
        with(chart);
        assert_refused(w, "template");
    }
    for (chart, fault) in [
        ("git: 'https://git.test/a'", "has no signature to verify"),
        (
            "path: charts/plain, verify: {keyring: team.gpg}",
            "has no signature to verify",
        ),
        (
            "path: plain.tgz, verify: {keyring: none.gpg}",
            "none.gpg does not exist",
        ),
        ("path: plain.tgz, verify: true", "`verify` is"),
        (
            "path: plain.tgz, verify: {cosign: {identity: me}}",
            "`verify` is",
        ),
    ] {
        with(chart);
        w.bctl("validate")
            .fails()
            .says(fault)
            .says("blueprint.yaml:");
    }
}

on_both_helms!(offline: a_registry_may_hold_provenance_too);
fn a_registry_may_hold_provenance_too(w: &World) {
    let registry = Registry::start(w);
    registry.log_in();
    make_gpg_key(w, "team");
    sign_with_gpg(w, "team", "1.0.0", "signed");
    w.helm("push web-1.0.0.tgz <repo> --plain-http").ok();
    ask_for_signed(w, "^1", "{keyring: team.gpg}");
    assert_eq!(greetings(w), ["signed"]);
    registry.push(&greeter(w, "web", "1.1.0", "unsigned"));
    assert_refused(w, "template");
}

on_both_helms!(cosign_checks_both_of_its_formats);
fn cosign_checks_both_of_its_formats(w: &World) {
    let registry = Registry::start(w);
    registry.log_in();
    ["team", "stranger"]
        .iter()
        .for_each(|it| make_cosign_key(w, it));
    for (version, as_bundle) in [("1.0.0+a", false), ("2.0.0", true)] {
        let digest = registry.push(&greeter(w, "web", version, version));
        ask_for_signed(w, version, "{cosign: {key: team.pub}}");
        assert_refused(w, "plan");
        sign_with_cosign(w, "stranger", &digest, as_bundle);
        assert_refused(w, "plan");
        sign_with_cosign(w, "team", &digest, as_bundle);
        w.bctl("apply").ok();
        assert_eq!(w.object("ConfigMap/<ns>/web")["data"]["greeting"], version);
    }

    // The cache has an unsigned archive, and the registry a signed one under the same tag.
    registry.push(&greeter(w, "web", "3.0.0", "altered"));
    ask_for(w, "3.0.0");
    assert_eq!(greetings(w), ["altered"]);
    sign_with_cosign(
        w,
        "team",
        &registry.push(&greeter(w, "web", "3.0.0", "signed")),
        true,
    );
    ask_for_signed(w, "3.0.0", "{cosign: {key: team.pub}}");
    assert_refused(w, "plan");

    drop(registry);
    ask_for_signed(w, "2.0.0", "{cosign: {key: team.pub}}");
    w.bctl("plan --detailed-exitcode").ok();
    ask_for_signed(w, "1.0.0+a", "{cosign: {key: team.pub}}");
    assert_eq!(greetings(w), ["1.0.0+a"]);
}

/// Sigstore cannot be reached from a test, so a script takes the place of `cosign verify`.
#[test]
fn a_keyless_check_asks_cosign_for_the_whole_identity_and_heeds_its_answer() {
    let w = &World::offline(HELM_4);
    let registry = Registry::start(w);
    registry.log_in();
    let digest = registry.push(&w.config_chart("web"));
    let real = COSIGN.pinned().unwrap();
    w.script(
        "cosign",
        &w.expand(&format!(
            r#"[ "$1" = verify ] || exec '{}' "$@"; echo "$*" > <dir>/asked; test -e <dir>/good"#,
            real.display()
        )),
    );
    ask_for_signed(w, "1.0.0", "{cosign: {identity: 'a|b', issuer: c}}");
    assert_refused(w, "template");
    assert_eq!(
        w.read("asked").trim(),
        w.expand(&format!("verify --certificate-identity-regexp=^(?:a|b)$ --certificate-oidc-issuer-regexp=^(?:c)$ <registry>/team/web:1.0.0@{digest}"))
    );
    w.write("good", "");
    assert_eq!(greetings(w), ["hello"]);
}
