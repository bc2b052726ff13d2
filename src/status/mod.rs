//! How each addon is doing now. Nothing is fetched or rendered.

mod health;
mod survey;

pub use health::add_health;
pub use survey::{AddonHealth, AddonStatus, Overview, survey};
