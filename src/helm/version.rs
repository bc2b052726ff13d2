//! Which Helm this is.

use anyhow::{Result, bail};

/// The Helm versions that bctl drives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Major {
    Three,
    Four,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: Major,
    minor: u32,
}

impl Version {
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
                "bctl needs Helm 3.14 or later, or Helm 4, but this one reports `{text}`\n\
                 hint: name another with --helm PATH"
            ),
        }
    }

    pub fn can_skip_schema(self) -> bool {
        self >= Self {
            major: Major::Three,
            minor: 16,
        }
    }

    pub fn can_take_ownership(self) -> bool {
        self >= Self {
            major: Major::Three,
            minor: 17,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_released_and_unreleased_builds() {
        let old = Version::parse("v3.14+unreleased+g820aa0c\n").unwrap();
        assert_eq!((old.major, old.can_take_ownership()), (Major::Three, false));
        let new = Version::parse("v4.2.0+gabc\n").unwrap();
        assert_eq!((new.major, new.can_take_ownership()), (Major::Four, true));
    }

    #[test]
    fn refuses_what_it_cannot_drive() {
        for text in ["v3.13.3", "Client: v2.17.0", "v5.0.0", ""] {
            assert!(Version::parse(text).is_err(), "{text}");
        }
    }
}
