//! The values that Helm gets, and where each was set.

use serde_json::Value;

use super::KeyPath;
use super::key_path::Segment;
use super::tree::{Shape, Tree};
use crate::error::{Diagnostic, Span, nearest};
use crate::redact::{HIDDEN, Secrets};

#[derive(Debug, Clone)]
pub struct Merged {
    /// The map to give to Helm. A null in it deletes one of the chart's defaults.
    pub value: Value,
    /// JSON pointers to the secret scalars in `value`.
    pub secret_paths: Vec<String>,
    tree: Tree,
    secrets: Secrets,
}

#[derive(Debug, Clone)]
pub struct Origin {
    pub value: Value,
    /// The same, with its secrets hidden.
    pub hidden: Value,
    /// Where it was set, or `None` for a default of the chart.
    pub span: Option<Span>,
}

/// How one scalar, or one empty list or map, came to be.
#[derive(Debug, Clone)]
pub struct Setting {
    pub path: KeyPath,
    pub origin: Origin,
    /// What stood there before, latest first.
    pub overrode: Vec<Origin>,
}

impl Merged {
    pub(super) fn of(tree: Tree, secrets: &Secrets) -> Self {
        let mut secret_paths = Vec::new();
        walk(&tree, &mut KeyPath::default(), &mut |path, tree| {
            if tree.is_secret() {
                secret_paths.push(path.pointer().to_string());
            }
        });
        Self {
            value: tree.to_value(),
            secret_paths,
            tree,
            secrets: secrets.clone(),
        }
    }

    /// The values with each secret hidden, however short it is.
    pub fn hidden(&self) -> Value {
        self.origin(&self.tree).hidden
    }

    /// Each scalar, and each list or map that is empty or took the place of something else.
    pub fn settings(&self, chart_defaults: Option<&Value>) -> Vec<Setting> {
        let mut settings = Vec::new();
        walk(&self.tree, &mut KeyPath::default(), &mut |path, tree| {
            // Helm merges maps with the defaults, but takes a list whole.
            let in_list = path
                .0
                .iter()
                .any(|segment| matches!(segment, Segment::Index(_)));
            let default = chart_defaults
                .filter(|_| !in_list)
                .and_then(|defaults| defaults.pointer(path.pointer().as_str()))
                .filter(|default| !(default.is_object() && matches!(tree.shape, Shape::Map(_))))
                .map(Tree::of_defaults);
            let earlier = tree.overrode.iter().rev().chain(&default);
            let overrode: Vec<_> = earlier.map(|tree| self.origin(tree)).collect();
            let is_leaf = match &tree.shape {
                Shape::List(items) => items.is_empty(),
                Shape::Map(entries) => entries.is_empty(),
                _ => true,
            };
            if !path.0.is_empty() && (is_leaf || (tree.span.is_some() && !overrode.is_empty())) {
                settings.push(Setting {
                    path: path.clone(),
                    origin: self.origin(tree),
                    overrode,
                });
            }
        });
        settings
    }

    /// The scalars and lists that the user set, by their keys, each with the place of its last key.
    pub fn leaves(&self) -> Vec<(Vec<String>, Span)> {
        let mut leaves = Vec::new();
        walk(&self.tree, &mut KeyPath::default(), &mut |path, tree| {
            let keys = path.0.iter().map(|it| {
                if let Segment::Key(key) = it {
                    Some(key.clone())
                } else {
                    None
                }
            });
            if !matches!(
                tree.shape,
                Shape::Map(_) | Shape::Removed | Shape::Scalar(Value::Null)
            ) {
                leaves.extend(
                    Option::from_iter(keys).zip(tree.key_span.clone().or(tree.span.clone())),
                );
            }
        });
        leaves
    }

    /// Warnings for keys that the chart does not have, and that are a likely typo for one it has.
    /// `is_known` says whether the chart uses a word at all, as charts do with keys that have no default.
    pub fn likely_typos(
        &self,
        chart_defaults: &Value,
        is_known: impl Fn(&str) -> bool,
    ) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        walk(&self.tree, &mut KeyPath::default(), &mut |path, tree| {
            let (Some((Segment::Key(key), parents)), Some(span)) =
                (path.0.split_last(), &tree.key_span)
            else {
                return;
            };
            let siblings = chart_defaults.pointer(KeyPath(parents.to_vec()).pointer().as_str());
            if let Some(siblings) = siblings.and_then(Value::as_object)
                && !siblings.contains_key(key)
                && let Some(near) = nearest(key, siblings.keys().map(String::as_str))
                && !is_known(key)
            {
                let warning = Diagnostic::new(format!("the chart has no value `{path}`"));
                warnings.push(warning.at(span).label(format!("did you mean `{near}`?")));
            }
        });
        warnings
    }

    fn origin(&self, tree: &Tree) -> Origin {
        let mut hidden = tree.to_value_with(&|leaf, scalar| match leaf.is_secret() {
            true => HIDDEN.into(),
            false => scalar.clone(),
        });
        self.secrets.hide(&mut hidden);
        Origin {
            value: tree.to_value(),
            hidden,
            span: tree.span.clone(),
        }
    }
}

/// Visits each part of a tree, parents first.
fn walk(tree: &Tree, path: &mut KeyPath, visit: &mut impl FnMut(&KeyPath, &Tree)) {
    visit(path, tree);
    let mut descend = |segment, child| {
        path.0.push(segment);
        walk(child, path, visit);
        path.0.pop();
    };
    match &tree.shape {
        Shape::List(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| descend(Segment::Index(index), item)),
        Shape::Map(entries) => entries
            .iter()
            .for_each(|(key, value)| descend(Segment::Key(key.clone()), value)),
        _ => {}
    }
}
