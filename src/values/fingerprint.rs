//! What the label `bctl.io/values` is a digest of.
//!
//! Releases hold that digest, so the words here stay as they are, whatever the types are called.

use serde_json::{Value, json};

use super::layers::Layer;
use super::patch::{ValuesAction, ValuesOperation};
use super::tree::Tree;
use super::{Assignment, Layers};

impl Layers {
    /// What the layers mean, however they are written or split. It holds secrets.
    pub fn fingerprint(&self) -> Value {
        let mut tree = Tree::empty_map(None);
        let mut layers = self.layers.iter().peekable();
        while let Some(layer) = layers.next_if(|layer| !layer.is_patch()) {
            // Only a patch can fail.
            let _ = layer.apply(&mut tree, &Value::Null);
        }
        let mut meaning: Value = std::iter::once(tree.to_value())
            .chain(layers.map(of_layer))
            .collect();
        // From a million up, a chart prints an integer otherwise than a float.
        let large = self
            .whole_numbers()
            .into_iter()
            .filter(|(_, it)| it.unsigned_abs() >= 1_000_000);
        if let Some(parts) = meaning.as_array_mut() {
            parts.extend(large.map(|(path, _)| json!(["whole", path.to_string()])));
        }
        meaning.sort_all_objects();
        meaning
    }
}

fn of_layer(layer: &Layer) -> Value {
    match layer {
        Layer::Merge(values) => values.to_value(),
        Layer::Set(Assignment { path, value }) => {
            json!(["set", path.to_string(), value.to_value()])
        }
        Layer::Patch(operations) => operations.iter().map(of_operation).collect(),
    }
}

fn of_operation(ValuesOperation { path, action }: &ValuesOperation) -> Value {
    let (op, operand) = match action {
        ValuesAction::Add(value) => ("add", value.to_value()),
        ValuesAction::Remove => ("remove", Value::Null),
        ValuesAction::Replace(value) => ("replace", value.to_value()),
        ValuesAction::Move(from) => ("move", json!(from.text.value)),
        ValuesAction::Copy(from) => ("copy", json!(from.text.value)),
        ValuesAction::Test(value) => ("test", value.to_value()),
    };
    json!([op, path.text.value, operand])
}
