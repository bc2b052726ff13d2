//! The manual, the help and the completion scripts say what the binary does.

mod commands;
mod completions;
mod guides;
mod package;
mod pages;
