//! Whatever the values are, the blueprint gives them back.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::draft::{AddonDraft, ChartDraft};
use super::{BlueprintDraft, Note, ObjectFiles, SecretValues, argocd, flux, helmfile};
use crate::error::Source;
use crate::fuzz;
use crate::redact::Secrets;
use crate::template::{ClusterFacts, Scope, Vars};
use crate::yaml::{self, Duplicates, Node};

const PIECES: [&str; 40] = [
    "${{",
    "}}",
    "${%",
    "%}",
    "{{",
    " vars.x ",
    "cluster.name",
    " raw ",
    " endraw ",
    "$",
    "{",
    "/*",
    "'",
    "\"",
    "\\",
    "\n",
    "\n\n",
    "\r",
    "\t",
    " ",
    ": ",
    " #",
    "- ",
    "---",
    "|",
    "+",
    "yes",
    "0644",
    "1.10",
    "1e3",
    "null",
    "<<",
    "*a",
    "é",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "\u{7f}",
    "a",
    "1_",
];

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..5))
        .map(|_| PIECES[rng.usize(..PIECES.len())])
        .collect()
}

fn tree(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 3 } else { 5 }) {
        0 => [
            json!(null),
            json!(true),
            json!(7),
            json!(0.5),
            json!({}),
            json!([]),
        ][rng.usize(..6)]
        .clone(),
        1 | 2 => text(rng).into(),
        3 => (0..rng.usize(1..3)).map(|_| tree(rng, depth - 1)).collect(),
        _ => map(rng, depth - 1),
    }
}

fn map(rng: &mut Rng, depth: u8) -> Value {
    let entries: Map<_, _> = (0..rng.usize(1..4))
        .map(|_| (text(rng), tree(rng, depth)))
        .collect();
    entries.into()
}

fn addons_of(text: &str) -> Vec<Node> {
    let documents = yaml::load(&Source::new("blueprint.yaml", text), Duplicates::Error);
    let documents = documents.unwrap_or_else(|fault| panic!("{fault}\n{text}"));
    let addons = ["spec", "components", "addons"]
        .into_iter()
        .try_fold(&documents[0], Node::get);
    addons.unwrap().items().to_vec()
}

#[test]
fn any_text_in_values_or_notes_stays_text() {
    fuzz::run(1500, |seed| {
        let rng = &mut Rng::with_seed(seed);
        let values = [map(rng, 2), map(rng, 2)];
        let addon = |values: &Value| AddonDraft {
            chart: ChartDraft {
                values: values.clone(),
                ..ChartDraft::default()
            },
            notes: vec![Note::Remark(text(rng))],
            ..AddonDraft::default()
        };
        let draft = BlueprintDraft {
            addons: values.iter().map(addon).collect(),
            ..BlueprintDraft::default()
        };
        let written = draft.write("x", SecretValues::Withhold).text;

        let secrets = Secrets::default();
        let scope = Scope::new(Vars::default(), ClusterFacts::default(), &secrets);
        let read = |addon: &Node| {
            let rendered = scope.render(addon.get("chart").unwrap().get("values").unwrap());
            rendered
                .unwrap_or_else(|fault| panic!("{fault}"))
                .to_value()
        };
        let read_back = Vec::from_iter(addons_of(&written).iter().map(read));
        assert_eq!(read_back, values, "{written}");
        true
    });
}

