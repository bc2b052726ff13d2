//! Files are read strictly, and no accident reads as "no addons".

use super::{errors, world};
use crate::support::*;

const WHOLE: &str = "\
apiVersion: bctl/v1
kind: Blueprint
metadata:
  name: platform
spec:
  vars:
    size: 1
  components:
    addons:
      - name: web
        chart:
          path: charts/web
";

#[test]
fn a_misspelt_key_shows_its_line_and_the_nearest_key() {
    let w = world();
    w.write("blueprint.yaml", &WHOLE.replace("addons:", "adons:"));
    let output = w.bctl("validate").fails();
    output
        .says("unknown field `adons`")
        .says("blueprint.yaml:9:5")
        .says("9 |     adons:")
        .says("did you mean `addons`?");
    assert_eq!((errors(&output), output.stdout.as_str()), (1, ""));
}

#[test]
fn no_misspelling_of_a_key_is_accepted() {
    let w = world();
    for key in "apiVersion kind metadata spec vars components addons chart path".split(' ') {
        let typo = format!("{key}x");
        w.write(
            "blueprint.yaml",
            &WHOLE.replace(&format!("{key}:"), &format!("{typo}:")),
        );
        let output = w.bctl("validate").fails();
        output.says(&format!("did you mean `{key}`?"));
        assert_eq!(errors(&output), 1, "{output}");
    }
}

#[test]
fn no_change_of_indentation_loses_the_addon() {
    let w = world();
    let lines: Vec<_> = WHOLE.lines().collect();
    for first in 4..lines.len() {
        for (last, shift) in [first, lines.len()]
            .into_iter()
            .flat_map(|last| [-4, -2, 2, 4].map(|shift| (last, shift)))
        {
            let moved = lines.iter().enumerate().map(|(at, line)| {
                let text = line.trim_start();
                let shift = if (first..=last).contains(&at) {
                    shift
                } else {
                    0
                };
                let width = (line.len() - text.len()).saturating_add_signed(shift);
                format!("{:width$}{text}\n", "")
            });
            let text: String = moved.collect();
            w.write("blueprint.yaml", &text);
            let output = w.bctl("graph").run();
            assert!(
                errors(&output) > 0 || output.stdout.contains("web"),
                "{text}\n{output}"
            );
        }
    }
}

#[test]
fn addons_that_slipped_under_a_free_key_are_an_error() {
    let w = world();
    let (head, addons) = WHOLE.split_at(WHOLE.find("  components:").unwrap());
    for (opening, width) in [("", 4), ("x-spare:\n", 2), ("    motd: |\n", 6)] {
        w.write(
            "blueprint.yaml",
            &format!("{head}{opening}{}", indent(&format!("\n{addons}"), width)),
        );
        w.bctl("validate")
            .fails()
            .says("these addons are not under `spec.components`");
    }
}

#[test]
fn a_cut_is_an_error_unless_it_leaves_a_whole_blueprint() {
    let w = world();
    let text = WHOLE.replace("  vars:\n    size: 1\n", "");
    for end in 0..text.len() - 1 {
        let cut = text[..end].trim_end();
        let is_whole = ["components:", "addons:", "charts", "charts/"]
            .iter()
            .any(|tail| cut.ends_with(tail));
        if !is_whole && cut.len() == end {
            w.write_bytes("blueprint.yaml", cut);
            assert!(errors(&w.bctl("graph").run()) > 0, "accepted:\n{cut}");
        }
    }
}

#[test]
fn a_blueprint_may_have_no_addons_but_may_not_be_empty() {
    let w = world();
    for spec in ["components:", "components: {addons: []}", "vars: {a: 1}"] {
        w.blueprint(spec);
        w.bctl("validate").ok().says("has no addons");
    }
    for spec in ["{}", "vars:", "extends:"] {
        w.blueprint(spec);
        w.bctl("validate").fails().says("`spec` is empty");
    }
    w.write("blueprint.yaml", "# nothing\n---\n");
    w.bctl("validate").fails().says("blueprint.yaml is empty");
    w.write(
        "blueprint.yaml",
        &WHOLE.replace("  components:", "---\n  components:"),
    );
    w.bctl("validate").fails().says("one YAML document");
    w.bctl("validate -f absent.yaml")
        .fails()
        .says("absent.yaml")
        .says("bctl init");
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let w = world();
    w.write("blueprint.yaml", WHOLE);
    let clean = w.bctl("graph").ok().stdout;
    let anchored = WHOLE.replace(
        "          path: charts/web",
        "          <<: *chart # shared",
    );
    let text = format!("\u{feff}---\n# ours\nx-chart: &chart\n  path: charts/web\n{anchored}...\n");
    w.write_bytes("blueprint.yaml", text.replace('\n', "\r\n"));
    assert_eq!(w.bctl("graph").ok().stdout, clean);
    assert_eq!(w.bctl("graph --config <dir>").ok().stdout, clean);
}

