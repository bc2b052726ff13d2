//! One tool, set up to install one workload. For both, hooks and waiting are off.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use bctl::yaml;

use crate::measure::Sample;
use crate::support::*;
use crate::workload::{Release, Workload};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    Bctl,
    Helmfile,
}

pub struct Contender<'a> {
    pub world: World,
    program: Program,
    path: PathBuf,
    workload: &'a Workload,
    releases: Vec<Release>,
    /// How often the changing release has been changed.
    changes: usize,
}

impl<'a> Contender<'a> {
    pub fn new(world: World, program: Program, bctl: &Path, workload: &'a Workload) -> Self {
        let path = match program {
            Program::Bctl => bctl.to_owned(),
            Program::Helmfile => {
                world.provide(KUSTOMIZE);
                HELMFILE.pinned().unwrap()
            }
        };
        let contender = Contender {
            world,
            program,
            path,
            workload,
            releases: workload.releases.clone(),
            changes: 0,
        };
        contender.write_file();
        contender
    }

    /// Runs `bctl apply` or `helmfile sync`, and checks that it did what was due.
    pub fn apply(&self) -> Sample {
        let (args, others_too) = match self.program {
            Program::Bctl => ("apply", false),
            Program::Helmfile => ("sync", true),
        };
        let sample = self.run(args);
        let deployed = self.world.list("Secret", "", "owner=helm,status=deployed");
        assert_eq!(
            deployed.len(),
            self.releases.len(),
            "not every release is deployed"
        );
        for record in &deployed {
            let labels = &record["metadata"]["labels"];
            let changed = labels["name"] == self.changing().name;
            let due = 1 + if changed { self.changes } else { 0 };
            let revision: usize = labels["version"].as_str().unwrap().parse().unwrap();
            assert!(
                revision == due || (others_too && revision > due),
                "{labels}"
            );
        }
        sample
    }

    /// Applies something new, and then lets the cluster's controllers finish with it.
    pub fn apply_and_settle(&self) -> Sample {
        let sample = self.apply();
        let touched = if self.changes == 0 {
            self.releases.len()
        } else {
            1
        };
        thread::sleep(Duration::from_millis(1000 + 100 * touched as u64));
        sample
    }

    pub fn template(&self) -> Sample {
        self.run(match self.program {
            Program::Bctl => "template",
            Program::Helmfile => "template --include-crds",
        })
    }

    pub fn run(&self, args: &str) -> Sample {
        Sample::take(&self.world, &self.path, args)
    }

    /// Leaves the home folder as on a new CI runner.
    pub fn empty_caches(&self) {
        let home = self.world.root.join("home");
        fs::remove_dir_all(&home).unwrap();
        fs::create_dir(home).unwrap();
    }

    pub fn change_one(&mut self) {
        self.changes += 1;
        let values = &mut self.releases[self.workload.changing].values;
        values["podAnnotations"]["change"] = format!("number-{}", self.changes).into();
        self.write_file();
    }

    fn changing(&self) -> &Release {
        &self.releases[self.workload.changing]
    }

    fn write_file(&self) {
        let (repo, releases) = (self.workload.repository.url(), &self.releases);
        let (name, content) = match self.program {
            Program::Bctl => ("blueprint.yaml", blueprint(&repo, releases)),
            Program::Helmfile => ("helmfile.yaml", helmfile(&repo, releases)),
        };
        self.world
            .write_bytes(name, yaml::to_string(&content).unwrap());
    }
}

fn blueprint(repo: &str, releases: &[Release]) -> Value {
    let addons = releases.iter().map(|release| {
        let renderers = (release.patch.iter()).map(|patch| json!({"kustomize": {"patchesStrategicMerge": [patch]}}));
        json!({
            "name": release.name,
            "namespace": release.namespace,
            "chart": {"name": release.chart, "repo": repo, "version": release.version, "values": release.values},
            "postRenderers": Value::from_iter(renderers),
        })
    });
    json!({
        "apiVersion": "bctl/v1",
        "kind": "Blueprint",
        "metadata": {"name": "benchmark"},
        "spec": {
            "defaults": {"wait": false, "chartHooks": false},
            "components": {"addons": Value::from_iter(addons)},
        },
    })
}

fn helmfile(repo: &str, releases: &[Release]) -> Value {
    let releases = releases.iter().map(|release| {
        json!({
            "name": release.name,
            "namespace": release.namespace,
            "chart": format!("benchmark/{}", release.chart),
            "version": release.version,
            "values": [release.values],
            "strategicMergePatches": Value::from_iter(release.patch.clone()),
        })
    });
    json!({
        "repositories": [{"name": "benchmark", "url": repo}],
        "helmDefaults": {"wait": false, "syncArgs": ["--no-hooks"]},
        "releases": Value::from_iter(releases),
    })
}
