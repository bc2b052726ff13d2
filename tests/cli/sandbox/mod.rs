//! The sandbox: its life cycle, its installer and its stand-in node.

mod harness;
