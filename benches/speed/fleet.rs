//! One blueprint for many clusters.

use std::path::Path;

use crate::contender::{Contender, Program};
use crate::measure::{LATENCY, Sample, print_heading, print_row};
use crate::support::{HELM_4, Handling, Value, World, json};
use crate::workload::{Release, Workload};

const ENVIRONMENTS: [&str; 3] = ["dev", "staging", "prod"];

/// The smallest chart gets each cluster's name, and the next its environment. The others are the same everywhere.
fn particularize(workload: &Workload, releases: &mut [Release], name: &str, environment: &str) {
    for (at, text) in workload.by_size().into_iter().zip([name, environment]) {
        releases[at].annotate("cluster", text);
    }
}

/// Commands that render and need no cluster, against one `helmfile template` for each. Caches are warm.
pub fn offline(bctl: &Path, workload: &Workload, count: usize, repeats: usize) {
    let clusters = Vec::from_iter(
        (0..count).map(|it| (format!("c{it}"), ENVIRONMENTS[it % ENVIRONMENTS.len()])),
    );
    let mut rival = Contender::new(World::offline(HELM_4), Program::Helmfile, bctl, workload);
    let mut looped = Sample {
        time: Default::default(),
        ..rival.template()
    };
    for (name, environment) in &clusters {
        particularize(workload, &mut rival.releases, name, environment);
        rival.write_file();
        looped.time += rival.template().time;
    }

    let mut ours = Contender::new(World::offline(HELM_4), Program::Bctl, bctl, workload);
    particularize(
        workload,
        &mut ours.releases,
        "${{ cluster.name }}",
        "${{ cluster.labels.env }}",
    );
    let list_clusters = |contender: &Contender| {
        let entry = |(name, env): &(String, &str)| json!({"name": name, "kubeContext": name, "labels": {"env": env}});
        contender.edit_spec(|spec| spec["clusters"] = clusters.iter().map(entry).collect());
    };
    ours.write_file();
    list_clusters(&ours);
    ours.world.commit();
    ours.change_one();
    list_clusters(&ours);

    let title = format!(
        "{count} clusters of {} releases, against a loop of `helmfile template` that took {}",
        workload.releases.len(),
        looped.seconds()
    );
    print_heading(
        &title,
        &["Command", "Time", "Ratio", "Renderings", "Memory"],
    );
    for command in ["template", "images", "review --base HEAD"] {
        let args = format!("{command} --all-clusters");
        let spy = ours.world.spy_on_helm();
        ours.run(&args);
        let renderings = spy
            .take()
            .iter()
            .filter(|it| it.starts_with("template"))
            .count();
        ours.world.provide(HELM_4);
        let sample = Sample::summarize((0..repeats).map(|_| ours.run(&args)));
        print_row(&[
            format!("`{command}`"),
            sample.seconds(),
            sample.speedup_over(looped),
            renderings.to_string(),
            sample.memory(),
        ]);
    }
}

/// Many cluster entries that have nothing to change, through a slow proxy. Each lists the releases of
/// all that share its control plane, which clusters of their own would not.
pub fn unchanged(bctl: &Path, clusters: usize, planes: usize, repeats: usize) {
    const ADDONS: usize = 5;
    let workload = Workload::small(ADDONS);
    let contender = Contender::new(World::offline(HELM_4), Program::Bctl, bctl, &workload);
    let w = &contender.world;
    let hosts = Vec::from_iter((0..planes).map(|it| (format!("p{it}"), World::private(HELM_4))));
    w.use_clusters(&Vec::from_iter(
        hosts.iter().map(|(name, host)| (name.as_str(), host)),
    ));
    contender.edit_spec(|spec| {
        spec["clusters"] = (0..clusters)
            .map(|it| json!({"name": format!("c{it}"), "kubeContext": hosts[it % planes].0}))
            .collect();
        for addon in spec["components"]["addons"].as_array_mut().unwrap() {
            addon["namespace"] = "${{ cluster.name }}".into();
            addon["chart"]["values"]["replicas"] = 0.into();
        }
    });
    contender.run("apply --all-clusters --parallel-clusters 2");
    let mut config: Value =
        serde_json::from_slice(&std::fs::read(w.kubeconfig_path()).unwrap()).unwrap();
    let proxies = Vec::from_iter(hosts.iter().map(|(_, host)| host.proxy()));
    for (at, proxy) in proxies.iter().enumerate() {
        proxy.set_rule(|_| Handling::Delay(LATENCY));
        config["clusters"][at]["cluster"] = json!({"server": proxy.url()});
    }
    w.use_kubeconfig(&config);
    let title = format!(
        "{clusters} cluster entries of {ADDONS} addons on {planes} control planes, nothing changed, cold cache, {} ms a request",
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
            (proxies.iter().flat_map(|it| it.take_requests()).count() / repeats).to_string(),
        ]);
    }
}
