//! The functions that bctl adds to minijinja's: `env`, `file`, and Sprig's everyday ones.
//!
//! Each takes its arguments in Sprig's order. As a filter, it takes its subject from the pipe.

mod builtins;
mod call;
mod collections;
mod encodings;
mod general;
mod text;
mod versions;

use minijinja::value::Rest;
use minijinja::{Environment, ErrorKind, State, Value};

use self::call::{Call, CallResult, Function};
use super::run::{failure, with_frame};

fn all() -> impl Iterator<Item = &'static Function> {
    [
        general::FUNCTIONS,
        text::FUNCTIONS,
        collections::FUNCTIONS,
        encodings::FUNCTIONS,
        versions::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let own = ["env", "file", "secret", "public"];
    all()
        .map(|(signature, _)| Signature::of(signature).name)
        .chain(own)
}

pub(super) fn add_to(environment: &mut Environment<'static>) {
    environment.add_function("env", general::env);
    environment.add_function("file", general::file);
    builtins::add_checks(environment);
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
        let list = self.text[self.name.len()..].trim_matches(['(', ')']);
        list.split(", ").filter(|name| *name != "...")
    }

    fn subject(self, count: usize) -> usize {
        let position = self.parameters().position(|name| name.starts_with('_'));
        let position = position.filter(|_| !self.text.ends_with("_)"));
        position.unwrap_or(usize::MAX).min(count - 1)
    }

    fn call(
        self,
        function: fn(&Call<'_>) -> CallResult,
        state: &State,
        values: &[Value],
    ) -> CallResult {
        let wanted = self.parameters().count();
        if values.len() < wanted || (values.len() > wanted && !self.text.contains("...")) {
            let usage = self.text.replace('_', "value").replace('?', "");
            return Err(failure(format!("wrong number of arguments for `{usage}`")));
        }
        if !self.text.contains('?') && values.iter().any(Value::is_undefined) {
            return Err(ErrorKind::UndefinedError.into());
        }
        let call = Call {
            name: self.name,
            values,
            state,
        };
        function(&call).inspect_err(|_| {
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
