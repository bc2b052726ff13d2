//! The layers that make one addon's values, in order.

use serde_json::{Value, json};

use super::input::Content;
use super::key_path::Segment;
use super::patch::ValuesOperation;
use super::tree::Tree;
use super::{Assignment, Input, KeyPath, Merged};
use crate::error::Diagnostic;
use crate::redact::Secrets;
use crate::template::Scope;
use crate::yaml::{self, Duplicates, Node, SecretScalar};

/// An addon's values, with templates already run. Add the weakest first.
///
/// The default shares its secrets with nothing, so it is only for values that hold none.
#[derive(Debug, Clone, Default)]
pub struct Layers {
    pub(super) layers: Vec<Layer>,
    secrets: Secrets,
}

#[derive(Debug, Clone)]
pub(super) enum Layer {
    Merge(Node),
    Set(Assignment),
    Patch(Vec<ValuesOperation>),
}

impl Layers {
    /// No layers yet. What secret sources add joins `secrets`, which the result is hidden with.
    pub fn new(secrets: &Secrets) -> Self {
        let (layers, secrets) = (Vec::new(), secrets.clone());
        Self { layers, secrets }
    }

    /// Adds an item of `valuesFrom`.
    pub fn add_input(&mut self, scope: &Scope, input: &Input) -> Result<(), Diagnostic> {
        match input.content()? {
            Content::Templates(maps) => maps
                .iter()
                .try_for_each(|map| self.merge(scope.render(map)?)),
            Content::Data(maps) => maps.iter().try_for_each(|map| {
                self.note_secrets(map);
                self.merge(map.clone())
            }),
            Content::Text(assignment) => {
                self.note_secrets(&assignment.value);
                self.set(&assignment);
                Ok(())
            }
        }
    }

    /// Adds `values` as it stands in the file: a map, or a string that holds one.
    pub fn add_values(&mut self, scope: &Scope, values: &Node) -> Result<(), Diagnostic> {
        if values.as_str().is_none() {
            return self.merge(scope.render(values)?);
        }
        let documents = yaml::load_embedded(values, Duplicates::Error)?;
        documents
            .iter()
            .try_for_each(|document| self.merge(scope.render(document)?))
    }

    /// Adds `templatedValues` as it stands in the file.
    pub fn add_templated(&mut self, scope: &Scope, text: &Node) -> Result<(), Diagnostic> {
        let mut documents = scope.render_documents(text)?.into_iter();
        documents.try_for_each(|document| self.merge(document))
    }

    /// Adds the `valuesPatch` list as it stands in the file.
    pub fn add_patch(&mut self, scope: &Scope, operations: &Node) -> Result<(), Diagnostic> {
        let operations: Vec<Node> = yaml::from_node(&scope.render(operations)?)?;
        if !operations.is_empty() {
            let operations = operations
                .iter()
                .map(ValuesOperation::read)
                .collect::<Result<_, _>>()?;
            self.layers.push(Layer::Patch(operations));
        }
        Ok(())
    }

    /// Adds `set` as it stands in the file.
    pub fn add_set(&mut self, scope: &Scope, set: &Node) -> Result<(), Diagnostic> {
        for (path, value) in yaml::from_node::<indexmap::IndexMap<String, Node>>(set)? {
            let text = value
                .text()
                .ok_or_else(|| value.mismatch("a string or a number"))?;
            let Assignment { path, value } = Assignment::new(&path, text, &value.span)?;
            let value = scope.render(&value)?;
            self.set(&Assignment { path, value });
        }
        Ok(())
    }

    /// The whole numbers that were set one by one, as arguments for Helm's `--set`. From a file, Helm reads every
    /// number as a float, and prints a large one with an exponent. A secret must not stand among its arguments.
    pub fn whole_numbers(&self) -> Vec<(KeyPath, i64)> {
        let mut numbers = Vec::new();
        for layer in &self.layers {
            let Layer::Set(Assignment { path, value }) = layer else {
                continue;
            };
            let item = |(at, item)| (KeyPath([&path.0[..], &[Segment::Index(at)]].concat()), item);
            for (path, node) in value
                .items()
                .iter()
                .enumerate()
                .map(item)
                .chain([(path.clone(), value)])
            {
                numbers.extend(
                    node.to_value()
                        .as_i64()
                        .filter(|_| !node.span.is_secret())
                        .map(|it| (path, it)),
                );
            }
        }
        numbers
    }

    /// Adds a `--set`.
    pub fn set(&mut self, Assignment { path, value }: &Assignment) {
        // As a float, which is all that a secret number can be, it would be printed with an exponent.
        let exact = |node: &Node| match node.to_value().as_i64() {
            Some(number) if node.span.is_secret() && number.unsigned_abs() >= 1_000_000 => {
                Node::string(&number.to_string(), &node.span)
            }
            _ => node.clone(),
        };
        let value = match value.is_list() {
            true => Node::list(value.items().iter().map(exact), &value.span),
            false => exact(value),
        };
        self.layers.push(Layer::Set(Assignment {
            path: path.clone(),
            value,
        }));
    }

    /// Adds a map in which no template is to run.
    pub fn merge(&mut self, values: Node) -> Result<(), Diagnostic> {
        if values.is_map() {
            self.layers.push(Layer::Merge(values));
        } else if !values.is_null() {
            return Err(values
                .mismatch("a map of values")
                .hint("to read values from a file, write `valuesFrom: [{file: PATH}]`"));
        }
        Ok(())
    }

    /// Whether [`Self::finish`] needs the chart's defaults, which is so if there is a patch.
    pub fn needs_defaults(&self) -> bool {
        self.layers.iter().any(Layer::is_patch)
    }

    /// The secret scalars of every layer, overridden or not.
    pub fn secrets(&self) -> Vec<SecretScalar> {
        let of = |layer: &Layer| match layer {
            Layer::Merge(values) => values.secrets([]),
            Layer::Set(Assignment { path, value }) => value.secrets([path.to_string().as_str()]),
            Layer::Patch(operations) => operations
                .iter()
                .flat_map(ValuesOperation::secrets)
                .collect(),
        };
        self.layers.iter().flat_map(of).collect()
    }

    /// The values for Helm. Without the chart's defaults, a patch sees only the layers before it.
    pub fn finish(&self, chart_defaults: Option<&Value>) -> Result<Merged, Diagnostic> {
        let none = json!({});
        let defaults = chart_defaults
            .filter(|defaults| defaults.is_object())
            .unwrap_or(&none);
        let mut tree = Tree::empty_map(None);
        self.layers
            .iter()
            .try_for_each(|layer| layer.apply(&mut tree, defaults))?;
        Ok(Merged::of(tree, &self.secrets))
    }

    fn note_secrets(&self, node: &Node) {
        if node.span.is_secret() {
            self.secrets.add_value(&node.to_value());
        }
    }
}

impl Layer {
    pub fn is_patch(&self) -> bool {
        matches!(self, Self::Patch(_))
    }

    pub fn apply(&self, tree: &mut Tree, defaults: &Value) -> Result<(), Diagnostic> {
        match self {
            Self::Merge(values) => tree.merge(Tree::of(values)),
            Self::Set(Assignment { path, value }) => tree.set(&path.0, value),
            Self::Patch(operations) => {
                tree.underlay(defaults);
                operations
                    .iter()
                    .try_for_each(|operation| operation.apply(tree))?;
                tree.subtract(Some(defaults));
            }
        }
        Ok(())
    }
}
