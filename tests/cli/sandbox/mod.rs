//! The sandbox: its life cycle, its installer and its stand-in node.

mod installer;
mod life_cycle;
mod node;
mod plain_helm;
