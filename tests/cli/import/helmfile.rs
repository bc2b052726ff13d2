//! Real helmfile installs and builds.

use super::*;

const IMPORT: &str = r#"(helmfile build; helmfile build --embed-values) | "$BCTL" import helmfile"#;

on_both_helms!(what_helmfile_installed_is_adopted_in_place);
fn what_helmfile_installed_is_adopted_in_place(w: &World) {
    provide_helmfile(w);
    w.provide(KUSTOMIZE);
    let repository = w.repository();
    repository.publish(&w.app_chart("web").version("1.10.0"));
    repository.publish(&w.app_chart("web").version("2.0.0"));
    w.config_chart("db");
    w.write(
        "web.yaml",
        &format!("replicas: 2\nconfig: {{bare: yes, first: file, text: '{BRACES}'}}\n"),
    );
    w.write(
        "web.yaml.gotmpl",
        "config:\n  first: {{ .Release.Name }}-{{ .Values.zone }}\n",
    );
    w.write(
        "late.yaml",
        &format!("config: {{late: file, again: '{BRACES}'}}\n"),
    );
    w.write("motd.txt", "one\ntwo\n");
    w.write(
        "helmfile.yaml",
        r#"
        environments:
          default:
            values: [{zone: eu, extra: {enabled: false}}]
        ---
        repositories: [{name: site, url: "<repo>"}]
        releases:
          - name: web
            namespace: <ns>
            chart: site/web
            version: 1.10.0
            needs: [db]
            values:
              - web.yaml
              - web.yaml.gotmpl
              - config: {late: inline, motd: inline, dbPassword: "it's hunter2"}
              - late.yaml
            set:
              - {name: config.list, value: "a,b"}
              - {name: 'podAnnotations.example\.test/port', value: 80}
              - {name: config.motd, file: motd.txt}
          - name: db
            namespace: <ns>
            chart: ./charts/db
            strategicMergePatches:
              - {apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {merged: "1"}}
            jsonPatches:
              - target: {version: v1, kind: ConfigMap, name: db}
                patch: [{op: replace, path: /data/greeting, value: patched}]
          - {name: old, namespace: <ns>, chart: ./charts/db, installed: false}
          - {name: extra, namespace: <ns>, chart: ./charts/db, condition: extra.enabled}
        "#,
    );
    w.tool(HELMFILE, "sync").ok();
    let data = &w.object("ConfigMap/<ns>/web")["data"];
    assert_eq!(
        [&data["again"], &data["first"], &data["bare"]],
        [BRACES, "web-eu", "true"]
    );
    assert_eq!(w.object("ConfigMap/<ns>/db")["data"]["greeting"], "patched");

    let imported = w
        .bctl("import helmfile --file helmfile.yaml --name <id> --secrets-file secrets.env")
        .ok();

    imported
        .never_says("hunter2")
        .says("WEB_CONFIG_DB_PASSWORD");
    assert_eq!(
        addon(&keep(w, &imported), "web")["dependsOn"],
        json!(["db"])
    );
    adopts_in_place(
        w,
        &[
            "Deployment/<ns>/web",
            "ConfigMap/<ns>/web",
            "ConfigMap/<ns>/db",
        ],
    );
    assert!(!w.has("ConfigMap/<ns>/old") && !w.has("ConfigMap/<ns>/extra"));
}

#[test]
fn the_blueprint_is_short_and_lists_what_it_leaves_out() {
    let w = building(
        "
        repositories:
          - {name: site, url: 'https://charts.example.test/', username: ci, password: hunter2}
        helmDefaults: {wait: true, timeout: 600, keyring: keys.gpg, cleanupOnFail: true, kubeContext: 'arn:aws:eks:eu:1:cluster/prod'}
        releases:
          - name: ingress
            namespace: edge
            chart: site/nginx
            version: 1.10
            labels: {tier: edge}
            atomic: true
            verify: true
            values: [values.yaml, {replicas: 2, token: hunter2}]
            secrets: [secrets.yaml]
            hooks: [{events: [presync], command: 'true'}]
          - {name: app, namespace: a, chart: charts/app, needs: [edge/ingress], timeout: 90}
          - {name: app, namespace: b, chart: charts/app, needs: [a/app], historyMax: 3}
        ",
    );
    w.write("values.yaml", "a: 1\n");
    w.write("keys.gpg", "");
    w.write(
        "secrets.yaml",
        "token: ENC[AES256_GCM,data:x]\nsops: {mac: x}\n",
    );

    let imported = w.sh(IMPORT).ok();

    insta::assert_snapshot!(imported.snapshot());
    keep(&w, &imported);
    w.bctl("validate").ok();
}

