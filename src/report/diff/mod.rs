//! One object's change as lines to read, with the noise folded away.

mod hunks;

use std::collections::BTreeSet;

pub use hunks::excerpt;
use serde_json::Value;

use super::sanitize::printable;
use super::style::{Phrase, Tone};
use crate::object::{Crd, differing};
use crate::plan::Change;

/// A CRD's schema is folded if showing it would take more lines than this.
const LONG_SCHEMA: usize = 40;
/// An object's diff is cut off after this many lines.
const LONG_OBJECT: usize = 200;

/// A line of it is cut to this many characters.
const LONG_LINE: usize = 200;
/// How many of a schema's added or dropped fields are named.
const NAMED_FIELDS: usize = 3;
/// Labels that carry a version, even one that is not the chart's own.
const VERSION_LABELS: [&str; 2] = ["helm.sh/chart", "app.kubernetes.io/version"];

/// What folding needs to know of the addon.
#[derive(Debug, Clone, Copy)]
pub struct Folding<'a> {
    /// The chart's, old and new.
    pub versions: Option<(&'a str, &'a str)>,
    /// What a new addon creates is only counted.
    pub is_new: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Diff {
    pub lines: Vec<Phrase>,
    /// A few words in place of any lines.
    pub gist: Option<String>,
    /// The version labels that `lines` leaves out, as `key: old → new`.
    pub labels: Vec<String>,
}

impl Diff {
    /// Without `folding` it shows all.
    pub fn of(change: &Change, folding: Option<Folding<'_>>) -> Self {
        let (Some(folding), Some(after)) = (folding, change.after.as_deref()) else {
            // Folded, an object that goes is only named.
            let whole = || {
                hunks::between(
                    change.before.as_deref(),
                    change.after.as_deref(),
                    usize::MAX,
                )
            };
            return Self {
                lines: folding.map_or_else(whole, |_| Vec::new()),
                ..Self::default()
            };
        };
        let mut before = change.before.as_deref().cloned();
        let labels = Vec::from_iter(before.iter_mut().flat_map(|it| folding.labels(it, after)));
        let (lines, gist) = match (before.as_ref(), Crd::is(&change.id)) {
            (None, _) if folding.is_new => (Vec::new(), None),
            (Some(before), _) if before == after && labels.is_empty() => (
                vec![Tone::Changed.of("! the change lies in what is hidden")],
                None,
            ),
            (Some(before), _) if before == after => (Vec::new(), None),
            (None, true) => (Vec::new(), Some(served(after))),
            (Some(before), true) if !drops_anything(Crd(before), Crd(after)) => {
                (Vec::new(), Some(crd_gist(before, after)))
            }
            (Some(before), true) => (cut(crd_lines(before, after)), None),
            (before, false) => (cut(between(before, after)), None),
        };
        Self {
            lines,
            gist,
            labels,
        }
    }
}

fn between(before: Option<&Value>, after: &Value) -> Vec<Phrase> {
    hunks::between(before, Some(after), LONG_LINE)
}

impl Folding<'_> {
    /// Brings the version labels of `before` up to date, and says which those were. A pod
    /// template's labels are left to be seen, because changing them restarts the pods.
    fn labels(self, before: &mut Value, after: &Value) -> Vec<String> {
        let labels = before.pointer_mut("/metadata/labels");
        let mut folded = Vec::new();
        for (key, value) in labels.and_then(Value::as_object_mut).into_iter().flatten() {
            let successor = &after["metadata"]["labels"][key];
            if let (Some(old), Some(new)) = (value.as_str(), successor.as_str())
                && old != new
                && (VERSION_LABELS.contains(&key.as_str()) || self.is_bump(old, new))
            {
                folded.push(printable(&format!("{key}: {old} → {new}")));
                *value = successor.clone();
            }
        }
        folded
    }

    fn is_bump(self, old: &str, new: &str) -> bool {
        let as_label = |version: &str| version.replace('+', "_");
        self.versions
            .is_some_and(|(from, to)| old.replace(&as_label(from), &as_label(to)) == new)
    }
}

fn cut(mut lines: Vec<Phrase>) -> Vec<Phrase> {
    if lines.len() > LONG_OBJECT {
        let more = lines.split_off(LONG_OBJECT).len();
        lines.push(Tone::Faint.of(format!("  … {more} more lines (-v shows them)")));
    }
    lines
}

fn drops_anything(old: Crd<'_>, new: Crd<'_>) -> bool {
    !new.covers(old)
        || !old.fields_not_in(new).is_empty()
        || old.served().any(|it| new.served().all(|other| other != it))
}

fn crd_gist(before: &Value, after: &Value) -> String {
    let ((old_outline, old_schemas), (outline, schemas)) =
        (split_schemas(before), split_schemas(after));
    let added = list("adds", &Crd(after).fields_not_in(Crd(before)));
    let schema =
        added.or_else(|| (old_schemas != schemas).then(|| "descriptions or rules".to_owned()));
    let others = differing(&old_outline, &outline).into_iter().map(|it| {
        Vec::from_iter(it.tokens().take(2).map(|it| it.decoded().into_owned())).join(".")
    });
    printable(&Vec::from_iter(schema.into_iter().chain(BTreeSet::from_iter(others))).join("; "))
}

