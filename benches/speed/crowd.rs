//! What bctl reads in a namespace that is full of other people's objects.

use std::path::Path;
use std::thread;
use std::time::Duration;

use reqwest::Method;

use crate::contender::{Contender, Program};
use crate::measure::{print_heading, print_row};
use crate::support::*;
use crate::workload::Workload;

const ADDONS: usize = 4;
const NAMESPACE: &str = "many";
const FINALIZING: Duration = Duration::from_secs(15);

pub fn run(bctl: &Path, crowd: usize) {
    let workload = Workload::copies(None, ADDONS);
    let contender = Contender::new(World::private(HELM_4), Program::Bctl, bctl, &workload);
    let w = &contender.world;
    contender.apply_and_settle();
    let proxy = w.proxy();
    // Helm's own requests go past it.
    w.write_bytes("direct", w.plane().kubeconfig().to_string());
    w.wrap_helm(&w.expand("export KUBECONFIG=<dir>/direct"));
    let row = |title: &str, args: &str| {
        let sample = contender.run(args);
        let megabytes = format!("{:.2} MB", proxy.take_bytes_sent() as f64 / 1e6);
        print_row(&[
            title.into(),
            sample.seconds(),
            proxy.take_requests().len().to_string(),
            megabytes,
        ]);
    };
    print_heading(
        &format!(
            "{ADDONS} small addons, and {crowd} unrelated Secrets and Helm-labelled ConfigMaps"
        ),
        &["Case", "Time", "Requests", "Read"],
    );
    row("Nothing changed, without them", "apply");
    fill(w, crowd);
    row("Nothing changed, beside them", "apply");

    let finalize = |finalizers: Value| {
        for release in &workload.releases {
            w.patch(
                &format!("ConfigMap/{NAMESPACE}/{}", release.name),
                json!({"metadata": {"finalizers": finalizers}}),
            );
        }
    };
    finalize(json!(["example.test/slow"]));
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(FINALIZING);
            finalize(Value::Null);
        });
        row(
            "`destroy`, which waits 15 s for an object of each",
            "destroy --yes",
        );
    });
}

fn fill(w: &World, count: usize) {
    const WRITERS: usize = 8;
    let create = |number: usize| {
        let (kind, field, labels) = match number % 2 {
            0 => ("secrets", "stringData", json!({})),
            _ => (
                "configmaps",
                "data",
                json!({"app.kubernetes.io/managed-by": "Helm"}),
            ),
        };
        let object = json!({"metadata": {"name": format!("{number}-other"), "labels": labels}, field: {"text": "x".repeat(2000)}});
        let path = format!("/api/v1/namespaces/{NAMESPACE}/{kind}");
        assert_eq!(
            w.request(Method::POST, &path, Some(("application/json", &object)))
                .0,
            201
        );
    };
    thread::scope(|scope| {
        for first in 0..WRITERS {
            scope.spawn(move || (first..count).step_by(WRITERS).for_each(create));
        }
    });
}