#[test]
fn what_would_change_a_release_blocks_the_blueprint() {
    let w = building(
        "
        releases:
          - {name: a, namespace: x, chart: ./charts/app, values: [a.yaml.gotmpl]}
          - {name: b, namespace: x, chart: nowhere/app, postRenderer: ./script}
          - {name: c, chart: ./charts/app, recreatePods: true, hooks: [{events: [cleanup], command: echo, args: ['{{ .Event.Error }}']}]}
        ",
    );
    w.write("a.yaml.gotmpl", "name: {{ .Release.Name }}\n");

    let imported = w
        .sh(r#"helmfile build > build.yaml && "$BCTL" import helmfile build.yaml"#)
        .ok();

    imported.says("a: TODO: add the values in a.yaml.gotmpl");
    imported
        .says("b: TODO: fill in `chart.repo`")
        .says("b: TODO: `postRenderer`")
        .says("c: TODO: fill in `namespace`")
        .says("c: TODO: not carried over, so check that you can do without: `recreatePods`")
        .says("c: TODO: write the Go templates of the hook `echo`")
        .says("no hook runs at `cleanup`");
    keep(&w, &imported);
    w.bctl("validate")
        .fails()
        .says("settle the TODO above this addon");
}

#[test]
fn each_context_becomes_a_cluster_and_paths_start_from_the_blueprint() {
    let w = building("helmfiles: [teams/eu.yaml, teams/us.yaml]\n");
    for zone in ["eu", "us"] {
        let release = format!(
            "{{name: {zone}, namespace: x, kubeContext: {zone}, chart: ../charts/app, values: [v.yaml]}}"
        );
        w.write(
            &format!("teams/{zone}.yaml"),
            &format!("releases: [{release}]\n"),
        );
    }
    w.write("teams/v.yaml", "config: {greeting: hi}\n");

    keep(&w, &w.sh(IMPORT).ok());

    let rendered = w.bctl("template --cluster us").ok().documents();
    assert_eq!(rendered.len(), 1);
    assert_eq!(
        [
            &rendered[0]["metadata"]["name"],
            &rendered[0]["data"]["greeting"]
        ],
        ["us", "hi"]
    );
}

#[test]
fn anything_but_a_build_is_refused_with_the_way_out() {
    let w = World::bare();
    w.write("helmfile.yaml", "releases: [{name: a, chart: b}]\n");
    for args in ["import helmfile helmfile.yaml", "import helmfile"] {
        let output = w.bctl(args).fails();
        assert_eq!(output.says("helmfile --file").stdout, "");
    }
}

/// Imports the build of one environment.
fn import_environment<'w>(w: &'w World, built: &str, flags: &str) -> Cmd<'w> {
    let import = IMPORT.replace("helmfile build", &format!("helmfile -e {built} build"));
    w.sh(&format!("{import} --name <id> {flags}"))
}

on_both_helms!(a_release_goes_to_the_context_of_its_environment);
fn a_release_goes_to_the_context_of_its_environment(w: &World) {
    provide_helmfile(w);
    w.config_chart("app");
    w.write(
        "helmfile.yaml",
        "
        environments:
          live: {kubeContext: production}
        ---
        releases:
          - {name: app, namespace: <ns>, chart: ./charts/app, needs: [db]}
          - {name: db, namespace: <ns>, chart: ./charts/app}
        ",
    );

    let imported = import_environment(w, "live", "").ok();

    let blueprint = keep(w, imported.says("--environment default"));
    assert_eq!(addon(&blueprint, "app")["dependsOn"], json!(["db"]));
    w.bctl("apply").fails().says("no context `production`");
    assert!(!w.has("ConfigMap/<ns>/db"));
    w.use_contexts(&["production"]);
    w.bctl("apply").ok();
    assert!(w.has("ConfigMap/<ns>/app"));
}

