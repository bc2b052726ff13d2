//! `valuesPatch`: RFC 6902 on a tree of values, with `[name=x]` to pick a list item.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::tree::{Shape, Tree};
use crate::error::{Diagnostic, Span};
use crate::object::key_of;
use crate::patch::spec::Op;
use crate::yaml::{self, MAX_DEPTH, Node, Spanned};

/// How many keys and values one `copy` or `move` may take.
const MAX_COPIED: usize = 10_000;

/// One operation of `valuesPatch`, as in RFC 6902.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PatchOperation {
    /// What to do.
    op: Op,
    /// A JSON pointer, in which a segment `[name=x]` picks a list item by one of its keys.
    path: Spanned<String>,
    /// The place to take from, for `move` and `copy`.
    from: Option<Spanned<String>>,
    /// The value, for `add`, `replace` and `test`.
    #[serde(default, deserialize_with = "even_null")]
    value: Option<Node>,
}

fn even_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Node>, D::Error> {
    Node::deserialize(deserializer).map(Some)
}

#[derive(Debug, Clone)]
pub(super) struct ValuesOperation {
    pub path: ValuesPointer,
    pub action: ValuesAction,
}

#[derive(Debug, Clone)]
pub(super) enum ValuesAction {
    Add(Node),
    Remove,
    Replace(Node),
    Move(ValuesPointer),
    Copy(ValuesPointer),
    Test(Node),
}

impl ValuesOperation {
    pub fn read(node: &Node) -> Result<Self, Diagnostic> {
        let PatchOperation {
            op,
            path,
            from,
            value,
        } = yaml::from_node(node)?;
        let lacks =
            |field| Diagnostic::new(format!("this operation needs `{field}`")).at(&node.span);
        let value = || value.ok_or_else(|| lacks("value"));
        let from = || ValuesPointer::parse(from.ok_or_else(|| lacks("from"))?);
        let action = match op {
            Op::Add => ValuesAction::Add(value()?),
            Op::Remove => ValuesAction::Remove,
            Op::Replace => ValuesAction::Replace(value()?),
            Op::Move => ValuesAction::Move(from()?),
            Op::Copy => ValuesAction::Copy(from()?),
            Op::Test => ValuesAction::Test(value()?),
        };
        Ok(Self {
            path: ValuesPointer::parse(path)?,
            action,
        })
    }

    pub fn secrets(&self) -> Vec<yaml::SecretScalar> {
        match &self.action {
            ValuesAction::Add(value) | ValuesAction::Replace(value) => {
                value.secrets([self.path.text.as_str()])
            }
            _ => Vec::new(),
        }
    }

    pub fn apply(&self, root: &mut Tree) -> Result<(), Diagnostic> {
        let path = &self.path;
        let span = &path.text.span;
        match &self.action {
            ValuesAction::Add(value) => path.add(root, Tree::of(value)),
            ValuesAction::Remove => path.remove(root),
            ValuesAction::Replace(value) => path.find(root).map(|old| old.replace(Tree::of(value))),
            ValuesAction::Move(from) | ValuesAction::Copy(from) => {
                let mut allowance = MAX_COPIED;
                let copy = copy_at(from.find(root)?, span, path.segments.len(), &mut allowance);
                let copy =
                    copy.ok_or_else(|| path.fault("the value is too large or too deeply nested"))?;
                if matches!(self.action, ValuesAction::Move(_)) {
                    from.remove(root)?;
                }
                path.add(root, copy)
            }
            ValuesAction::Test(value) if path.find(root)?.to_value() == value.to_value() => Ok(()),
            ValuesAction::Test(_) => Err(path.fault("the test failed: it holds another value")),
        }
    }
}

/// A copy of a tree that counts as set at `span`, and is as secret as the original.
fn copy_at(tree: &Tree, span: &Span, depth: usize, allowance: &mut usize) -> Option<Tree> {
    *allowance = allowance.checked_sub(1).filter(|_| depth <= MAX_DEPTH)?;
    let mut child = |child| copy_at(child, span, depth + 1, allowance);
    let shape = match &tree.shape {
        Shape::List(items) => Shape::List(items.iter().map(child).collect::<Option<_>>()?),
        Shape::Map(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| Some((key.clone(), child(value)?)));
            Shape::Map(entries.collect::<Option<_>>()?)
        }
        leaf => leaf.clone(),
    };
    Some(Tree::new(shape, Some(&span.with_secrecy(tree.is_secret()))))
}

#[derive(Debug, Clone)]
pub(super) struct ValuesPointer {
    pub text: Spanned<String>,
    /// There is at least one.
    segments: Vec<String>,
}

