//! The patch stage.
