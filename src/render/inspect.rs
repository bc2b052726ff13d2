//! What must be known of a rendering before it is shown or stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};

use super::{PreparedChart, RenderInputs, RenderOptions, Rendered, dummy, lookups};
use crate::object::Role;
use crate::patch::Document;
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
    /// Also tells `secrets` what the chart makes of them. `render` renders it with other values or options.
    pub(super) async fn of(
        addon: &Addon,
        inputs: &RenderInputs,
        rendered: &Arc<Rendered>,
        salt: &Salt,
        secrets: &Secrets,
        render: impl AsyncFn(&str, RenderOptions) -> Result<Rendered>,
    ) -> Result<Self> {
        learn_data(&Vec::from_iter(rendered.all()), secrets);
        let measured = rendered.clone();
        let measure = async || tokio::task::spawn_blocking(move || oversize(&measured)).await?;
        let offline = render(&rendered.chart.values_json, RenderOptions::default());
        let looked_up = lookups::secret_fields(rendered, secrets, offline).await;
        let has_secrets = inputs.secrecy.is_some() || looked_up.0.values().any(|it| !it.is_empty());
        let with_values = async |values: &str| render(values, rendered.options.clone()).await;
        let (oversize, redaction) = tokio::join!(
            rendered.oversize.get_or_try_init(measure),
            dummy::redaction(addon, rendered, looked_up, secrets, with_values)
        );
        let mut labels = BTreeSet::new();
        if has_secrets {
            labels.insert(inputs.secrecy.clone().unwrap_or_else(Digest::of_no_secrecy));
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
    let is_stored = |it: &Document| it.role != Role::Crd;
    let files: usize = chart.stored_files().map(|(_, bytes)| bytes.len()).sum();
    // Even what does not compress at all fits.
    if files + rendered.size(is_stored) + values_json.len() < MAX_RECORD_BYTES * 2 / 3 {
        return Ok(None);
    }
    let files = chart
        .stored_files()
        .map(|(name, bytes)| json!({"name": name, "data": BASE64_STANDARD.encode(bytes)}));
    let stored = rendered.documents.iter().filter(|it| is_stored(it));
    let manifest = Value::from_iter(stored.map(|it| &*it.text));
    let record =
        json!({"files": Value::from_iter(files), "config": values.value, "manifest": manifest});
    RawPayload(record).size_if_over(MAX_RECORD_BYTES)
}
