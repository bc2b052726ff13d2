//! Which values a chart's templates could read, whatever is switched on. It errs on the side of "could".

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::contents::Contents;

static ACTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\{\{-?\s*(/\*.*?\*/)?(.*?)-?\}\}").expect("the pattern is fixed")
});

/// A string, a variable or a chain of fields, a word, or a sign.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|`[^`]*`|[$.][\w.]*|\w+|:=|\S"#).expect("the pattern is fixed")
});

type Path = Vec<String>;

#[derive(Debug, Default)]
pub struct ValuePaths {
    /// Those that are named, and each that leads to one.
    named: BTreeSet<Path>,
    /// Those that are printed or passed on with all that is below them.
    whole: BTreeSet<Path>,
    /// The roots of the charts that pass on all their values. Charts do that to look up a key that they spell out.
    open_roots: BTreeSet<Path>,
    /// The words in strings, and the fields of what is not known.
    words: HashSet<String>,
}

impl ValuePaths {
    /// `user_text` is searched too, since a chart can run values as templates.
    pub(super) fn of(contents: &Contents, user_text: &str) -> Self {
        let mut paths = Self::default();
        paths.add_chart(contents, user_text, &[Path::new()]);
        paths
    }

    /// How many of the keys lead to the first that no template reads. `None` if one could read the value.
    pub fn unread_depth(&self, keys: &[String]) -> Option<usize> {
        let reached = (0..=keys.len())
            .rfind(|depth| self.named.contains(&keys[..*depth]))
            .unwrap_or(0);
        let (known, next) = (&keys[..reached], keys.get(reached)?);
        // A map that is only tested counts for whether it has any key.
        let has_named_keys = self
            .named
            .iter()
            .any(|it| it.len() > reached && it.starts_with(known));
        let is_read = (1..=reached).any(|depth| self.whole.contains(&keys[..depth]))
            || (reached > 0 && !has_named_keys)
            || (self.open_roots.iter().any(|it| keys.starts_with(it)) && self.words.contains(next));
        (!is_read).then_some(reached + 1)
    }

    /// `roots` are those of the top chart and each subchart down to this one.
    fn add_chart(&mut self, contents: &Contents, user_text: &str, roots: &[Path]) {
        let own = roots.len() - 1;
        Scanner::new(self, roots, own).scan(user_text);
        for (name, bytes) in &contents.files {
            if !["charts/", "crds/", "ci/", "tests/"]
                .iter()
                .any(|it| name.starts_with(it))
                && !name.ends_with(".md")
            {
                // A named template runs with the values of whichever chart includes it.
                let is_shared = name
                    .rsplit('/')
                    .next()
                    .is_some_and(|it| it.starts_with('_'));
                for at in if is_shared { 0 } else { own }..=own {
                    Scanner::new(self, roots, at).scan(&String::from_utf8_lossy(bytes));
                }
            }
        }
        for dependency in &contents.dependencies {
            let conditions = dependency.condition.iter().flat_map(|it| it.split(','));
            let imported = dependency.import_values.as_ref().map(|_| dependency.key());
            for path in conditions.chain(imported).chain(["tags"]) {
                Scanner::new(self, roots, own).note(
                    &Vec::from_iter(path.trim().split('.').map(String::from)),
                    true,
                );
            }
        }
        for subchart in &contents.subcharts {
            for key in contents.keys_of(subchart) {
                let root = [&roots[own][..], &[key.to_owned()]].concat();
                self.add_chart(subchart, user_text, &[roots, &[root]].concat());
            }
        }
    }
}

/// Reads one file, and follows `with` and variables.
struct Scanner<'a> {
    paths: &'a mut ValuePaths,
    /// Up to that of the chart whose values the file sees.
    roots: &'a [Path],
    /// What the dot is in each open block, where that is among the values.
    dots: Vec<Vec<Path>>,
    variables: HashMap<String, Vec<Path>>,
}

impl<'a> Scanner<'a> {
    fn new(paths: &'a mut ValuePaths, roots: &'a [Path], at: usize) -> Self {
        Self {
            paths,
            roots: &roots[..=at],
            dots: Vec::new(),
            variables: HashMap::new(),
        }
    }

    fn scan(&mut self, text: &str) {
        for action in ACTION.captures_iter(text) {
            self.action(&Vec::from_iter(
                TOKEN.find_iter(&action[2]).map(|it| it.as_str()),
            ));
        }
    }

