//! Compares a blueprint with itself at a commit, and holds it against a version of Kubernetes. It needs no cluster.

mod checkout;
mod comparison;
mod compatibility;
mod released;
mod side;
mod sops;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use checkout::{Checkout, Repository};
pub use comparison::BaseComparison;
pub use compatibility::Compatibility;
use futures::future::try_join_all;
pub use sops::SopsChange;

use super::{Environment, Workspace};
use crate::blueprint;
use crate::blueprint::Blueprint;
use crate::confine::Confinement;
use crate::error::{Diagnostic, Diagnostics};
use crate::resolve::Overrides;

pub struct Review {
    pub head: Workspace,
    /// With no workspace if the blueprint is new.
    base: Option<(Checkout, Option<Workspace>)>,
}

impl Review {
    /// Confines the process before it reads the blueprint. `overrides` are for the working tree and for the base.
    pub async fn open(
        environment: Environment,
        file: &Path,
        [overrides, base_overrides]: [Overrides; 2],
        base: Option<&str>,
    ) -> Result<Self> {
        let (file, secrets) = (blueprint::file_at(file), environment.secrets.clone());
        let checkout = match (Repository::around(&file).await, base) {
            (Err(_), None) => Confinement {
                root: "/".into(),
                base: None,
                ignored: Vec::new(),
            }
            .begin()
            .map(|()| None)?,
            (repository, _) => {
                let repository = repository.context("a review compares with a commit")?;
                let checkout = try_join_all(base.map(|it| repository.check_out(it)))
                    .await?
                    .pop();
                repository.confinement(checkout.as_ref()).begin()?;
                checkout
            }
        };
        let load = |file: &Path| Blueprint::load_from(file, &secrets, environment.sourcing());
        let head = Workspace::open(environment.clone(), load(&file)?, overrides).await?;
        let Some(checkout) = checkout else {
            return Ok(Self { head, base: None });
        };
        let open = |file: PathBuf| head.beside(load(&file)?, base_overrides);
        let base = checkout
            .twin_of(&file)
            .map(open)
            .transpose()
            .map_err(|it| in_base(&checkout, &it))?;
        Ok(Self {
            head,
            base: Some((checkout, base)),
        })
    }
}

fn in_base(checkout: &Checkout, error: &anyhow::Error) -> anyhow::Error {
    let fault = Diagnostic::new(format!(
        "the blueprint at {} has an error: {}",
        checkout.reference,
        checkout.name_files(Diagnostics::of(error))
    ));
    fault.hint("name an earlier commit with --base").into()
}
