//! What a chart asks of `.Capabilities.APIVersions`, to judge by its text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

#[derive(Debug, Clone, Default)]
pub struct ApiQuestions {
    /// Those that it spells out, such as `policy/v1` or `policy/v1/PodDisruptionBudget`.
    pub literal: BTreeSet<String>,
    /// It also asks whether the list has something that it computes.
    pub has_computed: bool,
    /// It also does something else with the list.
    pub walks_list: bool,
}

impl ApiQuestions {
    /// In values, which are JSON, a quote has a backslash before it.
    pub fn add(&mut self, text: &[u8]) {
        static USE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)(?:\bhas \\?"(?<before>[^"\\]*)\\?" [$\w.]*)?\.APIVersions\b(?<has>\.Has(?: \\?"(?<after>[^"\\]*)\\?")?)?"#)
                .expect("the pattern is fixed")
        });
        // The search is slow, and most files have no use for it.
        let lines =
            memchr::memmem::find(text, b"APIVersions").map(|_| text.split(|it| *it == b'\n'));
        for found in lines
            .into_iter()
            .flatten()
            .filter(|it| memchr::memmem::find(it, b"APIVersions").is_some())
            .flat_map(|it| USE.captures_iter(it))
        {
            match (
                found.name("after").or(found.name("before")),
                found.name("has"),
            ) {
                (Some(api), _) => self
                    .literal
                    .extend([String::from_utf8_lossy(api.as_bytes()).into()]),
                (None, Some(_)) => self.has_computed = true,
                (None, None) => self.walks_list = true,
            }
        }
    }

    pub fn are_all_literal(&self) -> bool {
        !self.has_computed && !self.walks_list
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_use_is_told_apart() {
        for (text, expected) in [
            (
                r#"{{ if $.Capabilities.APIVersions.Has "a/v1" }}"#,
                ("a/v1", false, false),
            ),
            (
                r#"{{ has "a/v1/B" $root.Capabilities.APIVersions -}}"#,
                ("a/v1/B", false, false),
            ),
            (
                r#"{"x": "{{ .Capabilities.APIVersions.Has \"a/v1\" }}"}"#,
                ("a/v1", false, false),
            ),
            (
                r#"{{ "a/v1" | .Capabilities.APIVersions.Has }}"#,
                ("", true, false),
            ),
            (
                r#"{{ .Capabilities.APIVersions.Has (printf "%s/v1" .) }}"#,
                ("", true, false),
            ),
            ("{{ range .Capabilities.APIVersions }}", ("", false, true)),
            ("# Set it if APIVersions lacks it", ("", false, false)),
        ] {
            let mut found = ApiQuestions::default();
            found.add(text.as_bytes());
            assert_eq!(
                (
                    &*String::from_iter(found.literal),
                    found.has_computed,
                    found.walks_list
                ),
                expected,
                "{text}"
            );
        }
    }
}
