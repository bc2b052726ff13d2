//! What an addon is made from: enough to tell whether it has changed, with no download and no Helm.

use anyhow::Result;

use crate::chart::Pinned;
use crate::patch::Renderer;
use crate::release::{Digest, InputDigests, Salt};
use crate::resolve::Addon;
use crate::values::Layers;

pub struct RenderInputs {
    pub layers: Layers,
    pub pinned: Pinned,
    /// Stands for which of the inputs are secret. `None` if none is.
    pub secrecy: Option<Digest>,
    /// For a release that has none yet.
    pub new_salt: Salt,
}

impl RenderInputs {
    pub fn new(addon: &Addon, layers: Layers, pinned: Pinned) -> Result<Self> {
        let mut places = Vec::new();
        for (input, secrets) in [
            ("values", &layers.secrets()),
            ("planted", &addon.object_secrets),
        ] {
            places.extend(
                secrets
                    .iter()
                    .map(|it| format!("{input}.{}", it.keys.join("."))),
            );
        }
        places.sort();
        let secrecy = (!places.is_empty()).then(|| Digest::of(&places.into()));
        Ok(Self {
            layers,
            pinned,
            secrecy,
            new_salt: Salt::random()?,
        })
    }

    pub fn digests(&self, addon: &Addon, salt: &Salt) -> InputDigests {
        InputDigests {
            chart: salt.digest(self.pinned.identity.as_str().into()),
            values: salt.digest(self.layers.fingerprint()),
            patches: salt.digest(
                addon
                    .post_renderers
                    .iter()
                    .map(Renderer::fingerprint)
                    .collect(),
            ),
            options: salt.digest(addon.options.for_revision().fingerprint()),
        }
    }
}
