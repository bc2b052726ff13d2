//! `vars`, `cluster` and `addon` as templates see them: computed on demand, and watched for secrets.

use std::fmt;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use super::run::{self, Missing, with_frame};
use super::{as_key, data, faults, has_braces, render_scalar};
use crate::secret::Secrets;
use crate::values::Scope;
use crate::yaml::{Diagnostic, Kind, Node, Scalar, Span};

/// A var, or a part of one.
#[derive(Clone)]
pub(in crate::values) enum Var {
    Public(Scalar),
    /// A secret, and the secrets that it was made from.
    Secret(Scalar, Arc<[Arc<str>]>),
    Template {
        name: Arc<str>,
        node: Node,
        result: OnceLock<Arc<Var>>,
    },
    List(Vec<Arc<Var>>),
    /// Keys and values by the key's text, so that `vars.y` is not `vars.true`.
    Map(IndexMap<String, Entry>),
}

type Entry = (Arc<Var>, Arc<Var>);

impl Var {
    /// A tree in which no template runs. Its secrets were made from `parts`, or stand alone.
    pub fn data(node: &Node, parts: Option<&Arc<[Arc<str>]>>) -> Arc<Self> {
        Arc::new(match &node.kind {
            Kind::Scalar(scalar) if node.span.is_secret() => {
                let itself = || Arc::from([data::scalar_text(scalar).into()]);
                Self::Secret(scalar.clone(), parts.map_or_else(itself, Arc::clone))
            }
            Kind::Scalar(scalar) => Self::Public(scalar.clone()),
            Kind::List(items) => {
                Self::List(items.iter().map(|item| Self::data(item, parts)).collect())
            }
            Kind::Map(_) => Self::map(node, |key, value| {
                // The keys of a secret source are not secret.
                let span = key
                    .span
                    .with_secrecy(key.span.is_secret() && parts.is_some());
                let key = Node {
                    span,
                    kind: key.kind.clone(),
                };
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

    fn map(node: &Node, entry: impl Fn(&Node, &Node) -> Entry) -> Self {
        let entries = node
            .entries()
            .iter()
            .map(|(key, value)| (key.text().unwrap_or_default().to_owned(), entry(key, value)));
        Self::Map(entries.collect())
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
                None => Arc::clone(value),
            };
            merged.insert(name.clone(), (Arc::clone(key), value));
        }
        Arc::new(Self::Map(merged))
    }

    /// The names of a map's keys, as written.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries().map(|(name, _)| name.as_str())
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        let entries = match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        };
        entries.into_iter().flatten()
    }

    /// Computes all that is in it, and adds each distinct fault to `faults`.
    pub fn check(self: &Arc<Self>, scope: &Scope, faults: &mut Vec<Diagnostic>) {
        if let Err(fault) = run::publishing_secrets(|| self.computed(scope)) {
            let place = |fault: &Diagnostic| fault.span().map(Span::to_string);
            if !faults.iter().any(|known| place(known) == place(&fault)) {
                faults.push(fault);
            }
        }
        if let Self::List(items) = &**self {
            items.iter().for_each(|item| item.check(scope, faults));
        }
        for (_, (key, value)) in self.entries() {
            key.check(scope, faults);
            value.check(scope, faults);
        }
    }

    /// A template's result, or else the var itself.
    fn computed(self: &Arc<Self>, scope: &Scope) -> Result<Arc<Self>, Diagnostic> {
        let Self::Template { name, node, result } = &**self else {
            return Ok(Arc::clone(self));
        };
        if let Some(result) = result.get() {
            return Ok(Arc::clone(result));
        }
        let (rendered, parts) = run::collecting_secrets(|| {
            run::computing(name, || render_scalar(&scope.without_addon(), node))
        });
        let rendered = rendered.map_err(|fault| {
            parts.iter().for_each(|part| Secrets::global().add(part));
            fault.or_at(&node.span)
        })?;
        let computed = Self::data(&rendered, Some(&parts.into()));
        Ok(Arc::clone(result.get_or_init(|| computed)))
    }

    /// Like [`Self::computed`], for the template that is running, which a fault then stops.
    fn current(self: &Arc<Self>) -> Result<Arc<Self>, minijinja::Error> {
        if !matches!(**self, Self::Template { .. }) {
            return Ok(Arc::clone(self));
        }
        let scope = with_frame(|frame| frame.fault.is_none().then(|| frame.scope.clone()));
        let scope = scope
            .flatten()
            .ok_or(minijinja::ErrorKind::InvalidOperation)?;
        self.computed(&scope).map_err(faults::raise)
    }

    /// All of it as a node, in which each scalar is as secret as it was.
    pub(super) fn to_node(
        self: &Arc<Self>,
        span: &Span,
        depth: usize,
    ) -> Result<Node, minijinja::Error> {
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
            Self::Map(_) | Self::Template { .. } => {
                let mut entries = Vec::new();
                for (_, (key, value)) in var.entries() {
                    entries.push((as_key(child(key)?).map_err(faults::raise)?, child(value)?));
                }
                Node::map(entries, span)
            }
        };
        data::paid_for(node, depth)
    }

    /// Hands it to a template.
    fn read(self: &Arc<Self>) -> Value {
        let var = match self.current() {
            Ok(var) => var,
            Err(error) => return error.into(),
        };
        let (Self::Public(scalar) | Self::Secret(scalar, _)) = &*var else {
            return Value::from_dyn_object(var);
        };
        let text = data::scalar_text(scalar);
        if let Err(fault) = run::spend(text.len() / 8) {
            return faults::raise(fault).into();
        }
        with_frame(|frame| match &*var {
            Self::Secret(_, parts) => frame.secrecy.read_derived(&text, Arc::clone(parts)),
            _ => frame.secrecy.read_public(text, Some(scalar)),
        });
        minijinja::value::Serde(scalar.value()).into()
    }

    fn read_key(name: &str, key: &Arc<Self>) -> Value {
        match **key {
            Self::Public(_) => name.into(),
            _ => key.read(),
        }
    }
}

impl Object for Var {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match **self {
            Self::List(_) => ObjectRepr::Seq,
            _ => ObjectRepr::Map,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let Self::Map(entries) = &**self else {
            let Self::List(items) = &**self else {
                return None;
            };
            return items.get(key.as_usize()?).map(Self::read);
        };
        let name = data::text_of(key).ok()?;
        let computed_key = || {
            let mut computed = entries
                .values()
                .filter(|(key, _)| matches!(**key, Self::Template { .. }));
            computed.find(|(candidate, _)| candidate.read() == *key)
        };
        let found = entries.get(&name).or_else(computed_key);
        if found.is_none() {
            let among = Arc::clone(self);
            with_frame(|frame| frame.missing = Some(Missing::Key { name, among }));
        }
        found.map(|(_, value)| value.read())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &**self {
            Self::List(items) => Enumerator::Seq(items.len()),
            _ => Enumerator::Values(
                self.entries()
                    .map(|(name, (key, _))| Self::read_key(name, key))
                    .collect(),
            ),
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        match &**self {
            Self::List(items) => Some(items.len()),
            Self::Map(entries) => Some(entries.len()),
            _ => None,
        }
    }
}

impl fmt::Debug for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
