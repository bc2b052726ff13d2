//! What a chart says of itself to a reader, in `Chart.yaml` and in a repository's index.

use serde::Deserialize;

use crate::object::str_of;
use crate::yaml;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct About {
    pub version: String,
    pub app_version: Option<String>,
    pub deprecated: Option<bool>,
    annotations: Option<Annotations>,
}

#[derive(Debug, Clone, Deserialize)]
struct Annotations {
    #[serde(rename = "artifacthub.io/changes")]
    changes: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangeNote {
    pub version: String,
    /// Such as `added` or `security`.
    pub kind: Option<String>,
    pub description: String,
}

impl About {
    /// Artifact Hub takes a list of sentences or of maps. Other text is one note.
    pub fn change_notes(&self) -> Vec<ChangeNote> {
        let text = self
            .annotations
            .as_ref()
            .and_then(|it| it.changes.as_deref())
            .unwrap_or_default();
        let list = yaml::parse_documents(text)
            .ok()
            .and_then(|it| it.first()?.as_array().cloned());
        let note = |item: serde_json::Value| ChangeNote {
            version: self.version.clone(),
            kind: item["kind"].as_str().map(str::to_lowercase),
            description: item
                .as_str()
                .unwrap_or(str_of(&item["description"]))
                .trim()
                .to_owned(),
        };
        list.unwrap_or_else(|| vec![text.into()])
            .into_iter()
            .map(note)
            .filter(|it| !it.description.is_empty())
            .collect()
    }
}
