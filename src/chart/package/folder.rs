//! A chart's folder, read as Helm reads it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use super::archive::{Budget, Files};

const IGNORE_FILE: &str = ".helmignore";

/// The files that `.helmignore` leaves, with symbolic links followed.
pub fn read(root: &Path, budget: &mut Budget) -> Result<Files> {
    ensure!(root.join("Chart.yaml").is_file(), "it has no Chart.yaml");
    crate::confine::check(&root.join(IGNORE_FILE))?;
    let rules = match root.join(IGNORE_FILE) {
        path if path.exists() => fs::read_to_string(path).context(IGNORE_FILE)?,
        _ => String::new(),
    };
    let ignore = Ignore::parse(&rules)?;
    let mut files = Files::new();
    let mut walk = WalkDir::new(root)
        .min_depth(1)
        .follow_links(true)
        .into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry?;
        let relative = entry.path().strip_prefix(root)?;
        let name = relative.to_string_lossy().into_owned();
        let kind = entry.file_type();
        match (ignore.covers(&name, kind.is_dir()), kind.is_dir()) {
            (true, true) => walk.skip_current_dir(),
            (false, false) => {
                // A chart may print any of its files.
                crate::confine::check(entry.path())?;
                ensure!(kind.is_file(), "{name} is not a regular file");
                budget.spend(entry.metadata()?.len())?;
                let content =
                    fs::read(entry.path()).with_context(|| format!("cannot read {name}"))?;
                files.insert(name, content.into());
            }
            (false, true) => crate::confine::check(entry.path())?,
            (true, false) => {}
        }
    }
    Ok(files)
}

/// The rules of `.helmignore`, which only resemble those of `.gitignore`.
struct Ignore(Vec<Rule>);

struct Rule {
    pattern: Pattern,
    /// Ignores everything that does not match.
    negated: bool,
    folders_only: bool,
    whole_path: bool,
}

/// Most rules are a name or an extension, and compiling a glob costs more than reading a small chart.
enum Pattern {
    Literal(String),
    Suffix(String),
    Glob(GlobMatcher),
}

impl Ignore {
    fn parse(text: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        (1..)
            .zip(lines)
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            .map(|(number, line)| {
                Rule::parse(line).with_context(|| format!("{IGNORE_FILE}:{number}"))
            })
            .collect::<Result<_>>()
            .map(Ignore)
    }

    fn covers(&self, path: &str, is_folder: bool) -> bool {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let hidden_template = parent == "templates" && name.starts_with('.');
        hidden_template
            || self.0.iter().any(|rule| {
                let subject = if rule.whole_path { path } else { name };
                let matches = match &rule.pattern {
                    Pattern::Literal(text) => subject == text,
                    Pattern::Suffix(text) => subject.ends_with(text),
                    Pattern::Glob(glob) => glob.is_match(subject),
                };
                (matches && (is_folder || !rule.folders_only)) != rule.negated
            })
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self> {
        if line.contains("**") {
            bail!("Helm does not allow `**` here");
        }
        let rule = line.strip_prefix('!').unwrap_or(line);
        let path = rule.strip_suffix('/').unwrap_or(rule);
        let text = path.strip_prefix('/').unwrap_or(path);
        let whole_path = path.contains('/');
        let is_plain = |text: &str| !text.contains(['*', '?', '[', '\\']);
        let pattern = match text.strip_prefix('*') {
            None if is_plain(text) => Pattern::Literal(text.to_owned()),
            Some(suffix) if is_plain(suffix) && !whole_path => Pattern::Suffix(suffix.to_owned()),
            _ => {
                // Braces are not special in Go's patterns.
                let text = text.replace('{', "\\{").replace('}', "\\}");
                let glob = GlobBuilder::new(&text).literal_separator(true).build()?;
                Pattern::Glob(glob.compile_matcher())
            }
        };
        Ok(Rule {
            pattern,
            negated: line.starts_with('!'),
            folders_only: rule.ends_with('/'),
            whole_path,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_helms() {
        let ignore =
            Ignore::parse("\u{feff}# notes\r\n*.bak\r\n.git/\n/top.md\ndocs/*.md\nv?.txt\n")
                .unwrap();
        for (path, is_folder, ignored) in [
            ("templates/a.bak", false, true),
            ("templates/.a.swp", false, true),
            ("sub/.git", true, true),
            (".git", false, false),
            ("top.md", false, true),
            ("sub/top.md", false, false),
            ("docs/a.md", false, true),
            ("docs/deep/a.md", false, false),
            ("sub/v1.txt", false, true),
            ("values.yaml", false, false),
        ] {
            assert_eq!(ignore.covers(path, is_folder), ignored, "{path}");
        }
    }

    #[test]
    fn a_negated_rule_ignores_all_else() {
        let ignore = Ignore::parse("!*.yaml").unwrap();
        assert!(ignore.covers("README.md", false));
        assert!(!ignore.covers("Chart.yaml", false));
    }

    #[test]
    fn a_bad_rule_is_named_by_its_line() {
        let error = Ignore::parse("a\n**/b").err().unwrap();
        assert_eq!(error.to_string(), ".helmignore:2");
    }
}
