//! Versions and ranges as Helm reads them, which is by the rules of Go's Masterminds/semver.
//!
//! They are not Cargo's or npm's: `1.2.3` is exact, `1.2` is any `1.2.x`, a leading `v` is
//! allowed, and a pre-release matches only an alternative that itself names one.

use std::str::FromStr;

use semver::{BuildMetadata, Prerelease};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("`{0}` is not a version")]
    Version(String),
    #[error("`{0}` is not a version or a range")]
    Range(String),
}

/// A version, ordered by precedence. Missing numbers are 0, and build metadata does not count.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub(crate) major: u64,
    pub(crate) minor: u64,
    pub(crate) patch: u64,
    pub(crate) pre: Prerelease,
}

impl FromStr for Version {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Pattern::parse(text)
            .filter(|pattern| !pattern.has_wildcard)
            .map(|pattern| pattern.floor)
            .ok_or_else(|| Invalid::Version(text.to_owned()))
    }
}

/// Whether `text` names one version in full, so that no repository need be asked what it means.
pub fn is_exact(text: &str) -> bool {
    Pattern::parse(text).is_some_and(|pattern| pattern.given == Given::Patch)
}

/// Alternatives separated by `||`, each a list of comparisons that must all hold.
#[derive(Debug, Clone)]
pub struct Range(Vec<Vec<Comparison>>);

impl Range {
    pub fn matches(&self, version: &Version) -> bool {
        self.0.iter().any(|all| {
            let names_prerelease = all.iter().any(|one| !one.pattern.floor.pre.is_empty());
            (version.pre.is_empty() || names_prerelease) && all.iter().all(|one| one.holds(version))
        })
    }
}

impl FromStr for Range {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let alternative = |alternative: &str| {
            let mut all = Vec::new();
            for clause in alternative.split(',') {
                all.extend(Comparison::parse_clause(clause)?);
            }
            Some(all)
        };
        let alternatives: Option<_> = text.split("||").map(alternative).collect();
        let invalid = || Invalid::Range(text.to_owned());
        alternatives.map(Range).ok_or_else(invalid)
    }
}

/// The last number that a pattern gives before it ends or turns to wildcards.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Given {
    Nothing,
    Major,
    Minor,
    Patch,
}

/// A version that may be partial, such as `1.2` or `1.x`.
#[derive(Debug, Clone)]
struct Pattern {
    floor: Version,
    given: Given,
    has_wildcard: bool,
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (text, build) = split_suffix(text, '+')?;
        let (core, pre) = split_suffix(text, '-')?;
        BuildMetadata::new(build).ok()?;

        let mut numbers = [0; 3];
        let mut given = Given::Nothing;
        let mut has_wildcard = false;
        let mut parts = core.split('.');
        let places = [Given::Major, Given::Minor, Given::Patch];
        for ((number, place), part) in numbers.iter_mut().zip(places).zip(parts.by_ref()) {
            if matches!(part, "x" | "X" | "*") {
                has_wildcard = true;
                continue;
            }
            let value = part.parse().ok()?;
            if !has_wildcard {
                (*number, given) = (value, place);
            }
        }
        let [major, minor, patch] = numbers;
        let floor = Version {
            major,
            minor,
            patch,
            pre: Prerelease::new(pre).ok()?,
        };
        parts.next().is_none().then_some(Pattern {
            floor,
            given,
            has_wildcard,
        })
    }
}

/// Splits at `mark`, which must be followed by something if it is there at all.
fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    match text.split_once(mark) {
        Some((_, "")) => None,
        split => split.or(Some((text, ""))),
    }
}

#[derive(Debug, Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    Less,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first, so that the first prefix found is the whole operator.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    ("=", Operator::Equal),
];

#[derive(Debug, Clone)]
struct Comparison {
    operator: Operator,
    pattern: Pattern,
}

impl Comparison {
    fn new(operator: Operator, pattern: &str) -> Option<Self> {
        Pattern::parse(pattern).map(|pattern| Comparison { operator, pattern })
    }

