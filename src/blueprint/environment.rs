//! `$V`, `${V}`, `${V:-default}` and `$$`, which Mirantis blueprints take from the environment.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::error::Diagnostic;
use crate::redact::Secrets;
use crate::yaml::{Kind, Node, Scalar, Style};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let name = "[A-Za-z_][A-Za-z0-9_]*";
    let pattern =
        format!(r"\$(?:\$|(?<bare>{name})|\{{(?<name>{name})(?::-(?<default>[^}}]*))?\}})");
    Regex::new(&pattern).expect("the pattern is fixed")
});

/// Expands each key and string of a tree. What the environment gives joins `secrets`, if
/// that is given. An unset variable is added to `faults`.
pub fn expand(node: &Node, secrets: Option<&Secrets>, faults: &mut Vec<Diagnostic>) -> Node {
    let mut child = |child: &Node| expand(child, secrets, faults);
    let scalar = match &node.kind {
        Kind::List(items) => return Node::list(items.iter().map(child), &node.span),
        Kind::Map(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| (child(key), child(value)));
            return Node::map(entries, &node.span);
        }
        Kind::Scalar(scalar) if scalar.text().contains('$') => scalar,
        Kind::Scalar(_) => return node.clone(),
    };
    let mut holds_secret = false;
    let expanded = substitute(scalar.text(), |name| {
        if crate::confine::is_on() {
            let has_default = scalar.text().contains(&format!("{name}:-"));
            return (!has_default).then(|| crate::confine::stand_in(name));
        }
        let value = std::env::var(name).ok()?;
        if let Some(secrets) = secrets {
            secrets.add(&value);
            holds_secret = true;
        }
        Some(value)
    });
    let span = node.span.with_secrecy(holds_secret);
    match expanded {
        Ok(text) if scalar.style() == Style::Plain => Node::scalar(Scalar::plain(&text), &span),
        Ok(text) => Node::string(&text, &span),
        Err(name) => {
            let fault = Diagnostic::new(format!("the environment variable `{name}` is not set"));
            let hint =
                format!("set it, write `${{{name}:-default}}`, or write `$$` for a literal `$`");
            faults.push(fault.at(&span).hint(hint));
            node.clone()
        }
    }
}

/// The expanded text, or the name of a variable that is not set.
fn substitute(
    text: &str,
    mut lookup: impl FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    let mut unset = None;
    let expanded = REFERENCE.replace_all(text, |found: &Captures| {
        let Some(name) = found.name("bare").or(found.name("name")) else {
            return "$".to_owned();
        };
        let default = found.name("default").map(|text| text.as_str().to_owned());
        let value = lookup(name.as_str()).filter(|value| !value.is_empty() || default.is_none());
        // Templates run later, and what the environment gives must never be one.
        let value = value.map(|it| {
            it.replace("${{", "${{ '$' }}{{")
                .replace("${%", "${{ '$' }}{%")
        });
        value.or(default).unwrap_or_else(|| {
            unset.get_or_insert_with(|| name.as_str().to_owned());
            String::new()
        })
    });
    unset.map_or_else(|| Ok(expanded.into_owned()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> Result<String, String> {
        substitute(text, |name| match name {
            "V" => Some("$W".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        })
    }

    #[test]
    fn each_form_expands_once() {
        let text = "$V ${V}x ${V:-d} ${NO:-d} ${EMPTY:-d} [$EMPTY] $$V";
        assert_eq!(expanded(text).unwrap(), "$W $Wx $W d d [] $V");
    }

    #[test]
    fn other_dollars_stay() {
        let text = "^a$ $1 $(date) ${#a[@]} ${{ vars.x }} 5$";
        assert_eq!(expanded(text).unwrap(), text);
    }

    #[test]
    fn an_unset_variable_is_named() {
        assert_eq!(expanded("a ${FIRST} $SECOND").unwrap_err(), "FIRST");
    }
}
