//! The error that users see: a cause, the place in a file if there is one, and hints.

mod diagnostic;
mod source;

pub use diagnostic::{Diagnostic, Diagnostics, nearest};
pub use source::{MAX_FILE_BYTES, Source, Span};