#[test]
fn each_bad_field_is_named_at_its_line() {
    let w = world();
    let chart = "chart: {path: charts/web}";
    for (fields, message) in [
        ("enabled: 1", "`true` or `false`"),
        ("enabled: 'true'", "`true` or `false`"),
        ("enabled:", "`true` or `false`"),
        ("enabled: '${{ 2 }}'", "`true` or `false`"),
        ("namespace:", "expected a string"),
        ("namespace: Web", "not a valid namespace"),
        ("namespace: \"${{ '--all' }}\"", "not a valid namespace"),
        ("releaseName: --dry-run", "not a valid release name"),
        ("enabled: '{{ vars.on }}'", "${{"),
        ("values: {a: 1}", "`values` belongs under `chart`"),
        ("timeout: 300", "not a valid timeout"),
        ("onFailure: rolback", "did you mean `rollback`?"),
        ("historyMax: -1", "whole number"),
        ("labels: {a: b c}", "not a valid label value"),
        ("kind: Manifest", "does not go with `chart.path`"),
        ("kind: HelmAdon", "did you mean `HelmAddon`?"),
        ("ignoreDrift: [{paths: [spec.replicas]}]", "JSON pointer"),
        ("waitFor: [{kind: Job, nmae: x}]", "did you mean `name`?"),
        ("dependsOn: [wbe]", "did you mean `web`?"),
        ("dependsOn: [web]", "cycle: web → web"),
        ("clusterSelector: a=b", "cannot be set in an addon"),
        ("overrides: [{wait: false}]", "needs a `clusterSelector`"),
        (
            "overrides: [{clusterSelector: a=b, wait: 0}]",
            "`true` or `false`",
        ),
        (
            "manifest: {url: 'https://a.example/b'}",
            "cannot be used together",
        ),
    ] {
        w.addons(&format!("- name: web\n  {chart}\n  {fields}"));
        w.bctl("validate")
            .fails()
            .says(message)
            .says("blueprint.yaml:10:");
    }
}

#[test]
fn each_bad_source_is_named_at_its_line() {
    let w = world();
    let repo = "repo: 'https://charts.example'";
    for (addon, message) in [
        ("name: web", "nothing to install"),
        ("name: -web", "not a valid name"),
        ("name: '${{ vars.a }}'", "templates do not run"),
        ("chart: {path: charts/web}", "needs a `name`"),
        ("name: Web_1, chart: {path: charts/web}", "releaseName"),
        ("name: a, chart: {path: charts/wbe}", "does not exist"),
        (
            "name: a, chart: {path: charts/web, version: 1}",
            "`chart.version` does not go",
        ),
        ("name: a, chart: {name: web}", "both `name` and `repo`"),
        (
            "name: a, chart: {name: web, repo: stable}",
            "not a valid URL",
        ),
        (
            &format!("name: a, chart: {{name: --help, {repo}}}"),
            "not a valid chart name",
        ),
        (
            &format!("name: a, chart: {{name: a, {repo}, version: --devel}}"),
            "not a valid chart version",
        ),
        (
            "name: a, chart: {path: charts/web, sets: {a: b}}",
            "unknown field `sets`",
        ),
        (
            "name: a, chart: {path: charts/web, valuesFrom: [{optional: true}]}",
            "exactly one of",
        ),
        ("name: a, manifest: {objects: null}", "a list of objects"),
        (
            "name: a, manifest: {objects: [{kind: Pod}]}",
            "needs `apiVersion`",
        ),
    ] {
        w.addons(&format!("- {{{addon}}}"));
        w.bctl("validate")
            .fails()
            .says(message)
            .says("blueprint.yaml:8:");
    }
}

#[test]
fn two_addons_cannot_share_a_name_or_a_release() {
    let w = world();
    let chart = "chart: {path: charts/web}";
    w.addons(&format!("- {{name: a, {chart}}}\n- {{name: a, {chart}}}"));
    w.bctl("validate")
        .fails()
        .says("two addons are named `a`")
        .says("blueprint.yaml:8");
    w.addons(&format!(
        "- {{name: a, {chart}}}\n- {{name: b, releaseName: a, {chart}}}"
    ));
    w.bctl("validate")
        .fails()
        .says("`a` and `b` are both the release default/a");
    for way_out in ["namespace: other", "enabled: false"] {
        w.addons(&format!(
            "- {{name: a, {chart}}}\n- {{name: b, releaseName: a, {way_out}, {chart}}}"
        ));
        w.bctl("validate").ok();
    }
}

#[test]
fn nothing_may_lie_outside_the_scope() {
    let w = world();
    w.blueprint(
        "
        scope: [team-a]
        namespaces: [{name: team-c}]
        components:
          addons:
            - {name: in, namespace: team-a, chart: {path: charts/web}}
            - {name: out, namespace: team-b, chart: {path: charts/web}}
            - {name: unsaid, chart: {path: charts/web}}
            - {name: unused, enabled: false, chart: {path: charts/web}}
    ",
    );
    let output = w.bctl("validate").fails();
    for namespace in ["team-b", "team-c", "default"] {
        output.says(&format!("the namespace `{namespace}` is outside `scope`"));
    }
    assert_eq!(errors(&output), 3);
}

#[test]
fn the_habits_of_other_tools_get_a_way_out() {
    let w = world();
    for (fields, hint) in [
        ("chart: charts/web", "`path`"),
        ("chart: {path: charts/web}, needs: [db]", "has `dependsOn`"),
        ("chart: {path: charts/web, values: [v.yaml]}", "valuesFrom"),
        ("chart: {path: charts/web, valuesFrom: [v.yaml]}", "`file`"),
    ] {
        w.addons(&format!("- {{name: web, {fields}}}"));
        w.bctl("validate").fails().says(hint);
    }
    w.write("other.yml", WHOLE);
    w.bctl("validate -f other.yaml")
        .fails()
        .says("--file other.yml");
}
