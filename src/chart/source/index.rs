//! A repository's `index.yaml`.
//!
//! An index can run to tens of megabytes, of which a run needs three fields of a few charts. So
//! it is cut up by indentation, and only those lines reach the YAML parser.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::chart::About;
use crate::chart::digest::ContentDigest;
use crate::chart::remote::ChartRequest;
use crate::chart::version::Version;
use crate::error::{Diagnostic, Source};
use crate::yaml;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct IndexEntry {
    pub version: String,
    urls: Option<Vec<String>>,
    digest: Option<String>,
}

impl IndexEntry {
    /// The archive's address, which may be relative. Helm too tries only the first.
    pub fn url(&self) -> Option<&str> {
        self.urls.as_ref()?.first().map(String::as_str)
    }

    /// The archive's digest. Beside a registry's address it could as well be that of the registry's
    /// manifest, and a registry checks its own.
    pub fn digest(&self) -> Option<ContentDigest> {
        let is_in_registry = self.url()?.starts_with("oci://");
        ContentDigest::parse(self.digest.as_deref()?).filter(|_| !is_in_registry)
    }
}

/// A chart's valid versions, newest first.
pub type IndexListing = Vec<(Version, IndexEntry)>;

/// A chart's versions as written. Helm tolerates null for the list and for its items.
type Entries = Option<Vec<Option<IndexEntry>>>;

#[derive(Deserialize)]
struct File<T> {
    entries: HashMap<String, T>,
}

/// An index, parsed no further than need be.
pub struct Index {
    name: String,
    layout: Layout,
}

enum Layout {
    Json(HashMap<String, Box<RawValue>>),
    Yaml {
        text: String,
        /// Each chart's lines, if the file is laid out as Helm writes it.
        sections: Option<HashMap<String, ops::Range<usize>>>,
        whole: OnceLock<Result<HashMap<String, Entries>, String>>,
    },
}

impl Index {
    /// `name` is what messages call the index.
    pub fn new(name: String, bytes: Vec<u8>) -> Result<Self> {
        let text = String::from_utf8(bytes).with_context(|| format!("{name} is not text"))?;
        let layout = match serde_json::from_str::<File<Box<RawValue>>>(&text) {
            Ok(file) => Layout::Json(file.entries),
            Err(_) => Layout::Yaml {
                sections: find_sections(&text),
                text,
                whole: OnceLock::new(),
            },
        };
        Ok(Index { name, layout })
    }

    pub fn versions(&self, chart: &str) -> Result<IndexListing> {
        let mut versions: IndexListing = (self.entries(chart)?.into_iter().flatten().flatten())
            .filter_map(|entry| Some((entry.version.parse().ok()?, entry)))
            .collect();
        versions.sort_by_cached_key(|(version, _)| Reverse(version.clone()));
        Ok(versions)
    }

    /// What each of a chart's versions says of itself.
    pub fn abouts(&self, chart: &str) -> Result<Vec<About>> {
        match &self.layout {
            Layout::Json(charts) => Ok(serde_json::from_str(self.find(charts, chart)?.get())?),
            Layout::Yaml {
                text,
                sections: Some(sections),
                ..
            } => {
                let section = &text[self.find(sections, chart)?.clone()];
                self.parse(
                    wanted_fields(section, &["version", "annotations"])
                        .unwrap_or_else(|| section.to_owned()),
                )
            }
            Layout::Yaml { text, .. } => self
                .find(
                    &self.parse::<File<Vec<About>>>(text.clone())?.entries,
                    chart,
                )
                .cloned(),
        }
    }

