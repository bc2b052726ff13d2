//! `vars`, `cluster` and `addon` as trees, whose templates are computed on demand.

use std::fmt;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use minijinja::{Error, ErrorKind};

use super::nodes::{as_key, scalar_text};
use super::run::{self, RenderVar, with_frame};
use super::syntax::has_braces;
use crate::error::{Diagnostic, Span};
use crate::yaml::{Kind, Node, Scalar};

#[derive(Clone)]
pub(super) enum Var {
    Public(Scalar),
    /// A secret, and the secrets that it was made from.
    Secret(Scalar, Arc<[Arc<str>]>),
    Template {
        name: Arc<str>,
        node: Node,
        /// With whether a review can only guess it.
        result: OnceLock<(Arc<Var>, bool)>,
    },
    List(Vec<Arc<Var>>),
    /// Keys and values by the key's text, so that `vars.y` is not `vars.true`.
    Map(IndexMap<String, MapEntry>),
    /// It would come from this source, which was not read. Using it is a fault.
    Unread(Arc<str>),
    /// For a var of this name in a review. It is a text, and has any key.
    StandIn(String),
}

/// The entry that answers for each key that its map lacks.
pub(super) const OTHERS: &str = "\0";

/// How the fault begins of using a var whose source was not read.
pub const UNREAD_VAR: &str = "this needs a variable from ";

pub(super) type MapEntry = (Arc<Var>, Arc<Var>);

impl Default for Var {
    fn default() -> Self {
        Self::Map(IndexMap::new())
    }
}

impl Var {
    /// A tree in which no template runs. Its secrets were made from `parts`, or stand alone.
    pub fn data(node: &Node, parts: Option<&Arc<[Arc<str>]>>) -> Arc<Self> {
        Arc::new(match &node.kind {
            Kind::Scalar(scalar) if node.span.is_secret() => {
                let itself = || Arc::from([scalar_text(scalar).into()]);
                Self::Secret(scalar.clone(), parts.map_or_else(itself, Arc::clone))
            }
            Kind::Scalar(scalar) => Self::Public(scalar.clone()),
            Kind::List(items) => {
                Self::List(items.iter().map(|item| Self::data(item, parts)).collect())
            }
            Kind::Map(_) => Self::map(node, |key, value| {
                // The keys of a secret source are not secret.
                let is_secret = key.span.is_secret() && parts.is_some();
                let key = key.at(key.span.with_secrecy(is_secret));
                (Self::data(&key, parts), Self::data(value, parts))
            }),
        })
    }

    /// A tree whose keys and strings may be templates. Messages call it `name`.
    pub fn templated(node: &Node, name: &str) -> Arc<Self> {
        Arc::new(match &node.kind {
            Kind::Scalar(_) if !has_braces(node) => return Self::data(node, None),
            Kind::Scalar(_) => Self::Template {
                name: name.into(),
                node: node.clone(),
                result: OnceLock::new(),
            },
            Kind::List(items) => {
                let item = |(index, item)| Self::templated(item, &format!("{name}[{index}]"));
                Self::List(items.iter().enumerate().map(item).collect())
            }
            Kind::Map(_) => Self::map(node, |key, value| {
                let name = format!("{name}.{:.64}", key.text().unwrap_or_default());
                (Self::templated(key, &name), Self::templated(value, &name))
            }),
        })
    }

    fn map(node: &Node, entry: impl Fn(&Node, &Node) -> MapEntry) -> Self {
        let name = |key: &Node| key.text().unwrap_or_default().to_owned();
        let named = |(key, value): &(Node, Node)| (name(key), entry(key, value));
        Self::Map(node.entries().iter().map(named).collect())
    }

    /// A map with no key of its own, and this for any other.
    pub fn open(others: Self) -> Arc<Self> {
        let others = Arc::new(others);
        Arc::new(Self::Map(
            [(OTHERS.to_owned(), (others.clone(), others))].into(),
        ))
    }

    /// The maps of `shape`, with none of its values.
    pub fn unread(shape: &serde_json::Value, source: &Arc<str>) -> Arc<Self> {
        let key = |key: &str| Self::data(&Node::string(key, &Span::default()), None);
        Arc::new(match shape.as_object() {
            Some(fields) => Self::Map(
                fields
                    .iter()
                    .map(|(name, it)| (name.clone(), (key(name), Self::unread(it, source))))
                    .collect(),
            ),
            None => Self::Unread(source.clone()),
        })
    }

