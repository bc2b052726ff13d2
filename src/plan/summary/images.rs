//! Which image takes the place of which.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::patch::images_of;
use crate::plan::Change;

/// One side is lacking for an image that comes or goes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct ImageChange {
    pub old: Option<String>,
    pub new: Option<String>,
}

pub fn changed(changes: &[Change]) -> Vec<ImageChange> {
    let images =
        |side: &Option<Arc<Value>>| BTreeSet::from_iter(side.iter().flat_map(|it| images_of(it)));
    let (mut pairs, mut gone, mut come) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let (mut all_old, mut all_new) = (BTreeSet::new(), BTreeSet::new());
    for Change { before, after, .. } in changes {
        let (before, after) = (images(before), images(after));
        let (mut old, mut new) = (&before - &after, &after - &before);
        pair_up(&mut old, &mut new, &mut pairs);
        if (old.len(), new.len()) == (1, 1) {
            pairs.insert(ImageChange {
                old: old.pop_first(),
                new: new.pop_first(),
            });
        }
        gone.extend(old);
        come.extend(new);
        all_old.extend(before);
        all_new.extend(after);
    }
    // A workload may have been renamed.
    gone.retain(|it| {
        !all_new.contains(it) && pairs.iter().all(|pair| pair.old.as_ref() != Some(it))
    });
    come.retain(|it| {
        !all_old.contains(it) && pairs.iter().all(|pair| pair.new.as_ref() != Some(it))
    });
    pair_up(&mut gone, &mut come, &mut pairs);
    let come = come.into_iter().map(|it| ImageChange {
        old: None,
        new: Some(it),
    });
    pairs
        .into_iter()
        .chain(come)
        .chain(gone.into_iter().map(|it| ImageChange {
            old: Some(it),
            new: None,
        }))
        .collect()
}

/// Takes out those that have one name, wherever they are pulled from.
fn pair_up(
    old: &mut BTreeSet<String>,
    new: &mut BTreeSet<String>,
    pairs: &mut BTreeSet<ImageChange>,
) {
    let name = |image: &str| {
        image
            .rsplit('/')
            .next()
            .and_then(|it| it.split([':', '@']).next())
            .map(String::from)
    };
    old.retain(|image| {
        let twin = new
            .iter()
            .find(|it| name(it) == name(image))
            .cloned()
            .and_then(|it| new.take(&it));
        let is_alone = twin.is_none();
        pairs.extend(twin.map(|it| ImageChange {
            old: Some(image.clone()),
            new: Some(it),
        }));
        is_alone
    });
}
