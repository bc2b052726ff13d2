//! What becomes of one write: by a dry run, or else by the schemas and the known immutable fields.

use std::fmt;

use anyhow::{Result, bail};
use json_patch::jsonptr::PointerBuf;
use serde_json::json;

use super::{Recreation, writes};
use crate::blueprint::Options;
use crate::error::Diagnostic;
use crate::object::{
    ApplyMethod, Cause, Crd, DryRun, Object, Read, ReleaseName, Role, Write, is_claim,
};
use crate::plan::crds::ComingCrd;
use crate::plan::{Change, Effect, Facts, all};

/// Objects that are about to be sent, in place of others.
#[derive(Clone, Copy)]
pub struct PendingWrites<'a> {
    pub release: &'a ReleaseName,
    pub options: &'a Options,
    pub method: ApplyMethod,
    /// As they were last applied.
    pub from: &'a [Object],
    pub to: &'a [Object],
    /// The step's changes, as they were approved.
    pub approved: &'a [Change],
    pub is_rollback: bool,
}

/// What must be done to a live object before a write can pass.
#[derive(Debug)]
pub enum Remedy {
    /// Helm must take these fields for its own, so that it removes them.
    Yield(Object, Vec<PointerBuf>),
    /// Its field managers name an API version that is gone.
    RenameManagers(Object),
    Recreate(Box<Recreation>),
}

#[derive(Default)]
pub struct Examination {
    pub remedy: Option<Remedy>,
    pub refusal: Option<Refusal>,
    pub unchecked: Option<Unchecked>,
}

pub struct Refusal {
    pub causes: Vec<Cause>,
    pub hint: String,
    /// Whether it depends on other objects, which the plan may change first.
    pub is_circumstantial: bool,
}

/// Why the server's word on a write is lacking.
pub enum Unchecked {
    ReadOnly,
    NewNamespace(String),
    NewCrd,
    NoDryRun(String),
    NoAnswer(String),
    /// With what the server says now.
    Overtaken(String),
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReadOnly => write!(f, "this account may not make a dry run"),
            Self::NewNamespace(name) => write!(f, "the namespace {name} is yet to come"),
            Self::NewCrd => write!(f, "the plan creates or changes the CRD"),
            Self::NoDryRun(why) | Self::NoAnswer(why) => f.write_str(why),
            Self::Overtaken(why) => write!(
                f,
                "the plan first changes what it is refused for now: {why}"
            ),
        }
    }
}

impl From<Remedy> for Examination {
    fn from(remedy: Remedy) -> Self {
        Self {
            remedy: Some(remedy),
            ..Self::default()
        }
    }
}

impl Examination {
    pub fn refused(causes: Vec<Cause>, hint: &str) -> Self {
        Self {
            refusal: Some(Refusal {
                causes,
                hint: hint.into(),
                is_circumstantial: false,
            }),
            ..Self::default()
        }
    }

    fn invalid(causes: Vec<Cause>) -> Self {
        match causes.is_empty() {
            true => Self::default(),
            false => Self::refused(causes, "correct the values, or patch the chart's object"),
        }
    }

    fn denied(causes: Vec<Cause>) -> Self {
        let hint = "meet that rule; if another addon changes it, name that one in `dependsOn`, or apply it first with --only";
        Self {
            refusal: Some(Refusal {
                causes,
                hint: hint.into(),
                is_circumstantial: true,
            }),
            ..Self::default()
        }
    }

    fn without_server(self, why: Unchecked) -> Self {
        Self {
            unchecked: Some(why),
            ..self
        }
    }
}

/// What must be done just before these objects are sent. Refusals are left for the write itself to meet.
pub fn remedies(facts: &Facts<'_>, update: PendingWrites<'_>) -> Result<Vec<Remedy>> {
    let PendingWrites {
        release,
        options,
        approved,
        is_rollback,
        ..
    } = update;
    let examiner = Examiner {
        facts,
        release,
        options,
        crds: &[],
        is_rollback,
    };
    let writes = writes::of_update(facts, update)?;
    let remedies = all(writes.iter().filter(|it| it.live.is_some()).map(|write| {
        let (id, examination) = (&write.object.id, examiner.examine(Role::Resource, write)?);
        let is_approved = is_rollback
            || approved
                .iter()
                .any(|it| it.id == *id && matches!(it.effect, Effect::Recreated(_)));
        match (&examination.remedy, examination.unchecked) {
            // It could be deleted, and then not be created.
            (
                Some(Remedy::Recreate(_)),
                Some(why @ (Unchecked::ReadOnly | Unchecked::NoAnswer(_))),
            ) => bail!("cannot recreate {id}: {why}"),
            (Some(Remedy::Recreate(it)), _) if it.hazard.is_some() && !is_approved => {
                bail!(
                    Diagnostic::new(format!(
                        "{id} must be recreated, which the plan did not show"
                    ))
                    .hint("run `bctl plan` again")
                )
            }
            _ => Ok(examination.remedy),
        }
    }))?;
    Ok(remedies.into_iter().flatten().collect())
}

