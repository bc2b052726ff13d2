//! `bctl values`.

use super::*;

fn layered() -> World {
    let w = World::offline(HELM_4);
    mirror_chart(&w, "mirror", "{replicas: 1, args: [-v], probe: {port: 80}}");
    w.write("site.yaml", "replicas: 2\ntoken: ${{ env('OLD_TOKEN') }}\n");
    w.addons(
        "
        - name: web
          chart:
            path: charts/mirror
            valuesFrom: [{file: site.yaml}]
            values: |
              replicas: 3
              token: ${{ env('TOKEN') }}
              region: ${{ env('REGION') | public }}
            valuesPatch:
              - {op: add, path: /args/-, value: -q}
              - {op: remove, path: /probe}
        - {name: idle, enabled: false, chart: {path: charts/mirror}}
        ",
    );
    for (name, value) in [("OLD_TOKEN", "1"), ("TOKEN", "3"), ("REGION", "eu-west")] {
        w.set_env(name, value);
    }
    w
}

#[test]
fn prints_what_helm_is_given_with_secrets_hidden() {
    let w = layered();
    let mut expected = json!({"replicas": 3, "token": "(hidden)", "region": "eu-west", "args": ["-v", "-q"], "probe": null});
    assert_eq!(w.bctl("values web").ok().documents(), [expected.clone()]);
    expected["token"] = json!("3");
    assert_eq!(
        w.bctl("values web --show-secrets -o json").ok().json(),
        expected
    );
}

#[test]
fn explains_who_set_each_value() {
    let w = layered();
    let explained = w.bctl("values web --explain --set web.replicas=4").ok();
    insta::assert_snapshot!(explained.stdout, @r#"
    replicas: 4
      set at --set
      overrides 3 from blueprint.yaml:13
      overrides 2 from site.yaml:1
      overrides 1 from the chart's defaults
    token: "(hidden)"
      set at blueprint.yaml:14
      overrides "(hidden)" from site.yaml:2
    region: "eu-west"
      set at blueprint.yaml:15
    args[0]: "-v"
      kept from the chart's defaults
    args[1]: "-q"
      set at blueprint.yaml:17
    probe: null
      set at blueprint.yaml:18
      overrides {"port":80} from the chart's defaults
    "#);
}

#[test]
fn says_when_there_is_no_such_addon() {
    let w = layered();
    w.bctl("values wbe").fails().says("did you mean `web`?");
    w.bctl("values idle").ok().says("disabled");
}

#[test]
fn an_error_does_not_give_a_secret_away() {
    let w = layered();
    w.edit(
        "blueprint.yaml",
        "env('TOKEN')",
        "env('TOKEN') | upper | semver",
    );
    let failure = w.bctl("values web").env("TOKEN", "marker-5d0c").fails();
    failure
        .says("`(hidden)` is not a version")
        .never_says("5D0C");
}

#[test]
fn bombs_are_refused_in_little_memory() {
    let w = layered();
    let levels = |item: fn(usize) -> String| -> String {
        let level = |n: usize| format!("a{n}: &a{n}\n{}", format!("- {}\n", item(n - 1)).repeat(9));
        std::iter::once("a0: &a0 x\n".to_owned())
            .chain((1..12).map(level))
            .collect()
    };
    w.edit(
        "blueprint.yaml",
        "spec:\n",
        "spec:\n  varsFrom: [{file: vars.yaml, optional: true}]\n",
    );
    let refusal = || w.sh("ulimit -d 524288 && exec $BCTL values web").fails();
    w.write("site.yaml", &levels(|n| format!("*a{n}")));
    refusal().says("too large");
    w.write("site.yaml", &format!("a: [{}]", "1,".repeat(1_000_001)));
    refusal().says("too large");
    w.write("vars.yaml", &levels(|n| format!("${{{{ vars.a{n} }}}}")));
    w.write("site.yaml", "a: ${{ vars.a11 }}");
    refusal().says("yield more than 32 MiB");
}

#[test]
fn a_slip_in_a_flag_is_pointed_out() {
    let w = World::offline(HELM_4);
    w.blueprint("{vars: {domain: a}, components: {addons: []}}");
    let slip = w.bctl("template --var domian=b").ok();
    slip.says("warning").says("did you mean `domain`?");
    let right = w.bctl("template --var domain=b --var other=c").ok();
    right.never_says("warning");
    w.bctl("template --var domain=b,other=c")
        .fails()
        .says("repeat `--var`");
}
