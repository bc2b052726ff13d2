//! What a function gets when it is called.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use crate::template::data::text_of;
use crate::template::run::failure;

pub(super) type CallResult = Result<Value, Error>;

/// A signature such as `trunc(length, _)`, and what it does. `_` is the subject, `...` repeats the
/// argument before it, and `?` marks one that may be undefined.
pub(super) type Function = (&'static str, fn(&Call<'_>) -> CallResult);

/// The arguments of one call. There are at least as many as the signature names.
pub(super) struct Call<'a> {
    pub name: &'static str,
    pub values: &'a [Value],
    pub state: &'a State<'a, 'a>,
}

impl Call<'_> {
    pub fn value(&self, index: usize) -> &Value {
        &self.values[index]
    }

    pub fn text(&self, index: usize) -> Result<String, Error> {
        let text = text_of(self.value(index))?;
        self.charge(text.len())?;
        Ok(text)
    }

    pub fn integer(&self, index: usize) -> Result<i64, Error> {
        self.value(index)
            .as_i64()
            .ok_or_else(|| self.needs("a whole number", self.value(index)))
    }

    pub fn count(&self, index: usize) -> Result<usize, Error> {
        usize::try_from(self.integer(index)?).map_err(|_| self.fault("a count cannot be negative"))
    }

    pub fn list(&self, index: usize) -> Result<Vec<Value>, Error> {
        let value = self.value(index);
        if !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) {
            return Err(self.needs("a list", value));
        }
        self.items(value)
    }

    pub fn keys(&self, value: &Value) -> Result<Vec<Value>, Error> {
        self.items(self.map(value)?)
    }

    pub fn map<'v>(&self, value: &'v Value) -> Result<&'v Value, Error> {
        Some(value)
            .filter(|value| value.kind() == ValueKind::Map)
            .ok_or_else(|| self.needs("a map", value))
    }

    fn items(&self, value: &Value) -> Result<Vec<Value>, Error> {
        let pay_for = |item| self.state.consume_fuel(1).and(item);
        value.try_iter()?.checked().map(pay_for).collect()
    }

    /// Pays for text before it is made.
    pub fn charge(&self, bytes: usize) -> Result<(), Error> {
        self.state.consume_fuel(bytes as u64 / 64)
    }

    fn needs(&self, what: &str, found: &Value) -> Error {
        self.fault(format!("expected {what}, found {}", found.kind()))
    }

    pub fn fault(&self, reason: impl std::fmt::Display) -> Error {
        failure(format!("{}: {reason}", self.name))
    }
}

pub(super) fn is_nothing(value: &Value) -> bool {
    value.is_undefined() || value.is_none()
}
