//! Timing one command, and printing the results.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::{Tool, World};

/// What a slow proxy adds to each API request.
pub const LATENCY: Duration = Duration::from_millis(50);
const GNU_TIME: Tool = Tool::new("time", "time", "1.10");

#[derive(Clone, Copy)]
pub struct Sample {
    pub time: Duration,
    /// The largest resident size that the program or any one child of it reached.
    pub peak_kib: u64,
}

impl Sample {
    /// Runs `program`, which must succeed.
    pub fn take(w: &World, program: &Path, args: &str) -> Self {
        let report = w.root.join("peak");
        let mut timed = w
            .tool(GNU_TIME, "--format %M --output")
            .arg(&report)
            .arg(program);
        // Reading hundreds of megabytes of manifests would take a core.
        timed
            .command
            .args(args.split_whitespace())
            .stdout(Stdio::null());
        let start = Instant::now();
        let output = timed.command.output().unwrap();
        let time = start.elapsed();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "{} {args}:\n{complaint}",
            program.display()
        );
        let peak_kib = fs::read_to_string(report).unwrap().trim().parse().unwrap();
        Sample { time, peak_kib }
    }

    /// The median time and the highest peak.
    pub fn summarize(samples: impl IntoIterator<Item = Sample>) -> Self {
        let (mut times, peaks): (Vec<_>, Vec<_>) = samples
            .into_iter()
            .map(|one| (one.time, one.peak_kib))
            .unzip();
        times.sort();
        Sample {
            time: (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2,
            peak_kib: peaks.into_iter().max().unwrap(),
        }
    }

    pub fn speedup_over(self, rival: Self) -> String {
        format!("{:.1}x", rival.time.div_duration_f64(self.time))
    }

    pub fn seconds(self) -> String {
        format!("{:.3} s", self.time.as_secs_f64())
    }

    pub fn memory(self) -> String {
        format!("{} MiB", self.peak_kib / 1024)
    }
}

/// Starts a table, whose columns after the first hold numbers.
pub fn print_heading(title: &str, columns: &[&str]) {
    println!(
        "\n### {title}\n\n| {} |\n|---|{}",
        columns.join(" | "),
        "--:|".repeat(columns.len() - 1)
    );
}

pub fn print_row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}
