//! Checks around those of minijinja's own filters that would take what is undefined for nothing,
//! write `True`, or allocate without bound.

use std::sync::LazyLock;

use minijinja::value::{Rest, Serde, ValueKind, ValueOrKwargs};
use minijinja::{Environment, ErrorKind, State, Value};

use super::call::CallResult;
use crate::template::data::{text_of, to_json};
use crate::template::nesting::FUEL;
use crate::template::run::failure;

const LENIENT: [&str; 10] = [
    "e", "escape", "format", "indent", "join", "list", "pprint", "safe", "sort", "tojson",
];

/// minijinja does not pay for indentation before it makes it.
const MAX_JSON_INDENT: usize = 64;

pub(super) fn add_checks(environment: &mut Environment<'static>) {
    environment.add_filter("string", |value: &Value| text_of(value));
    environment.set_unknown_method_callback(|state, value, method, arguments| match method {
        // It pads to any width without paying for it.
        "format" => Err(failure("there is no `.format()`; use `printf`".to_owned())),
        _ => minijinja_contrib::pycompat::unknown_method_callback(state, value, method, arguments),
    });
    for name in LENIENT {
        environment.add_filter(name, move |state: &State, values: Rest<ValueOrKwargs>| {
            apply_filter(name, state, values.0.into_iter().map(Value::from).collect())
        });
    }
}

pub(super) fn apply_filter(name: &str, state: &State, mut values: Vec<Value>) -> CallResult {
    static ORIGINALS: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment.set_fuel(Some(*FUEL));
        environment
    });
    if values.iter().any(Value::is_undefined) {
        return Err(ErrorKind::UndefinedError.into());
    }
    match (name, &mut values[..]) {
        ("tojson", [_, indent, ..]) if is_too_wide(indent) => {
            return Err(failure(format!(
                "tojson: the indent is over {MAX_JSON_INDENT}"
            )));
        }
        ("tojson" | "pprint", [subject, ..]) => *subject = Serde(to_json(subject)?).into(),
        ("join", [list, ..]) if list.as_str().is_none() => {
            let texts = list.try_iter()?.checked().map(|item| {
                state.consume_fuel(1)?;
                text_of(&item?)
            });
            *list = texts.collect::<Result<_, _>>()?;
        }
        ("format", values) => {
            for flag in values
                .iter_mut()
                .filter(|value| value.kind() == ValueKind::Bool)
            {
                *flag = text_of(flag)?.into();
            }
        }
        _ => {}
    }
    let mut inner = ORIGINALS.empty_state();
    let result = inner.apply_filter(name, &values)?;
    state.consume_fuel(inner.fuel_levels().map_or(0, |(used, _)| used))?;
    Ok(result)
}

fn is_too_wide(argument: &Value) -> bool {
    let named = argument
        .get_attr("indent")
        .ok()
        .and_then(|it| it.as_usize());
    let indent = named.or(argument.as_usize());
    indent.is_some_and(|indent| indent > MAX_JSON_INDENT)
}
