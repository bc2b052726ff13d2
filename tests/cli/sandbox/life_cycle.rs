//! `up`, `env` and `down`. Each start costs seconds, so a test follows one sandbox a long way.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use rustix::process::{Pid, kill_process};

use crate::support::*;

/// Runs shell commands as a user would, after `sandbox env`.
fn inside<'w>(w: &'w World, commands: &str) -> Cmd<'w> {
    w.sh(&format!(r#"eval "$("$BCTL" sandbox env)" && {commands}"#))
}

fn world() -> World {
    let w = World::offline(HELM_4);
    w.provide(KUBECTL);
    w.provide_control_plane_programs();
    w
}

fn kubeconfig(w: &World) -> Value {
    serde_json::from_slice(&fs::read(w.sandbox_file("kubeconfig")).unwrap()).unwrap()
}

fn port(w: &World) -> u16 {
    let url = kubeconfig(w)["clusters"][0]["cluster"]["server"].take();
    let port = url.as_str().unwrap().strip_prefix("https://127.0.0.1:");
    port.unwrap().parse().unwrap()
}

#[test]
fn it_is_private_and_lasts_from_up_to_down() {
    let w = world();
    fs::write(w.kubeconfig_path(), "# the user's own").unwrap();
    w.bctl("sandbox env").fails().says("bctl sandbox up");

    for rival in [(); 3].map(|()| w.bctl("sandbox up").spawn()) {
        rival.wait().exited(0).says("No container runs");
    }
    inside(&w, "kubectl create namespace mine && helm list -A")
        .env("HELM_KUBECONTEXT", "prod")
        .ok();
    w.bctl("sandbox up").ok();
    inside(&w, "kubectl get namespace mine").ok();

    let mode = |name: &str| {
        fs::metadata(w.sandbox_file(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(mode(""), 0o700);
    for name in ["kubeconfig", "tokens.csv", "server.key", "accounts.key"] {
        assert_eq!(mode(name), 0o600, "{name}");
    }
    let etcd = fs::metadata(w.sandbox_file("etcd.sock:0")).unwrap();
    assert!(etcd.file_type().is_socket());
    inside(&w, "kubectl get secrets --token=wrong")
        .fails()
        .says("logged in");
    inside(
        &w,
        "kubectl get secrets --token=$(kubectl create token default)",
    )
    .fails()
    .says("Forbidden");

    let port = port(&w);
    assert!(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
    w.bctl("sandbox down").ok().says("gone");
    assert!(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err());
    assert!(!w.sandbox_file("").exists());
    w.bctl("sandbox down").ok().says("No sandbox");
    assert_eq!(w.read("../kubeconfig"), "# the user's own");
}

#[test]
fn after_a_crash_nothing_lingers_and_up_starts_afresh() {
    let w = world();
    w.bctl("sandbox up").ok();
    let before = kubeconfig(&w);

    let supervisor = fs::read_to_string(w.sandbox_file("sandbox.pid")).unwrap();
    let supervisor = Pid::from_raw(supervisor.parse().unwrap()).unwrap();
    kill_process(supervisor, Signal::KILL).unwrap();
    let lifeline = || File::open(w.sandbox_file("lifeline")).unwrap();
    eventually("every program has ended", || lifeline().try_lock().is_ok());

    eventually("it counts as down", || {
        w.bctl("sandbox env").run().code == Some(1)
    });
    w.bctl("sandbox up").ok();
    assert_ne!(kubeconfig(&w)["users"], before["users"]);
    inside(&w, "kubectl get node sandbox").ok().says("Ready");
    w.bctl("sandbox down").ok();
}

#[test]
fn down_after_a_reboot_spares_whoever_has_the_old_process_ids() {
    let w = World::bare();
    w.set_env("BCTL_SANDBOX_DIR", &w.dir);
    let mut bystander = w.command("sleep", "600").spawn();
    for name in ["etcd.pid", "kube-apiserver.pid", "lifeline", "kubeconfig"] {
        w.write(
            &format!("control-plane/{name}"),
            &bystander.pid().to_string(),
        );
    }
    w.write("notes.txt", "not the sandbox's");

    w.bctl("sandbox env").fails();
    w.bctl("sandbox down").ok().says("No sandbox");

    assert!(bystander.is_running());
    assert!(!w.path("control-plane").exists());
    assert_eq!(w.read("notes.txt"), "not the sandbox's");
}

#[test]
fn a_program_that_does_not_start_is_quoted() {
    let w = world();
    w.script("kube-apiserver", "echo 'unknown flag' >&2; exit 2");
    w.bctl("sandbox up")
        .fails()
        .says("kube-apiserver ended")
        .says("unknown flag");
    w.bctl("sandbox env").fails();
}

#[test]
fn objects_and_the_node_outlive_a_restart_of_the_api_server() {
    let w = World::private(HELM_4);
    w.create_namespace("<ns>");
    let namespace = w.uid("Namespace/<ns>");

    w.plane().restart_api_server();

    assert_eq!(w.uid("Namespace/<ns>"), namespace);
    w.apply(
        "
        apiVersion: v1
        kind: Pod
        metadata: {name: late, namespace: <ns>}
        spec: {containers: [{name: app, image: example.test/app}]}
        ",
    );
    w.wait_for("Pod/<ns>/late", |pod| pod["status"]["phase"] == "Running");
}
