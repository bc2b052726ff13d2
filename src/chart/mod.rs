//! A reference, or plain manifests, becomes a verified local chart.
//!
//! That takes two steps. [`Store::pin`] says which chart a [`Reference`] means, and is all that an
//! unchanged addon needs. [`Store::fetch`] then produces the [`Chart`] itself.

mod access;
mod added;
mod archive;
mod cache;
mod contents;
mod digest;
mod folder;
mod http;
mod index;
mod local;
mod lock;
mod manifests;
mod memo;
mod mirrors;
mod pull;
mod reference;
mod relock;
mod remote;
mod retry;
mod sources;
mod store;
pub mod version;

pub use added::AddedRepositories;
pub use contents::Chart;
pub use lock::Lock;
pub use manifests::NO_VERSION;
pub use reference::{Manifests, Reference};
pub use relock::{Change, Update};
pub use store::{Pinned, Store, Versions};
