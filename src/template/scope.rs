//! What templates can see, and the way to run them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use minijinja::Value;
use serde::Serialize;
use serde_json::json;

use super::nodes::map_scalars;
use super::output::{Chunk, join};
use super::run::{self, RenderVar};
use super::syntax::{check_dollars, has_braces, is_template};
use super::var::Var;
use super::{engine, templated_values};
use crate::error::{Diagnostic, Span};
use crate::redact::Secrets;
use crate::yaml::Node;

/// What templates see as `vars`. Later layers win, and maps merge deeply before any template runs.
#[derive(Debug, Default)]
pub struct Vars(Arc<Var>);

impl Vars {
    /// Adds a `vars` map, whose values may be computed from other vars.
    pub fn add(&mut self, vars: &Node) -> Result<(), Diagnostic> {
        if vars.is_map() {
            self.0 = std::mem::take(&mut self.0).overlaid(Var::templated(vars, "vars"));
        } else if !vars.is_null() {
            return Err(vars.mismatch("a map of vars"));
        }
        Ok(())
    }

    /// Stands for a source that was not read. It has the keys of `shape`, or with none may have any.
    pub fn add_unread(&mut self, shape: Option<&serde_json::Value>, source: &str) {
        self.0 = match shape {
            Some(shape) => std::mem::take(&mut self.0).overlaid(Var::unread(shape, &source.into())),
            None => Var::open(Var::Unread(source.into())),
        };
    }

    /// Gives each var that is not defined a stand-in.
    pub fn add_stand_ins(&mut self) {
        self.0 = Var::open(Var::StandIn(String::new())).overlaid(std::mem::take(&mut self.0));
    }

    /// Adds a map in which no template is to run.
    pub fn add_data(&mut self, map: &Node) {
        self.0 = std::mem::take(&mut self.0).overlaid(Var::data(map, None));
    }
}

/// What templates see as `cluster`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ClusterFacts {
    /// The name of the cluster entry.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// The names that templates can use. Cloning is cheap, and clones share computed vars.
#[derive(Debug, Clone)]
pub struct Scope {
    vars: Arc<Var>,
    cluster: Arc<Var>,
    addon: Option<Arc<Var>>,
    secrets: Secrets,
}

impl Scope {
    /// The scope of one cluster entry. A var is computed when it is first used.
    pub fn new(vars: Vars, cluster: ClusterFacts, secrets: &Secrets) -> Self {
        Self {
            vars: vars.0,
            cluster: facts(&json!(cluster)),
            addon: None,
            secrets: secrets.clone(),
        }
    }

    #[must_use]
    pub fn for_addon(&self, name: &str, namespace: &str) -> Self {
        Self {
            addon: Some(facts(&json!({"name": name, "namespace": namespace}))),
            ..self.clone()
        }
    }

    /// The set to which templates add each secret that they yield.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Runs the templates in a tree's keys and strings. A result must not be rendered again.
    /// What is made from a secret has a secret span, and joins [`Self::secrets`].
    pub fn render(&self, node: &Node) -> Result<Node, Diagnostic> {
        if node.find(&has_braces).is_none() {
            return Ok(node.clone());
        }
        let render = || map_scalars(node, &|scalar| self.render_scalar(scalar));
        run::publishing_secrets(&self.secrets, render)
    }

    /// Whether a node's templates read a secret, the environment or a stand-in, directly or through vars.
    pub fn reads_outside(&self, node: &Node) -> bool {
        run::watching_guesses(|| self.render(node)).1
    }

    /// Runs a string as one template, and reads the result as YAML, as for `templatedValues`.
    pub fn render_documents(&self, node: &Node) -> Result<Vec<Node>, Diagnostic> {
        if node.is_null() {
            return Ok(Vec::new());
        }
        let text = node.as_str().ok_or_else(|| {
            node.mismatch("a text that starts with `|`")
                .hint("`values` takes a map, and expressions work there too")
        })?;
        check_dollars(text, &node.span)?;
        run::publishing_secrets(&self.secrets, || {
            templated_values::parse(text, &node.span, self.evaluate(text, &node.span)?)
        })
    }

    /// Computes every var, used or not, and returns each distinct fault.
    pub fn check_vars(&self) -> Vec<Diagnostic> {
        let place = |fault: &Diagnostic| fault.span().map(Span::to_string);
        let (render, mut faults) = (self.var_renderer(), Vec::new());
        self.vars.walk(&mut |var| {
            if let Err(fault) = run::publishing_secrets(&self.secrets, || var.computed(&render))
                && !faults.iter().any(|known| place(known) == place(&fault))
            {
                faults.push(fault);
            }
        });
        faults
    }

    fn render_scalar(&self, node: &Node) -> Result<Node, Diagnostic> {
        let Some(text) = node.as_str().filter(|_| has_braces(node)) else {
            return Ok(node.clone());
        };
        check_dollars(text, &node.span)?;
        if !is_template(text) {
            return Ok(node.clone());
        }
        let may_keep_type = text.starts_with("${{") && text.ends_with("}}");
        join(node, &self.evaluate(text, &node.span)?, may_keep_type)
    }

    fn evaluate<'a>(&self, text: &'a str, span: &Span) -> Result<Vec<Chunk<'a>>, Diagnostic> {
        let addon = self.addon.iter().map(|addon| ("addon", addon));
        let globals = [("vars", &self.vars), ("cluster", &self.cluster)];
        let globals = (globals.into_iter().chain(addon))
            .map(|(name, var)| (name, Value::from_dyn_object(Arc::clone(var))));
        engine::evaluate(Value::from_pairs(globals), self.var_renderer(), text, span)
    }

    /// Vars are the same for all addons, so they are computed without `addon`.
    fn var_renderer(&self) -> RenderVar {
        let mut scope = self.clone();
        scope.addon = None;
        Rc::new(move |name, node| {
            let render = || run::computing(name, || scope.render_scalar(node));
            match run::collecting_secrets(render) {
                (Ok(rendered), secrets) => Ok((rendered, secrets)),
                (Err(fault), secrets) => {
                    // The message may quote them.
                    secrets.iter().for_each(|secret| scope.secrets.add(secret));
                    Err(fault.or_at(&node.span))
                }
            }
        })
    }
}

fn facts(facts: &serde_json::Value) -> Arc<Var> {
    Var::data(&Node::from_value(facts, &Span::default()), None)
}
