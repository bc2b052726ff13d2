//! The releases that Helm has recorded in a cluster.

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt, stream};

use super::draft::{
    AddonDraft, BlueprintDraft, ChartDraft, ClusterDraft, KubeContext, Note, quoted,
};
use crate::chart::AddedRepositories;
use crate::cluster::Cluster;
use crate::release::{Payload, Records, Release, Status};

const AT_ONCE: usize = 8;

/// Reads every release in the cluster's scope that no blueprint owns.
/// If the user named a `context`, the blueprint keeps to it.
pub async fn read(cluster: &Cluster, context: Option<String>) -> Result<BlueprintDraft> {
    let records = Records::new(cluster)?;
    let (mut releases, mut notes) = (Vec::new(), Vec::new());
    for release in records.releases().await? {
        match reason_to_skip(&release) {
            Some(reason) => notes.push(Note::Remark(format!(
                "{} is left out: {reason}",
                release.name
            ))),
            None => releases.push(release),
        }
    }
    if releases.is_empty() {
        let reasons: String = notes.iter().map(|note| format!("\n{note}")).collect();
        bail!("found no Helm release to import{reasons}");
    }
    let payloads: Vec<Payload> = stream::iter(&releases)
        .map(|release| records.payload(&release.name, release.base().number))
        .buffered(AT_ONCE)
        .try_collect()
        .await?;

    let repositories = AddedRepositories::read()?;
    let charts: Vec<_> = payloads
        .iter()
        .map(|it| (it.chart.as_str(), published_version(it)))
        .collect();
    let offers = repositories.offering(&charts)?;
    let found = releases.iter().zip(&payloads).zip(&offers);
    let context = context.map_or(KubeContext::Current, KubeContext::Named);
    let addons = found.map(|((release, payload), repos)| AddonDraft {
        cluster: ClusterDraft {
            name: None,
            context: context.clone(),
        },
        ..addon(release, payload, repos)
    });
    notes.push(Note::Remark(
        "Helm records no post-renderers, options or order; `bctl plan --adopt` shows what a lost patch would change".into(),
    ));
    Ok(BlueprintDraft {
        origin: "the cluster's Helm releases",
        addons: addons.collect(),
        notes,
        ..BlueprintDraft::default()
    })
}

fn reason_to_skip(release: &Release) -> Option<String> {
    if release.is_uninstalled() {
        return Some("it is uninstalled".into());
    }
    let owner = release.owner_labels()?.owner;
    Some(format!("the blueprint `{}` owns it", owner.blueprint))
}

fn addon(release: &Release, payload: &Payload, repos: &[&str]) -> AddonDraft {
    let (name, home) = (&release.name.name, &release.name.namespace);
    let version = published_version(payload);
    let mut addon = AddonDraft {
        id: release.name.to_string(),
        name: name.clone(),
        release_name: name.clone(),
        namespace: Some(payload.namespace.clone()),
        chart: ChartDraft {
            name: Some(payload.chart.clone()),
            version: Some(version.to_owned()),
            values: payload.values.clone(),
            ..ChartDraft::default()
        },
        ..AddonDraft::default()
    };
    match repos {
        [only] => addon.chart.repo = Some((*only).to_owned()),
        [] => addon.todo(format!(
            "fill in `chart.repo`, or use `chart.path`: no index saved by `helm repo update` lists {} {version}",
            payload.chart
        )),
        several => addon.todo(format!("fill in `chart.repo` with one of {}", quoted(several))),
    }
    let (latest, base) = (&release.latest, release.base());
    if latest.status != Status::Deployed {
        addon.remark(format!(
            "revision {} is {}; these are the chart and values of revision {}",
            latest.number, latest.status, base.number
        ));
    }
    if is_managed_by_flux(payload) {
        addon.todo(
            "Flux manages this release: suspend its HelmRelease first, or use `bctl import flux`",
        );
    }
    addon.check_storage(home);
    addon
}

fn is_managed_by_flux(payload: &Payload) -> bool {
    let mut labels = payload
        .objects
        .iter()
        .map(|it| &it.value["metadata"]["labels"]);
    labels.any(|labels| labels.get("helm.toolkit.fluxcd.io/name").is_some())
}

/// Flux records a chart from a registry with twelve digits of its digest after the version.
fn published_version(payload: &Payload) -> &str {
    match payload.version.split_once('+') {
        Some((version, digest)) if digest.len() == 12 && is_managed_by_flux(payload) => version,
        _ => &payload.version,
    }
}
