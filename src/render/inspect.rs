//! What must be known of a rendering before it is shown or stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};

use super::{PreparedChart, RenderInputs, Rendered, dummy};
use crate::object::Role;
use crate::redact::{Redaction, Secrets, learn_data};
use crate::release::{Digest, MAX_RECORD_BYTES, RawPayload, Salt, secret_labels};
use crate::resolve::Addon;

#[derive(Debug, Default)]
pub struct Inspection {
    pub redaction: Redaction,
    /// For the revision's labels.
    pub secret_labels: BTreeSet<Digest>,
    /// The size of its release record, if that is more than Kubernetes stores.
    pub oversize: Option<usize>,
}

impl Inspection {
    /// Also tells `secrets` what the chart makes of them. `render` renders it with other values.
    pub(super) async fn of(
        addon: &Addon,
        inputs: &RenderInputs,
        rendered: &Arc<Rendered>,
        salt: &Salt,
        secrets: &Secrets,
        render: impl AsyncFn(&str) -> Result<Rendered>,
    ) -> Result<Self> {
        learn_data(&Vec::from_iter(rendered.all()), secrets);
        let measured = rendered.clone();
        let measure = async || tokio::task::spawn_blocking(move || oversize(&measured)).await?;
        let (oversize, redaction) = tokio::join!(
            rendered.oversize.get_or_try_init(measure),
            dummy::redaction(addon, rendered, secrets, render)
        );
        let mut labels = BTreeSet::from_iter(inputs.secrecy.clone());
        if inputs.secrecy.is_some() {
            let paths = rendered
                .chart
                .values
                .secret_paths
                .iter()
                .map(|it| it.as_str());
            labels.extend(secret_labels(
                paths,
                rendered.objects.iter().chain(&rendered.hooks),
                &redaction,
                salt,
                secrets,
            ));
        }
        Ok(Self {
            redaction,
            secret_labels: labels,
            oversize: *oversize?,
        })
    }
}

fn oversize(rendered: &Rendered) -> Result<Option<usize>> {
    let PreparedChart {
        chart,
        values,
        values_json,
        ..
    } = &*rendered.chart;
    let texts = || {
        rendered
            .documents
            .iter()
            .filter(|it| it.role != Role::Crd)
            .map(|it| &*it.text)
    };
    let files: usize = chart.stored_files().map(|(_, bytes)| bytes.len()).sum();
    // Even what does not compress at all fits.
    if files + texts().map(str::len).sum::<usize>() + values_json.len() < MAX_RECORD_BYTES * 2 / 3 {
        return Ok(None);
    }
    let files = chart
        .stored_files()
        .map(|(name, bytes)| json!({"name": name, "data": BASE64_STANDARD.encode(bytes)}));
    let record = json!({"files": Value::from_iter(files), "config": values.value, "manifest": Value::from_iter(texts())});
    RawPayload(record).size_if_over(MAX_RECORD_BYTES)
}
