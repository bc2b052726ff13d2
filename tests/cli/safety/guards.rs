//! What stands between a file and an uninstall.

use super::*;

fn addons(w: &World, entries: &[&str]) {
    w.config_chart("web");
    let entry =
        |fields: &&str| format!("{{name: {fields}, namespace: <ns>, chart: {{path: charts/web}}}}");
    w.addons(&format!(
        "[{}]",
        Vec::from_iter(entries.iter().map(entry)).join(", ")
    ));
}

fn installed(w: &World) -> Vec<String> {
    let maps = w.list("ConfigMap", "<ns>", "app.kubernetes.io/managed-by=Helm");
    maps.iter()
        .map(|map| map["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

on_both_helms!(protect_holds_until_an_apply_lifts_it);
fn protect_holds_until_an_apply_lifts_it(w: &World) {
    addons(w, &["web"]);
    w.bctl("apply").ok();
    w.bctl("apply --set web.config.greeting=ahoy").ok();
    addons(w, &["web, protect: true"]);
    w.bctl("apply --set web.config.greeting=ahoy").ok();
    assert_eq!(w.history("<ns>", "web").len(), 2);
    w.helm("rollback web 1 -n <ns>").ok();

    w.bctl("destroy --yes").fails().says("protected");
    addons(w, &[]);
    w.bctl("status").ok().says("but protected");
    for entries in [
        &[][..],
        &["web, enabled: false, protect: false"],
        &["web, releaseName: moved"],
    ] {
        addons(w, entries);
        w.bctl("apply --yes")
            .fails()
            .says("protected")
            .says("protect: false");
        assert_eq!(installed(w), ["web"]);
    }

    addons(w, &["web"]);
    w.bctl("apply").ok();
    w.bctl("destroy --yes").ok();
    assert!(installed(w).is_empty());
}

#[test]
fn a_selection_or_a_plan_removes_nothing_else() {
    let w = World::new(HELM_4);
    addons(
        &w,
        &[
            "a, labels: {tier: x}",
            "b, labels: {tier: x}",
            "c, labels: {tier: x}",
        ],
    );
    w.bctl("apply").ok();
    addons(
        &w,
        &[
            "a, labels: {tier: x}",
            "b, labels: {tier: x}, enabled: false",
        ],
    );
    for command in [
        "plan",
        "apply --dry-run",
        "apply --only a",
        "apply --no-prune",
        "apply -l tier=y",
    ] {
        w.bctl(command).ok();
        assert_eq!(installed(&w), ["a", "b", "c"], "after {command}");
    }
    w.bctl("plan -l tier=y").ok().says("matches no addon");
    w.bctl("plan -l tier=x").ok().never_says("matches no addon");
    for flag in ["--selector", "--cluster-selector"] {
        let unset = w.bctl(&format!("destroy --yes {flag}")).arg("");
        unset.fails().says("an empty selector");
    }
    w.bctl("apply --only cc").fails().says("`c`");
    w.bctl("apply -l tier=x").ok();
    assert_eq!(installed(&w), ["a", "c"]);
    w.bctl("apply --only c").ok();
    assert_eq!(installed(&w), ["a"]);
}

#[test]
fn a_file_that_shares_no_addon_needs_yes() {
    let w = World::new(HELM_3);
    addons(&w, &["a", "b"]);
    w.bctl("apply").ok();
    addons(&w, &["theirs"]);
    w.bctl("apply").fails().says("--yes").says("another team");
    assert_eq!(installed(&w), ["a", "b"]);
    w.bctl("apply --yes").ok();
    assert_eq!(installed(&w), ["theirs"]);
}

#[test]
fn a_terminal_is_asked_before_a_removal() {
    let w = World::new(HELM_4);
    addons(&w, &["a"]);
    w.bctl("apply").ok();
    addons(&w, &[]);
    for (answer, left) in [("n\n", 1), ("y\n", 0)] {
        let (terminal, mut keyboard) = terminal();
        let mut apply = w.bctl("apply");
        apply.command.stdin(terminal.try_clone().unwrap());
        apply
            .command
            .stderr(terminal)
            .stdout(std::process::Stdio::null());
        let mut child = apply.command.spawn().unwrap();
        drop(apply);
        std::io::Write::write_all(&mut keyboard, answer.as_bytes()).unwrap();
        let mut screen = Vec::new();
        // Reading a terminal whose program has ended is an error, not an end of file.
        let _ = std::io::Read::read_to_end(&mut keyboard, &mut screen);
        assert_eq!(child.wait().unwrap().success(), left == 0);
        assert!(String::from_utf8_lossy(&screen).contains(&w.expand("Uninstall <ns>/a")));
        assert_eq!(installed(&w).len(), left);
    }
}

/// A pseudo-terminal: the program's end, and the user's.
fn terminal() -> (std::fs::File, std::fs::File) {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let user = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&user).and_then(|()| unlockpt(&user)).unwrap();
    let path = ptsname(&user, Vec::new()).unwrap().into_string().unwrap();
    (
        std::fs::File::options()
            .read(true)
            .write(true)
            .open(path)
            .unwrap(),
        user.into(),
    )
}

on_both_helms!(addons_that_left_the_file_go_dependants_first);
fn addons_that_left_the_file_go_dependants_first(w: &World) {
    addons(w, &["a", "b, dependsOn: [c]", "c, dependsOn: [a]"]);
    w.bctl("apply").ok();
    w.bctl("destroy --only c --dry-run")
        .ok()
        .says("`b` depends on it");
    addons(w, &[]);
    let helm = w.spy_on_helm();
    w.bctl("apply").ok();
    let calls = helm.take();
    let order: Vec<_> = calls
        .iter()
        .filter_map(|call| call.strip_prefix("uninstall ")?.split(' ').next())
        .collect();
    assert_eq!(order, ["b", "c", "a"]);
}

on_both_helms!(adopt_takes_a_release_over_in_place);
fn adopt_takes_a_release_over_in_place(w: &World) {
    addons(w, &["same", "other"]);
    w.helm("install same charts/web -n <ns> --create-namespace")
        .ok();
    w.helm("install other charts/web -n <ns> --set config.greeting=theirs")
        .ok();
    let uid = w.uid("ConfigMap/<ns>/other");

    w.bctl("apply").fails().says("--adopt");
    w.bctl("plan --adopt").ok().says("theirs");
    w.bctl("apply --adopt").ok();
    assert_eq!(w.history("<ns>", "same"), ["1 deployed"]);
    assert_eq!(
        (greeting(w, "other"), w.uid("ConfigMap/<ns>/other")),
        (json!("hello"), uid)
    );
    w.bctl("plan --detailed-exitcode").ok();

    w.edit("blueprint.yaml", "name: <id>\n", "name: <id>-renamed\n");
    w.bctl("apply")
        .fails()
        .says("blueprint `<id>`")
        .says("--adopt");
    w.bctl("apply --adopt").ok();
    w.bctl("destroy --yes").ok();
    assert!(installed(w).is_empty());
}

#[test]
fn adopting_from_flux_warns() {
    let w = World::new(HELM_3);
    addons(&w, &["web"]);
    w.chart("flux").template("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, labels: {helm.toolkit.fluxcd.io/name: site}}}\n");
    w.helm("install web charts/flux -n <ns> --create-namespace")
        .ok();
    w.bctl("plan --adopt").ok().says("Flux").says("`site`");
}

on_both_helms!(a_rename_that_reuses_objects_removes_the_old_release_first);
fn a_rename_that_reuses_objects_removes_the_old_release_first(w: &World) {
    w.chart("web").template(
        "map.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}}\n",
    );
    web(w, "", "");
    w.bctl("apply").ok();
    w.edit("blueprint.yaml", "name: web", "name: site");
    w.bctl("apply").ok();
    assert!(w.history("<ns>", "web").is_empty());
    assert_eq!(
        w.object("ConfigMap/<ns>/fixed")["metadata"]["annotations"]["meta.helm.sh/release-name"],
        "site"
    );
}

#[test]
fn a_move_that_is_put_off_still_needs_yes_to_leave_a_volume() {
    let w = World::new(HELM_4);
    w.config_chart("source");
    w.config_chart("web")
        .template("claim.yaml", super::kills::CLAIM);
    web(&w, "", "");
    w.bctl("apply").ok();
    w.addons(
        "
        - {name: source, namespace: <ns>-new, chart: {path: charts/source}}
        - name: web
          namespace: <ns>-new
          dependsOn: [source]
          chart:
            path: charts/web
            valuesFrom: [{configMapKeyRef: {name: source, key: greeting}, targetPath: config.greeting}]
        ",
    );
    w.bctl("apply")
        .fails()
        .says("PersistentVolumeClaim/data")
        .says("--yes");
    w.bctl("apply --yes").ok();
    assert!(w.has("PersistentVolumeClaim/<ns>/data") && w.has("ConfigMap/<ns>-new/web"));
}
