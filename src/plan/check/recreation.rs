//! How an object that cannot change in place is deleted and created, if it may be.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::examiner::{Examination, Examiner, Remedy};
use crate::object::{Cause, Object, Propagation, REPLACES, Write, holds_data};
use crate::plan::retention::{claims_near, owned_claims};

#[derive(Debug)]
pub struct Recreation {
    pub live: Object,
    pub why: String,
    pub propagation: Propagation,
    /// Created as soon as the live object is gone. Without one, Helm creates it.
    pub successor: Option<Object>,
    /// The claims that grow first, each with its merge patch.
    pub growing_claims: Vec<Object>,
    /// The claims that a StatefulSet must first let go of.
    pub owned_claims: Vec<Object>,
    pub notes: Vec<String>,
    /// Why it needs `--yes`.
    pub hazard: Option<String>,
}

impl Examiner<'_> {
    /// `causes` are the server's, if it was asked.
    pub(super) fn recreation(
        self,
        write: &Write,
        live: &Object,
        causes: &[Cause],
    ) -> Result<Examination> {
        let (id, known) = (&live.id, write.immutable_changes());
        let fields = match known.is_empty() {
            true => Vec::from_iter(
                causes
                    .iter()
                    .filter(|it| it.is_immutable())
                    .map(|it| &*it.field),
            ),
            false => Vec::from_iter(known.iter().copied()),
        };
        let causes = match known.is_empty() {
            true => causes.to_vec(),
            false => known
                .iter()
                .map(|it| Cause::new(*it, "cannot change in place"))
                .collect(),
        };
        if holds_data(id) || id.is_custom() {
            return Ok(Examination::refused(
                causes,
                "bctl never recreates what may hold data: keep the old value, or give the object a new name and move its data",
            ));
        } else if fields.is_empty() {
            return Ok(Examination::refused(
                causes,
                "the object is valid by itself, but not beside what others added to the live one: take that off",
            ));
        } else if !self.options.recreate {
            return Ok(Examination::refused(
                causes,
                "keep the old value, or take `recreate: false` off the addon",
            ));
        }
        let mut recreation = Recreation {
            live: live.clone(),
            why: format!("{} cannot change in place", fields.join(", ")),
            propagation: Propagation::Orphan,
            successor: write.successor(),
            growing_claims: Vec::new(),
            owned_claims: Vec::new(),
            notes: Vec::new(),
            hazard: None,
        };
        let (wanted, spec) = (&write.object.value["spec"], &live.value["spec"]);
        let loses_address = spec["type"] == "LoadBalancer"
            || (spec["clusterIP"] != "None" && spec["clusterIP"] != wanted["clusterIP"]);
        match &*id.kind {
            "Job" => recreation.propagation = Propagation::Foreground,
            "Service" => {
                recreation.propagation = Propagation::Background;
                recreation.hazard =
                    loses_address.then(|| format!("recreating {id} takes its address away"));
            }
            // Such pods must never run beside their successors.
            "Deployment"
                if [wanted, spec]
                    .iter()
                    .any(|it| it["strategy"]["type"] == "Recreate") =>
            {
                recreation.interrupt()
            }
            "Deployment" => self.hand_over_replica_sets(&mut recreation)?,
            "StatefulSet" if !known.contains("spec.selector") => {}
            "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Pod" => recreation.interrupt(),
            _ if live.has_finalizers() => {
                recreation.hazard = Some(format!(
                    "{id} has finalizers, which may hold up its recreation"
                ))
            }
            _ => {}
        }
        if id.kind == "StatefulSet" {
            if let Some(refused) = self.follow_claims(&write.object, &mut recreation)? {
                return Ok(refused);
            }
        } else if recreation.propagation != Propagation::Orphan {
            let (owners, near) = ([live.clone()], claims_near(self.facts, [live].into_iter())?);
            if let Some((_, claim)) = owned_claims(self.facts, &owners, &near)?.first() {
                return Ok(Examination::refused(
                    causes,
                    &format!(
                        "recreating {id} would delete {}: first take its owner reference off",
                        claim.id
                    ),
                ));
            }
        }
        Ok(Remedy::Recreate(recreation.into()).into())
    }

    /// The successor names them, so that whichever run sees it ready can end them.
    fn hand_over_replica_sets(
        self,
        Recreation {
            live, successor, ..
        }: &mut Recreation,
    ) -> Result<()> {
        let is_its = |it: &&Object| {
            it.owner_references()
                .iter()
                .any(|owner| owner["uid"] == live.uid())
        };
        let own = self
            .facts
            .all_of("apps", "ReplicaSet", live.id.namespace.as_deref())?
            .iter()
            .filter(is_its);
        let names = BTreeSet::from_iter(
            own.map(|it| it.id.clone())
                .chain(live.replaced_replica_sets())
                .map(|it| it.name),
        );
        let patch =
            json!({"metadata": {"annotations": {REPLACES: Vec::from_iter(names).join(",")}}});
        *successor = successor.as_ref().map(|it| it.merged(&patch));
        Ok(())
    }
}

impl Recreation {
    fn interrupt(&mut self) {
        self.propagation = Propagation::Foreground;
        self.hazard = Some(format!(
            "recreating {} stops its pods before the new ones start",
            self.live.id
        ));
    }
}
