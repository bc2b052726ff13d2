//! Which results of a template are secret.
//!
//! A filter can change a secret beyond recognition, so secrecy follows what an expression *read*:
//! once it has read a secret, all that it yields is secret, except a public value that it passes
//! on unchanged.

use std::collections::HashMap;
use std::sync::Arc;

use crate::yaml::Scalar;

struct Read {
    text: Arc<str>,
    /// The secrets that it was made from.
    parts: Arc<[Arc<str>]>,
}

#[derive(Default)]
pub(super) struct Secrecy {
    /// Whether the template gives names to values, with `set`, `for` and the like.
    binds_names: bool,
    /// Whether an expression may follow such a block with no text between them.
    binds_beside_expression: bool,
    /// What the current expression has read.
    secrets: Vec<Read>,
    public: HashMap<String, Option<Scalar>>,
    /// Secrets that a block read, which any later expression may reach by name.
    bound: Vec<Read>,
    bound_is_reported: usize,
    /// Secrets that `| public` is taken to cover, unless they turn up as they are.
    excused: Vec<Read>,
}

impl Secrecy {
    pub fn new(template: &str) -> Self {
        let blocks = || template.split("${%").skip(1);
        let binds_names = blocks().any(|block| {
            let block = block.trim_start_matches(['-', '+']).trim_start();
            ["set", "for", "with", "macro", "call"]
                .iter()
                .any(|word| block.starts_with(word))
        });
        let starts_expression = |after: &str| after.trim_start().starts_with("${{");
        let touches = |block: &str| block.split("%}").skip(1).any(starts_expression);
        Self {
            binds_names,
            binds_beside_expression: binds_names && blocks().any(touches),
            ..Self::default()
        }
    }

    /// Notes a secret that is not made from others.
    pub fn read_secret(&mut self, text: &str) {
        self.read_derived(text, Arc::new([text.into()]));
    }

    pub fn read_derived(&mut self, text: &str, parts: Arc<[Arc<str>]>) {
        self.public.remove(text);
        self.secrets.push(Read {
            text: text.into(),
            parts,
        });
    }

    /// Notes a public value, and how it was written.
    pub fn read_public(&mut self, text: String, written: Option<&Scalar>) {
        if !self.has_read(&text) {
            self.public.insert(text, written.cloned());
        }
    }

    /// `| public` covers the last secret read, and those before it that the value holds whole.
    pub fn make_public(&mut self, leaves: Vec<String>) {
        let holds = |read: &mut Read| leaves.iter().any(|leaf| leaf.contains(&*read.text));
        if !leaves.iter().all(|leaf| self.public.contains_key(leaf)) {
            self.excused
                .extend(self.secrets.pop_if(|read| !holds(read)));
            while self.secrets.pop_if(holds).is_some() {}
        }
        for leaf in leaves {
            self.read_public(leaf, None);
        }
    }

    /// How a public value that is passed on unchanged was written.
    pub fn as_written(&self, text: &str) -> Option<&Scalar> {
        self.public.get(text)?.as_ref()
    }

    /// Whether a scalar that the current expression yields is secret.
    pub fn covers(&self, text: &str) -> bool {
        let is_excused = || self.excused.iter().any(|read| text.contains(&*read.text));
        let has_read_any = !self.secrets.is_empty() || !self.bound.is_empty();
        !self.public.contains_key(text) && (has_read_any || is_excused())
    }

    /// Whether a text is one of the last secrets read. Looking at all would be quadratic.
    pub fn has_read(&self, text: &str) -> bool {
        let mut latest = self.secrets.iter().rev().take(16);
        latest.any(|read| &*read.text == text)
    }

    /// Ends an expression, and returns the secrets that it may have passed on.
    pub fn end_expression(&mut self) -> Vec<Arc<str>> {
        let bound = &self.bound[self.bound_is_reported..];
        let reads = self.secrets.iter().chain(bound);
        let parts = reads.flat_map(|read| read.parts.iter().cloned()).collect();
        self.bound_is_reported = self.bound.len();
        // With no text between them, a block cannot be told from the expression that follows it.
        if !self.binds_beside_expression {
            self.secrets.clear();
        }
        self.end_block();
        parts
    }

    /// Ends a block. What an `if` reads decides what is written, but is not passed on.
    pub fn end_block(&mut self) {
        self.public.clear();
        self.excused.clear();
        if self.binds_names {
            self.bound.append(&mut self.secrets);
        }
        self.secrets.clear();
    }
}
