//! Text that has been checked against a rule, so that no later stage has to.
//!
//! Every name here starts with a letter or a digit, so Helm cannot read one as a flag.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::Deserialize;

use crate::template::is_template;
use crate::yaml::same_schema;

pub type Labels = BTreeMap<Valid<LabelKey>, Valid<LabelValue>>;

pub type Annotations = BTreeMap<Valid<LabelKey>, String>;

pub trait Rule {
    /// The kind of name, as in "not a valid namespace".
    const WHAT: &str;
    const EXPECTED: &str;

    fn allows(text: &str) -> bool;
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String", bound = "R: Rule")]
pub struct Valid<R>(String, PhantomData<R>);

impl<R: Rule> TryFrom<String> for Valid<R> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if R::allows(&text) {
            return Ok(Self(text, PhantomData));
        }
        let reason = if is_template(&text) {
            "templates do not run in this field"
        } else {
            R::EXPECTED
        };
        let shown = text.escape_debug();
        Err(format!("`{shown}` is not a valid {}: {reason}", R::WHAT))
    }
}

impl<R> From<Valid<R>> for String {
    fn from(valid: Valid<R>) -> Self {
        valid.0
    }
}

impl<R> Deref for Valid<R> {
    type Target = String;

    fn deref(&self) -> &String {
        &self.0
    }
}

pub fn strings<R>(map: BTreeMap<Valid<R>, impl Into<String>>) -> BTreeMap<String, String> {
    map.into_iter()
        .map(|(key, value)| (key.0, value.into()))
        .collect()
}

same_schema!(Valid<R> => String, R);

macro_rules! rule {
    ($name:ident, $what:literal, $expected:literal, $allows:expr) => {
        #[doc = concat!("A ", $what, ": ", $expected, ".")]
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {}

        impl Rule for $name {
            const WHAT: &str = $what;
            const EXPECTED: &str = $expected;

            fn allows(text: &str) -> bool {
                let allows: fn(&str) -> bool = $allows;
                allows(text)
            }
        }
    };
}

rule!(
    Identifier,
    "name",
    "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
    is_label_value
);
rule!(
    NamespaceName,
    "namespace",
    "use at most 63 lower-case letters, digits and `-`, with a letter or digit at each end",
    is_dns_label
);
rule!(
    HelmReleaseName,
    "release name",
    "use at most 53 lower-case letters, digits, `-` and `.`, with a letter or digit at each end",
    |text| text.len() <= 53 && is_dns_name(text)
);
rule!(
    ObjectName,
    "object name",
    "use lower-case letters, digits, `-` and `.`, with a letter or digit at each end",
    is_dns_name
);
rule!(
    LabelKey,
    "key",
    "use at most 63 letters, digits, `-`, `_` and `.`, after an optional prefix such as `example.com/`",
    |text| match text.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_label_value(name),
        None => is_label_value(text),
    }
);
rule!(
    LabelValue,
    "label value",
    "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
    |text| text.is_empty() || is_label_value(text)
);
rule!(
    ChartName,
    "chart name",
    "use letters, digits, `-`, `_`, `.` and `/`, with a letter or digit at each end",
    |text| text.split('/').all(|word| is_word(word, "-_."))
);
rule!(
    ChartVersion,
    "chart version",
    "write an exact version such as `1.2.3`, a range such as `~1.2` or `>=1 <2`, or `latest`",
    |text| {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "*~^<>=!.,|+-_ @:".contains(c);
        !text.trim().is_empty() && !text.trim().starts_with('-') && text.chars().all(allowed)
    }
);
rule!(
    Url,
    "URL",
    "start with a scheme, such as `https://` or `oci://`, and use no spaces",
    |text| {
        text.split_once("://").is_some_and(|(scheme, rest)| {
            is_word(scheme, "+-.") && !rest.is_empty() && is_one_line(rest) && !rest.contains(' ')
        })
    }
);
rule!(
    ImagePrefix,
    "image prefix",
    "start with a registry's host, as in `docker.io` or `quay.io/jetstack`, with no scheme, tag or `*`",
    |text| {
        let (host, path) = text.split_once('/').unwrap_or((text, ""));
        let is_segment = |it: &str| is_word(it, "-_.");
        is_word(host, "-.:")
            && (host.contains(['.', ':']) || host == "localhost")
            && path.split_terminator('/').all(is_segment)
    }
);
rule!(
    Line,
    "value",
    "write one line of text that is not empty",
    is_one_line
);
rule!(
    FieldPointer,
    "path",
    "write a JSON pointer, such as `/spec/replicas`",
    |text| text.is_empty() || text.starts_with('/')
);

fn is_one_line(text: &str) -> bool {
    !text.is_empty() && !text.contains(char::is_control) && !is_template(text)
}

/// Letters and digits, with any of `inner` between them.
fn is_word(text: &str, inner: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(plain)
        && text.ends_with(plain)
        && text.chars().all(|c| plain(c) || inner.contains(c))
}

fn is_label_value(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-") && !text.contains(|c: char| c.is_ascii_uppercase())
}

fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<R: Rule>(good: &[&str], bad: &[&str]) {
        for text in good {
            assert!(R::allows(text), "{text:?} is a valid {}", R::WHAT);
        }
        let never = ["", "-f", "--post-renderer=x", " -f", "a\nb", "${{ x }}"];
        for text in bad.iter().chain(&never) {
            assert!(!R::allows(text), "{text:?} is not a valid {}", R::WHAT);
        }
    }

    #[test]
    fn names_follow_kubernetes_and_helm() {
        let long = |length| "a".repeat(length);
        check::<Identifier>(
            &["a", "My_App.1", &long(63)],
            &["a-", "a b", "é", &long(64)],
        );
        check::<NamespaceName>(&["kube-system", "1"], &["A", "a.b", "a_b", &long(64)]);
        check::<HelmReleaseName>(&["a.b-c", &long(53)], &["A", "a..b", "a-.b", &long(54)]);
        check::<LabelKey>(&["a", "example.com/A_b"], &["/a", "a/", "a/b/c", "A/b"]);
    }

    #[test]
    fn chart_references_cannot_be_flags_or_paths() {
        check::<ChartName>(&["nginx", "team/nginx"], &["../x", "/x", "./x", "a:1"]);
        check::<ChartVersion>(&["v1.2.3+up1", ">=1 <2 || ~3", "1 - 2", "*"], &[" ", "1/2"]);
        check::<Url>(
            &["https://a/b?c=d", "oci://h:5000/p", "git+ssh://h"],
            &["bitnami", "https://", "-x://h", "https://a b"],
        );
    }
}
