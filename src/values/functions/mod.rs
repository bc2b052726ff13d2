//! The functions that bctl adds to minijinja's: `env`, `file`, and Sprig's everyday ones.
//!
//! Each takes its arguments in Sprig's order. As a filter, it takes its subject from the pipe.

mod builtins;
mod collections;
mod encodings;
mod text;
mod versions;

use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::template::{Missing, text_of, to_json, with_frame};
use crate::yaml::Source;

type Outcome = Result<Value, Error>;

/// A signature such as `trunc(length, _)`, and what it does. `_` is the subject, `...` repeats the
/// argument before it, and `?` marks one that may be undefined.
type Function = (&'static str, fn(&Args<'_>) -> Outcome);

const GENERAL: &[Function] = &[
    ("required(message, _?)", |args| match args.value(1) {
        value if is_nothing(value) || value.as_str() == Some("") => Err(failure(args.text(0)?)),
        value => Ok(value.clone()),
    }),
    ("fail(_)", |args| Err(failure(args.text(0)?))),
    ("ternary(then, else, _)", |args| {
        Ok(args.value(usize::from(!args.value(2).is_true())).clone())
    }),
    ("coalesce(_?, ...)", |args| {
        Ok(args
            .values
            .iter()
            .find(|value| value.is_true())
            .cloned()
            .into())
    }),
    ("empty(_?)", |args| Ok((!args.value(0).is_true()).into())),
];

fn all() -> impl Iterator<Item = &'static Function> {
    [
        GENERAL,
        text::FUNCTIONS,
        collections::FUNCTIONS,
        encodings::FUNCTIONS,
        versions::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

/// The name of each function that is not minijinja's own.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let own = ["env", "file", "secret", "public"];
    all()
        .map(|(signature, _)| Signature::of(signature).name)
        .chain(own)
}

pub(super) fn add_to(environment: &mut Environment<'static>) {
    environment.add_function("env", env);
    environment.add_function("file", file);
    builtins::tighten(environment);
    for &(signature, function) in all() {
        let signature = Signature::of(signature);
        environment.add_function(signature.name, move |state: &State, values: Rest<Value>| {
            signature.call(function, state, &values)
        });
        environment.add_filter(
            signature.name,
            move |state: &State, subject: Value, rest: Rest<Value>| {
                let mut values = rest.0;
                values.insert(signature.subject(values.len() + 1), subject);
                signature.call(function, state, &values)
            },
        );
    }
}

#[derive(Clone, Copy)]
struct Signature {
    text: &'static str,
    name: &'static str,
}

impl Signature {
    fn of(text: &'static str) -> Self {
        Self {
            text,
            name: text.split('(').next().unwrap_or(text),
        }
    }

    fn parameters(self) -> impl Iterator<Item = &'static str> {
        self.text[self.name.len()..]
            .trim_matches(['(', ')'])
            .split(", ")
            .filter(|name| *name != "...")
    }

    /// Where the subject stands among `count` arguments.
    fn subject(self, count: usize) -> usize {
        let position = self.parameters().position(|name| name.starts_with('_'));
        let position = position.filter(|_| !self.text.ends_with("_)"));
        position.unwrap_or(usize::MAX).min(count - 1)
    }

    fn call(self, function: fn(&Args<'_>) -> Outcome, state: &State, values: &[Value]) -> Outcome {
        let wanted = self.parameters().count();
        if values.len() < wanted || (values.len() > wanted && !self.text.contains("...")) {
            let usage = self.text.replace('_', "value").replace('?', "");
            return Err(failure(format!("wrong number of arguments for `{usage}`")));
        }
        if !self.text.contains('?') && values.iter().any(Value::is_undefined) {
            return Err(ErrorKind::UndefinedError.into());
        }
        let args = Args {
            name: self.name,
            values,
            state,
        };
        function(&args).inspect_err(|_| {
            // The message may quote the subject, which may have been made from a secret.
            let subject = values[self.subject(values.len())]
                .as_str()
                .unwrap_or_default();
            with_frame(|frame| {
                if frame.secrecy.covers(subject) {
                    frame.secrecy.read_secret(subject);
                }
            });
        })
    }
}

/// The arguments of one call. There are at least as many as the signature names.
struct Args<'a> {
    name: &'static str,
    values: &'a [Value],
    state: &'a State<'a, 'a>,
}

impl Args<'_> {
    fn value(&self, index: usize) -> &Value {
        &self.values[index]
    }

    fn text(&self, index: usize) -> Result<String, Error> {
        let text = text_of(self.value(index))?;
        self.afford(text.len())?;
        Ok(text)
    }

    fn json(&self, index: usize) -> Result<serde_json::Value, Error> {
        to_json(self.value(index))
    }

    fn integer(&self, index: usize) -> Result<i64, Error> {
        self.value(index)
            .as_i64()
            .ok_or_else(|| self.needs("a whole number", self.value(index)))
    }

    fn count(&self, index: usize) -> Result<usize, Error> {
        usize::try_from(self.integer(index)?).map_err(|_| self.fault("a count cannot be negative"))
    }

    fn list(&self, value: &Value) -> Result<Vec<Value>, Error> {
        if !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) {
            return Err(self.needs("a list", value));
        }
        self.items(value)
    }

    fn keys(&self, value: &Value) -> Result<Vec<Value>, Error> {
        self.items(self.map(value)?)
    }

    fn map<'v>(&self, value: &'v Value) -> Result<&'v Value, Error> {
        Some(value)
            .filter(|value| value.kind() == ValueKind::Map)
            .ok_or_else(|| self.needs("a map", value))
    }

    fn items(&self, value: &Value) -> Result<Vec<Value>, Error> {
        value
            .try_iter()?
            .checked()
            .map(|item| self.state.consume_fuel(1).and(item))
            .collect()
    }

    /// Pays for text before it is made.
    fn afford(&self, bytes: usize) -> Result<(), Error> {
        self.state.consume_fuel(bytes as u64 / 64)
    }

    fn needs(&self, what: &str, found: &Value) -> Error {
        self.fault(format!("expected {what}, found {}", found.kind()))
    }

    fn fault(&self, reason: impl std::fmt::Display) -> Error {
        failure(format!("{}: {reason}", self.name))
    }
}

fn failure(message: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

fn is_nothing(value: &Value) -> bool {
    value.is_undefined() || value.is_none()
}

fn env(name: &str, default: Option<Value>) -> Outcome {
    let value = match std::env::var(name) {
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

fn file(path: &str) -> Outcome {
    let folder = with_frame(|frame| frame.span.dir().to_owned()).unwrap_or_default();
    let source = Source::read(&folder.join(path)).map_err(|error| failure(format!("{error:#}")))?;
    Ok(source.text().into())
}
