//! An order by waves or files becomes dependencies.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::draft::AddonDraft;

/// On each cluster, has the first addons of each wave depend on the last ones of the wave before.
pub(super) fn chain_waves(addons: &mut [AddonDraft]) {
    let mut clusters = IndexMap::<_, BTreeMap<_, Vec<_>>>::new();
    for addon in addons.iter_mut().filter(|it| !it.disabled) {
        let waves = clusters.entry(addon.cluster.clone()).or_default();
        waves.entry(addon.wave).or_default().push(addon);
    }
    for waves in clusters.into_values() {
        let mut earlier = Vec::new();
        for wave in waves.into_values() {
            let ids = Vec::from_iter(wave.iter().map(|it| it.id.clone()));
            let mut last = ids.clone();
            last.retain(|id| wave.iter().all(|it| !it.needs.contains(id)));
            for addon in wave {
                if addon.needs.iter().all(|it| !ids.contains(it)) {
                    addon.needs.extend(earlier.iter().cloned());
                }
            }
            earlier = last;
        }
    }
}
