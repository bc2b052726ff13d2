//! The helm stage.
