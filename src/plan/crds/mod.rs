//! Plans CRDs, so that none loses what its objects or another release need.

mod early;
mod folder;
mod guard;
mod live;
mod sharing;

pub use early::{ComingCrd, coming, send_ahead};
pub use folder::CrdPlan;
pub use guard::guard;
pub use live::LiveCrds;
pub use sharing::{extended_specs, only_extended, share_templated, unite_copies};
