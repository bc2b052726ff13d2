//! Digests short enough for a label.

use std::fmt;

use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::object::Apis;

/// 96 bits of a SHA-256, in hex.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Digest(pub(super) String);

/// Random for each release, so that a digest says nothing of the secrets under it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Salt(pub(super) String);

impl Digest {
    pub fn of_text(text: &str) -> Self {
        Self(hex::encode(&Sha256::digest(text)[..12]))
    }

    /// Stands among the places of a revision's secrets if none of them comes from an input.
    pub fn of_no_secrecy() -> Self {
        Self::of_text("no input is secret")
    }

    /// Stands for a cluster's version and API list.
    pub fn of_apis(apis: &Apis) -> Self {
        Self::of_some_apis(apis, |_| true)
    }

    /// Of the version, and of the APIs in the groups that count.
    pub fn of_some_apis(apis: &Apis, counts: impl Fn(&str) -> bool) -> Self {
        let mut capabilities = apis.capabilities();
        // The core group, which has no name, always does.
        capabilities.retain(|it| {
            it.split('/')
                .next()
                .is_none_or(|group| group == "v1" || counts(group))
        });
        let capabilities = Vec::from_iter(capabilities).join(" ");
        Self::of_text(&format!("{} {capabilities}", apis.version))
    }

    /// Blind to key order.
    pub fn of(value: &Value) -> Self {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        Self::of_text(&sorted.to_string())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Salt {
    pub fn random() -> anyhow::Result<Self> {
        let mut bytes = [0; 12];
        getrandom::fill(&mut bytes)
            .map_err(|cause| anyhow::anyhow!("cannot get random bytes: {cause}"))?;
        Ok(Self(hex::encode(bytes)))
    }

    /// From text that outsiders cannot know, for a digest that must come out the same twice.
    pub fn fixed(key: &str) -> Self {
        Self(key.to_owned())
    }

    pub fn digest(&self, value: Value) -> Digest {
        Digest::of(&Value::Array(vec![self.0.clone().into(), value]))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Releases hold these digests, so a change here upgrades every addon of every user.
    #[test]
    fn format_1_digests_do_not_change() {
        assert_eq!(Digest::of_text("abc").0, "ba7816bf8f01cfea414140de");
        let apis = Apis::assumed("v1.34.3".into(), ["v1".into(), "apps/v1".into()]);
        assert_eq!(Digest::of_apis(&apis).0, "113b53eaa18aa59683d41e9c");
        let salted = Salt("s".into()).digest(json!({"b": 1, "a": [true]}));
        assert_eq!(salted, Digest::of_text(r#"["s",{"a":[true],"b":1}]"#));
    }
}
