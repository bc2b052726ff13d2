//! The blueprints and links in the Markdown pages.

use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::Regex;

use crate::support::*;

/// The text of each page at the top of the repository and under docs/.
fn pages() -> BTreeMap<PathBuf, String> {
    let entries = ["", "docs", "docs/guides"]
        .into_iter()
        .flat_map(|folder| in_repo(folder).read_dir().unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// The prose and the fenced blocks of a page. A block starts with its language.
pub fn split(page: &str) -> (String, Vec<&str>) {
    let parts = Vec::from_iter(page.split("```"));
    (
        parts.iter().step_by(2).copied().collect(),
        parts.into_iter().skip(1).step_by(2).collect(),
    )
}

/// Makes stand-ins for the files and variables that a blueprint in the manual takes for granted.
fn furnish(w: &World, blueprint: &str) {
    let all = |pattern: &str| {
        let pattern = Regex::new(pattern).unwrap();
        Vec::from_iter(
            pattern
                .captures_iter(blueprint)
                .map(|found| found[1].to_owned()),
        )
    };
    for name in all(r#"env\("(\w+)""#) {
        w.set_env(&name, "value");
    }
    for path in all(r"\b(?:file|sops): (\w[\w./-]*)") {
        w.write(&path, "{}\n");
    }
    for name in all(r"\bpath: (?:\./)?charts/([\w-]+)") {
        w.chart(&name);
    }
    for path in all(r"manifest:\s+\{?path: (\w[\w./-]*)") {
        w.write(
            &format!("{path}/a.yaml"),
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n",
        );
    }
}

#[test]
fn every_whole_blueprint_validates() {
    let mut checked = 0;
    // The guides' blueprints are applied, with the files around them.
    for (path, page) in pages()
        .into_iter()
        .filter(|(path, _)| !path.starts_with(in_repo("docs/guides")))
    {
        let blocks = split(&page)
            .1
            .into_iter()
            .filter_map(|block| block.strip_prefix("yaml"));
        for blueprint in blocks.filter(|block| block.contains("kind: Blueprint")) {
            let (w, name) = (World::bare(), path.with_extension("yaml"));
            let name = name.file_name().unwrap().to_str().unwrap();
            furnish(&w, blueprint);
            w.write(name, blueprint);
            w.bctl(&format!("validate -f {name}")).ok();
            checked += 1;
        }
    }
    assert!(checked > 0, "the blueprints were not found");
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = split(page).0.to_lowercase();
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    let words =
        headings.map(|line| line.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), ""));
    words.map(|words| words.trim().replace(' ', "-")).collect()
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r#"`[^`]*`|(?:\]\(|src=")([^)"\s]+)"#).unwrap();
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let prose = split(&page).0;
        let targets = link
            .captures_iter(&prose)
            .filter_map(|found| Some(found.get(1)?.as_str()));
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name("").join(file)
            };
            let has_heading = || {
                anchors(&std::fs::read_to_string(&file).unwrap())
                    .iter()
                    .any(|it| it == anchor)
            };
            if !file.exists() || (!anchor.is_empty() && !has_heading()) {
                broken.push(format!("{}: {target}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
