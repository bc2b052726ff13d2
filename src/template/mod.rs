//! Templates on parsed keys and strings. What an expression yields is data, never YAML text.
//!
//! [`Vars`] and the facts about a cluster make a [`Scope`], in which templates run.

mod data;
mod engine;
mod errors;
mod functions;
mod lookup;
mod nesting;
mod nodes;
mod output;
mod run;
mod scope;
mod secrecy;
mod syntax;
mod templated_values;
#[cfg(test)]
pub(crate) mod tests;
mod var;

pub use nodes::map_scalars;
pub use scope::{ClusterFacts, Scope, Vars};
pub use syntax::{escape, has_templates, is_template};
pub use var::UNREAD_VAR;
