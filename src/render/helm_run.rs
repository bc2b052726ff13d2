//! One run of `helm template`, and what it looked up.

use std::io::Write;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Error, Result};
use jiff::Timestamp;
use tokio::sync::Semaphore;

use super::passwords::ciphers;
use super::{ChartRenderer, Lookups, PreparedChart, RenderOptions, Rendered, Repeat, ServerUse};
use crate::helm::{Capabilities, HelmError, RequestLog};
use crate::object::Apis;
use crate::redact::learn_data;
use crate::resolve::Addon;
use crate::retry::{Failures, Retry, retry};

/// How long a rendering on the server is tried again while the server does not answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// Rendering is bound by the CPU, which all clusters share.
static SLOTS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(processes_at_once()));

pub fn processes_at_once() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get) + 1
}

impl ChartRenderer {
    pub(super) async fn run_helm(
        &self,
        addon: &Addon,
        chart: &Arc<PreparedChart>,
        values: &str,
        options: RenderOptions,
        capabilities: Capabilities<'_>,
        apis: &Apis,
    ) -> Result<Rendered> {
        let looks_up = chart.traits.looks_up && matches!(capabilities, Capabilities::OfTheCluster);
        let (cluster, log) = (
            self.cluster.as_ref().filter(|_| looks_up),
            RequestLog::default(),
        );
        let text = self
            .helm_output(
                addon,
                chart,
                values,
                &options,
                capabilities,
                cluster.map(|_| &log),
            )
            .await;
        let parse = {
            let (addon, chart, apis) = (addon.clone(), chart.clone(), apis.clone());
            move || Rendered::new(&addon, chart, options, &text?, &apis)
        };
        let rendered = tokio::task::spawn_blocking(parse).await?;
        let Some(cluster) = cluster else {
            return rendered;
        };
        // Also after a failure, whose message may quote a Secret.
        let objects = || rendered.iter().flat_map(Rendered::all);
        let own = objects().map(|it| &it.id).collect();
        let lookups = Lookups::read(cluster, apis, log, &own).await?;
        let found = lookups.iter().flat_map(Lookups::found);
        // Their names tell which texts are commonplace. The rendered Secrets may hold dummies.
        let others = objects().filter(|it| !it.is_secret());
        learn_data(&Vec::from_iter(found.chain(others)), self.helm.secrets());
        let mut rendered = rendered?;
        rendered.lookups = lookups;
        Ok(rendered)
    }

    async fn helm_output(
        &self,
        addon: &Addon,
        chart: &PreparedChart,
        values: &str,
        options: &RenderOptions,
        capabilities: Capabilities<'_>,
        requests: Option<&RequestLog>,
    ) -> Result<String> {
        if options.repeat == Some(Repeat::InAnotherSecond) {
            let into_this =
                Duration::from_nanos(Timestamp::now().subsec_nanosecond().unsigned_abs().into());
            tokio::time::sleep(Duration::from_secs(1) - into_this).await;
        }
        let (release, mut package) = (addon.release(), chart.package());
        // A dummy value is not among the words that a schema allows.
        package.skips_schema |= values != package.values;
        package.values = values;
        let showing_keys;
        if options.shows_cipher_keys {
            let mut archive = tempfile::NamedTempFile::new_in(self.helm.scratch()?)?;
            archive.write_all(&chart.chart.with_texts_edited(ciphers::showing_keys)?)?;
            showing_keys = (archive, ciphers::showing_keys(values));
            (package.chart, package.values) = (showing_keys.0.path(), &showing_keys.1);
        }
        // They would win over the changed values.
        let is_perturbed = |number: &&String| {
            options
                .perturbed
                .iter()
                .any(|keys| number.starts_with(&keys.join(".")))
        };
        let whole_numbers = Vec::from_iter(
            package
                .whole_numbers
                .iter()
                .filter(|it| !is_perturbed(it))
                .cloned(),
        );
        package.whole_numbers = &whole_numbers;
        let on_server = matches!(capabilities, Capabilities::OfTheCluster);
        let policy = |error: &Error, failures: Failures| {
            let is_transient =
                HelmError::is(error, |it| it.is_transient() && !it.is_cluster_not_ready());
            Retry::when(on_server && is_transient && failures.elapsed < PATIENCE)
        };
        let (helm, is_upgrade) = (&self.helm, options.is_upgrade);
        let run = async || match options.server {
            ServerUse::AsNextRevision => {
                helm.template_next_revision(&release, package, requests)
                    .await
            }
            _ => {
                helm.template(&release, package, capabilities, is_upgrade, requests)
                    .await
            }
        };
        let _slot = SLOTS.acquire().await?;
        retry(run, policy, None).await
    }
}
