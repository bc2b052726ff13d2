//! The Helm commands that act on a release, spelt for Helm 3 or 4.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::process::Invocation;
use super::version::Major;
use super::{Helm, HelmError, HelmVersion, RequestLog};
use crate::object::{Api, Apis, ApplyMethod, ReleaseName, str_of};

/// A local chart and the values for it.
#[derive(Debug, Clone, Copy)]
pub struct Package<'a> {
    pub chart: &'a Path,
    /// As `yaml::to_helm_json` writes them. They travel on stdin.
    pub values: &'a str,
    /// `PATH=NUMBER`, for `--set`.
    pub whole_numbers: &'a [String],
    /// Do not hold the values against the chart's schema, if this Helm can leave that out.
    pub skips_schema: bool,
}

/// What `helm template` knows of the cluster.
#[derive(Debug, Clone, Copy)]
pub enum Capabilities<'a> {
    /// These APIs, and all that Helm has built in.
    AtLeast(&'a Apis),
    Exactly(&'a Apis),
    /// It asks the cluster, so that `lookup` works too.
    OfTheCluster,
}

/// How Helm behaves while it changes a release.
#[derive(Debug, Clone, Copy)]
pub struct HelmFlags {
    pub timeout: Duration,
    pub hooks: bool,
    pub method: ApplyMethod,
    pub history_max: Option<u32>,
}

/// Whether Helm runs the install hooks or the upgrade hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    /// Also replaces a release that failed or was uninstalled.
    Install,
    Upgrade,
}

/// An install or an upgrade.
#[derive(Debug)]
pub struct Deploy<'a> {
    pub verb: Verb,
    pub package: Package<'a>,
    pub flags: HelmFlags,
    /// `None` deletes a label that an upgrade would inherit.
    pub labels: Vec<(String, Option<String>)>,
    /// The job for `bctl post-render`, as JSON.
    pub post_render: Option<&'a str>,

    pub stop: Option<&'a CancellationToken>,
}

impl Helm {
    /// Renders a chart with its `crds/` and hooks, and with no post-renderer.
    pub async fn template(
        &self,
        release: &ReleaseName,
        package: Package<'_>,
        capabilities: Capabilities<'_>,
        is_upgrade: bool,
        requests: Option<&RequestLog>,
    ) -> Result<String> {
        let version = self.version().await?;
        let mut call = with_package("template", release, package, version);
        call.requests = requests;
        call.arg("--include-crds")
            .arg("--disable-openapi-validation")
            .arg_if(is_upgrade, "--is-upgrade");
        if let Capabilities::AtLeast(apis) = capabilities {
            if !apis.version.is_empty() {
                call.flag("kube-version", &apis.version);
            }
            for batch in Vec::from_iter(apis.capabilities()).chunks(500) {
                call.flag("api-versions", batch.join(","));
            }
        } else {
            call.arg("--dry-run=server")
                .arg_if(version.major == Major::Three, "--validate")
                .arg_if(version.can_take_ownership(), "--take-ownership");
        }
        let Capabilities::Exactly(apis) = capabilities else {
            return call.run(self).await;
        };
        // Helm prints nothing unless it knows each kind. An apply waits for those, so its own run will see them too.
        let mut apis = apis.clone();
        loop {
            let output = self.run_against(&apis, call.clone()).await;
            let error = output
                .as_ref()
                .err()
                .and_then(|it| it.downcast_ref::<HelmError>());
            let kinds = BTreeSet::from_iter(error.into_iter().flat_map(HelmError::unserved_kinds));
            let lacking =
                Vec::from_iter(kinds.into_iter().map(Api::Kind).filter(|it| !apis.has(it)));
            if lacking.is_empty() {
                return output;
            }
            apis = apis.with(lacking);
        }
    }

    /// Like [`Self::template`] without `crds/`, but as the release's next revision. A template is always revision 1.
    pub async fn template_next_revision(
        &self,
        release: &ReleaseName,
        package: Package<'_>,
        requests: Option<&RequestLog>,
    ) -> Result<String> {
        let mut call = with_package("upgrade", release, package, self.version().await?);
        (call.writes, call.requests) = (false, requests);
        for flag in [
            "--dry-run=server",
            "--reset-values",
            "--disable-openapi-validation",
            "--output=json",
        ] {
            call.arg(flag);
        }
        let next: serde_json::Value = serde_json::from_str(&call.run(self).await?)?;
        let hooks = next["hooks"].as_array().into_iter().flatten();
        let hooks = hooks.map(|it| {
            format!(
                "---\n# Source: {}\n{}\n",
                str_of(&it["path"]),
                str_of(&it["manifest"])
            )
        });
        Ok(str_of(&next["manifest"]).to_owned() + &String::from_iter(hooks))
    }

