//! Helm's output, cut into documents that know which of the chart's files they came from.

use std::sync::Arc;

use serde_json::Value;

use crate::object::Role;
use crate::yaml;

#[derive(Debug, Clone)]
pub struct Document {
    pub role: Role,
    /// Its YAML, with its `# Source:` comment and a final newline, and without `---`.
    pub text: Arc<str>,
    pub value: Arc<Value>,
}

pub(super) struct Piece<'a> {
    /// The document, with the separator before it.
    pub text: &'a str,
    /// The path in Helm's `# Source:` comment, or nothing.
    pub source: &'a str,
    pub from_crds: bool,
}

/// The pieces, whose texts add up to the input.
pub(super) fn split(rendered: &str) -> Vec<Piece<'_>> {
    let mut source = "";
    let mut pieces: Vec<_> = yaml::split_documents(rendered)
        .map(|text| {
            // Only the first document of a file in crds/ has a header. The others may have
            // comments that look like one, if the file was itself rendered from another chart.
            if let Some(path) = header(text)
                && (!is_in_crds(source) || path.split('/').next() == source.split('/').next())
            {
                source = path;
            }
            Piece {
                text,
                source,
                from_crds: is_in_crds(source),
            }
        })
        .collect();
    // Helm prints all of crds/ before the first template.
    let crds = pieces
        .iter()
        .rposition(|piece| piece.from_crds)
        .unwrap_or(0);
    if pieces.first().is_some_and(|piece| piece.from_crds) {
        pieces[..crds]
            .iter_mut()
            .for_each(|piece| piece.from_crds = true);
    }
    pieces
}

fn header(text: &str) -> Option<&str> {
    text.lines()
        .find(|line| line.trim_end() != "---")?
        .strip_prefix("# Source: ")
}

/// Whether the path is `CHART/[charts/SUBCHART/...]crds/...`.
fn is_in_crds(path: &str) -> bool {
    let mut folders = path.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts") == Some("crds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_charts_own_crds_folder_counts() {
        for path in [
            "a/crds/x.yaml",
            "a/crds/deep/x.yaml",
            "a/charts/crds/crds/x.yaml",
            "a/charts/b/charts/c/crds/x",
        ] {
            assert!(is_in_crds(path), "{path}");
        }
        for path in [
            "",
            "a/templates/crds/x.yaml",
            "crds/templates/x.yaml",
            "a/charts/crds/templates/x.yaml",
        ] {
            assert!(!is_in_crds(path), "{path}");
        }
    }

    #[test]
    fn later_documents_of_a_crd_file_are_crds() {
        let rendered = "---\n# Source: a/crds/x.yaml\n---\nn: 1\n---\n# Source: other/templates/crd.yaml\nn: 2\n\
                        ---\n# Source: a/templates/x.yaml\n# Source: a/crds/x.yaml\nn: 3\n";
        let from_crds: Vec<_> = split(rendered)
            .iter()
            .map(|piece| piece.from_crds)
            .collect();
        assert_eq!(from_crds, [true, true, true, false]);
    }
}
