//! A storage driver with no storage. Kubernetes' own controller does the binding.

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use super::{ApiClient, annotation, delete, meta, reference_to};

const DRIVER: &str = "sandbox.bctl.io";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

pub async fn register(api: &ApiClient) -> Result<()> {
    let class = json!({
        "metadata": {
            "name": "standard",
            "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
        },
        "provisioner": DRIVER,
    });
    api.write(Method::POST, CLASSES, &class).await?;
    Ok(())
}

/// Makes a volume for a claim that the controller has handed to a provisioner, whichever one.
pub async fn provision(api: &ApiClient, claim: &Value) -> Result<()> {
    let spec = &claim["spec"];
    let (Some(provisioner), Some(class), None) = (
        annotation(claim, "volume.kubernetes.io/storage-provisioner"),
        spec["storageClassName"].as_str(),
        spec["volumeName"].as_str(),
    ) else {
        return Ok(());
    };
    let policy = api.get(&format!("{CLASSES}/{class}")).await?["reclaimPolicy"].take();
    let name = format!("pvc-{}", meta(claim, "uid"));
    let volume = json!({
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": provisioner}},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": spec["resources"]["requests"],
            "claimRef": reference_to(claim),
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "persistentVolumeReclaimPolicy": policy,
            "storageClassName": class,
            "volumeMode": spec["volumeMode"],
        },
    });
    api.write(Method::POST, "/api/v1/persistentvolumes", &volume)
        .await?;
    Ok(())
}

/// Deletes a volume made here once its claim has gone, if its policy says so.
pub async fn reclaim(api: &ApiClient, volume: &Value) -> Result<()> {
    if volume["spec"]["csi"]["driver"] == DRIVER
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && volume["status"]["phase"] == "Released"
        && meta(volume, "deletionTimestamp").is_empty()
    {
        delete(api, "persistentvolumes", volume).await?;
    }
    Ok(())
}
