//! What the label `bctl.io/options` is a digest of.
//!
//! Releases hold that digest, so the words here stay as they are, whatever the types are called.

use serde_json::{Value, json};

use super::{CrdPolicy, OnFailure, Options, WaitFor};

impl Options {
    /// Only what differs from the defaults, so that an option added in a later release upgrades nothing.
    pub fn fingerprint(&self) -> Value {
        let pairs = entries(self).into_iter().zip(entries(&Self::default()));
        pairs
            .filter_map(|(given, default)| (given != default).then_some(given))
            .collect()
    }

    /// Only the options that bear on what Helm does to objects. The others say how bctl waits, or what it watches.
    pub fn for_revision(&self) -> Self {
        let Self {
            crds,
            chart_hooks,
            server_side,
            force,
            ..
        } = *self;
        Self {
            crds,
            chart_hooks,
            server_side,
            force,
            ..Self::default()
        }
    }

    /// These options with each choice of those that bear on a revision.
    pub fn with_each_choice(&self) -> Vec<Self> {
        let mut all = Vec::new();
        for crds in [CrdPolicy::Upgrade, CrdPolicy::Create, CrdPolicy::Skip] {
            for server_side in [None, Some(true), Some(false)] {
                let flags = [(true, false), (true, true), (false, false), (false, true)];
                all.extend(flags.map(|(chart_hooks, force)| Self {
                    crds,
                    chart_hooks,
                    server_side,
                    force,
                    ..self.clone()
                }));
            }
        }
        all
    }
}

fn entries(options: &Options) -> Vec<(&'static str, Value)> {
    let Options {
        wait,
        timeout,
        wait_for,
        on_failure,
        crds,
        chart_hooks,
        test,
        server_side,
        history_max,
        force,
        // The guards have no bearing on a revision.
        protect: _,
        drift: _,
        ignore_drift: _,
        ignore_health: _,
        recreate: _,
        schema_validation: _,
    } = options;
    let timeout = json!({"secs": timeout.as_secs(), "nanos": timeout.subsec_nanos()});
    let on_failure = match on_failure {
        OnFailure::Rollback => "rollback",
        OnFailure::Keep => "keep",
    };
    let crds = match crds {
        CrdPolicy::Upgrade => "upgrade",
        CrdPolicy::Create => "create",
        CrdPolicy::Skip => "skip",
    };
    vec![
        ("wait", json!(wait)),
        ("timeout", timeout),
        ("waitFor", wait_for.iter().map(of_wait_for).collect()),
        ("onFailure", json!(on_failure)),
        ("crds", json!(crds)),
        ("chartHooks", json!(chart_hooks)),
        ("test", json!(test)),
        ("serverSide", json!(server_side)),
        ("historyMax", json!(history_max)),
        ("force", json!(force)),
    ]
}

fn of_wait_for(wait_for: &WaitFor) -> Value {
    let WaitFor {
        kind,
        name,
        namespace,
        condition,
        path,
        value,
    } = wait_for;
    let mut fields =
        json!({"kind": kind, "name": name, "namespace": namespace, "condition": condition});
    if path.is_some() {
        fields["field"] = json!([path, value]);
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_and_guards_are_left_out() {
        let options = Options {
            protect: true,
            force: true,
            ..Options::default()
        };
        assert_eq!(options.fingerprint(), json!({"force": true}));
    }
}
