//! Data becomes a template that yields that data, with each secret read from the environment.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde_json::{Map, Value};

use super::names;
use crate::redact::{MIN_SECRET_BYTES, guess};
use crate::template::escape;

/// Around the name of a var in a draft's text. Unicode keeps them free for such use.
pub(super) const VAR_START: char = '\u{fdd0}';
pub(super) const VAR_END: char = '\u{fdd1}';

/// Text for a draft that the blueprint will fill in from `vars`. Filters may follow the name.
pub(super) fn var(name: &str) -> String {
    format!("{VAR_START}{name}{VAR_END}")
}

fn template_for(text: &str) -> String {
    escape(text)
        .replace(VAR_START, "${{ vars.")
        .replace(VAR_END, " }}")
}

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

/// Text that the other tool kept out of its files, whatever it looks like.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct KnownSecret {
    pub text: String,
    /// The environment variable that it came from.
    pub variable: Option<String>,
}

pub(super) struct Literals {
    secret_values: SecretValues,
    secrets: Vec<KnownSecret>,
    taken: HashSet<String>,
    /// Each variable's name, by the name that it wanted and the text that it stands for.
    declared: HashMap<(String, String), String>,
    pub variables: Vec<Variable>,
}

/// Where in the blueprint a value is written.
#[derive(Clone, Copy, Default)]
pub(super) struct Destination<'a> {
    /// The addon's name and the keys that lead to the value. Variables are named after them.
    pub path: &'a [&'a str],
    /// Outside a chart's values, what came from the environment is a name or a version.
    pub is_in_values: bool,
    pub cluster: &'a str,
    /// As JSON, all that the addon has on each cluster.
    pub variants: &'a [String],
}

impl Literals {
    pub fn new(secret_values: SecretValues, mut secrets: Vec<KnownSecret>) -> Self {
        secrets.retain(|it| {
            it.text.len() >= MIN_SECRET_BYTES && secret_values == SecretValues::Withhold
        });
        Self {
            secret_values,
            taken: secrets
                .iter()
                .filter_map(|it| it.variable.clone())
                .collect(),
            secrets,
            declared: HashMap::new(),
            variables: Vec::new(),
        }
    }

    pub fn template(&mut self, to: Destination<'_>, value: &Value, is_secret: bool) -> Value {
        let is_hidden = is_secret && self.secret_values == SecretValues::Withhold;
        match value {
            Value::Object(map) => self.map(to, map, is_secret),
            Value::Array(items) => (items.iter())
                .map(|item| self.template(to, item, is_secret && !item.is_object()))
                .collect(),
            Value::Number(number)
                if is_hidden || self.known(to).any(|it| it.text == number.to_string()) =>
            {
                let name = self.declare(to, &number.to_string());
                format!("${{{{ env(\"{name}\") | fromJson }}}}").into()
            }
            Value::String(text)
                if guess::is_sealed(text)
                    || (is_hidden && !guess::is_placeholder(text) && !text.contains(VAR_START)) =>
            {
                self.expression(to, text).into()
            }
            Value::String(text) => self.text(to, text).into(),
            other => other.clone(),
        }
    }

    fn map(&mut self, to: Destination<'_>, map: &Map<String, Value>, is_secret: bool) -> Value {
        let parent = to.path.last().copied().unwrap_or_default();
        let entries = guess::entries(parent, map, is_secret).map(|entry| {
            let path = &[to.path, &[entry.meaning]].concat();
            let template = self.template(Destination { path, ..to }, entry.value, entry.is_secret);
            (template_for(entry.key), template)
        });
        entries.collect()
    }

    fn text(&mut self, to: Destination<'_>, text: &str) -> String {
        let (mut template, mut done) = (String::new(), 0);
        for part in self.secret_parts(to, text) {
            if part.start >= done {
                template += &template_for(&text[done..part.start]);
                template += &self.expression(to, &text[part.clone()]);
                done = part.end;
            }
        }
        template + &template_for(&text[done..])
    }

    fn known(&self, to: Destination<'_>) -> impl Iterator<Item = &KnownSecret> {
        self.secrets
            .iter()
            .filter(move |it| to.is_in_values || it.variable.is_none())
    }

    /// In order, and of two that start together the longer first.
    fn secret_parts(&self, to: Destination<'_>, text: &str) -> Vec<Range<usize>> {
        let mut parts = guess::secret_parts(text);
        parts.retain(|it| {
            self.secret_values == SecretValues::Withhold
                && !text[it.clone()].contains([VAR_START, VAR_END])
        });
        for secret in self.known(to) {
            // A variable may well hold a plain word, such as the `prod` in `product`.
            let is_word = |it: &Range<usize>| {
                !text[..it.start].ends_with(char::is_alphanumeric)
                    && !text[it.end..].starts_with(char::is_alphanumeric)
            };
            let found = text
                .match_indices(&secret.text)
                .map(|(at, it)| at..at + it.len());
            parts.extend(found.filter(|it| secret.variable.is_none() || is_word(it)));
        }
        parts.sort_by_key(|it| (it.start, std::cmp::Reverse(it.end)));
        parts
    }

    fn expression(&mut self, to: Destination<'_>, text: &str) -> String {
        format!("${{{{ env(\"{}\") }}}}", self.declare(to, text))
    }

    fn declare(&mut self, to: Destination<'_>, text: &str) -> String {
        const KEYS_IN_NAME: usize = 2;
        let (addon, keys) = to.path.split_at(to.path.len().min(1));
        let keys = &keys[keys.len().saturating_sub(KEYS_IN_NAME)..];
        let as_json = Value::from(text).to_string();
        let is_shared = to
            .variants
            .iter()
            .all(|it| it.contains(&as_json[1..as_json.len() - 1]));
        let cluster = (!is_shared).then_some(to.cluster);
        let path_keys = addon.iter().chain(keys).chain(&cluster);
        let mut words: Vec<_> = path_keys.flat_map(|key| guess::words(key)).collect();
        words.dedup();
        let mut name = words.join("_").to_ascii_uppercase();
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert(0, '_');
        }
        let origin = self
            .known(to)
            .find(|it| it.text == text)
            .and_then(|it| it.variable.clone());
        let name = origin.clone().unwrap_or(name);
        let declare = |(wanted, _): &(String, String)| {
            let name = origin.unwrap_or_else(|| names::reserve(wanted, '_', &mut self.taken));
            self.variables.push(Variable {
                name: name.clone(),
                value: (!guess::is_sealed(text)).then(|| text.to_owned()),
            });
            name
        };
        self.declared
            .entry((name, text.into()))
            .or_insert_with_key(declare)
            .clone()
    }
}
