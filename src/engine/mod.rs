//! The application: what `cli` calls, and what another program can. It prints nothing.
//!
//! An [`Environment`] opens a [`Workspace`] for a blueprint, which gives a [`Session`] for each of its clusters.

mod bundle;
mod charts;
mod environment;
mod incident;
mod invoker;
mod journal;
mod planner;
mod redact;
mod review;
mod rollout;
mod room;
mod run;
mod run_record;
mod session;
mod undo;
mod workspace;

pub use bundle::Bundled;
pub use charts::{Outdated, Relocked};
pub use environment::Environment;
pub use incident::{Intervened, Intervention};
pub use review::{BaseComparison, Compatibility, Review, SopsChange};
pub use rollout::{FleetEvent, FleetOrder, Reach, Supervisor};
pub use run::{Consent, Run};
pub use session::Session;
pub use workspace::{READS_AT_ONCE, Workspace};
