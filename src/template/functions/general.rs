//! `env`, `file`, and Sprig's functions for defaults and failure.

use minijinja::Value;

use super::call::{CallResult, Function, is_nothing};
use crate::confine;
use crate::error::Source;
use crate::template::run::{Missing, failure, note_guess, raise, with_frame};

pub(super) const FUNCTIONS: &[Function] = &[
    ("required(message, _?)", |call| match call.value(1) {
        value if is_nothing(value) || value.as_str() == Some("") => Err(failure(call.text(0)?)),
        value => Ok(value.clone()),
    }),
    ("fail(_)", |call| Err(failure(call.text(0)?))),
    ("ternary(then, else, _)", |call| {
        Ok(call.value(usize::from(!call.value(2).is_true())).clone())
    }),
    ("coalesce(_?, ...)", |call| {
        let first = call.values.iter().find(|value| value.is_true());
        Ok(first.cloned().into())
    }),
    ("empty(_?)", |call| Ok((!call.value(0).is_true()).into())),
];

pub(super) fn env(name: &str, default: Option<Value>) -> CallResult {
    with_frame(|frame| frame.span.require_trust("read the environment"))
        .transpose()
        .map_err(raise)?;
    note_guess();
    let found = match confine::is_on() {
        false => std::env::var(name),
        true if default.is_some() => Err(std::env::VarError::NotPresent),
        true => Ok(confine::stand_in(name)),
    };
    let value = match found {
        Ok(value) => value,
        Err(std::env::VarError::NotUnicode(_)) => {
            return Err(failure(format!(
                "the environment variable `{name}` is not UTF-8 text"
            )));
        }
        Err(std::env::VarError::NotPresent) => {
            with_frame(|frame| frame.missing = Some(Missing::Variable(name.to_owned())));
            return Ok(default.unwrap_or(Value::UNDEFINED));
        }
    };
    with_frame(|frame| frame.secrecy.read_secret(&value));
    Ok(value.into())
}

pub(super) fn file(path: &str) -> CallResult {
    let file = with_frame(|frame| frame.span.locate(path)).unwrap_or_else(|| path.into());
    if confine::withholds(&file) {
        note_guess();
        return Ok(confine::stand_in(path).into());
    }
    let source = Source::read(&file).map_err(|error| failure(format!("{error:#}")))?;
    Ok(source.text().into())
}
