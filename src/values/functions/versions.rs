//! Sprig's functions on semantic versions, with the ranges that a chart's `version` takes.

use minijinja::context;

use super::Function;
use crate::chart::version::{Range, Version};

pub(super) const FUNCTIONS: &[Function] = &[
    ("semverCompare(range, _)", |args| {
        let range: Range = args.text(0)?.parse().map_err(|error| args.fault(error))?;
        let version: Version = args.text(1)?.parse().map_err(|error| args.fault(error))?;
        Ok(range.matches(&version).into())
    }),
    ("semver(_)", |args| {
        let text = args.text(0)?;
        let version: Version = text.parse().map_err(|error| args.fault(error))?;
        Ok(context! {
            Major => version.major,
            Minor => version.minor,
            Patch => version.patch,
            Prerelease => version.pre.as_str(),
            Metadata => text.split_once('+').map_or("", |(_, metadata)| metadata),
        })
    }),
];
