//! Whose signature a chart must have, as it is written.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::names::{Line, Valid};
use crate::yaml::{Node, from_node};

/// The signature that the chart must have, or `false` for none.
#[derive(Debug, Clone, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Verify")]
pub enum VerifySpec {
    Off(#[schemars(extend("const" = false))] bool),
    On(SignerSpec),
}

/// One of `keyring` and `cosign`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Signer")]
pub struct SignerSpec {
    /// A file from `gpg --export`, relative to this one, for Helm's provenance files.
    pub keyring: Option<Valid<Line>>,
    /// For a chart in an OCI registry.
    pub cosign: Option<CosignSpec>,
}

/// `key`, or both `identity` and `issuer`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Cosign")]
pub struct CosignSpec {
    /// The public key's file, relative to this one.
    pub key: Option<Valid<Line>>,
    /// For a keyless signature: a regular expression for the whole of the signer's identity.
    pub identity: Option<Valid<Line>>,
    /// The same for the OIDC issuer.
    pub issuer: Option<Valid<Line>>,
}

impl<'de> Deserialize<'de> for VerifySpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let node = Node::deserialize(deserializer)?;
        if node.to_value() == false {
            return Ok(Self::Off(false));
        }
        let signer = node
            .is_map()
            .then(|| from_node::<SignerSpec>(&node))
            .transpose()
            .map_err(|fault| de::Error::custom(fault.message()))?;
        let is_whole = |it: &SignerSpec| match &it.cosign {
            None => it.keyring.is_some(),
            Some(CosignSpec {
                key,
                identity,
                issuer,
            }) => {
                it.keyring.is_none()
                    && key.is_some() != identity.is_some()
                    && identity.is_some() == issuer.is_some()
            }
        };
        let shapes = "`verify` is `{keyring: FILE}`, `{cosign: {key: FILE}}`, `{cosign: {identity: ..., issuer: ...}}` or `false`";
        signer
            .filter(is_whole)
            .map(Self::On)
            .ok_or_else(|| de::Error::custom(shapes))
    }
}
