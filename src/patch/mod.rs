//! Manifests in, manifests out: Flux's post-renderers, with kustomize's meaning.
//!
//! A [`Renderer`] is one checked `postRenderers` item. A [`Job`] runs several over Helm's output.

mod annotations;
mod blocks;
mod edit;
mod fingerprint;
mod images;
mod job;
mod json;
mod keep;
mod manifest;
mod merge;
mod mirrors;
mod miss;
mod outline;
mod pattern;
mod planned;
mod renderer;
pub mod spec;
mod step;
mod stream;
mod target;

pub use images::images_of;
pub use job::{Checked, Hooks, Job};
pub use mirrors::ImageMirrors;
pub use planned::RENDERED;
pub use renderer::{Renderer, unfold};
pub use stream::Document;
pub use target::Target;

#[cfg(test)]
mod tests;