#[derive(Clone, Copy)]
pub struct Examiner<'a> {
    pub facts: &'a Facts<'a>,
    pub release: &'a ReleaseName,
    pub options: &'a Options,
    pub crds: &'a [ComingCrd],
    pub is_rollback: bool,
}

impl Examiner<'_> {
    pub fn examine(self, role: Role, write: &Write) -> Result<Examination> {
        let Write {
            object,
            original,
            live,
            ..
        } = write;
        let key = (self.release.clone(), role, object.id.clone());
        if let Some(crd) = self.crds.iter().find(|it| it.defines(&object.id)) {
            let faults = object
                .faults_by_crd(Crd(&crd.object.value))
                .unwrap_or_default();
            // The server's schema is the old one, but its policies are not.
            let asks = faults.is_empty() && live.is_some() && self.facts.apis.serves(object);
            return Ok(
                match asks
                    .then(|| self.facts.dry_run(key, || write.clone()))
                    .transpose()?
                {
                    Some(DryRun::Denied(why)) => Examination::denied(vec![Cause::new("", why)]),
                    _ => Examination::invalid(faults).without_server(Unchecked::NewCrd),
                },
            );
        }
        if !self.facts.apis.serves(object) {
            return Ok(Examination::default());
        }
        if let (Some(namespace), None) = (&object.id.namespace, live)
            && matches!(self.facts.namespace(namespace)?, Read::Absent)
        {
            let examination = match self.facts.dry_run(key, || self.elsewhere(object))? {
                DryRun::Invalid(causes) if !causes.iter().all(Cause::is_taken) => {
                    Examination::invalid(causes.clone())
                }
                DryRun::Forbidden => self.by_schema(write)?,
                _ => Examination::default(),
            };
            return Ok(examination.without_server(Unchecked::NewNamespace(namespace.clone())));
        }
        // An unknown field that it had before has done no harm so far, and only an apply refuses it.
        let is_unchanged = original.as_ref().is_some_and(|it| it.value == object.value);
        Ok(match (self.facts.dry_run(key, || write.clone())?, live) {
            (DryRun::AcceptedWithout(places), Some(live)) => {
                Remedy::Yield(live.clone(), places.clone()).into()
            }
            (DryRun::StaleManagers, Some(live)) => Remedy::RenameManagers(live.clone()).into(),
            (DryRun::Immutable(causes), Some(live)) => self.recreation(write, live, causes)?,
            (DryRun::Invalid(causes), _)
                if is_unchanged
                    && write.method != ApplyMethod::ServerSide
                    && causes.iter().all(Cause::is_unknown_field) =>
            {
                Examination::default()
            }
            (DryRun::Invalid(causes), _) if causes.iter().all(Cause::is_taken) => {
                Examination::denied(causes.clone())
            }
            (DryRun::Invalid(causes), _) => Examination::invalid(causes.clone()),
            (DryRun::Denied(why), _) => Examination::denied(vec![Cause::new("", why)]),
            (DryRun::Forbidden, _) => self
                .locally(write, is_unchanged)?
                .without_server(Unchecked::ReadOnly),
            (DryRun::Unsupported(why), _) => self
                .locally(write, is_unchanged)?
                .without_server(Unchecked::NoDryRun(why.clone())),
            (DryRun::Unanswered(why), _) => self
                .locally(write, is_unchanged)?
                .without_server(Unchecked::NoAnswer(why.clone())),
            (DryRun::Accepted, _) | (_, None) => Examination::default(),
        })
    }

    /// Validation is the same in every namespace, though policies and quotas are not.
    fn elsewhere(self, object: &Object) -> Write {
        let namespace = self.facts.scope().first().map_or("default", String::as_str);
        let mut object = object.merged(&json!({"metadata": {"namespace": namespace}}));
        object.id.namespace = Some(namespace.into());
        Write {
            object,
            original: None,
            live: None,
            method: ApplyMethod::ClientSide,
        }
    }

    fn locally(self, write: &Write, is_unchanged: bool) -> Result<Examination> {
        let by_schema = if is_unchanged {
            Examination::default()
        } else {
            self.by_schema(write)?
        };
        match &write.live {
            _ if by_schema.refusal.is_some() => Ok(by_schema),
            Some(live) if !write.immutable_changes().is_empty() => {
                self.recreation(write, live, &[])
            }
            Some(live) if is_claim(&live.id) => self.resize(&write.object, live),
            _ => Ok(by_schema),
        }
    }

    fn by_schema(self, Write { object, .. }: &Write) -> Result<Examination> {
        let Read::Present(document) = self.facts.openapi(object.api_version())? else {
            return Ok(Examination::default());
        };
        Ok(Examination::invalid(
            object.faults_by_openapi(document).unwrap_or_default(),
        ))
    }
}
