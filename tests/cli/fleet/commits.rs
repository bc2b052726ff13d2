//! An older commit does not follow a newer one unasked.

use super::greeting;
use crate::support::*;

/// Commits a blueprint with this greeting, at this hour of one day.
fn commit(w: &World, greeting: &str, hour: u8) -> String {
    w.config_chart("web");
    w.addons(&format!("- {{name: web, namespace: <ns>, chart: {{path: charts/web, values: {{config: {{greeting: {greeting}}}}}}}}}"));
    w.set_env("GIT_COMMITTER_DATE", format!("2026-01-01T{hour:02}:00:00Z"));
    w.commit()
}

fn check_out(w: &World, commit: &str) {
    w.sh(&format!("git checkout -q {commit}")).ok();
}

#[test]
fn an_ancestor_needs_yes_whatever_the_clocks_say() {
    let w = &World::new(HELM_4);
    let (old, new) = (commit(w, "old", 9), commit(w, "new", 8));
    w.bctl("apply").ok();
    check_out(w, &old);
    let hazard = format!("the commit {old:.7} is older than {new:.7}, which was applied last");
    w.bctl("plan").ok().says(&hazard);
    w.bctl("apply").fails().says(&hazard).says("--yes");
    assert_eq!(greeting(w, "web"), "new");
    w.bctl("apply --yes").ok();
    assert_eq!(greeting(w, "web"), "old");
    check_out(w, &new);
    w.bctl("apply").ok();
    // Another branch is no ancestor.
    check_out(w, &old);
    commit(w, "branch", 1);
    w.bctl("apply").ok();
    assert_eq!(greeting(w, "web"), "branch");
}

#[test]
fn a_commit_that_changed_nothing_counts_as_applied() {
    let w = &World::new(HELM_4);
    let first = commit(w, "good", 1);
    w.bctl("apply").ok();
    let (bad, _revert) = (commit(w, "bad", 2), commit(w, "good", 3));
    w.bctl("apply").ok().says("No changes");
    // An older one that changes nothing passes, and does not open the door.
    check_out(w, &first);
    w.bctl("apply").ok();
    check_out(w, &bad);
    w.bctl("apply").fails().says("is older than");
    assert_eq!(greeting(w, "web"), "good");
}

#[test]
fn a_clone_that_lacks_the_commits_goes_by_their_times() {
    let w = &World::new(HELM_4);
    let clone = |name: &str, flags: &str| {
        drop(
            w.sh(&format!("git clone -q {flags} file://<dir> ../{name}"))
                .ok(),
        )
    };
    commit(w, "old", 1);
    clone("shallow-old", "--depth 1");
    clone("full-old", "");
    commit(w, "new", 2);
    clone("shallow-new", "--depth 1");
    commit(w, "newest", 3);
    clone("shallow-newest", "--depth 1");
    w.bctl("apply -f ../shallow-new").ok();
    for queued in ["shallow-old", "full-old"] {
        w.bctl(&format!("apply -f ../{queued}"))
            .fails()
            .says("is older than");
    }
    w.bctl("apply -f ../shallow-newest").ok();
    assert_eq!(greeting(w, "web"), "newest");
}

#[test]
fn of_two_queued_pipelines_the_newer_stays_deployed() {
    let w = &World::new(HELM_4);
    let old = commit(w, "old", 1);
    commit(w, "new", 2);
    w.sh(&format!("git worktree add -q ../old {old}")).ok();
    w.wrap_helm(&w.expand("[ $1 != install ] || { touch <dir>/../began; until [ -e <dir>/../go ] || [ ! -d <dir> ]; do sleep 0.05; done; }"));
    let newer = w.bctl("apply").spawn();
    eventually("the newer run holds the lock", || {
        w.root.join("began").exists()
    });
    let mut older = w.bctl("apply -f ../old").spawn();
    older.wait_until_it_says("waiting for the lock");
    w.write("../go", "");
    newer.wait().exited(0);
    older.wait().exited(1).says("is older than");
    assert_eq!(greeting(w, "web"), "new");
}

#[test]
fn a_git_that_fails_is_told_of_and_an_empty_repository_is_not() {
    let w = &World::new(HELM_4);
    w.config_chart("web");
    w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
    w.sh("git init -q").ok();
    w.bctl("plan").ok().never_says("warning");
    w.script(
        "git",
        "echo 'fatal: detected dubious ownership' >&2; exit 128",
    );
    w.bctl("apply").ok().says("it was not checked whether a newer commit has been applied: git: fatal: detected dubious ownership");
}