    fn entries(&self, chart: &str) -> Result<Entries> {
        match &self.layout {
            Layout::Json(charts) => serde_json::from_str(self.find(charts, chart)?.get())
                .with_context(|| format!("{} has an invalid entry for {chart}", self.name)),
            Layout::Yaml {
                text,
                sections,
                whole,
            } => {
                if let Some(sections) = sections {
                    let section = &text[self.find(sections, chart)?.clone()];
                    // An alias or a merge key needs the rest of the file.
                    if let Some(entries) = wanted_fields(section, &["version", "urls", "digest"])
                        .and_then(|lines| self.parse(lines).ok())
                    {
                        return Ok(entries);
                    }
                }
                let whole = whole.get_or_init(|| {
                    let file = self.parse::<File<Entries>>(text.clone());
                    file.map(|file| file.entries)
                        .map_err(|error| error.to_string())
                });
                let charts = (whole.as_ref()).map_err(|error| {
                    anyhow!("{} is not a chart repository's index: {error}", self.name)
                })?;
                self.find(charts, chart).cloned()
            }
        }
    }

    fn parse<T: DeserializeOwned>(&self, text: String) -> Result<T> {
        yaml::load_first(&Source::new(self.name.as_str(), text))?.context("it is empty")
    }

    fn find<'a, T>(&self, charts: &'a HashMap<String, T>, chart: &str) -> Result<&'a T> {
        charts.get(chart).ok_or_else(|| {
            Diagnostic::new(format!("{} has no chart named `{chart}`", self.name))
                .suggest(chart, charts.keys().map(String::as_str))
                .into()
        })
    }
}

/// The entry that Helm would take: the one with that very text, or else the newest in range.
pub fn choose<'a>(
    versions: &'a [(Version, IndexEntry)],
    request: &ChartRequest,
) -> Result<&'a IndexEntry> {
    let range = request.range()?;
    let found = (versions
        .iter()
        .find(|(_, entry)| entry.version == request.version))
    .or_else(|| versions.iter().find(|(version, _)| range.matches(version)));
    if let Some((_, entry)) = found {
        return Ok(entry);
    }
    let (name, version) = (&request.name, &request.version);
    let missing = Diagnostic::new(format!("no version of {name} matches `{version}`"));
    let newest = Vec::from_iter(versions.iter().take(5).map(|(_, it)| it.version.as_str()));
    match newest.as_slice() {
        [] => bail!(missing),
        newest => bail!(missing.hint(format!("the newest are {}", newest.join(", ")))),
    }
}

/// A line that is neither blank nor a comment.
struct Line<'a> {
    start: usize,
    indent: usize,
    /// With its indentation and its line break.
    whole: &'a str,
}

impl<'a> Line<'a> {
    fn content(&self) -> &'a str {
        self.whole[self.indent..].trim_end()
    }
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut end = 0;
    text.split_inclusive('\n').filter_map(move |whole| {
        let start = end;
        end += whole.len();
        let indent = whole.bytes().position(|byte| byte != b' ')?;
        let line = Line {
            start,
            indent,
            whole,
        };
        (!whole[indent..].starts_with(['\n', '\r', '#'])).then_some(line)
    })
}

fn find_sections(text: &str) -> Option<HashMap<String, ops::Range<usize>>> {
    let mut lines = lines(text)
        .skip_while(|line| line.indent > 0 || line.content() != "entries:")
        .skip(1)
        .take_while(|line| line.indent > 0)
        .peekable();
    let indent = lines.peek()?.indent;
    let mut sections = HashMap::new();
    while let Some(heading) = lines.next() {
        let content = heading.content();
        let name = content.strip_suffix(':').or(content.strip_suffix(": []"))?;
        let name = name.trim_matches(['"', '\'']);
        let start = heading.start + heading.whole.len();
        let mut end = start;
        while let Some(line) =
            lines.next_if(|line| line.indent > indent || line.content().starts_with('-'))
        {
            end = line.start + line.whole.len();
        }
        sections.insert(name.to_owned(), start..end);
    }
    Some(sections)
}

