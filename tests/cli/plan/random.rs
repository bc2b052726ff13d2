//! Random edits to the blueprint and to the cluster. Apply does just what the plan said.
//!
//! `BCTL_TEST_SEED` and `BCTL_TEST_ROUNDS` choose another run, or a longer one.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::common::*;
use crate::support::*;

const ADDONS: [&str; 3] = ["a", "b", "c"];
const KINDS: [&str; 3] = ["ConfigMap", "Secret", "Widget.<id>.test"];

const OPTIONAL: &str = "
    {{- if .Values.widget }}
    apiVersion: <id>.test/v1
    kind: Widget
    metadata: {name: {{ .Release.Name }}}
    spec: {size: {{ .Values.widget }}, version: {{ .Chart.Version }}}
    {{- end }}
";

/// One addon in the blueprint.
#[derive(Clone, Debug, Default)]
struct Wish {
    is_absent: bool,
    is_disabled: bool,
    has_moved: bool,
    only_reports: bool,
    greeting: u8,
    widget: Option<u8>,
    patch: Option<u8>,
    version: u8,
}

impl Wish {
    fn edit(&mut self, rng: &mut Rng) {
        match rng.u8(..14) {
            0 => self.is_absent ^= true,
            1 => self.is_disabled ^= true,
            2 => self.has_moved ^= true,
            3 => self.only_reports ^= true,
            4 | 5 => (self.is_absent, self.is_disabled) = (false, false),
            6 | 7 => self.greeting = rng.u8(..3),
            8 | 9 => self.widget = rng.bool().then(|| rng.u8(..3)),
            10 | 11 => self.patch = rng.bool().then(|| rng.u8(..3)),
            _ => self.version = rng.u8(..2),
        }
    }

    fn namespace(&self) -> &str {
        if self.has_moved { "<ns>-2" } else { "<ns>" }
    }

    fn addon(&self, name: &str) -> Value {
        let add = |n| json!([{"op": "add", "path": "/data/patched", "value": format!("p{n}")}]);
        let patch = |n| json!({"kustomize": {"patches": [{"target": {"kind": "ConfigMap"}, "patch": add(n)}]}});
        json!({
            "name": name,
            "namespace": self.namespace(),
            "enabled": !self.is_disabled,
            "drift": if self.only_reports { "report" } else { "repair" },
            "postRenderers": Vec::from_iter(self.patch.map(patch)),
            "chart": {"path": format!("charts/v{}", self.version), "values": {
                "config": {"greeting": format!("g{}", self.greeting)},
                "widget": self.widget.map(|n| format!("w{n}")),
            }},
        })
    }

    /// Asserts that the cluster has what is wished for, whatever the plan said.
    fn assert_holds(&self, w: &World, name: &str) {
        let live = |kind: &str| w.get(&format!("{kind}/{}/{name}", self.namespace()));
        if self.is_absent || self.is_disabled {
            assert_eq!(w.history(self.namespace(), name), [""; 0], "{name}");
            assert!(KINDS.iter().all(|kind| live(kind).is_none()), "{name}");
        } else if !self.only_reports {
            let data = live("ConfigMap").unwrap()["data"].take();
            assert_eq!(data["greeting"], format!("g{}", self.greeting), "{name}");
            assert_eq!(
                data["patched"],
                json!(self.patch.map(|n| format!("p{n}"))),
                "{name}"
            );
            let size = live(KINDS[2]).unwrap_or_default()["spec"]["size"].take();
            assert_eq!(size, json!(self.widget.map(|n| format!("w{n}"))), "{name}");
            assert!(live("Secret").is_some(), "{name}");
        }
    }
}

/// Changes an addon behind bctl's back, and says how.
fn meddle(w: &World, rng: &mut Rng, name: &str) -> String {
    let namespace = ["<ns>", "<ns>-2"]
        .into_iter()
        .find(|it| !w.history(it, name).is_empty());
    let Some(namespace) = namespace else {
        return "nothing".into();
    };
    let object = format!("{}/{namespace}/{name}", rng.choice(KINDS).unwrap());
    let history = w.history(namespace, name);
    let helm = |command: String| {
        by_hand(w, &format!("{command} -n {namespace}"));
        command
    };
    match rng.u8(..10) {
        0 => helm(format!(
            "upgrade {name} charts/v{} --reuse-values",
            rng.u8(..2)
        )),
        1 => helm(format!(
            "upgrade {name} charts/v0 --set config.greeting=hand"
        )),
        2 => helm(format!(
            "rollback {name} {}",
            rng.choice(&history).unwrap().split(' ').next().unwrap()
        )),
        3 => {
            w.helm(&format!("uninstall {name} -n {namespace}"))
                .ok()
                .stdout
        }
        _ if !w.has(&object) => "nothing".into(),
        4 | 5 => {
            w.delete(&object);
            format!("delete {object}")
        }
        choice => {
            let patch = match object.split('/').next() {
                _ if choice == 6 => json!({"metadata": {"labels": {"added": "x"}}}),
                Some("ConfigMap") => json!({"data": {"greeting": rng.bool().then_some("edited")}}),
                Some("Secret") => json!({"data": {"password": "ZWRpdGVk"}}),
                _ => json!({"spec": {"size": "edited"}}),
            };
            w.patch(&object, patch.clone());
            format!("patch {object} {patch}")
        }
    }
}

