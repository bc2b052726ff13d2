//! Tests of plan.

mod output;

mod crds;
mod drift;
mod expect;
mod foreign_secrets;
mod foresight;
mod kit;
mod public_text;
mod quoted_secrets;
mod random;
mod revisions;
mod secrets;
