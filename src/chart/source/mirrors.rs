//! URL prefixes that stand in for others.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default)]
pub struct Mirrors(pub BTreeMap<String, String>);

impl Mirrors {
    pub fn apply(&self, url: &str) -> String {
        self.0
            .iter()
            .filter_map(|(from, to)| Some((to, below(from, url)?)))
            .min_by_key(|(_, rest)| rest.len())
            .map_or_else(
                || url.to_owned(),
                |(to, rest)| format!("{}{rest}", to.trim_end_matches('/')),
            )
    }
}

/// What follows `prefix` in `url`, if the prefix ends where a host or a path segment does.
pub fn below<'a>(prefix: &str, url: &'a str) -> Option<&'a str> {
    url.strip_prefix(prefix.trim_end_matches('/'))
        .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_whole_prefix_is_replaced() {
        let mirrors = Mirrors(BTreeMap::from([
            ("https://a.example".into(), "https://m.example/a/".into()),
            ("https://a.example/x/".into(), "oci://m.example".into()),
        ]));
        for (url, expected) in [
            ("https://a.example", "https://m.example/a"),
            ("https://a.example/xy", "https://m.example/a/xy"),
            ("https://a.example/x/y", "oci://m.example/y"),
            ("https://a.example.org/x", "https://a.example.org/x"),
        ] {
            assert_eq!(mirrors.apply(url), expected);
        }
    }
}
