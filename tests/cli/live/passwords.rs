//! A generated password keeps its value, everywhere that it lands.

use sha2::{Digest, Sha256};

use super::*;

on_both_helms!(
    a_password_stays_wherever_it_lands_until_it_is_regenerated,
    certificates_and_restart_annotations_are_made_anew,
    a_checksum_changes_only_with_what_it_covers,
    a_hook_gets_the_kept_password_and_the_right_revision,
    a_kept_volume_comes_back_with_its_password,
    a_rotated_password_is_never_put_back,
    a_hash_follows_the_password_that_the_user_gives,
);

const EVERYWHERE: &str = r#"
    {{ $password := randAlphaNum 20 }}
    apiVersion: v1
    kind: Secret
    metadata: {name: db}
    data: {password: "{{ $password | b64enc }}", bytes: "{{ randBytes 32 }}"}
    stringData:
      url: "pg://app:{{ $password }}@{{ .Values.host | default "one" }}/db"
      login: '{"auth": "{{ print "app:" $password | b64enc }}"}'
      htpasswd: {{ htpasswd "app" $password | quote }}
      pin: {{ randNumeric 7 | quote }}
      config: |
        host: {{ .Values.host | default "one" }}
        cookie: "{{ uuidv4 }}"
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}, annotations: {digest: {{ sha256sum $password | quote }}}}
        spec:
          containers:
            - name: app
              image: example.test/app
              args: [{{ with .Values.host }}--host={{ . }}, {{ end }}--token={{ randAlphaNum 12 }}]
              env: [{{ with .Values.host }}{name: HOST, value: {{ . }}}, {{ end }}{name: PASSWORD, value: {{ quote $password }}}]
"#;

fn a_password_stays_wherever_it_lands_until_it_is_regenerated(w: &World) {
    w.chart("web").template("all.yaml", EVERYWHERE);
    let last = |list: &str| {
        container(w)[list]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .clone()
    };
    let assert_consistent = |host: &str| {
        let password = secret(w, "password");
        assert_eq!(secret(w, "url"), format!("pg://app:{password}@{host}/db"));
        assert!(secret(w, "login").contains(&BASE64_STANDARD.encode(format!("app:{password}"))));
        assert!(bcrypt::verify(&password, &secret(w, "htpasswd")["app:".len()..]).unwrap());
        assert!(secret(w, "config").starts_with(&format!("host: {host}\n")));
        assert_eq!(last("env")["value"], password);
        let digest = &w.object(DEPLOYMENT)["spec"]["template"]["metadata"]["annotations"]["digest"];
        assert_eq!(*digest, hex::encode(Sha256::digest(&password)));
    };
    let generated = || {
        let data = w.object("Secret/<ns>/db")["data"].take();
        let cookie = secret(w, "config").lines().nth(1).map(String::from);
        [
            data["password"].clone(),
            data["bytes"].clone(),
            data["pin"].clone(),
            data["htpasswd"].clone(),
            cookie.into(),
            last("args"),
        ]
    };
    apply(w, "", "");
    let (first, password) = (generated(), secret(w, "password"));
    web(w, "host: two", "");
    w.bctl("plan")
        .ok()
        .never_says(&password)
        .never_says("generated anew");
    w.bctl("apply").ok();
    assert_eq!(generated(), first);
    assert_consistent("two");
    assert_settled(w);

    w.bctl("apply --regenerate wbe")
        .fails()
        .says("did you mean `web`");
    w.bctl("apply --regenerate web").ok().says("new passwords");
    assert!(generated().iter().zip(&first).all(|(new, old)| new != old));
    assert_consistent("two");
    assert_settled(w);
}

const CERTIFICATES: &str = r#"
    {{ $ca := genCAWithKey "ca" 2 (genPrivateKey "ecdsa") }}
    apiVersion: v1
    kind: Secret
    metadata: {name: db, annotations: {restart: {{ randAlphaNum 20 | quote }}}}
    stringData: {crt: {{ quote $ca.Cert }}, key: {{ quote $ca.Key }}, sum: {{ sha256sum $ca.Key | quote }}, password: {{ randAlphaNum 20 | quote }}}
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: <id>}
    webhooks: [{name: a.b.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: a, namespace: b}, caBundle: {{ b64enc $ca.Cert }}}}]
    ---
    {{ $name := print "once-" (randAlpha 8 | lower) }}
    {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }}}}
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {once: {{ $name }}}}
"#;

fn certificates_and_restart_annotations_are_made_anew(w: &World) {
    w.chart("web").template("all.yaml", CERTIFICATES);
    let anew = || {
        [
            secret(w, "crt"),
            secret(w, "key"),
            w.object("Secret/<ns>/db")["metadata"]["annotations"]["restart"].to_string(),
        ]
    };
    apply(w, "", "");
    let (before, password) = (anew(), secret(w, "password"));
    apply(w, "other: 1", "");
    assert!(anew().iter().zip(&before).all(|(new, old)| new != old));
    assert_eq!(secret(w, "password"), password);
    assert_eq!(
        secret(w, "sum"),
        hex::encode(Sha256::digest(secret(w, "key")))
    );
    let bundle =
        &w.object("ValidatingWebhookConfiguration/<id>")["webhooks"][0]["clientConfig"]["caBundle"];
    assert_eq!(decoded(bundle), secret(w, "crt"));
    assert!(w.has(&format!(
        "ConfigMap/<ns>/{}",
        data(w)["once"].as_str().unwrap()
    )));
    assert_settled(w);
}

const PLAIN: &str = r#"
    apiVersion: v1
    kind: Secret
    metadata: {name: db}
    stringData: {user: {{ .Values.user | default "app" }}, password: {{ randAlphaNum 20 | quote }}}
"#;

