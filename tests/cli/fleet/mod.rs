//! Rollouts in stages, the history of runs, undo, hooks, and many teams in one repository.

mod commits;
mod history;
mod hooks;
mod output;
mod rollout;
mod teams;
mod undo;

use crate::support::*;

fn greeting(w: &World, release: &str) -> Value {
    w.get(&format!("ConfigMap/<ns>/{release}"))
        .map_or(Value::Null, |mut it| it["data"]["greeting"].take())
}

/// The runs of the only chosen cluster, newest first.
fn runs(w: &World, args: &str) -> Vec<Value> {
    let document = w.bctl(&format!("history -o json {args}")).ok().json();
    assert_documented(&document);
    document["clusters"][0]["runs"].as_array().unwrap().clone()
}

/// Returns the id of the run.
fn applied(w: &World, args: &str) -> String {
    w.bctl(&format!("apply -o json {args}")).ok().json()["clusters"][0]["runId"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// The Secret in which the blueprint's only history is stored.
fn history_secret(w: &World) -> String {
    let found = w.list(
        "Secret",
        "bctl-system",
        "bctl.io/history,bctl.io/blueprint=<id>",
    );
    format!(
        "Secret/bctl-system/{}",
        found[0]["metadata"]["name"].as_str().unwrap()
    )
}
