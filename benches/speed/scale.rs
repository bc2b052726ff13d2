//! How bctl's own cost grows with the number of addons.

use std::path::Path;
use std::time::Duration;

use crate::contender::{Contender, Program};
use crate::measure::{Sample, print_heading, print_row};
use crate::support::{HELM_4, Handling, World, json};
use crate::workload::Workload;

const LATENCY: Duration = Duration::from_millis(50);

/// `apply` with nothing to do and a cold cache: directly, and through a slow proxy.
pub fn unchanged(bctl: &Path, sizes: &[usize], repeats: usize) {
    let slow = format!("With {} ms a request", LATENCY.as_millis());
    print_heading(
        "Nothing changed, cold cache",
        &["Addons", "Time", "Memory", &slow, "Requests"],
    );
    for &size in sizes {
        let workload = Workload::small(size);
        let contender = Contender::new(World::private(HELM_4), Program::Bctl, bctl, &workload);
        contender.apply_and_settle();
        let measure = || {
            Sample::summarize((0..repeats).map(|_| {
                contender.empty_caches();
                contender.apply()
            }))
        };
        let direct = measure();
        let proxy = contender.world.proxy();
        proxy.set_rule(|_| Handling::Delay(LATENCY));
        let delayed = measure();
        let requests = proxy.take_requests().len() / repeats;
        print_row(&[
            size.to_string(),
            direct.seconds(),
            direct.memory(),
            delayed.seconds(),
            requests.to_string(),
        ]);
    }
}

/// `validate` with a cold cache.
pub fn validate(bctl: &Path, sizes: &[usize], repeats: usize) {
    print_heading("`validate`", &["Addons", "Time", "Memory"]);
    for &size in sizes {
        let workload = Workload::small(size);
        let contender = Contender::new(World::offline(HELM_4), Program::Bctl, bctl, &workload);
        let sample = Sample::summarize((0..repeats).map(|_| contender.run("validate")));
        print_row(&[size.to_string(), sample.seconds(), sample.memory()]);
    }
}

/// Many cluster entries that have nothing to change, through a slow proxy. They share one control plane.
pub fn fleet(bctl: &Path, clusters: usize, repeats: usize) {
    const ADDONS: usize = 5;
    let workload = Workload::small(ADDONS);
    let contender = Contender::new(World::private(HELM_4), Program::Bctl, bctl, &workload);
    let w = &contender.world;
    let mut blueprint = bctl::yaml::parse_documents(&w.read("blueprint.yaml"))
        .unwrap()
        .remove(0);
    blueprint["spec"]["clusters"] = (0..clusters)
        .map(|it| json!({"name": format!("c{it}"), "kubeContext": "bctl-sandbox"}))
        .collect();
    for addon in blueprint["spec"]["components"]["addons"]
        .as_array_mut()
        .unwrap()
    {
        addon["namespace"] = "${{ cluster.name }}".into();
        addon["chart"]["values"]["replicas"] = 0.into();
    }
    w.write_bytes("blueprint.yaml", blueprint.to_string());
    contender.run("apply --all-clusters --parallel-clusters 2");
    let proxy = w.proxy();
    proxy.set_rule(|_| Handling::Delay(LATENCY));
    let title = format!(
        "{clusters} cluster entries of {ADDONS} addons, nothing changed, cold cache, {} ms a request",
        LATENCY.as_millis()
    );
    print_heading(&title, &["Command", "Time", "Memory", "Requests"]);
    for command in ["plan --detailed-exitcode", "status", "apply", "history"] {
        let sample = Sample::summarize((0..repeats).map(|_| {
            contender.empty_caches();
            contender.run(&format!("{command} --all-clusters"))
        }));
        let name = command.split(' ').next().unwrap();
        print_row(&[
            format!("`{name}`"),
            sample.seconds(),
            sample.memory(),
            (proxy.take_requests().len() / repeats).to_string(),
        ]);
    }
}
