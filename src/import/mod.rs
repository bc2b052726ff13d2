//! Other tools' files, or the live releases, become a blueprint.
//!
//! Each importer fills a [`BlueprintDraft`], with a [`Note`] for all that it cannot carry over.
//! [`BlueprintDraft::write`] then makes the text, in which users' text stays text and no secret stands.

pub mod argocd;
pub mod cluster;
mod clusters;
mod defaults;
mod document;
mod draft;
mod factor;
mod fields;
pub mod flux;
mod go_template;
pub mod helmfile;
mod literal;
mod names;
mod objects;
mod order;
mod paths;
#[cfg(test)]
mod tests;
mod values;

pub use document::Imported;
pub use draft::{BlueprintDraft, Note};
pub use literal::{SecretValues, Variable};
pub use objects::ObjectFiles;