    /// Reads comparisons separated by spaces. The first two may be written `LOW - HIGH`.
    fn parse_clause(clause: &str) -> Option<Vec<Self>> {
        let words: Vec<&str> = clause.split_ascii_whitespace().collect();
        let (mut all, rest) = match words.as_slice() {
            [] => return None,
            [low, "-", high, rest @ ..] => {
                let low = Self::new(Operator::AtLeast, low)?;
                (vec![low, Self::new(Operator::AtMost, high)?], rest)
            }
            rest => (Vec::new(), rest),
        };
        let mut words = rest.iter().copied();
        while let Some(word) = words.next() {
            let (operator, attached) = OPERATORS
                .iter()
                .find_map(|&(sign, operator)| Some((operator, word.strip_prefix(sign)?)))
                .unwrap_or((Operator::Equal, word));
            let pattern = match attached {
                "" => words.next()?,
                attached => attached,
            };
            all.push(Self::new(operator, pattern)?);
        }
        Some(all)
    }

    /// A bare wildcard mostly stands for 0.0.0 here, so `<=*` and `^*` are narrow, as in Helm.
    fn holds(&self, version: &Version) -> bool {
        let Pattern { floor, given, .. } = &self.pattern;
        let same_major = version.major == floor.major;
        let same_minor = same_major && version.minor == floor.minor;
        let is_zero = (floor.major, floor.minor, floor.patch) == (0, 0, 0);
        let minors = (version.major, version.minor).cmp(&(floor.major, floor.minor));
        match (self.operator, given) {
            (Operator::Equal, Given::Patch) => version == floor,
            (Operator::Equal | Operator::Tilde, _) => {
                version >= floor
                    && match given {
                        Given::Major => same_major,
                        Given::Minor => same_minor,
                        Given::Nothing | Given::Patch => is_zero || same_minor,
                    }
            }
            (Operator::NotEqual, Given::Major) => !same_major,
            (Operator::NotEqual, Given::Minor) => !same_minor || version.pre != floor.pre,
            (Operator::NotEqual, _) => version != floor,
            (Operator::Greater, Given::Major) => version.major > floor.major,
            (Operator::Greater, Given::Minor) => minors.is_gt(),
            (Operator::Greater, _) => version > floor,
            (Operator::Less, _) => version < floor,
            (Operator::AtLeast, _) => version >= floor,
            (Operator::AtMost, Given::Patch) => version <= floor,
            (Operator::AtMost, Given::Major) => version.major <= floor.major,
            (Operator::AtMost, _) => minors.is_le(),
            (Operator::Caret, _) => {
                version >= floor
                    && if floor.major > 0 || *given == Given::Major {
                        same_major
                    } else if floor.minor > 0 || *given == Given::Minor {
                        same_minor
                    } else {
                        same_minor && version.patch == floor.patch
                    }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_mean_what_they_mean_to_helm() {
        for (range, inside, outside) in [
            ("1.2.3", "v1.2.3+up2", "1.2.4"),
            ("1.2", "1.2.9", "1.3.0"),
            ("~1", "1.9.0", "2.0.0"),
            ("~> 1.2.3", "1.2.4", "1.3.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("*", "0.0.1", "1.0.0-rc.1"),
            (">=1.20.0-0", "1.29.3-gke.1", "1.19.0"),
            (">=1.0.0 !=1.2.3", "1.2.4", "1.2.3"),
            (">1.2, <= 2.x", "2.9.9", "1.2.9"),
            ("1.2 - 1.4 || 3", "1.4.7", "2.0.0"),
        ] {
            let parsed: Range = range.parse().unwrap();
            assert!(parsed.matches(&inside.parse().unwrap()), "{range} {inside}");
            let version = outside.parse().unwrap();
            assert!(!parsed.matches(&version), "{range} {outside}");
        }
    }

    #[test]
    fn only_a_whole_version_is_exact() {
        for exact in ["1.2.3", "v1.2.3", "1.0.1+up2", "1.0.0-x.1", "2024.01.05"] {
            assert!(is_exact(exact), "{exact}");
        }
        for other in ["1.10", "1.2.x", "~1.2.3", "1.2.3.4", "latest", "--help", ""] {
            assert!(!is_exact(other), "{other}");
        }
    }
}
