//! The secret stage.