/// The content of every object, and the last revision of every release, by `Kind/namespace/name`.
fn observe(w: &World) -> BTreeMap<String, Value> {
    let mut seen = BTreeMap::new();
    for namespace in ["<ns>", "<ns>-2"].map(|it| w.expand(it)) {
        for kind in KINDS {
            for object in w.list(kind, &namespace, "app.kubernetes.io/managed-by=Helm") {
                let (kind, name) = (
                    kind.split('.').next().unwrap(),
                    text(&object["metadata"]["name"]),
                );
                let content = json!({"uid": object["metadata"]["uid"], "data": object["data"], "spec": object["spec"]});
                seen.insert(format!("{kind}/{namespace}/{name}"), content);
            }
        }
        for name in ADDONS {
            let last = w.history(&namespace, name).pop();
            seen.extend(last.map(|last| (format!("release/{namespace}/{name}"), last.into())));
        }
    }
    seen
}

/// Asserts that all that the plan names has happened, and nothing else.
fn assert_as_planned(
    plan: &Value,
    before: &BTreeMap<String, Value>,
    after: &BTreeMap<String, Value>,
) {
    let key = |it: &Value| {
        ["kind", "namespace", "name"]
            .map(|key| it[key].as_str().unwrap_or(""))
            .join("/")
    };
    let mut named = Vec::new();
    for addon in items(&plan["addons"]) {
        let action = text(&addon["action"]);
        let is_release = |key: &&String| {
            key.starts_with("release/") && key.ends_with(&format!("/{}", text(&addon["name"])))
        };
        let own = format!(
            "release/{}/{}",
            text(&addon["namespace"]),
            text(&addon["name"])
        );
        let runs_helm = ["install", "upgrade", "move", "remove"].contains(&action);
        assert_eq!(before.get(&own) != after.get(&own), runs_helm, "{own}");
        named.extend(
            before
                .keys()
                .filter(is_release)
                .filter(|_| action == "move")
                .cloned()
                .chain([own]),
        );
        for change in items(&addon["changes"]).filter(|change| change["role"] == "object") {
            let live = after.get(&key(change));
            assert_eq!(live.is_none(), change["effect"] == "delete", "{change}");
            if let Some(live) = live.filter(|_| change["kind"] != "Secret") {
                for section in ["data", "spec"] {
                    let (old, new) = (&change["before"][section], &change["after"][section]);
                    let fields = [old, new]
                        .into_iter()
                        .filter_map(Value::as_object)
                        .flat_map(|it| it.keys());
                    for field in fields.filter(|field| old[field] != new[field]) {
                        assert_eq!(live[section][field], new[field], "{change}");
                    }
                }
            }
            named.push(key(change));
        }
        for drift in items(&addon["drift"]).map(key) {
            if action == "repair" {
                assert_ne!(before.get(&drift), after.get(&drift), "{drift}");
            }
            named.extend((action == "repair" || runs_helm).then_some(drift));
        }
    }
    for key in before
        .keys()
        .chain(after.keys())
        .filter(|key| !named.contains(key))
    {
        assert_eq!(
            before.get(key),
            after.get(key),
            "the plan does not name {key}"
        );
    }
}

on_both_helms!(apply_does_just_what_the_plan_said);
fn apply_does_just_what_the_plan_said(w: &World) {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let seed = setting("BCTL_TEST_SEED", 1) * 2 + u64::from(w.is_helm_4());
    let mut rng = Rng::with_seed(seed);
    w.apply(&widget_crd(&["size", "version"]).to_string());
    for version in 0..2 {
        w.config_chart(&format!("v{version}"))
            .describe(json!({"name": "app", "version": format!("1.0.{version}")}))
            .template("secret.yaml", RANDOM_SECRET)
            .template("widget.yaml", OPTIONAL);
    }
    let mut wishes = ADDONS.map(|name| {
        (
            name,
            Wish {
                widget: Some(0),
                ..Wish::default()
            },
        )
    });
    for round in 0..setting("BCTL_TEST_ROUNDS", 8) {
        for (name, wish) in &mut wishes {
            (0..rng.u8(..3)).for_each(|_| wish.edit(&mut rng));
            let meddling = Vec::from_iter((0..rng.u8(..3)).map(|_| meddle(w, &mut rng, name)));
            println!("round {round}: {name}: {wish:?} {meddling:?}");
        }
        let present = wishes.iter().filter(|(_, wish)| !wish.is_absent);
        w.addons(&Value::from_iter(present.map(|(name, wish)| wish.addon(name))).to_string());

        let before = observe(w);
        let plan = result(w, "plan");
        println!("{:?} {:?}", actions(&plan), drift(&plan));
        let applied = result(
            w,
            &format!("apply --yes --expect {}", text(&plan["planId"])),
        );
        assert_eq!(
            (actions(&applied), drift(&applied)),
            (actions(&plan), drift(&plan))
        );
        assert_as_planned(&plan, &before, &observe(w));
        wishes
            .iter()
            .for_each(|(name, wish)| wish.assert_holds(w, name));
        w.bctl("plan --detailed-exitcode").ok();
    }
}
