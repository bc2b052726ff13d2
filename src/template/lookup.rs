//! How minijinja reads a var: each read computes it if need be, and notes whether it was secret.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use super::data;
use super::nodes::scalar_text;
use super::run::{self, Missing, with_frame};
use super::var::Var;

impl Var {
    /// Hands it to a template.
    fn read(self: &Arc<Self>) -> Value {
        let var = match self.current() {
            Ok(var) => var,
            Err(error) => return error.into(),
        };
        let (Self::Public(scalar) | Self::Secret(scalar, _)) = &*var else {
            return Value::from_dyn_object(var);
        };
        let text = scalar_text(scalar);
        if let Err(fault) = run::spend(text.len() / 8) {
            return run::raise(fault).into();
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

    fn render(self: &Arc<Self>, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &**self {
            Self::StandIn(name) => f.write_str(&crate::confine::stand_in(name)),
            Self::List(items) => f
                .debug_list()
                .entries(items.iter().map(Self::read))
                .finish(),
            _ => f
                .debug_map()
                .entries(
                    self.entries()
                        .map(|(name, (key, value))| (Self::read_key(name, key), value.read())),
                )
                .finish(),
        }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if let Self::StandIn(name) = &**self {
            run::note_guess();
            return Some(Value::from_object(Self::StandIn(format!("{name} {key}"))));
        }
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
        if let (None, Some((_, others))) = (found, entries.get(super::var::OTHERS)) {
            return others.get_value(key).or_else(|| Some(others.read()));
        } else if found.is_none() {
            let among = Value::from_dyn_object(Arc::clone(self));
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
