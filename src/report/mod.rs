//! Plans and events as text for a terminal, JSON or Markdown.
//!
//! A result becomes a `view`, which holds nothing secret and is the JSON document. A `sheet` puts a
//! view into words, and `text` and `markdown` lay those out.

mod board;
mod diff;
mod errors;
mod markdown;
mod outdated;
mod printer;
mod progress;
mod screen;
mod sheet;
mod style;
mod text;
mod view;

pub use board::{Pause, notice};
pub use errors::{error, warn};
pub use outdated::{Outdated, outdated};
pub use printer::{Format, Printer};
pub use progress::Progress;
