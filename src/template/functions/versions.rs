//! Sprig's functions on semantic versions, with the ranges that a chart's `version` takes.

use minijinja::context;

use super::call::Function;
use crate::chart::version::{Range, Version};

pub(super) const FUNCTIONS: &[Function] = &[
    ("semverCompare(range, _)", |call| {
        let range: Range = call.text(0)?.parse().map_err(|error| call.fault(error))?;
        let version: Version = call.text(1)?.parse().map_err(|error| call.fault(error))?;
        Ok(range.matches(&version).into())
    }),
    ("semver(_)", |call| {
        let text = call.text(0)?;
        let version: Version = text.parse().map_err(|error| call.fault(error))?;
        Ok(context! {
            Major => version.major,
            Minor => version.minor,
            Patch => version.patch,
            Prerelease => version.pre.as_str(),
            Metadata => text.split_once('+').map_or("", |(_, metadata)| metadata),
        })
    }),
];
