//! Plans and events as text for a terminal, JSON or Markdown.
//!
//! A result becomes a `view`, which holds nothing secret and is the JSON document. A `table` puts a
//! view into words, and `text` and `markdown` lay those out.

mod diff;
mod errors;
mod markdown;
mod outdated;
mod printer;
mod progress;
mod progress_bars;
mod sanitize;
mod style;
mod table;
mod text;
mod validation;
mod view;

pub use errors::ErrorText;
pub use outdated::outdated;
pub use printer::{Format, Printer};
pub use progress::Progress;
pub use progress_bars::{Pause, notice};
pub use sanitize::Sanitizer;
pub use table::count;
pub use validation::validation;
