//! `valuesFrom` and `varsFrom`: files, sops, Secrets and ConfigMaps.

use super::*;

#[test]
fn files_are_relative_to_the_file_that_names_them() {
    let w = World::offline(HELM_4);
    mirror_chart(&w, "mirror", "{}");
    w.write(
        "site/values.yaml",
        "motd: ${{ file('motd.txt') }}\nname: first\n---\nname: ${{ addon.name }}\n",
    );
    w.write("site/motd.txt", "a: ${{ b }}\n");
    w.write("site/raw.yaml", "raw: ${{ untouched }}");
    w.addons(
        "
        - name: web
          chart:
            path: charts/mirror
            valuesFrom:
              - file: site/values.yaml
              - {file: site/raw.yaml, template: false}
              - {file: site/motd.txt, targetPath: 'files.motd\\.txt'}
              - {file: absent.yaml, optional: true}
        ",
    );
    let motd = "a: ${{ b }}\n";
    let expected = json!({"motd": motd, "name": "web", "raw": "${{ untouched }}", "files": {"motd.txt": motd}});
    assert_eq!(seen(w.bctl("template")), [expected]);
}

#[test]
fn sops_decrypts_values_and_vars() {
    let w = World::offline(HELM_4);
    mirror_chart(&w, "mirror", "{}");
    w.addons("- {name: web, chart: {path: charts/mirror, valuesFrom: [{sops: sealed.yaml}], values: {url: 'db://${{ vars.db.password }}@h', plain: 1}}}");
    w.edit(
        "blueprint.yaml",
        "spec:\n",
        "spec:\n  varsFrom: [{sops: sealed.yaml}]\n",
    );
    w.write(
        "sealed.yaml",
        "db: {password: 'marker-${{ 41 }}', pin: 1, answer: 'no'}",
    );
    w.bctl("values web").fails().says("install sops");

    w.provide(SOPS);
    w.tool(
        SOPS,
        &format!("--encrypt --in-place --age {AGE_RECIPIENT} sealed.yaml"),
    )
    .ok();
    w.bctl("values web")
        .fails()
        .says("sops cannot decrypt sealed.yaml");

    w.set_env("SOPS_AGE_KEY", AGE_IDENTITY);
    let db = json!({"password": "marker-${{ 41 }}", "pin": 1, "answer": "no"});
    assert_eq!(
        seen(w.bctl("template")),
        [json!({"db": db, "url": "db://marker-${{ 41 }}@h", "plain": 1})]
    );
    let hidden = json!({"password": "(hidden)", "pin": "(hidden)", "answer": "(hidden)"});
    assert_eq!(
        w.bctl("values web").ok().documents(),
        [json!({"db": hidden, "url": "(hidden)", "plain": 1})]
    );
    w.bctl("values web --explain")
        .ok()
        .says("set at sealed.yaml:")
        .never_says("marker");

    w.edit(
        "blueprint.yaml",
        "valuesFrom: [{sops:",
        "valuesFrom: [{file:",
    );
    w.bctl("values web").fails().says("name it with `sops:`");
}

#[test]
fn secrets_and_config_maps_are_read_as_data() {
    let w = World::new(HELM_4);
    mirror_chart(&w, "mirror", "{}");
    w.addons(
        "
        - name: web
          namespace: <ns>
          chart:
            path: charts/mirror
            valuesFrom:
              - secretKeyRef: {name: db}
              - {secretKeyRef: {name: db, key: pin}, targetPath: db.pin}
              - {configMapKeyRef: {name: site, key: domain}, targetPath: 'hosts[0]'}
              - {configMapKeyRef: {name: absent}, optional: true}
        ",
    );
    let store_secret = |values: &str| {
        let metadata = json!({"name": "db", "namespace": "<ns>"});
        let data = json!({"values.yaml": values, "pin": "007"});
        w.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}).to_string());
    };
    w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: <ns>}, data: {domain: '${{ x }}.test'}}");
    w.bctl("apply")
        .fails()
        .says("Secret <ns>/db does not exist");

    store_secret("db: {password: 'marker-${{ 1 }}'}");
    w.bctl("apply").ok().never_says("marker");
    let expected =
        json!({"db": {"password": "marker-${{ 1 }}", "pin": "007"}, "hosts": ["${{ x }}.test"]});
    assert_eq!(mirrored(&w.object("ConfigMap/<ns>/web")), expected);
    let shown =
        json!({"db": {"password": "(hidden)", "pin": "(hidden)"}, "hosts": ["${{ x }}.test"]});
    assert_eq!(w.bctl("values web").ok().documents(), [shown]);

    store_secret("db: {password: marker-2}");
    w.bctl("apply").ok();
    assert_eq!(
        mirrored(&w.object("ConfigMap/<ns>/web"))["db"]["password"],
        "marker-2"
    );

    store_secret("db:\n  password: marker-3: oops");
    w.bctl("apply")
        .fails()
        .says("Secret <ns>/db (values.yaml):2")
        .never_says("marker");
    assert_eq!(w.history("<ns>", "web"), ["1 superseded", "2 deployed"]);
}
