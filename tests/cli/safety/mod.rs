//! Kills, rival runs, failed upgrades and limited rights lose nothing.

mod access;
mod credentials;
mod failure;
mod guards;
mod incidents;
mod kills;
mod limits;
mod lock;
mod network;
mod recovery;
mod recreation;
mod signals;

use std::sync::{Arc, Mutex, mpsc};

use rustix::process::{Pid, test_kill_process};

use crate::support::*;

/// One addon, `web`, from `charts/web`. `more` holds further fields.
fn web(w: &World, values: &str, more: &str) {
    w.addons(&format!("- {{name: web, namespace: <ns>, chart: {{path: charts/web, values: {{{values}}}}}, {more}}}"));
}

fn greeting(w: &World, release: &str) -> Value {
    w.object(&format!("ConfigMap/<ns>/{release}"))["data"]["greeting"].clone()
}

/// Has each Helm process that changes a release note its pid.
fn note_helm_pids(w: &World) {
    w.wrap_helm(
        &w.expand("case $1 in install|upgrade|rollback|uninstall) echo $$ > <dir>/helm.pid;; esac"),
    );
}

fn pid_in(file: &std::path::Path) -> Option<Pid> {
    Pid::from_raw(std::fs::read_to_string(file).ok()?.trim().parse().ok()?)
}

fn wait_until_helm_is_dead(w: &World) {
    let Some(pid) = pid_in(&w.path("helm.pid")) else {
        return;
    };
    let is_zombie = || {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "))
    };
    eventually("Helm is dead", || {
        test_kill_process(pid).is_err() || is_zombie()
    });
}

/// Kills bctl, and sees that it takes Helm with it.
fn crash(w: &World, mut run: Running) {
    run.signal(Signal::KILL);
    run.wait();
    wait_until_helm_is_dead(w);
    w.drop_lock();
}

/// Holds back the first request that `is_it` picks, and drops it once the `Held` is dropped.
fn hold(proxy: &Proxy, is_it: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Held {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let once = Arc::new(Mutex::new(Some((arrive, released))));
    proxy.set_rule(move |request| {
        let first = is_it(request)
            .then(|| once.lock().unwrap().take())
            .flatten();
        let Some((arrive, released)) = first else {
            return Handling::Pass;
        };
        arrive.send(()).unwrap();
        if released.recv().is_ok() {
            Handling::Pass
        } else {
            Handling::Drop
        }
    });
    Held { arrived, release }
}

struct Held {
    arrived: mpsc::Receiver<()>,
    release: mpsc::Sender<()>,
}

impl Held {
    fn wait(&self) {
        eventually("the request is held", || self.arrived.try_recv().is_ok());
    }

    fn let_through(self) {
        self.release.send(()).unwrap();
    }
}

/// Helm's writes to objects whose path holds `part`.
fn helm_writes(part: &str) -> impl Fn(&Request) -> bool + Send + Sync + 'static {
    let part = part.to_owned();
    move |request| is_helms(request) && request.method != "GET" && request.path.contains(&part)
}
