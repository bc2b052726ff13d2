//! Every command that reads a blueprint, with a warm cache.

use std::path::Path;

use crate::contender::{Contender, Program};
use crate::measure::{LATENCY, Sample, print_heading, print_row};
use crate::support::{HELM_4, Handling, World};
use crate::workload::Workload;

/// `ADDON` is the one that changes. The commands of one line undo each other, so that it can be repeated.
const OFFLINE: [&str; 9] = [
    "validate",
    "graph",
    "values ADDON --explain",
    "outdated",
    "lock",
    "template",
    "images",
    "review --base HEAD",
    "bundle ../bundle",
];
const ONLINE: [&str; 9] = [
    "plan",
    "plan --rerender",
    "apply",
    "status",
    "history",
    "suspend ADDON; resume ADDON",
    "apply --set ADDON.podAnnotations.a=b; rollback ADDON; resume ADDON",
    "destroy --dry-run",
    "disown ADDON; import cluster; apply --adopt",
];

pub fn run(bctl: &Path, workloads: [&Workload; 2], repeats: usize) {
    let columns = workloads.map(|workload| {
        let contender = Contender::new(World::private(HELM_4), Program::Bctl, bctl, workload);
        contender.world.commit();
        contender.apply_and_settle();
        let time = |line: &str| {
            let line = line.replace("ADDON", &workload.releases[workload.changing].name);
            let once = |_| {
                let each = line.split(';').map(|args| contender.run(args));
                each.reduce(|sum, next| Sample {
                    time: sum.time + next.time,
                    ..next
                })
                .unwrap()
            };
            Sample::summarize((0..repeats).map(once)).seconds()
        };
        let direct = Vec::from_iter(OFFLINE.into_iter().chain(ONLINE).map(time));
        let proxy = contender.world.proxy();
        proxy.set_rule(|_| Handling::Delay(LATENCY));
        let slow = OFFLINE
            .map(|_| String::new())
            .into_iter()
            .chain(ONLINE.map(time));
        [direct, slow.collect()]
    });
    let [small, large] = workloads.map(|it| format!("{} addons", it.releases.len()));
    let slow = format!("With {} ms", LATENCY.as_millis());
    print_heading("Every command", &["Command", &small, &slow, &large, &slow]);
    for (at, line) in OFFLINE.into_iter().chain(ONLINE).enumerate() {
        let times = columns.iter().flatten().map(|column| column[at].clone());
        print_row(&Vec::from_iter(
            [format!("`{line}`")].into_iter().chain(times),
        ));
    }
}
