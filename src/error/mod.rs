//! The error that users see: a cause, the place in a file if there is one, and hints.

mod certificates;
mod diagnostic;
mod source;

pub use certificates::certificate_remedy;
pub use diagnostic::{Diagnostic, Diagnostics, nearest};
pub use source::{MAX_FILE_BYTES, Source, Span};
