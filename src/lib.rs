//! bctl keeps a Kubernetes cluster's Helm addons equal to one file.
//!
//! Data flows one way, and each module is one stage of it: see `docs/architecture.md`.

pub mod apply;
pub mod blueprint;
pub mod chart;
pub mod cli;
pub mod cluster;
#[cfg(test)]
mod fuzz;
pub mod helm;
pub mod import;
pub mod patch;
pub mod plan;
pub mod release;
pub mod render;
pub mod report;
pub mod resolve;
pub mod sandbox;
pub mod secret;
pub mod template;
pub mod values;
pub mod yaml;
