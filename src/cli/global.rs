//! The flags that every command accepts.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use crate::engine::Environment;
use crate::plan::Diffs;
use crate::redact::Secrets;
use crate::report::{Format, Printer, Progress, Sanitizer, notice};

/// Flags that every command accepts.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use; that of another cluster entry is refused
    #[arg(long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub context: Option<String>,
    /// Use the throwaway local control plane, and start it if need be
    #[arg(long, global = true, conflicts_with_all = ["kubeconfig", "context"])]
    pub sandbox: bool,
    /// The Helm program to run [default: helm on PATH]
    #[arg(long, global = true, value_name = "PATH", env = "BCTL_HELM")]
    pub helm: Option<PathBuf>,
    /// Take every chart, manifest and base from this folder, which `bctl bundle` wrote, and download nothing
    #[arg(long, global = true, value_name = "DIR", env = "BCTL_BUNDLE")]
    pub bundle: Option<PathBuf>,
    /// Show secret values instead of hiding them
    #[arg(long, global = true)]
    pub show_secrets: bool,
    /// Show more: whole diffs, unchanged addons and each Helm command
    #[arg(short, long, global = true)]
    pub verbose: bool,
    /// Show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    #[arg(skip)]
    pub secrets: Secrets,
}

impl Global {
    pub fn environment(&self) -> Environment {
        Environment {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            sandbox: self.sandbox,
            helm: self.helm.clone(),
            bundle: self.bundle.clone(),
            secrets: self.secrets.clone(),
            notice: (!self.quiet).then_some(notice),
            echo: self.verbose.then_some(notice),
        }
    }

    pub fn sanitizer(&self) -> Sanitizer {
        Sanitizer::new(&self.secrets, self.show_secrets)
    }

    pub fn printer(&self, format: Format) -> Printer {
        Printer::new(format, self.verbose, self.sanitizer())
    }

    pub fn progress(&self) -> Progress {
        Progress::new(self.quiet, self.verbose, self.sanitizer())
    }

    pub fn diffs(&self) -> Diffs {
        if self.show_secrets {
            Diffs::SecretsShown
        } else {
            Diffs::SecretsHidden
        }
    }
}
