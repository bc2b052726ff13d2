//! The scripts in completions/, and the names that they offer.

use crate::support::*;

#[test]
fn each_script_is_current() {
    let w = World::bare();
    for (shell, file) in [
        ("bash", "bctl.bash"),
        ("zsh", "bctl.zsh"),
        ("fish", "bctl.fish"),
        ("powershell", "bctl.ps1"),
    ] {
        let script = w.bctl(&format!("completions {shell}")).ok().stdout;
        assert_current(&format!("completions/{file}"), &script);
    }
}

/// What bash offers at the end of `line`, through the committed script.
fn offered(w: &World, line: &str) -> Vec<String> {
    let script = r#"
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _clap_complete_bctl bctl "${COMP_WORDS[COMP_CWORD]}"
        printf '%s\n' "${COMPREPLY[@]}"
    "#;
    let mut bash = w
        .command("bash", "-c")
        .arg(script)
        .arg(in_repo("completions/bctl.bash"));
    bash.command.args(line.split(' '));
    bash.ok()
        .stdout
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

fn world() -> World {
    let w = World::bare();
    w.script("bctl", &format!("exec '{BCTL}' \"$@\""));
    w.blueprint(
        "
        clusters: [{name: staging}, {name: prod}]
        components:
          addons:
            - {name: dns, chart: {path: a}}
            - {name: dashboard, chart: {path: b, values: {key: \"${{ env('UNSET') }}\"}}}
            - {name: ingress, chart: {path: c}}
        ",
    );
    w
}

#[test]
fn commands_flags_addons_and_clusters_complete() {
    let w = world();
    for (line, expected) in [
        ("bctl impo", &["import"][..]),
        ("bctl import fl", &["flux"]),
        ("bctl validate --all", &["--all-clusters"]),
        ("bctl validate --cluster ", &["staging", "prod"]),
        ("bctl apply --only d", &["dns", "dashboard"]),
        ("bctl plan --only dns,i", &["dns,ingress"]),
        ("bctl diff --only i", &["ingress"]),
        ("bctl suspend i", &["ingress"]),
    ] {
        assert_eq!(offered(&w, line), expected, "{line}");
    }
    assert!(offered(&w, "bctl ").contains(&"plan".to_owned()));
}

#[test]
fn names_come_from_the_file_on_the_command_line() {
    let w = world();
    w.write(
        "other/blueprint.yaml",
        &w.read("blueprint.yaml").replace("prod", "perf"),
    );
    for flag in [
        "-f other",
        "-fother",
        "--file=other",
        "--config other/blueprint.yaml",
    ] {
        assert_eq!(
            offered(&w, &format!("bctl validate {flag} --cluster p")),
            ["perf"],
            "{flag}"
        );
    }
    w.write("blueprint.yaml", "spec: [");
    assert_eq!(offered(&w, "bctl validate --cluster p"), [""; 0]);
}
