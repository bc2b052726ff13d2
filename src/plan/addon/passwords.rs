//! Which passwords a new revision keeps, and which Secret values someone has rotated.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::object::{Detail, Difference, Fields, Object, ObjectId, Read};
use crate::observe::DriftFindings;
use crate::plan::{Diffs, Facts, Intent, Predecessors, all};
use crate::render::{Earlier, KeptPasswords, RenderOptions, Rendered, Repeat, ServerUse};
use crate::resolve::Addon;

/// The rendering with the passwords that the release has, or with new ones if that was asked for. It is the same
/// rendering if there is nothing to change in it.
pub fn keep(
    facts: &Facts<'_>,
    intent: &Intent,
    addon: &Addon,
    from: &Predecessors,
    rendered: &Arc<Rendered>,
) -> Result<KeptPasswords> {
    let with = |rendered| {
        Ok(KeptPasswords {
            rendered,
            fields: Fields::default(),
        })
    };
    let traits = rendered.chart.traits;
    // A diff has it rendered again anyway.
    let repeat = if intent.diffs == Diffs::Omitted {
        Repeat::AtOnce
    } else {
        Repeat::InAnotherSecond
    };
    let regenerates = intent.regenerate.contains(&addon.name);
    if !traits.is_random || (regenerates && !(traits.looks_up && rendered.is_from_server())) {
        return with(rendered.clone());
    }
    if regenerates {
        let offline = facts.rendered(addon, &RenderOptions::default())??;
        let repeated = facts.repeated(addon, &offline, repeat)??;
        return with(rendered.with_passwords_of(&offline, &repeated)?.into());
    }
    let payloads = from.standing().map(|it| &it.payload);
    let stored = payloads.flat_map(|it| it.hooks.iter().chain(&it.objects));
    let stored = Earlier::from_iter(stored.map(|it| (it.id.clone(), it.with_encoded_data())));
    let secrets = Vec::from_iter(rendered.all().filter(|it| it.is_secret()));
    let lives = all(secrets.iter().map(|it| facts.live(it, Detail::Whole)));
    let repeated = (!stored.is_empty()).then(|| facts.repeated(addon, rendered, repeat));
    let mut earlier = stored.clone();
    for (Object { id, .. }, live) in secrets.into_iter().zip(lives?) {
        match live {
            Read::Present(live) => {
                let both = stored.get(id).map(|it| it.merged(&live.value));
                earlier.insert(id.clone(), both.unwrap_or_else(|| live.clone()));
            }
            Read::Unreadable(why) => bail!("cannot read {id}, whose passwords must be kept: {why}"),
            Read::Absent => {}
        }
    }
    if earlier.is_empty() {
        return with(rendered.clone());
    }
    let repeated = repeated.unwrap_or_else(|| facts.repeated(addon, rendered, repeat))??;
    let showing_keys = RenderOptions {
        shows_cipher_keys: true,
        ..rendered.options.clone()
    };
    let cipher_keys = match traits.encrypts {
        true => facts.rendered(addon, &showing_keys)??.cipher_keys(),
        false => Vec::new(),
    };
    let kept = rendered.keep_passwords(&repeated, &earlier, &stored, &cipher_keys)?;
    if kept.fields.0.is_empty() {
        with(rendered.clone())
    } else {
        Ok(kept)
    }
}

/// Whether someone gave a key of a Secret another value.
pub fn is_secret_value(id: &ObjectId, difference: &Difference) -> bool {
    id.is_secret()
        && difference.live.is_some()
        && difference.place.parent().is_some_and(|it| it == "/data")
}

/// Takes out of a release's drift the Secret values that its chart generates or looks up: with the same inputs, those
/// that it renders otherwise than they are stored.
pub fn take_rotated(
    facts: &Facts<'_>,
    addon: &Addon,
    found: &mut DriftFindings,
) -> Result<Vec<(ObjectId, Difference)>> {
    if !found.drift.iter().any(|drift| {
        drift
            .differences
            .iter()
            .any(|it| is_secret_value(&drift.id, it))
    }) {
        return Ok(Vec::new());
    }
    let traits = facts.chart(addon)??.traits;
    if !traits.is_random && !traits.looks_up {
        return Ok(Vec::new());
    }
    let on_server = RenderOptions {
        is_upgrade: true,
        server: ServerUse::ForLookup,
        ..RenderOptions::default()
    };
    let offline = traits
        .looks_up
        .then(|| facts.rendered(addon, &RenderOptions::default()));
    let mut renderings = vec![facts.rendered(addon, &on_server)??];
    // A chart may refuse to render without what it looks up.
    renderings.extend(offline.transpose()?.and_then(Result::ok));
    let renders = |rendered: &Rendered, id: &ObjectId, difference: &Difference| {
        let twin = rendered
            .objects
            .iter()
            .find(|it| it.id == *id)
            .map(Object::with_encoded_data);
        twin.is_some_and(|it| {
            it.value.pointer(difference.place.as_str()) == Some(&difference.wanted)
        })
    };
    Ok(found.leave(|id, it| {
        is_secret_value(id, it) && !renderings.iter().all(|rendered| renders(rendered, id, it))
    }))
}
