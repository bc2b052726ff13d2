//! Renders addons with no cluster, each seeing the kinds that the others bring.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;

use super::{Cached, ChartRenderer, PreparedChart, RenderJob, RenderOptions, Rendered, Renderings};
use crate::object::{Api, Apis};
use crate::resolve::Addon;

/// Some of a blueprint's addons, and what they are rendered among.
pub struct Ensemble<'a> {
    pub addons: &'a [Addon],
    pub chosen: &'a [&'a Addon],
    pub apis: &'a Apis,
    /// Other charts whose questions about APIs count.
    pub askers: &'a [Arc<PreparedChart>],
    /// If not, a chart sees its own `crds/`, but not the CRDs of its `templates/`.
    pub are_installed: bool,
}

/// Gives the output of each chosen addon, and the APIs of all that were rendered. Another addon is rendered only if it
/// brings a group that a chosen one asks about.
pub async fn render_together(
    renderer: &ChartRenderer,
    ensemble: Ensemble<'_>,
    cache: &mut Renderings,
) -> (Vec<Cached<Rendered>>, Vec<Api>) {
    let Ensemble {
        addons,
        chosen,
        apis,
        askers,
        are_installed,
    } = ensemble;
    let chart = |cache: &Renderings, addon: &Addon| cache.get(&addon.name)?.chart.clone()?.ok();
    let prepare = |addon: &Addon| (addon.name.clone(), vec![RenderJob::Chart]);
    renderer
        .run(
            addons,
            chosen.iter().copied().map(prepare).collect(),
            apis,
            cache,
        )
        .await;
    let mut askers = Vec::from_iter(
        chosen
            .iter()
            .filter_map(|it| chart(cache, it))
            .chain(askers.iter().cloned()),
    );
    askers.retain(|it| it.traits.reads_api_list);
    let mut options: HashMap<_, _> = chosen
        .iter()
        .map(|it| (&it.name, RenderOptions::default()))
        .collect();
    if !askers.is_empty() {
        for (addon, groups) in addons
            .iter()
            .zip(join_all(addons.iter().map(|it| renderer.crd_groups(it))).await)
        {
            if groups
                .iter()
                .any(|group| askers.iter().any(|it| it.asks_about(group)))
            {
                options.entry(&addon.name).or_insert(RenderOptions {
                    is_for_crds: true,
                    ..RenderOptions::default()
                });
            }
        }
    }
    loop {
        let output =
            |cache: &Renderings, name: &String| cache.get(name)?.output(options.get(name)?);
        let lacking = options
            .iter()
            .filter(|(name, _)| output(cache, name).is_none());
        let jobs: HashMap<_, _> = lacking
            .map(|(name, it)| ((*name).clone(), vec![RenderJob::Render(it.clone())]))
            .collect();
        let is_settled = jobs.is_empty();
        renderer.run(addons, jobs, apis, cache).await;
        let mut brought = Vec::new();
        for (name, rendered) in addons
            .iter()
            .filter_map(|it| Some((&it.name, output(cache, &it.name)?.ok()?)))
        {
            for (objects, hidden_from) in [
                (&rendered.crds, None),
                (&rendered.objects, Some(name).filter(|_| !are_installed)),
            ] {
                brought.extend(
                    objects
                        .iter()
                        .flat_map(Api::added_by)
                        .filter(|it| !apis.has(it))
                        .map(|it| (it, hidden_from)),
                );
            }
        }
        if is_settled {
            return (
                chosen
                    .iter()
                    .filter_map(|it| output(cache, &it.name))
                    .collect(),
                brought.into_iter().map(|(api, _)| api).collect(),
            );
        }
        for addon in addons {
            if let (Some(chart), Some(RenderOptions { pending, .. })) =
                (chart(cache, addon), options.get_mut(&addon.name))
            {
                let mut groups = BTreeSet::from_iter(brought.iter().map(|(api, _)| api.group()));
                groups.retain(|it| chart.asks_about(it));
                for (api, hidden_from) in &brought {
                    if *hidden_from != Some(&addon.name)
                        && groups.contains(api.group())
                        && !pending.contains(api)
                    {
                        pending.push(api.clone());
                    }
                }
            }
        }
    }
}
