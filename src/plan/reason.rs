//! Why a step does what it does.

use std::fmt;

use crate::object::ReleaseName;
use crate::release::{Owner, Status};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reason {
    NotInstalled,
    /// The latest revision is not `deployed`.
    Unfinished(Status),
    Chart,
    Manifests,
    Values,
    Patches,
    Options,
    /// This revision came from a rollback, or from Helm run by hand.
    NotOurRevision(u32),
    ApisChanged,
    /// The chart renders otherwise once this addon's CRDs are served.
    PendingApis(String),
    LookupsChanged,
    /// Its chart looks up an object that a dependency writes.
    LookupChanging,
    Rerender,
    Regenerate,
    /// A CRD from `crds/` may have been changed or deleted.
    CrdsTouched,
    /// Its values are read from an object that a dependency writes.
    SourceChanging,
    /// From this owner, or from plain Helm.
    Adopted(Option<Owner>),
    MovedFrom(ReleaseName),
    RenamedFrom(String),
    Protect(bool),
    /// Whether `onRemove` is now `disown`.
    DisownOnRemoval(bool),
    /// An input has become secret, or public.
    Secrecy,
    Drift,
    NeverSeenReady,
    OwesPostApply,
    Suspended,
    LeftTheFile,
    Disabled,
    Destroyed,
    /// What an unfinished removal or move left.
    Leftover,
    KeptEarlier,
    NoPrune,
    /// The run that installed it is undone.
    Undone,
    BackTo(u32),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInstalled => write!(f, "not installed"),
            Self::Unfinished(status) => write!(f, "the last revision is {status}"),
            Self::Chart => write!(f, "chart changed"),
            Self::Manifests => write!(f, "manifests changed"),
            Self::Values => write!(f, "values changed"),
            Self::Patches => write!(f, "patches changed"),
            Self::Options => write!(f, "options changed"),
            Self::NotOurRevision(number) => {
                write!(f, "revision {number} is a rollback or was made by hand")
            }
            Self::ApisChanged => write!(f, "the cluster's version or APIs changed"),
            Self::PendingApis(addon) => write!(f, "renders differently with the APIs of {addon}"),
            Self::LookupsChanged => write!(f, "an object that its chart looks up changed"),
            Self::LookupChanging => {
                write!(f, "its chart looks up an object that a dependency writes")
            }
            Self::Rerender => write!(f, "renders differently now"),
            Self::Regenerate => write!(f, "new passwords"),
            Self::CrdsTouched => write!(f, "a CRD was changed or deleted"),
            Self::SourceChanging => {
                write!(f, "its values come from an object that a dependency writes")
            }
            Self::Adopted(Some(owner)) => write!(f, "adopted from {owner}"),
            Self::Adopted(None) => write!(f, "adopted from plain Helm"),
            Self::MovedFrom(release) => write!(f, "was {release}"),
            Self::RenamedFrom(addon) => write!(f, "was named {addon}"),
            Self::Protect(is_on) => write!(f, "protect is now {is_on}"),
            Self::DisownOnRemoval(true) => write!(f, "onRemove is now disown"),
            Self::DisownOnRemoval(false) => write!(f, "onRemove is now uninstall"),
            Self::OwesPostApply => write!(f, "its postApply hooks have not passed"),
            Self::Undone => write!(f, "the run installed it"),
            Self::BackTo(revision) => write!(f, "back to revision {revision}"),
            Self::Secrecy => write!(f, "what is secret changed"),
            Self::Drift => write!(f, "drift"),
            Self::NeverSeenReady => write!(f, "not yet seen ready"),
            Self::Suspended => write!(f, "left alone until `bctl resume`"),
            Self::LeftTheFile => write!(f, "no longer in the blueprint"),
            Self::Disabled => write!(f, "disabled"),
            Self::Destroyed => write!(f, "destroy"),
            Self::Leftover => write!(f, "left over from a removal or a move"),
            Self::KeptEarlier => write!(f, "kept by an earlier run"),
            Self::NoPrune => write!(f, "kept by --no-prune"),
        }
    }
}