fn a_checksum_changes_only_with_what_it_covers(w: &World) {
    w.app_chart("web").template("secret.yaml", PLAIN);
    let checksum = r#"annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum | quote }}"#;
    w.edit(
        "charts/web/templates/deployment.yaml",
        "annotations:",
        checksum,
    );
    let generation = || w.object(DEPLOYMENT)["metadata"]["generation"].take();
    apply(w, "", "");
    let password = secret(w, "password");
    apply(w, "config: {greeting: ahoy}", "");
    assert_eq!(generation(), 1);
    apply(w, "user: other", "");
    assert_eq!(generation(), 2);
    assert_eq!(secret(w, "password"), password);
}

fn a_hook_gets_the_kept_password_and_the_right_revision(w: &World) {
    let templates = r#"
        {{ $password := randAlphaNum 20 }}
        {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: {{ quote $password }}, revision: "{{ .Release.Revision }}"}}
        {{- range list "pre-upgrade" "post-upgrade" "pre-delete" }}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}, annotations: {helm.sh/hook: {{ . }}}}, data: {password: {{ quote $password }}}}
        {{- end }}
    "#;
    w.chart("web").template("all.yaml", templates);
    apply(w, "", "");
    let password = secret(w, "password");
    apply(w, "other: 1", "");
    assert_eq!(
        [secret(w, "password"), secret(w, "revision")],
        [&password, "2"]
    );
    w.bctl("destroy --yes").ok();
    for hook in ["pre-upgrade", "post-upgrade", "pre-delete"] {
        assert_eq!(
            w.object(&format!("ConfigMap/<ns>/{hook}"))["data"]["password"],
            password,
            "{hook}"
        );
    }
}

fn a_kept_volume_comes_back_with_its_password(w: &World) {
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    w.config_chart("web")
        .template("secret.yaml", PLAIN)
        .template("claim.yaml", claim);
    apply(w, "", "");
    let (password, volume) = (
        secret(w, "password"),
        w.uid("PersistentVolumeClaim/<ns>/data"),
    );
    w.bctl("destroy --yes").ok();
    w.bctl("apply").ok();
    assert_eq!(
        (
            secret(w, "password"),
            w.uid("PersistentVolumeClaim/<ns>/data")
        ),
        (password, volume)
    );
    assert_settled(w);
}

const LOOKED_UP: &str = r#"
    {{ $live := lookup "v1" "Secret" .Release.Namespace "db" }}
    apiVersion: v1
    kind: Secret
    metadata: {name: db}
    data:
      user: {{ b64enc "admin" }}
      filled: ""
      generated: {{ randAlphaNum 20 | b64enc | quote }}
      found: {{ dig "data" "found" (randAlphaNum 20 | b64enc) $live | quote }}
"#;

fn a_rotated_password_is_never_put_back(w: &World) {
    w.config_chart("web")
        .template("secret.yaml", LOOKED_UP)
        .hook("post-upgrade");
    let keys = || ["user", "filled", "generated", "found"].map(|key| secret(w, key));
    let rotate = |to: &str| {
        w.patch(
            "Secret/<ns>/db",
            json!({"stringData": {"user": "spoilt", "filled": "in", "generated": to, "found": to}}),
        )
    };
    apply(w, "", "");
    apply(w, "other: 1", "");
    rotate("rotated-once");
    w.bctl("apply")
        .ok()
        .says("data.user")
        .never_says("data.generated")
        .never_says("rotated-once");
    assert_eq!(keys(), ["admin", "in", "rotated-once", "rotated-once"]);
    assert_settled(w);

    // Neither a failed upgrade, nor a rollback to an older revision, nor the repair of a lost Secret.
    rotate("rotated-twice");
    web(w, "hookFail: Error", "");
    w.bctl("apply").fails().says("rolled back");
    assert_eq!(keys(), ["admin", "in", "rotated-twice", "rotated-twice"]);
    w.bctl("rollback web --revision 1").ok();
    w.bctl("resume web").ok();
    apply(w, "", "");
    w.delete("Secret/<ns>/db");
    w.bctl("apply").ok();
    assert_eq!(keys()[2..], ["rotated-twice"; 2]);

    w.bctl("apply --regenerate web").ok();
    assert!(keys()[2..].iter().all(|it| it.len() == 20));
    assert_settled(w);
}

fn a_hash_follows_the_password_that_the_user_gives(w: &World) {
    let template = r#"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {salt: {{ randAlphaNum 20 | quote }}, hash: {{ bcrypt .Values.password | quote }}}}"#;
    w.chart("web").template("secret.yaml", template);
    apply(w, "password: first", "");
    apply(w, "password: second", "");
    assert!(bcrypt::verify("second", &secret(w, "hash")).unwrap());
}

#[test]
fn encrypted_text_follows_what_it_encrypts() {
    let w = &World::new(HELM_4);
    w.chart("web").values("key: from-the-defaults").template(
        "secret.yaml",
        r#"
        apiVersion: v1
        kind: Secret
        metadata: {name: db}
        stringData:
          given: {{ encryptAES .Values.key .Values.text | quote }}
          fixed: {{ encryptAES "in the template" .Values.text | quote }}
          computed: {{ .Values.text | encryptAES (.Release.Name | sha256sum) | quote }}
          random: {{ encryptAES .Values.key (randAlphaNum 20) | quote }}
    "#,
    );
    let applied = |values| {
        apply(w, values, "");
        ["given", "fixed", "computed", "random"].map(|key| secret(w, key))
    };
    let first = applied("text: one");
    assert_eq!(applied("text: one, other: 1"), first);
    let changed = applied("text: two");
    assert_eq!(
        [0, 1, 2, 3].map(|at| changed[at] == first[at]),
        [false, false, false, true]
    );
    assert_settled(w);
}
