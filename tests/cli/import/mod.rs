//! A team's releases reach an empty plan with nothing reinstalled.

mod argocd;
mod cluster;
mod environments;
mod flux;
mod helmfile;

use crate::support::*;

/// Text that is a template to bctl, to Helm or to Prometheus, and must reach the cluster as it is.
const BRACES: &str = "${{ github.sha }} ${% x %} {{ vars.a }} {{ $labels.pod }}";

fn provide_helmfile(w: &World) {
    w.provide(HELMFILE);
    w.set_env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true");
}

/// A world in which helmfile can build `helmfile`.
fn building(helmfile: &str) -> World {
    let w = World::offline(HELM_4);
    provide_helmfile(&w);
    w.config_chart("app");
    w.write("helmfile.yaml", helmfile);
    w
}

/// Saves an import's output as the blueprint, and returns it parsed.
fn keep(w: &World, imported: &Output) -> Value {
    w.write_bytes("blueprint.yaml", &imported.stdout);
    imported.documents().remove(0)
}

fn addon<'a>(blueprint: &'a Value, name: &str) -> &'a Value {
    let mut addons = blueprint["spec"]["components"]["addons"]
        .as_array()
        .unwrap()
        .iter();
    addons
        .find(|addon| addon["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {blueprint:#}"))
}

/// bctl, in a shell that has sourced the file that `--secrets-file` wrote.
fn with_secrets<'w>(w: &'w World, args: &str) -> Cmd<'w> {
    w.sh(&format!(". ./secrets.env && \"$BCTL\" {args}"))
}

/// Adopts the releases, and asserts that the objects stay as they are and that nothing is left to do.
#[track_caller]
fn adopts_in_place(w: &World, objects: &[&str]) {
    let state = || {
        let of = |name: &&str| {
            let object = w.object(name);
            json!([w.uid(name), object["spec"], object["data"]])
        };
        Vec::from_iter(objects.iter().map(of))
    };
    let before = state();
    with_secrets(w, "validate").ok();
    with_secrets(w, "apply").fails().says("--adopt");
    with_secrets(w, "apply --adopt").ok();
    assert_eq!(state(), before);
    with_secrets(w, "plan --detailed-exitcode").ok();
}