    fn action(&mut self, tokens: &[&str]) {
        let outer = self.dots.last().cloned().unwrap_or_default();
        match *tokens {
            ["end"] => drop(self.dots.pop()),
            ["else", ref rest @ ..] => {
                self.dots.pop();
                self.action(if rest.is_empty() { &["if"] } else { rest });
            }
            ["with", subject] => {
                let dot = self.follow(subject);
                self.dots.push(dot);
            }
            ["if", ref condition @ ..] => {
                let only_tests = condition.iter().all(|it| {
                    it.starts_with(['$', '.', '(', ')'])
                        || ["and", "or", "not", "empty"].contains(it)
                });
                self.uses(
                    condition,
                    !only_tests
                        || condition
                            .windows(2)
                            .any(|it| it[0] == ")" && it[1].starts_with('.')),
                );
                self.dots.push(outer);
            }
            ["with" | "range" | "define" | "block", ref rest @ ..] => {
                self.uses(rest, true);
                self.dots.push(Vec::new());
            }
            [variable, ":=" | "=", subject] => {
                let paths = self.follow(subject);
                self.variables
                    .entry(variable.into())
                    .or_default()
                    .extend(paths);
            }
            [_, ":=" | "=", ref rest @ ..] => self.uses(rest, true),
            _ => self.uses(tokens, true),
        }
    }

    fn follow(&mut self, token: &str) -> Vec<Path> {
        self.uses(&[token], false);
        self.resolve(token)
    }

    fn uses(&mut self, tokens: &[&str], is_whole: bool) {
        for (at, token) in tokens.iter().enumerate() {
            let paths = self.resolve(token);
            if paths.is_empty() && token.starts_with(['"', '`', '$', '.']) {
                self.paths
                    .words
                    .extend(token.split(['"', '`', '.', ' ']).map(String::from));
                // It may be run by `tpl`.
                if let Some((_, rest)) = token.split_once(".Values.") {
                    let keys = rest
                        .split(|c: char| !c.is_alphanumeric() && !"_.".contains(c))
                        .take(1)
                        .flat_map(|it| it.split_terminator('.'));
                    self.note(&Vec::from_iter(keys.map(String::from)), true);
                }
            }
            let takes_keys = at > 0 && ["index", "hasKey", "get"].contains(&tokens[at - 1]);
            let keys = tokens[at + 1..]
                .iter()
                .map_while(|it| it.strip_prefix('"')?.strip_suffix('"'))
                .filter(|_| takes_keys);
            for path in paths {
                self.note(
                    &Vec::from_iter(path.into_iter().chain(keys.clone().map(String::from))),
                    is_whole,
                );
            }
        }
    }

    /// The values that a token may stand for.
    fn resolve(&self, token: &str) -> Vec<Path> {
        let mut parts = token.split('.');
        let (head, fields) = (
            parts.next().unwrap_or_default(),
            Vec::from_iter(
                // `AsMap` is a method that gives the same values.
                parts
                    .filter(|it| !["", "AsMap"].contains(it))
                    .map(String::from),
            ),
        );
        let bases = match fields.iter().position(|it| it == "Values") {
            _ if !token.starts_with(['$', '.']) => None,
            Some(at) => return vec![fields[at + 1..].to_vec()],
            None if head.is_empty() => self.dots.last(),
            None => self.variables.get(head),
        };
        bases
            .into_iter()
            .flatten()
            .map(|base| [&base[..], &fields].concat())
            .collect()
    }

    fn note(&mut self, path: &[String], is_whole: bool) {
        // Each chart hands `global` down to its subcharts.
        let is_global = path.first().is_some_and(|it| it == "global");
        for root in self
            .roots
            .iter()
            .rev()
            .take(if is_global { usize::MAX } else { 1 })
        {
            let full = [root, path].concat();
            self.paths
                .named
                .extend((1..=full.len()).map(|depth| full[..depth].to_vec()));
            match is_whole {
                true if path.is_empty() => drop(self.paths.open_roots.insert(full)),
                true => drop(self.paths.whole.insert(full)),
                false => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_counts_as_read_however_a_template_reaches_it() {
        let template = r#"
            {{/* .Values.commented */}}
            {{- if and .Values.ingress.enabled .Values.flagged }}{{ toYaml $.Values.ingress.annotations }}{{ end }}
            {{- with .Values.server }}{{ .port }}{{ with .tls }}{{ toYaml . }}{{ else }}{{ .plain }}{{ end }}{{ end }}
            {{- $image := .Values.image }}{{ $image.tag }} {{ index .Values "odd-key" "size" }} {{ (.Values.deep).key }}
            {{ tpl "{{ .Values.inner.key" . }}
        "#;
        let mut paths = ValuePaths::default();
        Scanner::new(&mut paths, &[Path::new()], 0).scan(template);
        let depth =
            |path: &str| paths.unread_depth(&Vec::from_iter(path.split('.').map(String::from)));
        for read in "ingress.annotations.any flagged.any server.port server.tls.any server.plain image.tag odd-key.size deep.key inner.key".split(' ') {
            assert_eq!(depth(read), None, "{read}");
        }
        let unread = [
            "commented",
            "gone.enabled",
            "ingress.class",
            "server.tag",
            "image.port.a",
            "odd-key.other",
        ];
        assert_eq!(unread.map(depth), [1, 1, 2, 2, 2, 2].map(Some));
    }
}
