//! The application: what `cli` calls, and what another program can. It prints nothing.
//!
//! An [`Environment`] opens a [`Workspace`] for a blueprint, which gives a [`Session`] for each of its clusters.

mod charts;
mod environment;
mod incident;
mod planner;
mod redact;
mod review;
mod run;
mod session;
mod workspace;

pub use charts::{Outdated, Relocked};
pub use environment::Environment;
pub use incident::Incident;
pub use review::{BaseComparison, Compatibility, Review, SopsChange};
pub use run::{Consent, Run};
pub use session::Session;
pub use workspace::{AfterFailure, Missed, Workspace};
