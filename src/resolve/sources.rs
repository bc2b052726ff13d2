//! Reads the items of `valuesFrom` and `varsFrom`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::Diagnostics;
use crate::blueprint::source::{KeyRef, ValuesSource};
use crate::cluster::Cluster;
use crate::confine;
use crate::error::{Diagnostic, Span};
use crate::object::ObjectId;
use crate::template::Vars;
use crate::values::{Input, InputKey, InputMemo, KeyPath, Sealed, SourceCommand};
use crate::yaml::Spanned;

/// A Secret or a ConfigMap that values come from is not in the cluster, or lacks the key.
#[derive(Debug, thiserror::Error)]
#[error("{fault}")]
pub struct MissingSource {
    pub object: ObjectId,
    pub fault: Diagnostic,
}

pub enum ReadMode<'a> {
    /// To sops, and to the cluster if there is one.
    Online(Option<&'a Cluster>),
    /// To plain files only. Each source that is passed over is named in the list.
    Offline(&'a mut Vec<String>),
}

impl ReadMode<'_> {
    pub fn passed_over(&self) -> usize {
        match self {
            Self::Online(_) => 0,
            Self::Offline(unread) => unread.len(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct CheckedSource {
    place: Place,
    target: Option<KeyPath>,
    pub optional: bool,
    literal: bool,
    is_typed: bool,
    pub span: Span,
}

#[derive(Debug, Clone)]
enum Place {
    Disk(PathBuf, Encoding),
    Cluster(Key),
    /// With the time that it may take.
    Command(SourceCommand, Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Encoding {
    Plain,
    Sops,
}

#[derive(Debug, Clone)]
struct Key {
    kind: ObjectKind,
    namespace: String,
    name: String,
    key: String,
}

#[derive(Debug, Clone, Copy)]
enum ObjectKind {
    Secret,
    ConfigMap,
}

impl CheckedSource {
    /// Checks a rendered item. An object is in `namespace` unless the item says otherwise.
    pub fn new(item: Spanned<ValuesSource>, namespace: &str) -> Result<Self, Diagnostic> {
        let Spanned { value: item, span } = item;
        let on_disk = |path: String, encoding| Place::Disk(span.locate(path), encoding);
        let in_cluster = |reference: KeyRef, kind| {
            let KeyRef { name, key, .. } = reference;
            let namespace = reference.namespace.map_or(namespace.into(), String::from);
            Place::Cluster(Key {
                kind,
                namespace,
                name: name.into(),
                key: key.map_or("values.yaml".into(), String::from),
            })
        };
        if item.sops.is_some() || item.command.is_some() {
            span.require_trust("run a command or sops")?;
        }
        if item
            .command
            .as_ref()
            .map_or(item.timeout.is_some(), |words| {
                item.optional || words.first().is_none_or(String::is_empty)
            })
        {
            return Err(Diagnostic::new("a `command` starts with a program and is never `optional`, and only it has a `timeout`").at(&span));
        }
        let folder = std::path::absolute(Path::new(".").join(span.dir()))
            .map_err(|error| Diagnostic::new(error.to_string()).at(&span))?;
        let command = item.command.map(|mut args| {
            let command = SourceCommand {
                program: args.remove(0),
                args,
                folder,
            };
            Place::Command(
                command,
                item.timeout.map_or(Duration::from_mins(1), |it| it.0),
            )
        });
        let places = [
            command,
            item.file.map(|path| on_disk(path.into(), Encoding::Plain)),
            item.sops.map(|path| on_disk(path.into(), Encoding::Sops)),
            (item.secret_key_ref).map(|it| in_cluster(it, ObjectKind::Secret)),
            (item.config_map_key_ref).map(|it| in_cluster(it, ObjectKind::ConfigMap)),
        ];
        let mut places = places.into_iter().flatten();
        let (Some(place), None) = (places.next(), places.next()) else {
            let message = "a source has exactly one of `file`, `sops`, `command`, `secretKeyRef` and `configMapKeyRef`";
            return Err(Diagnostic::new(message).at(&span));
        };
        let is_file = matches!(place, Place::Disk(_, Encoding::Plain));
        if item.template == Some(true) && (!is_file || item.target_path.is_some()) {
            let message = "templates run only in a `file` that has no `targetPath`";
            return Err(Diagnostic::new(message).at(&span));
        }
        if item.typed && item.target_path.is_none() {
            return Err(Diagnostic::new("`typed` goes with a `targetPath`").at(&span));
        }
        let target = item.target_path.map(|path| KeyPath::parse(&path));
        Ok(Self {
            place,
            target: target.transpose().map_err(|fault| fault.at(&span))?,
            optional: item.optional,
            literal: item.template == Some(false),
            is_typed: item.typed,
            span,
        })
    }

    /// Which key of the cluster goes where. `None` for a file that is read.
    pub fn route(&self) -> Option<String> {
        let Place::Cluster(key) = &self.place else {
            return self.withheld_name();
        };
        let target = self.target.clone().unwrap_or_default();
        let reading = if self.is_typed { " typed" } else { "" };
        Some(format!("{} {} {target}{reading}", key.describe(), key.key))
    }

    pub fn sops_file(&self) -> Option<&Path> {
        match &self.place {
            Place::Disk(path, Encoding::Sops) => Some(path),
            _ => None,
        }
    }

    /// Tells `vars` of a source that was passed over, and of the keys that it is known to have.
    pub fn add_unread(&self, vars: &mut Vars) {
        let (name, mut shape) = match &self.place {
            Place::Cluster(key) => (key.describe(), None),
            Place::Command(command, _) => (self.name_of(command), None),
            Place::Disk(path, _) => (
                path.display().to_string(),
                Sealed::read(path)
                    .ok()
                    .map(|it| it.tree)
                    .filter(Value::is_object),
            ),
        };
        if let Some(target) = &self.target {
            let mut tree = json!({});
            shape = target.pointer().assign(&mut tree, true).ok().map(|_| tree);
        }
        vars.add_unread(shape.as_ref(), &name);
    }

    /// For a command that has yet to run, what [`Self::add_unread`] calls it.
    pub fn pending_command(&self, inputs: &InputCache) -> Option<String> {
        let Place::Command(command, _) = &self.place else {
            return None;
        };
        (!confine::is_on() && inputs.0.peek(&InputKey::Command(command.clone())).is_none())
            .then(|| self.name_of(command))
    }

    /// No other command's name starts with it.
    fn name_of(&self, command: &SourceCommand) -> String {
        format!(
            "`{}` ({}, {})",
            command.program,
            self.span,
            self.span.range().start
        )
    }

    /// Whether a review gives stand-ins for it, and knows none of its keys.
    pub fn is_opaque(&self) -> bool {
        self.target.is_none() && self.withheld_name().is_some()
    }

    fn withheld_name(&self) -> Option<String> {
        match &self.place {
            Place::Cluster(key) => confine::is_on().then(|| format!("{} {}", key.name, key.key)),
            Place::Command(SourceCommand { program, args, .. }, _) => {
                confine::is_on().then(|| format!("{program} {}", args.join(" ")))
            }
            Place::Disk(path, _) => confine::withholds(path).then(|| {
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned()
            }),
        }
    }

    pub fn object(&self) -> Option<ObjectId> {
        match &self.place {
            Place::Cluster(key) => Some(key.object()),
            Place::Disk(..) | Place::Command(..) => None,
        }
    }
}

impl Key {
    fn object(&self) -> ObjectId {
        let kind = format!("{:?}", self.kind);
        ObjectId::new("", &kind, Some(&self.namespace), &self.name)
    }

    fn describe(&self) -> String {
        format!("{:?} {}/{}", self.kind, self.namespace, self.name)
    }

    async fn read(
        &self,
        source: &CheckedSource,
        cluster: Option<&Cluster>,
    ) -> Result<Option<Input>> {
        let (shown, key) = (self.describe(), &self.key);
        let Some(cluster) = cluster else {
            let fault = Diagnostic::new(format!("reading {shown} needs a cluster"));
            return Err(fault.at(&source.span).into());
        };
        let mut data = match self.kind {
            ObjectKind::Secret => cluster.secret(&self.namespace, &self.name).await?,
            ObjectKind::ConfigMap => cluster.config_map(&self.namespace, &self.name).await?,
        };
        if let Some(bytes) = data.as_mut().and_then(|data| data.remove(key)) {
            let name = format!("{shown} ({key})");
            return Ok(Some(match self.kind {
                ObjectKind::Secret => Input::secret(&name, bytes)?,
                ObjectKind::ConfigMap => Input::config_map(&name, bytes)?,
            }));
        }
        if source.optional {
            return Ok(None);
        }
        let fault = match &data {
            Some(data) => Diagnostic::new(format!("{shown} has no key `{key}`"))
                .suggest(key, data.keys().map(String::as_str)),
            None => Diagnostic::new(format!("{shown} does not exist")),
        };
        Err(MissingSource {
            object: self.object(),
            fault: fault.at(&source.span).hint(MAY_BE_ABSENT),
        }
        .into())
    }
}

const MAY_BE_ABSENT: &str = "if it may be absent, add `optional: true`";

/// Reads sources, each file and command once.
#[derive(Debug, Clone)]
pub struct InputCache(pub InputMemo);

impl InputCache {
    /// Reads a source, unless it is optional and absent, or cannot be read offline. A fault of the
    /// blueprint's is a [`Diagnostic`]; any other error comes from the cluster.
    async fn read(&self, source: &CheckedSource, mode: &mut ReadMode<'_>) -> Result<Option<Input>> {
        if let Some(name) = source.withheld_name() {
            let input = Input::config_map(&name, confine::stand_in(&name).into_bytes())?;
            return Ok(source.target.clone().map(|target| input.at(target)));
        }
        let input = match (&source.place, mode) {
            (Place::Cluster(key), ReadMode::Online(cluster)) => key.read(source, *cluster).await?,
            (Place::Cluster(key), ReadMode::Offline(unread)) => {
                unread.push(format!("{}, which is in the cluster", key.describe()));
                None
            }
            (Place::Command(command, _), ReadMode::Offline(unread)) => {
                let output = self.0.peek(&InputKey::Command(command.clone()));
                unread.extend(
                    output
                        .is_none()
                        .then(|| format!("the output of `{}` at {}", command.program, source.span)),
                );
                output
            }
            (Place::Command(command, timeout), ReadMode::Online(_)) => {
                let output = self
                    .0
                    .get(InputKey::Command(command.clone()), command.output(*timeout))
                    .await;
                let output = output.map_err(|error| first_fault(&error).or_at(&source.span))?;
                if source.target.is_none() && output.sets_nothing() {
                    return Err(Diagnostic::new(format!(
                        "the output of `{}` has no values",
                        command.program
                    ))
                    .at(&source.span)
                    .into());
                }
                Some(output)
            }
            (Place::Disk(path, _), _) if matches!(path.try_exists(), Ok(false)) => {
                if !source.optional {
                    let fault = Diagnostic::new(format!("{} does not exist", path.display()));
                    return Err(fault.at(&source.span).hint(MAY_BE_ABSENT).into());
                }
                None
            }
            (Place::Disk(path, Encoding::Sops), ReadMode::Offline(unread)) => {
                unread.push(format!("{}, which is encrypted", path.display()));
                None
            }
            (Place::Disk(path, encoding), _) => {
                let input = self.file(path, *encoding).await;
                Some(input.map_err(|error| first_fault(&error).or_at(&source.span))?)
            }
        };
        Ok(input.map(|input| match &source.target {
            Some(target) if source.is_typed => input.at(target.clone()).typed(),
            Some(target) => input.at(target.clone()),
            None if source.literal => input.literal(),
            None => input,
        }))
    }

    async fn file(&self, path: &Path, encoding: Encoding) -> Result<Input> {
        let key = if encoding == Encoding::Sops {
            InputKey::Sops
        } else {
            InputKey::File
        };
        let read = async || match encoding {
            Encoding::Plain => Input::file(path),
            Encoding::Sops if confine::is_on() => Sealed::read(path)?.stand_in(),
            Encoding::Sops => Input::sops(path).await,
        };
        self.0.get(key(path.into()), read()).await
    }

    /// Reads each source and gives it to `add`. Faults of the blueprint's are added to `faults`.
    pub async fn read_each(
        &self,
        sources: &[CheckedSource],
        mode: &mut ReadMode<'_>,
        faults: &mut Vec<Diagnostic>,
        mut add: impl FnMut(&Input) -> Result<(), Diagnostic>,
    ) -> Result<()> {
        for source in sources {
            match self.read(source, mode).await {
                Ok(input) => faults.extend(input.and_then(|input| add(&input).err())),
                Err(error) => faults.push(error.downcast()?),
            }
        }
        Ok(())
    }
}

fn first_fault(error: &anyhow::Error) -> Diagnostic {
    Diagnostics::of(error)
        .0
        .into_iter()
        .next()
        .unwrap_or_else(|| Diagnostic::new(error.to_string()))
}
