//! Gathers all that a blueprint's clusters need, for a machine that reaches no repository.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;

use super::Workspace;
use crate::chart::Store;
use crate::error::Diagnostic;
use crate::object::Apis;
use crate::resolve::{Demand, Selection};

pub struct Bundled {
    pub downloads: usize,
    /// `None` if they were not looked for.
    pub images: Option<usize>,
}

impl Workspace {
    /// With `apis`, it also renders every addon for every cluster, to list the images.
    pub async fn bundle(mut self, folder: &Path, apis: Option<&Apis>) -> Result<Bundled> {
        let (lock, changes) = self.wanted_lock(None).await?;
        if let Some(change) = changes
            .first()
            .filter(|_| self.blueprint.supply.lock.is_some())
        {
            bail!(
                Diagnostic::new(format!(
                    "{} is out of date: {change}",
                    lock.path().display()
                ))
                .hint("run `bctl lock`")
            );
        }
        self.blueprint.supply.lock = Some(lock);
        self.store = Rc::new(Store::new(self.helm.clone(), self.blueprint.supply.clone()));
        // Whoever fills a mirror needs both names of an image.
        let mirrors = Vec::from_iter(
            self.blueprint
                .clusters
                .iter_mut()
                .map(|it| std::mem::take(&mut it.image_mirrors)),
        );
        let (mut commits, mut images) = (self.blueprint.git_bases.clone(), BTreeSet::new());
        for (entry, mirrors) in self.blueprint.clusters.iter().zip(mirrors) {
            let (desired, renderer) = self.offline(entry, Demand::Settings).await?;
            let fetch = async |addon| self.store.fetch(&renderer.pin(addon).await?).await;
            try_join_all(desired.addons.iter().map(async |it| {
                fetch(it)
                    .await
                    .with_context(|| format!("addon {}", it.name))
            }))
            .await?;
            for source in desired
                .addons
                .iter()
                .filter_map(|it| it.chart.git())
                .map(|it| &it.source)
            {
                commits.push((source.clone(), self.store.commit(source).await?));
            }
            let Some(apis) = apis else { continue };
            let used = self.images(entry, &Selection::default(), apis).await.map_err(|error| {
                Diagnostic::from_error(error).hint("the list of images takes all values; without their keys or their cluster, pass --no-images")
            })?;
            for (addon, image) in used.1 {
                let line = mirrors.mirrored(&image).map_or_else(
                    || format!("{image}\n"),
                    |mirrored| format!("{image} {mirrored}\n"),
                );
                if self.environment.secrets.is_in(&line) {
                    let fault = Diagnostic::new(format!(
                        "the list of images would hold a secret, in {image} of `{addon}`"
                    ));
                    bail!(fault.hint(
                        "mark the expression `| public` if it is no secret, or pass --no-images"
                    ));
                }
                images.insert(line);
            }
        }
        let list = apis.map(|_| String::from_iter(images.iter().map(String::as_str)));
        Ok(Bundled {
            downloads: self
                .store
                .write_bundle(folder, &commits, list.as_deref())
                .await?,
            images: apis.map(|_| images.len()),
        })
    }
}
