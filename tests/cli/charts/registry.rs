//! A real OCI registry on loopback, which serves only those who log in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::*;

const PROGRAM: &str = "docker-registry";
const PASSWORD: &str = "open-sesame";

/// Ends when dropped.
pub struct Registry<'w> {
    world: &'w World,
    _process: Running<'w>,
}

impl<'w> Registry<'w> {
    /// Starts it, and makes `<registry>` stand for its address and `<repo>` for a path in it.
    pub fn start(w: &'w World) -> Self {
        // Helm's templates can make the bcrypt hash that the registry wants.
        let line = format!(r#"line: {{{{ htpasswd "me" "{PASSWORD}" | quote }}}}"#);
        w.chart("htpasswd").template("line.yaml", &line);
        let hashed = w.helm("template charts/htpasswd").ok().documents();
        w.write("registry/users", hashed[0]["line"].as_str().unwrap());
        w.write(
            "registry/config.yaml",
            "
            version: 0.1
            storage: {inmemory: {}}
            http: {addr: '127.0.0.1:0'}
            auth: {htpasswd: {realm: test, path: registry/users}}
            ",
        );
        let mut process = w.command(&*INSTALLED, "serve registry/config.yaml").spawn();
        process.wait_until_it_says("listening on ");
        let log = process.output().all();
        let address = log
            .split("listening on ")
            .nth(1)
            .unwrap()
            .split('"')
            .next()
            .unwrap();
        w.define("registry", address);
        w.define("repo", format!("oci://{address}/team"));
        Registry {
            world: w,
            _process: process,
        }
    }

    pub fn log_in(&self) {
        let login = self.helm("registry login <registry> --username me --password-stdin");
        login.stdin(PASSWORD).ok();
    }

    /// Returns the digest of its manifest.
    pub fn push(&self, chart: &Chart) -> String {
        self.world.write_bytes("pushed.tgz", chart.package());
        let said = self.helm("push pushed.tgz <repo>").ok().all();
        let digest = said.lines().find_map(|it| it.strip_prefix("Digest: "));
        digest.unwrap().to_owned()
    }

    fn helm(&self, args: &str) -> Cmd<'w> {
        self.world.helm(args).arg("--plain-http")
    }
}

/// The program on `PATH`, or else Debian's package, unpacked beside the other test tools.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    which::which(PROGRAM).unwrap_or_else(|_| {
        let helm = HELM_4.pinned().unwrap();
        let program = helm.ancestors().nth(3).unwrap().join(PROGRAM);
        if !program.exists() {
            install(&program);
        }
        program
    })
});

/// Keeps its own package lists, so it needs no root and leaves the system as it is.
fn install(program: &Path) {
    const SCRIPT: &str = r#"
        mkdir -p lists/partial
        apt="apt-get -qq -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD"
        $apt update
        $apt download "$0"
        dpkg -x ./*.deb ."#;
    let work = tempfile::tempdir_in(program.parent().unwrap()).unwrap();
    let shell = Command::new("/bin/sh")
        .args(["-ec", SCRIPT, PROGRAM])
        .current_dir(&work)
        .output();
    let output = shell.unwrap();
    assert!(
        output.status.success(),
        "cannot install {PROGRAM} with apt-get; put the CNCF Distribution registry on PATH under that name\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    fs::rename(work.path().join("usr/bin").join(PROGRAM), program).unwrap();
}
