//! Argo CD's Applications and ApplicationSets.

mod application;
mod destination;
mod generator;
mod options;
mod repositories;
mod values;

use std::path::Path;

use anyhow::{Result, bail};

use self::destination::Destinations;
use self::repositories::Repositories;
use super::draft::{BlueprintDraft, ClusterDraft, Note};
use super::objects::{InputObject, ObjectFiles};
use crate::error::Diagnostic;

const GROUP: &str = "argoproj.io";
const FROM_THE_CLUSTER: &str = "`kubectl get applications -A -o yaml | bctl import argocd`";

/// Reads for a blueprint that will be saved in the folder `home`. It fetches the Git repositories that are named.
pub fn read(files: &ObjectFiles, home: &Path) -> Result<BlueprintDraft> {
    let mut notes = Vec::new();
    let objects = files.read(None, &mut notes)?;
    let (destinations, repositories) = (Destinations::new(&objects), Repositories::new(home));
    let addons_of = |applications: &[&InputObject]| -> Result<Vec<_>> {
        let mut addons = Vec::new();
        for application in applications {
            addons.extend(application::addons(
                application,
                &destinations,
                &repositories,
            )?);
        }
        Ok(addons)
    };
    let applications = objects.of_kind(GROUP, "Application");
    let mut addons = addons_of(&applications)?;
    for set in objects.of_kind(GROUP, "ApplicationSet") {
        if applications.iter().any(|it| is_made_by(it, set)) {
            continue;
        }
        let generated = generator::applications(set, &destinations, &mut notes)?;
        let mut made = addons_of(&Vec::from_iter(&generated))?;
        // One application for each cluster is one addon.
        let clusters = indexmap::IndexSet::<_>::from_iter(made.iter().map(|it| it.cluster.clone()));
        if made.len() > 1 && clusters.len() == made.len() {
            made.iter_mut().for_each(|it| it.name = set.name.clone());
        }
        addons.extend(made);
    }
    if addons.is_empty() {
        let reasons: String = notes.iter().map(|it| format!("\n{}", it.text())).collect();
        let fault = Diagnostic::new(format!("found no Application to import{reasons}"));
        bail!(fault.hint(format!(
            "give the files or folders that hold them, or run {FROM_THE_CLUSTER}"
        )));
    }
    if addons
        .iter()
        .all(|it| it.cluster == destination::own_cluster())
    {
        addons
            .iter_mut()
            .for_each(|it| it.cluster = ClusterDraft::default());
    }
    notes.insert(0, Note::Remark(
        "deleting an Application deletes its objects, unless its finalizer is taken off first: do both before `bctl apply --adopt`".into(),
    ));
    for project in objects.of_kind(GROUP, "AppProject") {
        let rules = ["sourceIntegrity", "signatureKeys", "syncWindows"]
            .into_iter()
            .filter(|it| project.spec.has(it));
        notes.extend(rules.map(|it| {
            Note::Todo(format!("`{it}` of the AppProject `{}` is not carried over, so check that you can do without", project.name))
        }));
    }
    notes.extend(objects.note_on_unused());
    Ok(BlueprintDraft {
        origin: "Argo CD",
        addons,
        notes,
        ..BlueprintDraft::default()
    })
}

fn is_made_by(application: &InputObject, set: &InputObject) -> bool {
    let owners = application.metadata("ownerReferences");
    let mut owners = owners.as_array().into_iter().flatten();
    owners.any(|it| it["kind"] == set.kind && it["name"] == set.name)
}
