//! Renderings that the clusters of one run have in common. They stay in memory, since they may hold secrets.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Rendered;
use crate::object::Head;

/// In bytes of YAML. Parsed, that takes several times as much.
const CAPACITY: u64 = 12 << 20;

/// Whether the passwords and keys that a chart makes up may reach a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passwords {
    /// Then no two clusters may get the same.
    Own,
    Unused,
}

/// A digest of all that goes into a rendering.
type Inputs = [u8; 32];

pub struct SharedRenderings {
    /// Also by the number of the sample.
    samples: Cache<(Inputs, u8), Rendered, Size, std::hash::RandomState>,
    /// How often each of those that may be random has been asked for.
    demand: RefCell<HashMap<Inputs, u8>>,
}

#[derive(Clone)]
struct Size;

impl<K> Weighter<K, Rendered> for Size {
    /// Renderings that differ have the same CRDs, which are held once.
    fn weight(&self, _: &K, rendered: &Rendered) -> u64 {
        let own = rendered.size(|it| Head::of(&it.value).kind != "CustomResourceDefinition");
        (rendered.chart.values_json.len() + own) as u64
    }
}

impl Default for SharedRenderings {
    fn default() -> Self {
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(1000)
            .weight_capacity(CAPACITY)
            .build();
        Self {
            samples: Cache::with_options(
                options.expect("they are fixed"),
                Size,
                Default::default(),
                DefaultLifecycle::default(),
            ),
            demand: RefCell::default(),
        }
    }
}

impl SharedRenderings {
    /// Renders equal `inputs` once. If that `may_be_random`, the first two callers each get their own, and the later
    /// ones share only if those two are equal. A failure is not shared.
    pub(super) async fn get(
        &self,
        inputs: &Value,
        may_be_random: bool,
        render: impl AsyncFn() -> Result<Rendered>,
    ) -> Result<Rendered> {
        let inputs: Inputs = Sha256::digest(inputs.to_string()).into();
        let sample = async |number| {
            self.samples
                .get_or_insert_async(&(inputs, number), Box::pin(render()))
                .await
        };
        if !may_be_random {
            return sample(0).await;
        }
        let earlier = *self
            .demand
            .borrow_mut()
            .entry(inputs)
            .and_modify(|it| *it = it.saturating_add(1))
            .or_default();
        if earlier < 2 {
            return sample(earlier).await;
        }
        let (first, second) = tokio::try_join!(sample(0), sample(1))?;
        let texts = |it: &Rendered| Vec::from_iter(it.documents.iter().map(|it| it.text.clone()));
        if texts(&first) == texts(&second) {
            Ok(first)
        } else {
            render().await
        }
    }
}
