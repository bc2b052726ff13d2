//! Data becomes a template that yields that data, with each secret read from the environment.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::names;
use crate::redact::guess;
use crate::template::escape;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecretValues {
    Withhold,
    Write,
}

/// An environment variable that stands in the blueprint for a secret.
#[derive(Debug)]
pub struct Variable {
    pub name: String,
    /// The secret, or `None` if the other tool only knew how to fetch or decrypt it.
    pub value: Option<String>,
}

impl Variable {
    /// A line for a POSIX shell that sets it.
    pub fn export(&self) -> String {
        match &self.value {
            Some(value) => format!("export {}='{}'\n", self.name, value.replace('\'', r"'\''")),
            None => format!("# export {}=\n", self.name),
        }
    }
}

pub(super) struct Literals {
    secret_values: SecretValues,
    taken: HashSet<String>,
    pub variables: Vec<Variable>,
}

impl Literals {
    pub fn new(secret_values: SecretValues) -> Self {
        Self {
            secret_values,
            taken: HashSet::new(),
            variables: Vec::new(),
        }
    }

    /// `path` is the addon's name and the keys that lead to `value`. Variables are named after it.
    pub fn template(&mut self, path: &[&str], value: &Value, is_secret: bool) -> Value {
        let is_hidden = is_secret && self.secret_values == SecretValues::Withhold;
        match value {
            Value::Object(map) => self.map(path, map, is_secret),
            Value::Array(items) => (items.iter())
                .map(|item| self.template(path, item, is_secret && !item.is_object()))
                .collect(),
            Value::Number(number) if is_hidden => {
                let name = self.declare(path, Some(&number.to_string()));
                format!("${{{{ env(\"{name}\") | fromJson }}}}").into()
            }
            Value::String(text) if guess::is_sealed(text) => self.expression(path, None).into(),
            Value::String(text) if is_hidden && !guess::is_placeholder(text) => {
                self.expression(path, Some(text)).into()
            }
            Value::String(text) => self.text(path, text).into(),
            other => other.clone(),
        }
    }

    fn map(&mut self, path: &[&str], map: &Map<String, Value>, is_secret: bool) -> Value {
        let parent = path.last().copied().unwrap_or_default();
        let entries = guess::entries(parent, map, is_secret).map(|entry| {
            let path = [path, &[entry.meaning]].concat();
            let template = self.template(&path, entry.value, entry.is_secret);
            (escape(entry.key).into_owned(), template)
        });
        entries.collect()
    }

    fn text(&mut self, path: &[&str], text: &str) -> String {
        let (mut template, mut done) = (String::new(), 0);
        if self.secret_values == SecretValues::Withhold {
            for part in guess::secret_parts(text) {
                template += &escape(&text[done..part.start]);
                done = part.end;
                template += &self.expression(path, Some(&text[part]));
            }
        }
        template + &*escape(&text[done..])
    }

    fn expression(&mut self, path: &[&str], value: Option<&str>) -> String {
        format!("${{{{ env(\"{}\") }}}}", self.declare(path, value))
    }

    fn declare(&mut self, path: &[&str], value: Option<&str>) -> String {
        const KEYS_IN_NAME: usize = 2;
        let (addon, keys) = path.split_at(path.len().min(1));
        let keys = &keys[keys.len().saturating_sub(KEYS_IN_NAME)..];
        let path_keys = addon.iter().chain(keys);
        let mut words: Vec<_> = path_keys.flat_map(|key| guess::words(key)).collect();
        words.dedup();
        let mut name = words.join("_").to_ascii_uppercase();
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert(0, '_');
        }
        let name = names::reserve(&name, '_', &mut self.taken);
        self.variables.push(Variable {
            name: name.clone(),
            value: value.map(str::to_owned),
        });
        name
    }
}
