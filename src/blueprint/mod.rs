//! The blueprint stage.