#[test]
fn secrets_are_withheld_wherever_they_stand() {
    let values = json!({
        "secretEnv": {"REGION": "s-1"},
        "objects": [{"kind": "Secret", "data": {"a": "s-2"}}, {"kind": "ConfigMap", "data": {"a": "plain"}}],
        "env": [{"name": "DB_PASSWORD", "value": "s-3"}, {"name": "MODE", "value": "plain"}],
        "auth": {"apiKeys": ["s-4", "s-5"], "token": "ref+vault://s-6", "existingSecret": "plain"},
    });
    let patch = json!({"op": "add", "path": "/spec/password", "value": "s-7"});
    let addon = AddonDraft {
        name: "2fa".into(),
        chart: ChartDraft {
            repo: Some("https://me:s-0@charts.test".into()),
            values,
            ..ChartDraft::default()
        },
        post_renderers: vec![patch],
        ..AddonDraft::default()
    };

    let imported = BlueprintDraft {
        addons: vec![addon],
        ..BlueprintDraft::default()
    }
    .write("x", SecretValues::Withhold);

    assert!(!imported.text.contains("s-"), "{}", imported.text);
    assert_eq!(imported.text.matches("plain").count(), 3);
    let exports: String = imported.variables.iter().map(|it| it.export()).collect();
    let expected = "export _2FA_REPO='s-0'
export _2FA_SECRET_ENV_REGION='s-1'
export _2FA_DATA_A='s-2'
export _2FA_ENV_DB_PASSWORD='s-3'
export _2FA_AUTH_API_KEYS='s-4'
export _2FA_AUTH_API_KEYS_2='s-5'
# export _2FA_AUTH_TOKEN=
export _2FA_SPEC_PASSWORD='s-7'
";
    assert_eq!(exports, expected);
}

const FLUX: &str = "apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: a, namespace: b}
spec: {url: 'oci://registry.test/charts/a', ref: {tag: 1.0.0}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: a
  namespace: b
spec:
  chartRef: {kind: OCIRepository, name: a}
  dependsOn: [{name: c}]
  timeout: 1m
  values: {password: x, list: [1]}
  valuesFrom:
    - {kind: Secret, name: s, targetPath: 'list[0]'}
  postRenderers:
    - kustomize: {patches: [{patch: '[{op: remove, path: /a}]', target: {kind: X}}]}
";

const BUILD: &str = "#  Source: /nowhere/helmfile.yaml
filepath: helmfile.yaml
helmDefaults: {timeout: 60}
repositories: [{name: r, url: registry.test, oci: true}]
releases:
  - name: a
    chart: r/a
    needs: [b/c]
    condition: a.enabled
    values:
      - v.yaml
      - {token: x}
    set:
      - {name: 'a[1].b', value: '1'}
      - {name: c, file: f}
    jsonPatches: [{target: {kind: X}, patch: []}]
";

const ARGO_CD: &str = "apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: a}
spec:
  generators:
    - list: {elements: [{to: b}, {to: c}]}
    - clusters: {values: {to: '{{name}}'}}
  template:
    metadata: {name: 'a-{{to}}', annotations: {argocd.argoproj.io/sync-wave: '1'}}
    spec:
      destination: {name: '{{to}}', namespace: d}
      ignoreDifferences: [{kind: X, jqPathExpressions: ['.a[0]']}]
      source:
        repoURL: oci://registry.test/charts
        helm:
          values: 'a: {{to}}'
          parameters: [{name: 'b[1]', value: '{$ARGOCD_APP_NAME,2}'}]
";

#[test]
fn damaged_input_is_refused_or_gives_yaml() {
    fuzz::run(900, |seed| {
        let (rng, home) = (&mut Rng::with_seed(seed), "/nowhere".as_ref());
        let original = [FLUX, BUILD, ARGO_CD][rng.usize(..3)];
        let files = vec![Source::new("input", fuzz::mutate(original, &PIECES, rng))];
        let input = ObjectFiles {
            files,
            folders: Vec::new(),
        };
        let draft = match original {
            FLUX => flux::read(&input, None),
            BUILD => helmfile::read(
                &[helmfile::Build {
                    environment: None,
                    outputs: input.files,
                }],
                home,
            ),
            _ => argocd::read(&input, home),
        };
        match draft {
            Ok(draft) => !addons_of(&draft.write("x", SecretValues::Withhold).text).is_empty(),
            Err(error) => fuzz::refused(error),
        }
    });
}
