//! Gives Helm the objects that were planned, in place of those that it has just rendered.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Document;
use super::manifest::{Manifest, parse};
use crate::object::{ObjectId, Role};

/// Starts the comment that says what the chart rendered, in a document that has live values. It is part of what is stored.
pub const RENDERED: &str = "# bctl.io/rendered-v1: ";

/// A [`Document`] on its way to the post-renderer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PlannedDocument {
    /// `None` for a hook that the server names.
    id: Option<ObjectId>,
    is_hook: bool,
    text: Arc<str>,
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
        let comment = planned
            .text
            .split_inclusive('\n')
            .find(|line| line.starts_with(RENDERED));
        twin.edit(|value| Ok(std::mem::replace(value, wanted) != *value || comment.is_some()))?;
        let (text, _) = twin.finish(comment.unwrap_or(original))?;
        // Helm's first document has no separator.
        Ok(if text.starts_with("---") {
            text
        } else {
            format!("---\n{text}").into()
        })
    };
    planned.par_iter().zip(twins).map(write).collect()
}
