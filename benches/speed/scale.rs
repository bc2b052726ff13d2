//! How bctl's own cost grows with the number of addons.

use std::path::Path;

use crate::contender::{Contender, Program};
use crate::measure::{LATENCY, Sample, print_heading, print_row};
use crate::support::{HELM_4, Handling, World};
use crate::workload::Workload;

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
