//! Mutated manifests and patches must never panic, and the two ways to run a job must agree.

use fastrand::Rng;

use super::{WEB, renderer, sent};
use crate::fuzz::{self, mutate, refused};
use crate::patch::{Hooks, Job};
use crate::yaml;

const ROUNDS: u64 = 1500;

const MANIFESTS: &str = r#"---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  labels: &labels
    tier: back
  annotations:
    note: |
      text
spec:
  selector:
    <<: *labels
---
{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}, "spec": {"ports": [{"port": 53}]}}
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: extra
    finalizers: [a]
"#;

const PATCHES: &str = r#"patchesStrategicMerge:
- {apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {ports: [{port: 53, protocol: UDP}]}}
patches:
- target: {name: "data|extra", labelSelector: "tier notin (front)"}
  patch: {metadata: {finalizers: [b], labels: {n: 1}}}
- target: {kind: Deployment}
  optional: true
  patch:
    spec:
      template:
        spec:
          containers:
          - {name: side, $patch: delete}
          - {name: app, env: [{$patch: replace}, {name: A, value: null}]}
patchesJson6902:
- target: {name: web}
  patch: |
    - {op: move, from: /spec/replicas, path: /metadata/annotations/a~1b}
    - {op: add, path: /spec/template/spec/containers/0/args/-1, value: x}
    - {op: copy, from: /metadata, path: /spec/template/metadata}
images:
- {name: ngin., newTag: "2"}
"#;

const TOKENS: [&str; 30] = [
    "\n",
    "\r\n",
    " ",
    "  ",
    "\t",
    "---\n",
    "...\n",
    "- ",
    ": ",
    "#",
    "\"",
    "'",
    "{",
    "}",
    "[]",
    "{}",
    "null",
    "|\n",
    "&labels ",
    "*labels",
    "é",
    "\u{feff}",
    "-9",
    "/",
    "List",
    "kind: A\n",
    "metadata:\n",
    "  annotations:\n",
    "$patch: delete",
    "helm.sh/hook",
];

/// Returns whether the case got as far as a result.
fn try_case(seed: u64) -> bool {
    let mut rng = Rng::with_seed(seed);
    let input = mutate(&[WEB, MANIFESTS].concat(), &TOKENS, &mut rng);
    let patches = mutate(PATCHES, &TOKENS, &mut rng);
    let case = format!("seed {seed}:\n{input}\n=====\n{patches}");
    if let Ok(output) = Job::new(Vec::new(), "apps").run(&input) {
        assert_eq!(output, input, "{case}");
    }
    let job = match renderer(&patches) {
        Ok(renderer) => Job::new(vec![renderer], "apps").keep_data(),
        Err(error) => return refused(error),
    };
    let checked = match (job.check(&input, Hooks::Patchable), job.run(&input)) {
        (Ok(checked), Ok(_)) => checked,
        (Ok(_), Err(error)) => panic!("only the filter fails, with {error:#}: {case}"),
        (Err(error), _) => return refused(error),
    };
    let Some(for_helm) = checked.for_helm else {
        return false;
    };
    let output = sent(&for_helm)
        .run(&input)
        .unwrap_or_else(|error| panic!("{error:#}: {case}"));
    let reread = Job::new(Vec::new(), "apps")
        .check(&output, Hooks::Patchable)
        .unwrap_or_else(|error| panic!("{error:#}: {case}"));
    assert_eq!(reread.documents.len(), checked.documents.len(), "{case}");
    for (found, expected) in reread.documents.iter().zip(&checked.documents) {
        assert_eq!(found.value, expected.value, "{case}");
        let documents = yaml::parse_documents(&expected.text).unwrap_or_default();
        assert_eq!(documents.last(), Some(&*expected.value), "{case}");
    }
    true
}

#[test]
fn mutated_input_gives_an_error_or_a_consistent_result() {
    fuzz::run(ROUNDS, try_case);
}
