//! Manifests in, manifests out: Flux's post-renderers, with kustomize's meaning.
//!
//! A [`Renderer`] is one checked `postRenderers` item. A [`Job`] runs several over Helm's output.

mod blocks;
mod edit;
mod fingerprint;
mod images;
mod job;
mod json;
mod keep;
mod manifest;
mod merge;
mod miss;
mod object;
mod outline;
mod pattern;
mod renderer;
mod schema;
mod selector;
pub mod spec;
mod step;
mod stream;
mod target;

pub use images::images_of;
pub use job::{Checked, Document, Hooks, Job};
pub use keep::{KEEP, holds_data};
pub use object::ObjectId;
pub use renderer::{Renderer, unfold};
pub use schema::merge_keys;
pub use selector::Selector;
pub use stream::Role;
pub use target::Target;

#[cfg(test)]
mod tests;
