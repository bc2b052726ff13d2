//! Tests of plan.

mod output;

mod crds;
mod drift;
mod expect;
mod foresight;
mod kit;
mod random;
mod revisions;
mod secrets;
