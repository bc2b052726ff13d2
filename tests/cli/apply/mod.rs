//! `apply` from end to end: install, upgrade, move and removal, as the cluster sees them.

mod bad_input;
mod changes;
mod life_cycle;
mod oldest_kubernetes;
mod ownership;
mod quickstart;