impl ValuesPointer {
    fn parse(text: Spanned<String>) -> Result<Self, Diagnostic> {
        let rest = text.strip_prefix('/');
        let Some(rest) = rest.filter(|it| it.matches('/').count() < MAX_DEPTH) else {
            let message = format!("`{}` is not a JSON pointer to a value", text.value);
            let hint = "write it like `/ingress/hosts/0`, with `~1` for a slash inside a key";
            return Err(Diagnostic::new(message).at(&text.span).hint(hint));
        };
        Ok(Self {
            segments: rest.split('/').map(key_of).collect(),
            text,
        })
    }

    fn fault(&self, reason: impl std::fmt::Display) -> Diagnostic {
        let path = &self.text.value;
        Diagnostic::new(format!("valuesPatch cannot use `{path}`: {reason}")).at(&self.text.span)
    }

    fn find<'t>(&self, root: &'t mut Tree) -> Result<&'t mut Tree, Diagnostic> {
        let (parent, last) = self.parent(root)?;
        self.child(parent, last)
    }

    fn parent<'t>(&self, root: &'t mut Tree) -> Result<(&'t mut Tree, &str), Diagnostic> {
        let (parents, last) = self.segments.split_at(self.segments.len() - 1);
        let parent = parents
            .iter()
            .try_fold(root, |tree, segment| self.child(tree, segment))?;
        Ok((parent, &last[0]))
    }

    fn child<'t>(&self, tree: &'t mut Tree, segment: &str) -> Result<&'t mut Tree, Diagnostic> {
        match &mut tree.shape {
            Shape::List(items) => {
                let index = self.index(items, segment)?;
                Ok(&mut items[index])
            }
            Shape::Map(entries) => match entries.get_full(segment) {
                Some((index, _, value)) if !value.is_removed() => Ok(&mut entries[index]),
                Some(_) => Err(self.fault(format!("`{segment}` was removed earlier"))),
                None if segment.contains('[') => Err(self
                    .fault(format!("there is no key `{segment}`"))
                    .hint("a list item is a segment of its own, as in `/env/[name=TZ]/value`")),
                None => Err(self
                    .fault(format!("there is no key `{segment}`"))
                    .suggest(segment, entries.keys().map(String::as_str))
                    .hint("the values so far, with the chart's defaults, must have it; `add` makes only the last key")),
            },
            _ => Err(self.not_inside(segment)),
        }
    }

    fn not_inside(&self, segment: &str) -> Diagnostic {
        self.fault(format!(
            "the value before `{segment}` is not a list or a map"
        ))
    }

    /// The position of an item that exists.
    fn index(&self, items: &[Tree], segment: &str) -> Result<usize, Diagnostic> {
        let selector = segment
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']')?.split_once('='));
        let Some((key, wanted)) = selector else {
            return segment
                .parse()
                .ok()
                .filter(|index| *index < items.len())
                .ok_or_else(|| {
                    self.fault(format!(
                        "the list of {} has no item `{segment}`",
                        items.len()
                    ))
                    .hint("an item is a position from 0, or `[name=x]`; `-` is the end, for `add`")
                });
        };
        let matches = |index: &usize| match &items[*index].shape {
            Shape::Map(entries) => match entries.get(key).map(|value| &value.shape) {
                Some(Shape::Scalar(Value::String(text))) => text == wanted,
                Some(Shape::Scalar(other)) => yaml::Scalar::plain(wanted).value() == *other,
                _ => false,
            },
            _ => false,
        };
        match (0..items.len()).filter(matches).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(self.fault(format!("no item has `{key}: {wanted}`"))),
            ref several => {
                Err(self.fault(format!("{} items have `{key}: {wanted}`", several.len())))
            }
        }
    }

    fn add(&self, root: &mut Tree, value: Tree) -> Result<(), Diagnostic> {
        let (parent, last) = self.parent(root)?;
        match &mut parent.shape {
            Shape::List(items) if last == "-" || last.parse() == Ok(items.len()) => {
                items.push(value)
            }
            Shape::List(items) => items.insert(self.index(items, last)?, value),
            Shape::Map(entries) => {
                let slot = entries
                    .entry(last.to_owned())
                    .or_insert(Tree::new(Shape::Removed, None));
                slot.replace(value);
                slot.key_span = Some(self.text.span.clone());
            }
            _ => return Err(self.not_inside(last)),
        }
        Ok(())
    }

    fn remove(&self, root: &mut Tree) -> Result<(), Diagnostic> {
        let (parent, last) = self.parent(root)?;
        let span = Some(&self.text.span);
        if let Shape::List(items) = &mut parent.shape {
            items.remove(self.index(items, last)?);
            parent.span = span.cloned();
        } else {
            self.child(parent, last)?
                .replace(Tree::new(Shape::Removed, span));
        }
        Ok(())
    }
}