const ENVIRONMENTS: &str = "
    environments:
      live.eu: {kubeContext: production}
      stage: {kubeContext: staging}
      local: {}
    ---
    releases:
      - {name: app, namespace: x, chart: ./charts/app}
";

#[test]
fn the_context_is_the_one_that_helmfile_gives_helm() {
    let w = building(ENVIRONMENTS);
    w.wrap_helm(
        r#"case " $* " in *" version "*) ;; *" upgrade "*) echo "$*" > <dir>/call; exit;; *) exit;; esac"#,
    );
    let contexts = || {
        ["live.eu", "stage", "local", "default"].map(|name| {
            w.tool(HELMFILE, &format!("-e {name} sync")).ok();
            let call = w.read("call");
            let flag = call.rsplit_once("--kube-context ");
            let given = json!(flag.and_then(|(_, rest)| rest.split_whitespace().next()));
            let imported = import_environment(&w, name, &format!("-e {name}")).ok();
            assert_eq!(
                keep(&w, &imported)["spec"]["clusters"][0]["kubeContext"],
                given
            );
            given
        })
    };
    assert_eq!(
        json!(contexts()),
        json!(["production", "staging", null, null])
    );
    w.edit(
        "helmfile.yaml",
        "releases:",
        "helmDefaults: {kubeContext: usual}\nreleases:",
    );
    assert_eq!(contexts()[2], "usual");
    w.edit("helmfile.yaml", "name: app", "name: app, kubeContext: own");
    assert_eq!(contexts(), ["own"; 4]);
}

#[test]
fn an_unknown_environment_never_means_the_current_context() {
    let w = building(ENVIRONMENTS);
    let misspelt = import_environment(&w, "stage", "--environment stgae").fails();
    assert_eq!(misspelt.says("did you mean `stage`?").stdout, "");

    let imported = import_environment(&w, "stage", "").ok();

    keep(&w, imported.says("app: TODO:").says("`--environment`"));
    w.bctl("validate").fails().says("settle the TODO");
    w.sh("grep -v 'fail(' blueprint.yaml > hasty.yaml").ok();
    w.bctl("apply -f hasty.yaml")
        .fails()
        .says("does not say which cluster it is");
}

#[test]
fn a_build_that_fails_halfway_gives_no_blueprint() {
    let w = building("helmfiles: [first.yaml, second.yaml.gotmpl]");
    w.write(
        "first.yaml",
        "releases: [{name: first, namespace: x, chart: ./charts/app}]",
    );
    w.write("second.yaml.gotmpl", "releases: [{name: second, namespace: '{{ requiredEnv \"REGION\" }}', chart: ./charts/app}]");
    let import = || w.bctl("import helmfile --file helmfile.yaml --environment default");

    assert_eq!(import().fails().says("REGION").stdout, "");
    let blueprint = keep(&w, &import().env("REGION", "north").ok());
    assert_eq!(addon(&blueprint, "second")["namespace"], "north");
}

#[test]
fn the_order_of_files_becomes_dependencies() {
    let w = building(
        "
        helmfiles: [first.yaml, off.yaml, second.yaml]
        releases: [{name: last, namespace: x, chart: ./charts/app}]
    ",
    );
    let releases = |list: &[&str]| {
        let release =
            |it: &&str| format!("- {{namespace: x, chart: <dir>/charts/app, name: {it}}}\n");
        "releases:\n".to_owned() + &String::from_iter(list.iter().map(release))
    };
    w.write("first.yaml", &releases(&["a", "b, needs: [a]", "c"]));
    w.write("off.yaml", &releases(&["gone, installed: false"]));
    w.write("second.yaml", &releases(&["d", "e, needs: [d]"]));
    w.write("helmfile.d/2.yaml", &releases(&["two"]));
    w.write(
        "helmfile.d/1.yaml",
        &releases(&["one, values: [values/one.yaml]"]),
    );
    w.write("helmfile.d/values/one.yaml", "a: 1");
    let needs = |blueprint: &Value, name| addon(blueprint, name)["dependsOn"].clone();

    let nested = keep(&w, &w.bctl("import helmfile -f helmfile.yaml").ok());
    assert_eq!(
        json!(["c", "d", "e", "last"].map(|it| needs(&nested, it))),
        json!([null, ["b", "c"], ["d"], ["e"]])
    );
    let folder = keep(&w, &w.bctl("import helmfile -f helmfile.d").ok());
    assert_eq!(needs(&folder, "two"), json!(["one"]));
    w.bctl("values one").ok().says("a: 1");
}

