//! Other tools' files, or the live releases, become a blueprint.
//!
//! Each importer fills a [`BlueprintDraft`], with a [`Note`] for all that it cannot carry over.
//! [`BlueprintDraft::write`] then makes the text, in which users' text stays text and no secret stands.

pub mod cluster;
mod defaults;
mod document;
mod draft;
mod fields;
pub mod flux;
pub mod helmfile;
mod literal;
mod names;
#[cfg(test)]
mod tests;

pub use document::Imported;
pub use draft::{BlueprintDraft, Note};
pub use literal::{SecretValues, Variable};
