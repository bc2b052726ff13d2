//! What the label `bctl.io/values` is a digest of.
//!
//! Releases hold that digest, so the words here stay as they are, whatever the types are called.

use serde_json::{Value, json};

use super::layers::Step;
use super::patch::{Action, Operation};
use super::tree::Tree;
use super::{Assignment, Layers};

impl Layers {
    /// What the layers mean, however they are written or split. It holds secrets.
    pub fn fingerprint(&self) -> Value {
        let mut tree = Tree::empty_map(None);
        let mut steps = self.steps.iter().peekable();
        while let Some(step) = steps.next_if(|step| !step.is_patch()) {
            // Only a patch can fail.
            let _ = step.apply(&mut tree, &Value::Null);
        }
        let mut meaning: Value = std::iter::once(tree.to_value())
            .chain(steps.map(of_step))
            .collect();
        meaning.sort_all_objects();
        meaning
    }
}

fn of_step(step: &Step) -> Value {
    match step {
        Step::Merge(values) => values.to_value(),
        Step::Set(Assignment { path, value }) => json!(["set", path.to_string(), value.to_value()]),
        Step::Patch(operations) => operations.iter().map(of_operation).collect(),
    }
}

fn of_operation(Operation { path, action }: &Operation) -> Value {
    let (op, operand) = match action {
        Action::Add(value) => ("add", value.to_value()),
        Action::Remove => ("remove", Value::Null),
        Action::Replace(value) => ("replace", value.to_value()),
        Action::Move(from) => ("move", json!(from.text.value)),
        Action::Copy(from) => ("copy", json!(from.text.value)),
        Action::Test(value) => ("test", value.to_value()),
    };
    json!([op, path.text.value, operand])
}