on_both_helms!(hooks_and_charts_from_git_are_carried_over);
fn hooks_and_charts_from_git_are_carried_over(w: &World) {
    provide_helmfile(w);
    w.provide(KUBECTL);
    let origin = World::bare();
    let _server = w.git_server(&origin, None);
    origin.config_chart("app");
    origin.tag("v1");
    origin
        .config_chart("app")
        .values("config: {greeting: unreleased}");
    origin.commit();
    w.write("helmfile.yaml", "helmfiles: [team/helmfile.yaml]");
    w.write(
        "team/note.sh",
        "echo \"$1:$(kubectl -n <ns> get cm/app -o jsonpath={.data.greeting})\" >> ran\n",
    );
    w.write(
        "team/helmfile.yaml",
        "
        releases:
          - name: app
            namespace: <ns>
            chart: git::<git>@charts/app?ref=v1
            hooks:
              - {events: [presync], command: sh, args: [note.sh, 'before-{{ .Release.Name }}']}
              - {events: [postsync], command: sh, args: [note.sh, after]}
    ",
    );
    w.tool(HELMFILE, "sync").ok();
    assert_eq!(w.read("team/ran"), "before-app:\nafter:hello\n");
    w.write("team/ran", "");

    keep(
        w,
        &w.bctl("import helmfile -f helmfile.yaml --name <id> --secrets-file secrets.env")
            .ok(),
    );

    adopts_in_place(w, &["ConfigMap/<ns>/app"]);
    w.write("team/ran", "");
    w.bctl("plan --set app.config.greeting=new").ok();
    w.bctl("apply --set app.config.greeting=new").ok();
    assert_eq!(w.read("team/ran"), "before-app:hello\nafter:new\n");
}

#[test]
fn a_todo_about_the_whole_helmfile_blocks_the_blueprint() {
    let w = building(
        "
        hooks: [{events: [cleanup], command: 'true'}]
        releases: [{name: a, namespace: x, chart: ./charts/app}]
    ",
    );
    keep(
        &w,
        w.bctl("import helmfile -f helmfile.yaml")
            .ok()
            .says("TODO: of helmfile.yaml")
            .says("`hooks`"),
    );
    w.bctl("validate").fails().says("settle the TODOs above");
    w.sh(r#"grep -v ^TODO blueprint.yaml | "$BCTL" validate -f -"#)
        .ok();
}

#[test]
fn what_an_environment_decrypted_is_withheld_whatever_it_looks_like() {
    let w = World::bare();
    w.write_sealed(
        "secrets.yaml",
        "db: {name: quiet-heron, port: 61234, up: true}\n",
    );
    let build = "
        filepath: helmfile.yaml
        environments: {prod: {secrets: [secrets.yaml]}}
        renderedvalues: {db: {name: quiet-heron, port: 61234, up: true}, zone: open}
        releases:
          - {name: a, namespace: x, chart: ./a, values: [{where: 'db/quiet-heron/x', port: 61234, up: true, zone: open}]}
    ";
    let imported = w.bctl("import helmfile").stdin(build).ok();
    imported
        .never_says("quiet-heron")
        .never_says("61234")
        .says("zone: open")
        .says("up: true");
}

#[test]
fn what_a_template_fetched_is_withheld_and_what_the_build_respells_is_a_todo() {
    let w = building(
        "releases: [{name: a, namespace: x, chart: ./charts/app, values: [a.yaml.gotmpl]}]",
    );
    w.write(
        "a.yaml.gotmpl",
        r#"
        vaulted: {{ "ref+echo://quiet-heron" | fetchSecretValue }}
        licence: key {{ requiredEnv "LIC" }}
        word: olivetree
        since: 2024-01-01
        quoted: "2024-01-01T00:00:00Z and more"
    "#,
    );
    let imported = w
        .bctl("import helmfile -f helmfile.yaml")
        .env("LIC", "olive")
        .ok();
    imported
        .never_says("quiet-heron")
        .says(r#"licence: key ${{ env("LIC") }}"#)
        .says("word: olivetree");
    imported.says("rewrites dates: `since`\n").says("TODOs: 1.");
}
