//! Values that no template seems to read, and the change to them by which a rendering proves it.

use serde_json::Value;

use super::PreparedChart;
use super::dummy::disguise;
use crate::error::Span;

/// The values below one key that no template names.
#[derive(Debug, Clone)]
pub struct Unnamed {
    pub keys: Vec<String>,
    /// Each value's keys, and where it was set.
    pub values: Vec<(Vec<String>, Span)>,
}

impl Unnamed {
    pub(super) fn all_in(chart: &PreparedChart) -> Vec<Self> {
        let leaves = chart.values.leaves();
        let paths = (!leaves.is_empty()).then(|| chart.chart.value_paths(&chart.values_json));
        let mut all = indexmap::IndexMap::<_, Vec<_>>::new();
        for (keys, span) in leaves {
            if let Some(depth) = paths.as_ref().and_then(|it| it.unread_depth(&keys)) {
                all.entry(keys[..depth].to_vec())
                    .or_default()
                    .push((keys, span));
            }
        }
        all.into_iter()
            .map(|(keys, values)| Self { keys, values })
            .collect()
    }
}

/// The values as JSON, with another value for each that is below these keys.
pub(super) fn perturbed(values: &Value, places: &[Vec<String>]) -> String {
    fn perturb(value: &mut Value) {
        match value {
            Value::Bool(flag) => *flag = !*flag,
            Value::Array(items) if items.is_empty() => items.push("x".into()),
            Value::Array(items) => items.iter_mut().for_each(perturb),
            Value::Object(fields) => fields.values_mut().for_each(perturb),
            Value::String(text) if text.is_empty() => text.push('x'),
            _ => disguise(value, &mut Vec::new()),
        }
    }
    let mut values = values.clone();
    for keys in places {
        keys.iter()
            .try_fold(&mut values, |at, key| at.get_mut(key))
            .into_iter()
            .for_each(perturb);
    }
    crate::yaml::to_helm_json(&values)
}
