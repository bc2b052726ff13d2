//! What `valuesFrom` and `varsFrom` read: a file, a sops file, or a key of a Secret or ConfigMap.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{Assignment, KeyPath, SetFlag, SourceCommand};
use crate::error::{Diagnostic, Source, Span};
use crate::memo::Memo;
use crate::template::Vars;
use crate::yaml::{self, Duplicates, Node};

/// The text of one source. Clones share the text and the work of parsing it.
#[derive(Debug, Clone)]
pub struct Input {
    source: Arc<Source>,
    documents: Arc<OnceLock<Result<Vec<Node>, Diagnostic>>>,
    templated: bool,
    target: Option<KeyPath>,
    is_typed: bool,
}

/// What a run has read from this machine, so that each file is parsed, and each program run, once.
pub type InputMemo = Arc<Memo<InputKey, Input>>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum InputKey {
    File(PathBuf),
    Sops(PathBuf),
    Command(SourceCommand),
}

pub(super) enum Content<'a> {
    /// YAML in which templates run.
    Templates(&'a [Node]),
    /// YAML that is taken as it is.
    Data(&'a [Node]),
    /// The whole text, as one value.
    Text(Assignment),
}

impl Input {
    /// A file, in which templates run. If it is missing, the cause is an [`std::io::Error`].
    pub fn file(path: &Path) -> Result<Self> {
        Ok(Self {
            templated: true,
            ..Self::data(Source::read(path)?)
        })
    }

    /// A file as the `sops` program decrypts it. All of it is secret.
    pub async fn sops(path: &Path) -> Result<Self> {
        let name = Source::read(path)?.name().to_owned();
        let output = Command::new("sops")
            .arg("--decrypt")
            .arg(std::path::absolute(path)?)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await
            .map_err(|error| {
                Diagnostic::new(format!("cannot run `sops` to decrypt {name}: {error}"))
                    .hint("install sops and put it on PATH")
            })?;
        if !output.status.success() {
            let reason = String::from_utf8_lossy(&output.stderr);
            let message = format!("sops cannot decrypt {name}: {}", reason.trim());
            return Err(Diagnostic::new(message).into());
        }
        Self::secret(&name, output.stdout)
    }

    /// The value of a Secret's key, which messages call `name`. All of it is secret.
    pub fn secret(name: &str, bytes: Vec<u8>) -> Result<Self> {
        Ok(Self::data(Source::secret(name, text(name, bytes)?)))
    }

    /// The value of a ConfigMap's key, which messages call `name`.
    pub fn config_map(name: &str, bytes: Vec<u8>) -> Result<Self> {
        Ok(Self::data(Source::new(name, text(name, bytes)?)))
    }

    fn data(source: Arc<Source>) -> Self {
        Self {
            source,
            documents: Arc::default(),
            templated: false,
            target: None,
            is_typed: false,
        }
    }

    /// `template: false`: no template runs in it.
    #[must_use]
    pub fn literal(self) -> Self {
        Self {
            templated: false,
            ..self
        }
    }

    /// `targetPath`: the whole text is one string for that place, and never a template.
    #[must_use]
    pub fn at(self, target: KeyPath) -> Self {
        Self {
            target: Some(target),
            ..self
        }
    }

    /// `typed: true`: the text for the `targetPath` may be a number, a boolean or a list.
    #[must_use]
    pub fn typed(self) -> Self {
        Self {
            is_typed: true,
            ..self
        }
    }

    /// Adds it to `vars`, as an item of `varsFrom`.
    pub fn add_to(&self, vars: &mut Vars) -> Result<(), Diagnostic> {
        match self.content()? {
            Content::Templates(maps) => maps.iter().try_for_each(|map| vars.add(map))?,
            Content::Data(maps) => maps.iter().for_each(|map| vars.add_data(map)),
            Content::Text(assignment) => assignment.add_to(vars)?,
        }
        Ok(())
    }

    /// Whether it parses, and has no key: `null`, `{}` or only comments.
    pub fn sets_nothing(&self) -> bool {
        matches!(self.content(), Ok(Content::Data(maps) | Content::Templates(maps)) if maps.iter().all(|it| it.entries().is_empty()))
    }

    pub(super) fn content(&self) -> Result<Content<'_>, Diagnostic> {
        if let Some(path) = &self.target {
            let (text, span) = (self.source.text(), &Span::whole(&self.source));
            let value = match self.is_typed {
                true => Node::from_value(&SetFlag::by_quotes(text), span),
                false => Node::string(text, span),
            };
            return Ok(Content::Text(Assignment {
                path: path.clone(),
                value,
            }));
        }
        let documents = self.documents.get_or_init(|| self.parse());
        let documents = documents.as_ref().map_err(Clone::clone)?;
        Ok(if self.templated {
            Content::Templates(documents)
        } else {
            Content::Data(documents)
        })
    }

    fn parse(&self) -> Result<Vec<Node>, Diagnostic> {
        let documents = yaml::load(&self.source, Duplicates::LastWins)?;
        if let Some(odd) = documents.iter().find(|document| !document.is_map()) {
            return Err(odd
                .mismatch("a map of values")
                .hint("to use the whole text as one value, add `targetPath`"));
        }
        let sealed = |document: &Node| document.get("sops")?.get("mac").cloned();
        match documents.iter().find_map(sealed) {
            Some(mac) => Err(
                Diagnostic::new(format!("{} is encrypted", self.source.name()))
                    .at(&mac.span)
                    .hint("name it with `sops:` instead of `file:`"),
            ),
            None => Ok(documents),
        }
    }
}

fn text(name: &str, bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes)
        .ok()
        .with_context(|| format!("{name} is not UTF-8 text"))
}
