//! Whether the claims that exist can follow a StatefulSet's new templates, or a new size.

use anyhow::Result;
use serde_json::{Value, json};

use super::Recreation;
use super::examiner::{Examination, Examiner};
use crate::object::{
    ApplyMethod, CLAIM, Cause, Detail, Object, ObjectId, Read, Role, StatefulSet, Write, quantity,
    text_of,
};

const SIZE: &str = "/spec/resources/requests/storage";

const WAY_OUT: &str = "keep the old value, or give the claim a new name and move its data";

impl Examiner<'_> {
    /// Returns the refusal if they cannot. A rollback leaves them as they are.
    pub(super) fn follow_claims(
        self,
        wanted: &Object,
        recreation: &mut Recreation,
    ) -> Result<Option<Examination>> {
        let live = recreation.live.clone();
        let Some(set) = StatefulSet::of(&live) else {
            return Ok(None);
        };
        let own = self
            .facts
            .claims(live.id.namespace.as_deref())?
            .iter()
            .filter(|it| set.ordinal_of(&it.id).is_some());
        let claims = self.facts.existing(own, Detail::Whole)?;
        recreation.owned_claims = claims
            .iter()
            .filter(|it| !it.owner_references().is_empty())
            .cloned()
            .collect();
        if self.is_rollback {
            return Ok(None);
        }
        let (mut causes, mut left) = (Vec::new(), Vec::new());
        for claim in &claims {
            let (Some(old), Some(new)) = (
                set.template_of(&claim.id),
                StatefulSet(wanted).template_of(&claim.id),
            ) else {
                left.push(claim.id.to_string());
                continue;
            };
            let cause = |why: &dyn std::fmt::Display| {
                Cause::new(
                    "spec.volumeClaimTemplates",
                    format!("{} cannot follow: {why}", claim.id),
                )
            };
            // Only what the template changes counts: a claim may have been made from an older one, or by hand.
            let changed = ["storageClassName", "accessModes", "volumeMode", "selector"]
                .into_iter()
                .filter(|key| {
                    let (was, is) = (&old["spec"][key], &new["spec"][key]);
                    was != is
                        && *is != claim.value["spec"][key]
                        && !(is.is_null() && was == "Filesystem")
                });
            causes.extend(changed.map(|key| cause(&format_args!("its {key} cannot change"))));
            let [was, size, has] =
                [old, new, &claim.value].map(|it| it.pointer(SIZE).unwrap_or(&Value::Null));
            if quantity::exceeds(was, size) && quantity::exceeds(has, size) {
                causes.push(cause(&"a volume cannot shrink"));
            } else if quantity::exceeds(size, was) && quantity::exceeds(size, has) {
                let head =
                    json!({"apiVersion": "v1", "kind": CLAIM, "metadata": {"name": claim.id.name}});
                let object = Object::with_id(claim.id.clone(), head)
                    .merged(&json!({"spec": {"resources": {"requests": {"storage": size}}}}));
                let write = Write {
                    object,
                    original: None,
                    live: Some(claim.clone()),
                    method: ApplyMethod::ClientSide,
                };
                let refusal = self.examine(Role::Resource, &write)?.refusal;
                causes.extend(
                    refusal
                        .iter()
                        .flat_map(|it| &it.causes)
                        .map(|it| cause(&it.message)),
                );
                recreation.notes.push(format!(
                    "{} grows to {}",
                    claim.id,
                    text_of(size).unwrap_or_default()
                ));
                recreation.growing_claims.push(write.object);
            }
        }
        if !left.is_empty() {
            let hazard = format!("{} leaves behind {}", live.id, left.join(", "));
            recreation.hazard = Some(
                Vec::from_iter(recreation.hazard.take().into_iter().chain([hazard])).join("; "),
            );
        }
        Ok((!causes.is_empty()).then(|| Examination::refused(causes, WAY_OUT)))
    }

    /// What the server would say to a claim's new size.
    pub(super) fn resize(self, wanted: &Object, live: &Object) -> Result<Examination> {
        let [size, has] = [wanted, live].map(|it| it.value.pointer(SIZE).unwrap_or(&Value::Null));
        let refused = |why| {
            Ok(Examination::refused(
                vec![Cause::new("spec.resources.requests.storage", why)],
                WAY_OUT,
            ))
        };
        if quantity::exceeds(has, size) {
            return refused("a volume cannot shrink");
        } else if quantity::exceeds(size, has) && live.value["status"].is_object() {
            let Some(class) = live.value["spec"]["storageClassName"]
                .as_str()
                .filter(|it| !it.is_empty())
            else {
                return refused("a volume with no storage class cannot grow");
            };
            match self.facts.live_by_id(
                &ObjectId::new("storage.k8s.io", "StorageClass", None, class),
                Detail::Whole,
            )? {
                Read::Present(class) if class.value["allowVolumeExpansion"] == true => {}
                Read::Unreadable(_) => {}
                _ => return refused("its storage class allows no expansion"),
            }
        }
        Ok(Examination::default())
    }
}
