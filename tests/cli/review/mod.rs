//! What a change means: a plan's summary, and `bctl review`.

mod base;
mod confinement;
mod diffs;
mod keys;
mod kube_version;
mod summary;
mod unread;

use serde_json::{Value, json};

use crate::check::{
    chart_of, config_map, job, object, service, web, with, with_container, workload,
};
use crate::plan::common::{actions, items, result, text};
use crate::support::*;

/// The summary of the first addon of the only cluster.
fn summary(w: &World, command: &str) -> Value {
    result(w, command)["addons"][0]["summary"].take()
}

/// One field of each item.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).map(|it| text(&it[field])).collect()
}

fn role(rules: Value) -> Value {
    object(
        "rbac.authorization.k8s.io/v1",
        "Role",
        "reader",
        json!({"rules": rules}),
    )
}
