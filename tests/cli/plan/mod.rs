//! Tests of plan.

mod output;

pub mod common;
mod cost;
mod crds;
mod drift;
mod expect;
mod foreign_secrets;
mod lookups;
mod pending_apis;
mod planned_objects;
mod public_text;
mod quoted_secrets;
mod random;
mod revisions;
mod secrets;
