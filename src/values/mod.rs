//! Layers, templates and origins: how the values that Helm gets are made.
//!
//! [`Vars`] and the facts about a cluster make a [`Scope`], in which templates run. What they
//! yield is added to an addon's [`Layers`], which are [`Merged`] once the chart is known.

mod fingerprint;
mod functions;
mod input;
mod key_path;
mod layers;
mod merged;
mod patch;
mod scope;
mod template;
mod tree;
mod vars;

pub use input::Input;
pub use key_path::{Assignment, KeyPath};
pub use layers::Layers;
pub use merged::{Merged, Origin, Setting};
pub use patch::PatchOperation;
pub use scope::{ClusterFacts, Scope};
pub use template::{escape, has_templates, is_template};
pub use vars::Vars;

#[cfg(test)]
mod tests;
