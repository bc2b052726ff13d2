//! Foresees a release record that is too large to store.

use anyhow::{Result, ensure};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::patch::Role;
use crate::release::{MAX_RECORD_BYTES, RawPayload};
use crate::render::{Kit, Rendered};

/// Helm finds out only after the CRDs are applied, and for a move after the old release is gone.
pub async fn check(kit: &Kit<'_>, rendered: &Rendered) -> Result<()> {
    let texts = || {
        rendered
            .texts
            .iter()
            .filter(|(role, _)| *role != Role::Crd)
            .map(|(_, text)| text.as_str())
    };
    let files: usize = kit.chart.stored_files().map(|(_, bytes)| bytes.len()).sum();
    // Even what does not compress at all fits.
    if files + texts().map(str::len).sum::<usize>() + kit.package().values.len()
        < MAX_RECORD_BYTES * 2 / 3
    {
        return Ok(());
    }
    let files = kit
        .chart
        .stored_files()
        .map(|(name, bytes)| json!({"name": name, "data": BASE64_STANDARD.encode(bytes)}));
    let record = RawPayload(
        json!({"files": Value::from_iter(files), "config": kit.values.value, "manifest": Value::from_iter(texts())}),
    );
    let size = tokio::task::spawn_blocking(move || record.size_if_over(MAX_RECORD_BYTES)).await??;
    ensure!(
        size.is_none(),
        "its release record would take about {} KiB, and Kubernetes stores at most 1 MiB\n\
         hint: turn off parts of the chart, leave files out with .helmignore, or split it into several addons",
        size.unwrap_or_default() / 1024
    );
    Ok(())
}