fn crd_lines(before: &Value, after: &Value) -> Vec<Phrase> {
    let ((old_outline, old_schemas), (outline, schemas)) =
        (split_schemas(before), split_schemas(after));
    let mut lines = between(Some(&old_outline), &outline);
    if old_schemas == schemas {
        return lines;
    }
    let whole = between(Some(before), after);
    if whole.len() <= LONG_SCHEMA {
        return whole;
    }
    let (old, new) = (Crd(before), Crd(after));
    let (added, dropped) = (new.fields_not_in(old), old.fields_not_in(new));
    let fields = [list("adds", &added), list("drops", &dropped)];
    let fields = match Vec::from_iter(fields.into_iter().flatten()).join("; ") {
        none if none.is_empty() => "no field is added or dropped".to_owned(),
        some => some,
    };
    let summary = format!("! the schema changes: {fields} (-v shows all)");
    lines.push(Tone::Changed.of(printable(&summary)));
    lines
}

fn split_schemas(crd: &Value) -> (Value, Vec<Value>) {
    let mut outline = crd.clone();
    let versions = outline.pointer_mut("/spec/versions");
    let versions = versions.and_then(Value::as_array_mut).into_iter().flatten();
    let schemas =
        Vec::from_iter(versions.filter_map(|it| it.as_object_mut()?.shift_remove("schema")));
    (outline, schemas)
}

fn served(crd: &Value) -> String {
    let kinds = Crd(crd)
        .served()
        .map(|it| format!("{} in {}", it.kind, it.api_version));
    printable(&format!("serves {}", Vec::from_iter(kinds).join(", ")))
}

fn list(verb: &str, fields: &BTreeSet<String>) -> Option<String> {
    let named = Vec::from_iter(fields.iter().take(NAMED_FIELDS).cloned()).join(", ");
    match fields.len() {
        0 => None,
        1..=NAMED_FIELDS => Some(format!("{verb} {named}")),
        count => Some(format!("{verb} {named} and {} more", count - NAMED_FIELDS)),
    }
}

#[cfg(test)]
mod tests {

    use serde_json::json;

    use super::*;
    use crate::object::{ObjectId, Role};
    use crate::plan::Effect;

    const FOLDED: Option<Folding<'_>> = Some(Folding {
        versions: Some(("1.0.0+a", "1.1.0+a")),
        is_new: false,
    });

    fn diff(before: Option<Value>, after: Value, folding: Option<Folding<'_>>) -> Diff {
        let change = Change {
            id: ObjectId::of(&after).unwrap(),
            role: Role::Resource,
            effect: Effect::Updated,
            before: before.map(Into::into),
            after: Some(after.into()),
        };
        Diff::of(&change, folding)
    }

    fn changed(diff: &Diff) -> Vec<&str> {
        let lines = diff.lines.iter().map(|line| line.text.as_str());
        lines.filter(|it| it.starts_with(['+', '-', '!'])).collect()
    }

    fn crd(fields: std::ops::Range<u32>, scope: &str) -> Value {
        let fields = fields.map(|n| (format!("f{n:02}"), json!({"type": "string"})));
        let schema = json!({"openAPIV3Schema": {"properties": Value::Object(fields.collect())}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "ws.x"},
            "spec": {
                "group": "x", "names": {"kind": "W"}, "scope": scope,
                "versions": [{"name": "v1", "served": true, "schema": schema}],
            },
        })
    }

    #[test]
    fn only_labels_that_carry_the_version_fold() {
        let object = |chart, tier| {
            let labels = json!({"chart": chart, "tier": tier});
            json!({"kind": "Service", "metadata": {"name": "s", "labels": labels}})
        };
        let (old, new) = (object("web-1.0.0_a", "a"), object("web-1.1.0_a", "b"));
        let folded = diff(Some(old.clone()), new.clone(), FOLDED);
        assert_eq!(folded.labels, ["chart: web-1.0.0_a → web-1.1.0_a"]);
        assert_eq!(changed(&folded), ["-     tier: a", "+     tier: b"]);
        assert_eq!(changed(&diff(Some(old), new, None)).len(), 4);
    }

    #[test]
    fn a_long_schema_folds_and_the_rest_of_the_crd_shows() {
        let folded = diff(Some(crd(0..2, "Cluster")), crd(1..40, "Namespaced"), FOLDED);
        let lines = changed(&folded);
        assert_eq!(lines[..2], ["-   scope: Cluster", "+   scope: Namespaced"]);
        assert!(lines[2].contains("adds v1.f02, v1.f03"), "{lines:?}");
        assert!(lines[2].contains("and 35 more; drops v1.f00"), "{lines:?}");
        let new = diff(None, crd(0..40, "Cluster"), FOLDED);
        assert_eq!(new.gist.unwrap(), "serves W in x/v1");
    }

    #[test]
    fn a_small_drop_from_a_long_schema_shows() {
        let small = diff(Some(crd(0..81, "Cluster")), crd(0..80, "Cluster"), FOLDED);
        assert_eq!(changed(&small).len(), 2);
    }
}
