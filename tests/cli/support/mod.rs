//! The harness. Each test gets a [`World`]: its own folders and names, on a shared control plane.
//!
//! ```text
//! use crate::support::*;
//!
//! on_both_helms!(scales_up);
//! fn scales_up(w: &World) {
//!     w.app_chart("web");
//!     w.addons("
//!         - name: web
//!           namespace: <ns>
//!           chart: {path: charts/web, values: {replicas: 2}}
//!     ");
//!     w.bctl("apply").ok().says("web");
//!     assert_eq!(w.object("Deployment/<ns>/web")["spec"]["replicas"], 2);
//! }
//! ```
//!
//! In all text given to a world (files, arguments, object names, expected output), `<id>` stands
//! for a name unique to the test, `<ns>` for its namespace and `<dir>` for its working folder.
//! Put `<id>` in the name of whatever is cluster-wide. Text that starts with a newline loses its
//! common indentation.
//!
//! | File | Has |
//! |---|---|
//! | `world` | Folders, files, blueprints, the Helm spy |
//! | `command` | `bctl`, `helm`, `kubectl` and others, in the foreground or background |
//! | `objects` | Reading and changing objects and release records, with no kubectl |
//! | `chart`, `repository` | Small charts, and a loopback repository for them |
//! | `control_plane`, `proxy` | Shared and private clusters, and faults on the way to them |
//! | `output` | Snapshots, and the check that JSON is documented |
//! | `generated` | Committed files that must equal what the code makes |
//! | `server`, `webhook`, `git_server` | A loopback HTTP server, one that the API server calls, and one for Git |
//!
//! Programs are installed on first use by the sandbox's own installer. `BCTL_TEST_KEEP=1` keeps
//! the folders and control planes; deleting the folder that a failure names then ends them.

mod chart;
mod command;
mod control_plane;
mod generated;
mod git_server;
mod objects;
mod output;
mod proxy;
mod repository;
mod sealed;
mod server;
mod webhook;
mod world;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use bctl::sandbox::Tool;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};

pub use self::chart::*;
pub use self::command::*;
pub use self::control_plane::*;
pub use self::generated::*;
pub use self::output::*;
pub use self::proxy::*;
pub use self::repository::*;
pub use self::sealed::*;
pub use self::server::*;
pub use self::webhook::*;
pub use self::world::*;

pub const HELM_3_14: Tool = Tool::new("helm", "kubernetes-helm", "3.14.4");
pub const HELM_3: Tool = Tool::new("helm", "kubernetes-helm", "3.19.0");
pub const HELM_4: Tool = Tool::HELM_4;
pub const KUBECTL: Tool = Tool::KUBECTL;
pub const KUSTOMIZE: Tool = Tool::new("kustomize", "kustomize", "5.8.1");
pub const SOPS: Tool = Tool::new("sops", "go-sops", "3.13.1");
pub const HELMFILE: Tool = Tool::new("helmfile", "helmfile", "1.5.2");

/// Only turns a hang into a failure; no test may rely on it.
const PATIENCE: Duration = Duration::from_secs(240);

/// Makes the tests `NAME::helm3` and `NAME::helm4` of each `fn NAME(&World)`.
///
/// `on_both_helms!(offline: NAME)` gives worlds with no cluster, and `private:` a cluster each.
/// With `helm:` the function takes the [`Tool`], and makes its own worlds.
#[macro_export]
macro_rules! on_both_helms {
    (helm: $test:ident) => {
        mod $test {
            #[test]
            fn helm3() {
                super::$test($crate::support::HELM_3);
            }

            #[test]
            fn helm4() {
                super::$test($crate::support::HELM_4);
            }
        }
    };
    ($world:ident: $($test:ident),+ $(,)?) => {$(
        mod $test {
            use $crate::support::{HELM_3, HELM_4, World};

            #[test]
            fn helm3() {
                super::$test(&World::$world(HELM_3));
            }

            #[test]
            fn helm4() {
                super::$test(&World::$world(HELM_4));
            }
        }
    )+};
    ($($test:ident),+ $(,)?) => {
        $crate::support::on_both_helms!(new: $($test),+);
    };
}
pub use on_both_helms;

/// Waits until `holds` does. `what` completes "gave up waiting until ...".
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// How a seeded test is to run: `BCTL_TEST_SEED` or `BCTL_TEST_ROUNDS`.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}
