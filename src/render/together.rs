//! Renders addons with no cluster, each seeing the kinds that the others bring.

use std::collections::HashMap;

use super::{Cached, ChartRenderer, RenderJob, RenderOptions, Rendered, Renderings};
use crate::object::{Api, Apis};
use crate::resolve::Addon;

/// The output of each of `chosen`. The other addons are rendered only if one of those asks which APIs there are.
pub async fn render_together(
    renderer: &ChartRenderer,
    addons: &[Addon],
    chosen: &[&Addon],
    apis: &Apis,
) -> Vec<Cached<Rendered>> {
    let mut cache = Renderings::new();
    let mut options: HashMap<_, _> = chosen
        .iter()
        .map(|it| (&it.name, RenderOptions::default()))
        .collect();
    loop {
        let output =
            |cache: &Renderings, name: &String| cache.get(name)?.output(options.get(name)?);
        let lacking = options
            .iter()
            .filter(|(name, _)| output(&cache, name).is_none());
        let jobs: HashMap<_, _> = lacking
            .map(|(name, it)| ((*name).clone(), vec![RenderJob::Render(it.clone())]))
            .collect();
        if jobs.is_empty() {
            return chosen
                .iter()
                .filter_map(|it| output(&cache, &it.name))
                .collect();
        }
        renderer.run(addons, jobs, apis, &mut cache).await;
        // Helm's own run sees a chart's `crds/`, but not the CRDs of its `templates/`.
        let rendered = Vec::from_iter(
            addons
                .iter()
                .filter_map(|it| Some((&it.name, output(&cache, &it.name)?.ok()?))),
        );
        let chart = |name: &String| {
            cache
                .get(name)?
                .chart
                .clone()?
                .ok()
                .filter(|it| it.traits.reads_api_list)
        };
        for Addon { name, .. } in addons {
            if chosen.iter().any(|it| chart(&it.name).is_some()) {
                options.entry(name).or_default();
            }
            let (Some(chart), Some(RenderOptions { pending, .. })) =
                (chart(name), options.get_mut(name))
            else {
                continue;
            };
            let objects = rendered.iter().flat_map(|(other, it)| {
                it.crds
                    .iter()
                    .chain(it.objects.iter().filter(move |_| *other != name))
            });
            for api in objects.flat_map(Api::added_by).filter(|it| !apis.has(it)) {
                if !pending.contains(&api) && chart.asks_about(api.group()) {
                    pending.push(api);
                }
            }
        }
    }
}
