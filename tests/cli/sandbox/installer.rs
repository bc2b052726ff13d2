//! Programs that are not on `PATH`. The real installer runs for every other test; a stand-in
//! gives the faults.

use crate::support::*;

/// Fills the prefix with programs that say who they are and end.
const INSTALL: &str = r#"
    for arg; do [ "$last" = --prefix ] && prefix=$arg; last=$arg; done
    echo "$last" >> <dir>/installed
    mkdir -p "$prefix/bin"
    for name in etcd kube-apiserver kube-controller-manager; do
        printf '#!/bin/sh\necho "stand-in $0" >&2; exit 3\n' > "$prefix/bin/$name"
        chmod +x "$prefix/bin/$name"
    done
"#;

/// A world whose `PATH` has nothing of the machine's, and an installer that runs `script`.
fn with_installer(name: &str, script: &str) -> World {
    let w = World::bare();
    w.script(name, &format!("PATH=/usr/bin:/bin\n{}", indent(script, 0)));
    w.set_env("PATH", w.root.join("bin"));
    w
}

#[test]
fn with_no_installer_the_error_says_how_to_get_one() {
    let w = World::bare();
    w.bctl("sandbox up")
        .env("PATH", &w.dir)
        .fails()
        .says("`etcd` is not on PATH")
        .says("hint: get micromamba");
}

#[test]
fn rival_runs_install_each_package_once() {
    let w = with_installer("conda", INSTALL);
    let runs = ["a", "b", "c"].map(|dir| w.bctl("sandbox up").env("BCTL_SANDBOX_DIR", dir).spawn());
    for run in runs {
        run.wait().exited(1).says("did not start").says("stand-in");
    }
    assert_eq!(
        w.read("installed"),
        "etcd==3.4.16\nkubernetes-server==1.34.3\n"
    );
}

#[test]
fn an_install_that_failed_half_way_is_done_again() {
    let once = "[ -e <dir>/tried ] || { touch <dir>/tried; echo 'disk full' >&2; exit 1; }";
    let w = with_installer("mamba", &(indent(INSTALL, 0) + once));
    w.bctl("sandbox up")
        .fails()
        .says("could not install etcd 3.4.16")
        .says("disk full");
    w.bctl("sandbox up").fails().says("stand-in");
    assert_eq!(w.read("installed").matches("etcd==").count(), 2);
}
