//! Reads templated fields, and keeps going after a fault so that all of them are reported.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::sources::{CheckedSource, InputCache};
use crate::blueprint::part::AddonPart;
use crate::blueprint::source::ValuesSources;
use crate::blueprint::{Blueprint, ClusterEntry, Field};
use crate::error::{Diagnostic, Span};
use crate::template::Scope;
use crate::yaml::{Node, Scalar, SecretScalar, Spanned, from_node};

pub struct FieldReader<'a> {
    pub blueprint: &'a Blueprint,
    pub cluster: &'a ClusterEntry,
    pub inputs: &'a InputCache,
    /// What templates see.
    pub scope: Scope,
    pub faults: Vec<Diagnostic>,
    /// The secrets in the inline objects that were read last.
    pub object_secrets: Vec<SecretScalar>,
    /// The text of each scalar field that was read and is secret.
    pub secret_settings: Vec<String>,
    /// The commands of `varsFrom` that have not run.
    pub pending_commands: Vec<CheckedSource>,
    /// Those that variables come from.
    pub sops_files: Vec<std::path::PathBuf>,
}

impl FieldReader<'_> {
    /// The value, or nothing and one more fault.
    pub fn note<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }

    /// Runs a node's templates and reads the result as a `T`, which is placed where the node is.
    pub fn evaluate<T: DeserializeOwned>(&self, node: &Node) -> Result<Spanned<T>, Diagnostic> {
        Self::convert(node, &self.scope.render(node)?)
    }

    fn convert<T: DeserializeOwned>(
        node: &Node,
        rendered: &Node,
    ) -> Result<Spanned<T>, Diagnostic> {
        let value = from_node(rendered).or_else(|fault| match rendered.as_str() {
            // `env()` and a quoted expression give text, which must still serve as a flag or a count.
            Some(text) if matches!(text, "true" | "false") || text.parse::<u32>().is_ok() => {
                from_node(&Node::scalar(Scalar::plain(text), &node.span))
            }
            _ => Err(fault),
        })?;
        let span = node.span.clone();
        Ok(Spanned { value, span })
    }

    pub fn read<T: DeserializeOwned>(&mut self, field: &Field<T>) -> Option<Spanned<T>> {
        let node = field.node()?;
        let rendered = self.note(self.scope.render(node))?;
        let secret = rendered.text().filter(|_| rendered.span.is_secret());
        self.secret_settings.extend(secret.map(String::from));
        self.note(Self::convert(node, &rendered))
    }

    /// Whether a review cannot know this field, since it comes from a secret, the environment or the cluster.
    pub fn is_guessed<T>(&self, field: &Field<T>) -> bool {
        crate::confine::is_on() && field.node().is_some_and(|it| self.scope.reads_outside(it))
    }

    /// The field in the last part that has it. Those that it overrides are not evaluated.
    pub fn last<T: DeserializeOwned>(
        &mut self,
        parts: &[Arc<AddonPart>],
        field: impl Fn(&AddonPart) -> &Field<T>,
    ) -> Option<Spanned<T>> {
        let mut fields = parts.iter().map(|part| field(part));
        self.read(fields.rfind(|field| field.node().is_some())?)
    }

    /// Like [`Self::last`], without the place.
    pub fn value<T: DeserializeOwned>(
        &mut self,
        parts: &[Arc<AddonPart>],
        field: impl Fn(&AddonPart) -> &Field<T>,
    ) -> Option<T> {
        self.last(parts, field).map(|read| read.value)
    }

    /// The items of the field in every part, in order.
    pub fn all<T: DeserializeOwned + IntoIterator>(
        &mut self,
        parts: &[Arc<AddonPart>],
        field: impl Fn(&AddonPart) -> &Field<T>,
    ) -> Vec<T::Item> {
        let read = parts.iter().filter_map(|part| self.read(field(part)));
        read.flat_map(|read| read.value).collect()
    }

    /// The items of `valuesFrom` or `varsFrom`. Their objects are in `namespace` by default.
    pub fn sources(&mut self, field: &Field<ValuesSources>, namespace: &str) -> Vec<CheckedSource> {
        let items = self.read(field).unwrap_or_default().value;
        let checked = items.into_iter().filter_map(|item| {
            let source = self.note(CheckedSource::new(item, namespace))?;
            let elsewhere = source.object().and_then(|object| object.namespace);
            if let Some(other) = elsewhere.filter(|other| other != namespace) {
                self.check_scope(&other, &source.span);
            }
            Some(source)
        });
        checked.collect()
    }

    /// Notes a fault if the blueprint has a `scope` that leaves out this namespace.
    pub fn check_scope(&mut self, namespace: &str, span: &Span) {
        let allowed = &self.blueprint.scope;
        if !allowed.is_empty() && !allowed.iter().any(|allowed| allowed == namespace) {
            let fault = Diagnostic::new(format!("the namespace `{namespace}` is outside `scope`"));
            let hint = format!(
                "add it to `spec.scope`, or use one of: {}",
                allowed.join(", ")
            );
            self.faults.push(fault.at(span).hint(hint));
        }
    }
}
