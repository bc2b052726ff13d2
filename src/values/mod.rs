//! The values stage.
