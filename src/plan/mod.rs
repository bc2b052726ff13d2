//! Desired, rendered and observed become actions with reasons.
//!
//! All of it is pure. A decision reads [`Facts`], which note each fact that it lacks. The caller gets
//! those and asks again. Start at [`decide`]. `tests/plan` tests each rule with plain values.

mod addon;
mod adoption;
mod change;
mod check;
mod crds;
mod deferral;
mod facts;
mod goal;
mod guards;
mod hooks;
mod id;
pub mod kept;
mod live_values;
mod namespaces;
mod ordering;
pub mod pairing;
mod pending_apis;
mod pipeline;
mod purge;
mod reason;
mod removal;
mod retention;
mod safeguards;
mod sendable;
mod step;
mod summary;
mod undo;
mod unread;
mod webhooks;

pub use addon::deploy::{FinalRendering, final_rendering};
pub use addon::is_secret_value;
pub use change::{Change, Effect};
pub use check::{PendingWrites, Recreation, Remedy, remedies};
pub use crds::LiveCrds;
pub use facts::{Facts, Needs, all};
pub use goal::{Diffs, Goal, Intent, Removal, Site};
pub use id::PlanId;
pub use live_values::{LiveValues, Rollout, live_values};
pub use namespaces::NamespaceChange;
pub use pipeline::{Plan, decide, decide_deferred};
pub use reason::Reason;
pub use removal::{is_disowned, recorded_options, rollback_options};
pub use safeguards::{Safeguards, Transition, rollback_edits, safeguards};
pub use step::{
    Action, ActionKind, Adoption, EarlyCrds, InPlace, Predecessors, RenderedRelease, Step,
};
pub use summary::{ImageChange, Risk, RiskKind, Summary, VersionStep};
pub use undo::decide_undo;
pub use unread::UnreadValue;
