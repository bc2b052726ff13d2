//! Whole jobs, from text to text.

mod fuzz;
mod helm;
mod patches;
mod reading;

use serde_json::Value;

use super::{Job, Renderer};
use crate::error::{Diagnostic, Source};
use crate::yaml::{self, Duplicates, Node};

const WEB: &str = "\
---
# Source: app/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {tier: front}
spec:
  replicas: 1
  template:
    spec:
      tolerations: [{key: a}]
      containers:
        - name: app
          image: nginx:1
          args: [a, b]
          env: [{name: A, value: '1'}, {name: B, value: b}]
          ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]
        - name: side
          image: busybox
";

fn node(text: &str) -> Result<Node, Diagnostic> {
    let mut documents = yaml::load(&Source::new("patches.yaml", text), Duplicates::Error)?;
    documents.pop().ok_or_else(|| Diagnostic::new("empty"))
}

fn renderer(kustomize: &str) -> Result<Renderer, Diagnostic> {
    let inner = node(kustomize)?;
    let key = Node::string("kustomize", &inner.span);
    Renderer::read(&Node::map([(key, inner.clone())], &inner.span), false)
}

fn job(kustomize: &str) -> Job {
    Job::new(vec![renderer(kustomize).unwrap()], "apps")
}

fn objects(text: &str) -> Vec<Value> {
    yaml::parse_documents(text).unwrap()
}

fn sent(job: &Job) -> Job {
    serde_json::from_str(&serde_json::to_string(job).unwrap()).unwrap()
}

#[track_caller]
fn assert_says(error: impl std::fmt::Display, phrases: &[&str]) {
    let error = format!("{error:#}");
    for phrase in phrases {
        assert!(error.contains(phrase), "no `{phrase}` in:\n{error}");
    }
}
