//! A reference, or plain manifests, becomes a verified local chart.
//!
//! That takes two steps. [`Store::pin`] says which chart a [`Reference`] means, and is all that an
//! unchanged addon needs. [`Store::fetch`] then produces the [`Chart`] itself.

mod about;
mod bundle;
mod cache;
mod digest;
mod git;
mod local;
mod lock;
mod newer;
mod package;
mod reference;
mod remote;
mod retry;
mod signature;
mod source;
mod store;
mod supply;
pub mod version;

pub use about::{About, ChangeNote};
pub use git::{CommitId, GitPath, GitRef};
pub use lock::Lock;
pub use lock::update::{LockChange, Update};
pub use newer::Versions;
pub use package::api_questions::ApiQuestions;
pub use package::contents::{Chart, Searched};
pub use package::manifests::NO_VERSION;
pub use package::value_paths::ValuePaths;
pub use reference::{Manifests, Reference};
pub use remote::is_on_the_web;
pub use signature::Signer;
pub use source::repositories::AddedRepositories;
pub use store::{Pinned, Store};
pub use supply::Supply;
