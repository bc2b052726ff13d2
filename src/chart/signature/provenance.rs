//! Helm's `.prov` files, which Helm itself checks.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::chart::Chart;
use crate::error::Diagnostic;
use crate::helm::Helm;

pub async fn check(
    helm: &Helm,
    chart: &Chart,
    archive: &Path,
    signature: &[u8],
    keyring: &Path,
) -> Result<()> {
    let keys = fs::read(keyring).with_context(|| format!("cannot read {}", keyring.display()))?;
    ensure!(
        !keys.starts_with(b"-----") && keys.get(8..12) != Some(b"KBXf"),
        Diagnostic::new(format!(
            "{} is not in the format that Helm reads",
            keyring.display()
        ))
        .hint("write it with `gpg --export KEY > FILE`, or `gpg --dearmor`")
    );
    // The signed text has the archive's digest under the name that `helm package` gives it.
    let name = format!("{}-{}.tgz", chart.name(), chart.version());
    ensure!(!name.contains('/'), "`{name}` is no file's name");
    let folder = tempfile::tempdir_in(helm.scratch()?)?;
    let copy = folder.path().join(name);
    fs::copy(archive, &copy)?;
    fs::write(copy.with_added_extension("prov"), signature)?;
    helm.run([
        OsStr::new("verify"),
        copy.as_ref(),
        "--keyring".as_ref(),
        std::path::absolute(keyring)?.as_ref(),
    ])
    .await.map(drop).map_err(|error| {
        let fault = Diagnostic::from_error(error);
        match ["unknown entity", "public key type"].iter().any(|it| fault.message().contains(it)) {
            true => fault.hint("the keyring must have the signer's key; Helm 3 cannot read one that has an Ed25519 key").into(),
            false => fault.into(),
        }
    })
}
