//! Gives Helm the objects that were planned, in place of those that it has just rendered.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Document;
use super::manifest::{Manifest, parse};
use crate::object::{ObjectId, Role};

/// A [`Document`] on its way to the post-renderer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PlannedDocument {
    /// `None` for a hook that the server names.
    id: Option<ObjectId>,
    is_hook: bool,
    text: String,
}

impl From<&Document> for PlannedDocument {
    fn from(Document { role, text, value }: &Document) -> Self {
        Self {
            id: ObjectId::of(value),
            is_hook: *role == Role::Hook,
            text: text.clone(),
        }
    }
}

/// The planned documents. Helm 4 sorts them back into templates by an annotation on its own, so there each is
/// written into its twin among `rendered`, which come with the text that they were read from.
pub(super) fn replace<'a>(
    planned: &[PlannedDocument],
    rendered: Vec<(Manifest<'a>, &'a str)>,
) -> Result<Vec<Cow<'a, str>>> {
    let mut twins = HashMap::<_, Vec<_>>::new();
    for twin in rendered
        .into_iter()
        .rev()
        .filter(|(it, _)| it.filename().is_some())
    {
        twins
            .entry((ObjectId::of(twin.0.head()), twin.0.is_hook()))
            .or_default()
            .push(twin);
    }
    let twin_of = |it: &PlannedDocument| twins.get_mut(&(it.id.clone(), it.is_hook))?.pop();
    let twins = Vec::from_iter(planned.iter().map(twin_of));
    let write = |(planned, twin): (&PlannedDocument, Option<(Manifest<'a>, &str)>)| {
        let Some((mut twin, original)) = twin else {
            return Ok(format!("---\n{}", planned.text).into());
        };
        let wanted = parse(&planned.text)?;
        twin.edit(|value| Ok(std::mem::replace(value, wanted) != *value))?;
        let (text, _) = twin.finish(original)?;
        // Helm's first document has no separator.
        Ok(if text.starts_with("---") {
            text
        } else {
            format!("---\n{text}").into()
        })
    };
    planned.par_iter().zip(twins).map(write).collect()
}