    /// Maps merge, and all else replaces.
    pub fn overlaid(self: Arc<Self>, above: Arc<Self>) -> Arc<Self> {
        let (Self::Map(mut merged), Self::Map(entries)) = (Arc::unwrap_or_clone(self), &*above)
        else {
            return above;
        };
        for (name, (key, value)) in entries {
            let value = match merged.get(name) {
                Some((_, below)) => Arc::clone(below).overlaid(Arc::clone(value)),
                None => match merged.get(OTHERS) {
                    Some((_, others)) => {
                        Self::open(Self::clone(others)).overlaid(Arc::clone(value))
                    }
                    None => Arc::clone(value),
                },
            };
            merged.insert(name.clone(), (Arc::clone(key), value));
        }
        Arc::new(Self::Map(merged))
    }

    /// The names of a map's keys, as written.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries().map(|(name, _)| name.as_str())
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &MapEntry)> {
        let entries = match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        };
        entries
            .into_iter()
            .flatten()
            .filter(|(_, (key, _))| !matches!(**key, Self::StandIn(_)))
    }

    /// Calls `visit` with the var, and with each key, value and item in it.
    pub fn walk(self: &Arc<Self>, visit: &mut impl FnMut(&Arc<Self>)) {
        visit(self);
        if let Self::List(items) = &**self {
            items.iter().for_each(|item| item.walk(visit));
        }
        for (_, (key, value)) in self.entries() {
            key.walk(visit);
            value.walk(visit);
        }
    }

    /// A template's result, or else the var itself.
    pub fn computed(self: &Arc<Self>, render: &RenderVar) -> Result<Arc<Self>, Diagnostic> {
        let Self::Template { name, node, result } = &**self else {
            return Ok(Arc::clone(self));
        };
        if let Some((result, is_guessed)) = result.get() {
            is_guessed.then(run::note_guess);
            return Ok(Arc::clone(result));
        }
        let (rendered, is_guessed) = run::watching_guesses(|| render(name, node));
        let (rendered, parts) = rendered?;
        let computed = Self::data(&rendered, Some(&parts.into()));
        Ok(Arc::clone(&result.get_or_init(|| (computed, is_guessed)).0))
    }

    /// Like [`Self::computed`], for the template that is running, which a fault then stops.
    pub fn current(self: &Arc<Self>) -> Result<Arc<Self>, Error> {
        match &**self {
            Self::Secret(..) | Self::StandIn(_) => run::note_guess(),
            Self::Public(scalar) if scalar.text().starts_with(crate::confine::STAND_IN) => {
                run::note_guess()
            }
            _ => {}
        }
        if let Self::Unread(source) = &**self {
            return Err(run::raise(Diagnostic::new(format!("{UNREAD_VAR}{source}"))));
        } else if !matches!(**self, Self::Template { .. }) {
            return Ok(Arc::clone(self));
        }
        let render = with_frame(|frame| frame.fault.is_none().then(|| frame.render_var.clone()));
        let render = render.flatten().ok_or(ErrorKind::InvalidOperation)?;
        self.computed(&render).map_err(run::raise)
    }

    /// All of it as a node, in which each scalar is as secret as it was.
    pub fn to_node(self: &Arc<Self>, span: &Span, depth: usize) -> Result<Node, Error> {
        let var = self.current()?;
        let child = |child: &Arc<Self>| child.to_node(span, depth + 1);
        let node = match &*var {
            Self::Public(scalar) => Node::scalar(scalar.clone(), span),
            Self::Secret(scalar, parts) => {
                run::found_secrets(parts.iter().cloned());
                Node::scalar(scalar.clone(), &span.with_secrecy(true))
            }
            Self::List(items) => Node::list(
                items.iter().map(child).collect::<Result<Vec<_>, _>>()?,
                span,
            ),
            Self::StandIn(name) => Node::string(&crate::confine::stand_in(name), span),
            Self::Map(_) | Self::Template { .. } | Self::Unread(_) => {
                let mut entries = Vec::new();
                for (_, (key, value)) in var.entries() {
                    entries.push((as_key(child(key)?).map_err(run::raise)?, child(value)?));
                }
                Node::map(entries, span)
            }
        };
        run::charge_for(node, depth)
    }
}

impl fmt::Debug for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
