//! bctl keeps a Kubernetes cluster's Helm addons equal to one file.
//!
//! Data flows one way, and each module is one stage of it: see `docs/architecture.md`.

pub mod apply;
pub mod blueprint;
pub mod chart;
pub mod cli;
pub mod cluster;
pub mod confine;
pub mod engine;
pub mod error;
#[cfg(test)]
mod fuzz;
pub mod git;
pub mod graph;
pub mod helm;
pub mod import;
pub mod memo;
pub mod object;
pub mod observe;
pub mod patch;
pub mod plan;
pub mod redact;
pub mod release;
pub mod render;
pub mod report;
pub mod resolve;
pub mod retry;
pub mod sandbox;
pub mod scratch;
pub mod status;
pub mod template;
pub mod values;
pub mod yaml;
