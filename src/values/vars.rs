//! The layers that `vars` is made of.

use std::sync::Arc;

use super::input::Content;
use super::key_path::Segment;
use super::template::Var;
use super::{Assignment, Input};
use crate::yaml::{Diagnostic, Node, Span};

/// Layers of vars. Later ones win, and maps merge deeply before any template runs.
#[derive(Debug, Clone, Default)]
pub struct Vars(Vec<Layer>);

#[derive(Debug, Clone)]
enum Layer {
    Templates(Node),
    Data(Node),
}

impl Vars {
    /// Adds a `vars` map, whose values may be computed from other vars.
    pub fn add(&mut self, vars: &Node) -> Result<(), Diagnostic> {
        if vars.is_map() {
            self.0.push(Layer::Templates(vars.clone()));
        } else if !vars.is_null() {
            return Err(vars.mismatch("a map of vars"));
        }
        Ok(())
    }

    /// Adds an item of `varsFrom`.
    pub fn add_input(&mut self, input: &Input) -> Result<(), Diagnostic> {
        match input.content()? {
            Content::Templates(maps) => self.0.extend(maps.iter().cloned().map(Layer::Templates)),
            Content::Data(maps) => self.0.extend(maps.iter().cloned().map(Layer::Data)),
            Content::Text(assignment) => self.set(&assignment)?,
        }
        Ok(())
    }

    /// Adds a `--var`.
    pub fn set(&mut self, Assignment { path, value }: &Assignment) -> Result<(), Diagnostic> {
        let span = &value.span;
        let nested = path
            .0
            .iter()
            .try_rfold(value.clone(), |inner, segment| match segment {
                Segment::Key(key) => Ok(Node::map([(Node::string(key, span), inner)], span)),
                Segment::Index(_) => {
                    Err(Diagnostic::new(format!("`{path}` is one item of a list"))
                        .at(span)
                        .hint("set the whole var instead, as in `{a,b}`"))
                }
            })?;
        self.0.push(Layer::Data(nested));
        Ok(())
    }

    pub(super) fn merged(self) -> Arc<Var> {
        let empty = Var::data(&Node::map([], &Span::default()), None);
        self.0.iter().fold(empty, |below, layer| {
            below.overlaid(match layer {
                Layer::Templates(node) => Var::templated(node, "vars"),
                Layer::Data(node) => Var::data(node, None),
            })
        })
    }
}