/// A chart's list with only these fields left, unless it is written in some unusual way.
fn wanted_fields(section: &str, fields: &[&str]) -> Option<String> {
    let mut lines = lines(section).peekable();
    let Some(dash) = lines.peek().map(|line| line.indent) else {
        return Some("[]".to_owned());
    };
    let mut kept = String::new();
    let mut keeping = false;
    for line in lines {
        let starts_item = line.indent == dash;
        let content = if starts_item {
            kept.push_str("-\n");
            line.content().strip_prefix("- ")?
        } else {
            line.content()
        };
        if starts_item || (line.indent <= dash + 2 && !content.starts_with('-')) {
            let (field, _) = content.split_once(':')?;
            field
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric())
                .then_some(())?;
            keeping = fields.contains(&field);
        }
        if keeping {
            kept.extend([&" ".repeat(line.indent.max(dash + 2)), content, "\n"]);
        }
    }
    Some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    const AS_HELM_WRITES: &str = "apiVersion: v1
entries:
  empty: []
  web:
  - annotations:
      changes: |
        - version: 9.9.9

        web:
    dependencies:
    - name: db
      version: 7.0.0
    description: a long text that goes on
      version: 8.0.0
    urls:
    - web-1.2.0.tgz
    version: 1.2.0
  # a comment
  - digest: '1234'
    urls: [web-1.10.tgz]
    version: 1.10
  - version: 2.0.0-rc.1
  - version: not-one
  \"123\":
    - version: v3.0.0
generated: now
";

    fn index(text: &str) -> Index {
        Index::new("index.yaml".into(), text.into()).unwrap()
    }

    fn versions(index: &Index, chart: &str) -> Vec<String> {
        let versions = index.versions(chart).unwrap();
        versions
            .into_iter()
            .map(|(_, entry)| entry.version)
            .collect()
    }

    #[test]
    fn the_usual_layout_is_read_without_parsing_the_whole() {
        for text in [AS_HELM_WRITES, &AS_HELM_WRITES.replace('\n', "\r\n")] {
            let index = index(text);
            assert_eq!(versions(&index, "web"), ["2.0.0-rc.1", "1.10", "1.2.0"]);
            assert_eq!(versions(&index, "123"), ["v3.0.0"]);
            assert!(versions(&index, "empty").is_empty());
            let entry = index.versions("web").unwrap().remove(2).1;
            assert_eq!(entry.urls.unwrap(), ["web-1.2.0.tgz"]);
            assert!(matches!(index.layout, Layout::Yaml { whole, .. } if whole.get().is_none()));
        }
    }

    #[test]
    fn other_layouts_give_the_same() {
        for text in [
            r#"{"entries": {"web": [null, {"version": "1.0.0", "urls": null}]}}"#,
            "{entries: {web: [{version: 1.0.0}]}}",
            "entries:\n  web: [{version: 1.0.0}]\n",
            "entries:\n  web:\n  - {name: web, version: 1.0.0}\n",
            "entries:\n  web:\n  -\n    version: 1.0.0\n",
            "entries:\n  web:\n  -   name: web\n      version: 1.0.0\n",
            "entries:\n  a:\n  - version: &v 1.0.0\n  web:\n  - version: *v\n",
            "entries:\n  a:\n  - &a\n    version: 1.0.0\n  web:\n  - <<: *a\n",
            "\u{feff}entries: # all\n  web:\n  - \"version\": 1.0.0\n",
        ] {
            assert_eq!(versions(&index(text), "web"), ["1.0.0"], "{text}");
        }
    }

    #[test]
    fn what_is_missing_is_named_with_what_there_is() {
        let index = index(AS_HELM_WRITES);
        let error = index.versions("webb").unwrap_err().to_string();
        assert!(error.contains("did you mean `web`?"), "{error}");
        let request = ChartRequest::new("https://a.example", "web", Some("2")).unwrap();
        let error = choose(&index.versions("web").unwrap(), &request)
            .unwrap_err()
            .to_string();
        assert!(error.contains("2.0.0-rc.1, 1.10, 1.2.0"), "{error}");
    }

    #[test]
    fn a_web_page_is_not_an_index() {
        let login_page = index("<html>Sign in</html>");
        let error = login_page.versions("web").unwrap_err().to_string();
        assert!(error.contains("not a chart repository's index"), "{error}");
    }
}