    /// Installs or upgrades. `crds/` is left to the caller. Returns the API server's warnings.
    pub async fn deploy(&self, release: &ReleaseName, deploy: Deploy<'_>) -> Result<Vec<String>> {
        let version = self.version().await?;
        let verb = if deploy.verb == Verb::Install {
            "install"
        } else {
            "upgrade"
        };
        let (major, mut call) = (
            version.major,
            with_package(verb, release, deploy.package, version),
        );
        call.stop = deploy.stop;
        // Without --reset-values, empty values would mean the previous ones.
        call.arg(if deploy.verb == Verb::Install {
            "--replace"
        } else {
            "--reset-values"
        })
        .arg("--skip-crds")
        .arg("--disable-openapi-validation");
        let labels: Vec<_> = deploy
            .labels
            .iter()
            .filter(|(_, value)| value.is_some() || deploy.verb == Verb::Upgrade)
            .map(|(key, value)| format!("{key}={}", value.as_deref().unwrap_or("null")))
            .collect();
        for batch in labels.chunks(500) {
            call.flag("labels", batch.join(","));
        }
        let history_max = deploy
            .flags
            .history_max
            .filter(|_| deploy.verb == Verb::Upgrade);
        HelmFlags {
            history_max,
            ..deploy.flags
        }
        .spell_change(&mut call, major);
        match deploy.post_render {
            Some(job) => self.run_post_rendered(call, job).await,
            None => call.run_for_warnings(self).await,
        }
    }

    /// Returns to `revision`. A bare rollback would fail on a gap in the history.
    pub async fn rollback(
        &self,
        release: &ReleaseName,
        revision: u32,
        flags: HelmFlags,
    ) -> Result<()> {
        let mut call = on_release("rollback", release);
        call.arg(revision.to_string());
        flags.spell_change(&mut call, self.version().await?.major);
        call.run(self).await.map(drop)
    }

    /// Leaves the release's records, since Helm is done before the objects are gone.
    pub async fn uninstall(&self, release: &ReleaseName, flags: HelmFlags) -> Result<()> {
        let mut call = on_release("uninstall", release);
        call.arg("--keep-history");
        flags.spell_hooks(&mut call);
        call.run(self).await.map(drop)
    }

    /// Runs the chart's test hooks.
    pub async fn test(
        &self,
        release: &ReleaseName,
        timeout: Duration,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut call = on_release("test", release);
        call.stop = Some(stop);
        call.flag("timeout", go_duration(timeout));
        call.run(self).await.map(drop)
    }
}

impl HelmFlags {
    fn spell_hooks(self, call: &mut Invocation<'_>) {
        call.flag("timeout", go_duration(self.timeout))
            .arg_if(!self.hooks, "--no-hooks");
    }

    fn spell_change(self, call: &mut Invocation<'_>, major: Major) {
        self.spell_hooks(call);
        if let Some(most) = self.history_max {
            call.flag("history-max", most.to_string());
        }
        let (is_server_side, replaces) = (
            self.method == ApplyMethod::ServerSide,
            self.method == ApplyMethod::Replace,
        );
        match major {
            Major::Three => call.arg_if(replaces, "--force"),
            Major::Four => call
                .flag("server-side", is_server_side.to_string())
                .arg_if(is_server_side, "--force-conflicts")
                .arg_if(replaces, "--force-replace"),
        };
    }
}

fn on_release<'a>(verb: &str, release: &ReleaseName) -> Invocation<'a> {
    let mut call = Invocation::new([verb, &release.name]);
    call.flag("namespace", &release.namespace);
    call.writes = verb != "template";
    call
}

fn with_package<'a>(
    verb: &str,
    release: &ReleaseName,
    package: Package<'a>,
    version: HelmVersion,
) -> Invocation<'a> {
    let mut call = on_release(verb, release);
    call.arg(package.chart).arg("--values=-").arg_if(
        package.skips_schema && version.can_skip_schema(),
        "--skip-schema-validation",
    );
    for number in package.whole_numbers {
        call.flag("set", number);
    }
    call.stdin = package.values;
    call
}

fn go_duration(duration: Duration) -> String {
    format!("{}ms", duration.as_millis().max(1))
}
