//! Signatures in a registry, which the user's `cosign` checks.
//!
//! cosign signs a manifest, and that has the archive's digest. Both are kept, so a check needs no registry.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::process::Command;

use crate::chart::digest::ContentDigest;
use crate::chart::retry::DEADLINE;
use crate::error::Diagnostic;
use crate::helm::{Helm, home};
use crate::object::{items, str_of};

const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const SIGNATURE_TYPE: &str = "https://sigstore.dev/cosign/sign/v1";

/// It is stored in bundles.
#[derive(Serialize, Deserialize)]
struct Evidence {
    /// Byte for byte, since its digest is what is signed.
    manifest: String,
    /// As `cosign download signature` prints them.
    signatures: Vec<Value>,
}

pub async fn download(helm: &Helm, image: &str) -> Result<Vec<u8>> {
    let (manifest, pinned) = manifest_of(helm, image).await?;
    let printed = cosign(Some(image), ["download", "signature", &pinned]).await?;
    let signatures = serde_json::Deserializer::from_slice(&printed)
        .into_iter()
        .collect::<Result<_, _>>()?;
    Ok(serde_json::to_vec(&Evidence {
        manifest,
        signatures,
    })?)
}

/// One good signature is enough. As in Flux, a key needs no entry in a transparency log.
pub async fn check(helm: &Helm, evidence: &[u8], archive: ContentDigest, key: &Path) -> Result<()> {
    let Evidence {
        manifest,
        signatures,
    } = serde_json::from_slice(evidence)?;
    require_layer(&manifest, archive)?;
    let (signed, folder, key) = (
        ContentDigest::of(&manifest),
        tempfile::tempdir_in(helm.scratch()?)?,
        std::path::absolute(key)?,
    );
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        fs::write(&path, bytes).map(|()| path.into_os_string())
    };
    let check_one = async |signature: &Value| {
        let args = if let Some(payload) = signature["Payload"].as_str() {
            let payload = BASE64_STANDARD.decode(payload)?;
            let claim: Value = serde_json::from_slice(&payload)?;
            ensure!(
                claim["critical"]["image"]["docker-manifest-digest"] == signed.to_string(),
                "the signature is of another chart"
            );
            vec![
                "verify-blob".into(),
                "--signature".into(),
                write(
                    "signature",
                    str_of(&signature["Base64Signature"]).as_bytes(),
                )?,
                write("payload", &payload)?,
            ]
        } else {
            let words = [
                "verify-blob-attestation",
                "--type",
                SIGNATURE_TYPE,
                "--digestAlg=sha256",
                "--digest",
                &signed.hex(),
                "--bundle",
            ]
            .map(Into::into);
            [
                &words[..],
                &[write("bundle.json", signature.to_string().as_bytes())?],
            ]
            .concat()
        };
        cosign(
            None,
            args.into_iter().chain([
                "--insecure-ignore-tlog".into(),
                "--key".into(),
                key.clone().into(),
            ]),
        )
        .await
        .map(drop)
    };
    let mut refusal = anyhow!("it is not signed");
    for signature in &signatures {
        match check_one(signature).await {
            Ok(()) => return Ok(()),
            Err(error) => refusal = error,
        }
    }
    Err(refusal)
}

/// It takes Sigstore's roots and its log, so it is never done offline.
pub async fn check_keyless(
    helm: &Helm,
    image: &str,
    archive: ContentDigest,
    identity: &str,
    issuer: &str,
) -> Result<()> {
    let (manifest, pinned) = manifest_of(helm, image).await?;
    require_layer(&manifest, archive)?;
    let [identity, issuer] = [("identity", identity), ("oidc-issuer", issuer)]
        .map(|(flag, pattern)| format!("--certificate-{flag}-regexp=^(?:{pattern})$"));
    cosign(Some(image), ["verify", &identity, &issuer, &pinned])
        .await
        .map(drop)
}

/// Helm takes one layer for the chart, so the archive must be the only one of its kind.
fn require_layer(manifest: &str, archive: ContentDigest) -> Result<()> {
    let manifest: Value = serde_json::from_str(manifest)?;
    let charts = Vec::from_iter(
        items(&manifest["layers"])
            .filter(|it| it["mediaType"] == CHART_LAYER)
            .map(|it| str_of(&it["digest"])),
    );
    ensure!(
        charts == [archive.to_string()],
        "the archive is not the one that the registry's manifest names"
    );
    Ok(())
}

/// Also gives the image by that manifest's digest, so that the tag cannot move meanwhile.
async fn manifest_of(helm: &Helm, image: &str) -> Result<(String, String)> {
    let folder = tempfile::tempdir_in(helm.scratch()?)?;
    cosign(
        Some(image),
        [
            OsStr::new("save"),
            image.as_ref(),
            "--dir".as_ref(),
            folder.path().as_ref(),
        ],
    )
    .await?;
    let index: Value = serde_json::from_slice(&fs::read(folder.path().join("index.json"))?)?;
    let digest = ContentDigest::parse(str_of(&index["manifests"][0]["digest"]))
        .context("cosign saved no manifest")?;
    let manifest = fs::read_to_string(folder.path().join("blobs/sha256").join(digest.hex()))?;
    Ok((
        manifest,
        format!("{}@{digest}", image.split('@').next().unwrap_or(image)),
    ))
}

/// `image` is the one that it is to ask a registry about.
async fn cosign(
    image: Option<&str>,
    args: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<Vec<u8>> {
    let mut command = Command::new("cosign");
    command
        .args(args)
        .envs(image.and_then(helms_logins).map(|it| ("DOCKER_CONFIG", it)))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(DEADLINE, command.output())
        .await
        .context("cosign took too long")?;
    let output = output.map_err(|error| {
        Diagnostic::new(format!("cannot run cosign: {error}"))
            .hint("install cosign and put it on PATH")
    })?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "cosign: {}",
        said.lines()
            .find_map(|it| it.strip_prefix("Error: "))
            .unwrap_or(said.trim())
    );
    Ok(output.stdout)
}

/// The folder in which `helm registry login` has a login for the image's registry. It has Docker's format.
fn helms_logins(image: &str) -> Option<PathBuf> {
    let file = std::env::var_os("HELM_REGISTRY_CONFIG").map_or_else(
        || home::config().join("registry/config.json"),
        PathBuf::from,
    );
    let config: Value = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
    config["auths"].get(image.split('/').next()?)?;
    Some(file.parent()?.to_owned()).filter(|_| file.ends_with("config.json"))
}
