//! Which Helm this is.

use anyhow::{Result, bail};

use crate::error::Diagnostic;
use crate::patch::Hooks;

/// The Helm versions that bctl drives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Major {
    Three,
    Four,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HelmVersion {
    pub(super) major: Major,
    minor: u32,
}

impl HelmVersion {
    /// Reads `helm version --short`, which is not always semver.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let mut numbers = text
            .trim_start_matches('v')
            .split(|c: char| !c.is_ascii_digit())
            .map(str::parse::<u32>);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(3)), Some(Ok(minor @ 14..))) => Ok(Self {
                major: Major::Three,
                minor,
            }),
            (Some(Ok(4)), Some(Ok(minor))) => Ok(Self {
                major: Major::Four,
                minor,
            }),
            _ => bail!(
                Diagnostic::new(format!(
                    "bctl needs Helm 3.14 or later, or Helm 4, but this one reports `{text}`"
                ))
                .hint("name another with --helm PATH")
            ),
        }
    }

    pub fn can_skip_schema(self) -> bool {
        (self.major, self.minor) >= (Major::Three, 16)
    }

    pub(super) fn can_take_ownership(self) -> bool {
        (self.major, self.minor) >= (Major::Three, 17)
    }

    pub fn can_pull_by_digest(self) -> bool {
        (self.major, self.minor) >= (Major::Three, 17)
    }

    pub fn can_apply_server_side(self) -> bool {
        self.major == Major::Four
    }

    /// Whether a post-renderer must be a plugin, and not just a program.
    pub fn needs_plugin(self) -> bool {
        self.major == Major::Four
    }

    /// Whether a post-renderer is given the hooks.
    pub fn hooks(self) -> Hooks {
        if self.major == Major::Four {
            Hooks::Patchable
        } else {
            Hooks::Unpatchable
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_released_and_unreleased_builds() {
        let old = HelmVersion::parse("v3.14+unreleased+g820aa0c\n").unwrap();
        assert_eq!((old.major, old.can_take_ownership()), (Major::Three, false));
        let new = HelmVersion::parse("v4.2.0+gabc\n").unwrap();
        assert_eq!((new.major, new.can_take_ownership()), (Major::Four, true));
    }

    #[test]
    fn refuses_what_it_cannot_drive() {
        for text in ["v3.13.3", "Client: v2.17.0", "v5.0.0", ""] {
            assert!(HelmVersion::parse(text).is_err(), "{text}");
        }
    }
}
