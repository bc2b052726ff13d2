//! A desired addon becomes objects. [`ChartRenderer::run`] is the one way in, and [`Renderings`] the one cache.

mod cache;
mod dummy;
mod generated;
mod helm_run;
mod inputs;
mod inspect;
mod lookups;
mod passwords;
mod prepared;
mod rendered;
mod renderer;
mod shared;
mod together;
mod unread;

pub use cache::{AddonRenderings, Cached, Prerequisite, RenderError, RenderJob, Renderings};
pub use generated::Generated;
pub use helm_run::processes_at_once;
pub use inputs::RenderInputs;
pub use inspect::Inspection;
pub use lookups::Lookups;
pub use passwords::{Earlier, KeptPasswords};
pub use prepared::{ChartTraits, PreparedChart};
pub use rendered::{RenderOptions, Rendered, Repeat, ServerUse};
pub use renderer::ChartRenderer;
pub use shared::{Passwords, SharedRenderings};
pub use together::{Ensemble, render_together};
pub use unread::Unnamed;
