//! Layers and origins: how the values that Helm gets are made.
//!
//! What an addon's sources and templates yield is added to its [`Layers`], which are [`Merged`]
//! once the chart is known.

mod command;
mod fingerprint;
mod input;
mod key_path;
mod layers;
mod merged;
mod patch;
mod sealed;
mod set_flag;
mod tree;

pub use command::SourceCommand;
pub use input::{Input, InputKey, InputMemo};
pub use key_path::{Assignment, KeyPath};
pub use layers::Layers;
pub use merged::{Merged, Origin, Setting};
pub use patch::PatchOperation;
pub use sealed::Sealed;
pub use set_flag::SetFlag;

#[cfg(test)]
mod tests;
