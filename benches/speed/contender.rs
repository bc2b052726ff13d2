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
    /// `helm upgrade --install` on local archives, with no patches, and as many at once as bctl runs.
    Helm,
    /// The same with the flag and the Go settings that bctl gives Helm, which is the floor.
    TunedHelm,
}

pub struct Contender<'a> {
    pub world: World,
    program: Program,
    path: PathBuf,
    workload: &'a Workload,
    pub releases: Vec<Release>,
    /// How often each release has been changed.
    changes: Vec<usize>,
}

impl<'a> Contender<'a> {
    pub fn new(world: World, program: Program, bctl: &Path, workload: &'a Workload) -> Self {
        let path = match program {
            Program::Bctl => bctl.to_owned(),
            Program::Helmfile => {
                world.provide(KUSTOMIZE);
                HELMFILE.pinned().unwrap()
            }
            Program::Helm | Program::TunedHelm => {
                let (flag, tuning) = match program {
                    Program::TunedHelm => {
                        ("--disable-openapi-validation", "GOGC=400 GOMEMLIMIT=768MiB")
                    }
                    _ => ("", ""),
                };
                // Under load, Helm may not see the CRDs that it has just made.

                world.script("each", &format!(
                    "up() {{ {tuning} helm upgrade --install $1 $3.tgz -n $2 -f $1.yaml --create-namespace --no-hooks {flag}; }}\nup \"$@\" || up \"$@\""
                ));
                world.script("all", "xargs -P 8 -L 1 each < releases")
            }
        };
        let contender = Contender {
            world,
            program,
            path,
            workload,
            releases: workload.releases.clone(),
            changes: vec![0; workload.releases.len()],
        };
        contender.write_file();
        contender
    }

    /// Runs `bctl apply`, `helmfile sync` or Helm, and checks that it did what was due.
    pub fn apply(&self) -> Sample {
        let (args, others_too) = match self.program {
            Program::Bctl => ("apply", false),
            _ => ("sync", true),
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
            let at = self
                .releases
                .iter()
                .position(|it| labels["name"] == it.name);
            let due = 1 + self.changes[at.unwrap()];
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
        let touched = self.releases.len().min(100) as u64;
        thread::sleep(Duration::from_millis(1000 + 100 * touched));
        sample
    }

    pub fn template(&self) -> Sample {
        self.run(match self.program {
            Program::Bctl => "template",
            _ => "template --include-crds",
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
        self.change([self.workload.changing]);
    }

    pub fn change_all(&mut self) {
        self.change(0..self.releases.len());
    }

    fn change(&mut self, positions: impl IntoIterator<Item = usize>) {
        for at in positions {
            self.changes[at] += 1;
            self.releases[at].annotate("change", &format!("number-{}", self.changes[at]));
        }
        self.write_file();
    }

    pub fn write_file(&self) {
        let (repo, releases) = (self.workload.repository.url(), &self.releases);
        let write = |name: &str, content: &Value| {
            self.world
                .write_bytes(name, yaml::to_string(content).unwrap())
        };
        match self.program {
            Program::Bctl => write("blueprint.yaml", &blueprint(&repo, releases)),
            Program::Helmfile => write("helmfile.yaml", &helmfile(&repo, releases)),
            Program::Helm | Program::TunedHelm => {
                let line = |it: &Release| {
                    write(&format!("{}.yaml", it.name), &it.values);
                    self.world
                        .write_bytes(&format!("{}.tgz", it.chart), &*it.archive);
                    format!("{} {} {}\n", it.name, it.namespace, it.chart)
                };
                self.world
                    .write_bytes("releases", String::from_iter(releases.iter().map(line)))
            }
        };
    }

    /// Changes the blueprint, until it is next written.
    pub fn edit_spec(&self, edit: impl FnOnce(&mut Value)) {
        let mut blueprint = yaml::parse_documents(&self.world.read("blueprint.yaml"))
            .unwrap()
            .remove(0);
        edit(&mut blueprint["spec"]);
        self.world
            .write_bytes("blueprint.yaml", yaml::to_string(&blueprint).unwrap());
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
