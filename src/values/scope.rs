//! What templates can see.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::{Value, context};
use serde_json::json;

use super::Vars;
use super::template::{self, Var};
use crate::yaml::{Diagnostic, Node, Span};

/// What templates see as `cluster`.
#[derive(Debug, Clone, Default)]
pub struct ClusterFacts {
    /// The name of the cluster entry.
    pub name: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
}

/// The names that templates can use. Cloning is cheap, and clones share computed vars.
#[derive(Debug, Clone)]
pub struct Scope {
    vars: Arc<Var>,
    cluster: Arc<Var>,
    addon: Option<Arc<(String, String)>>,
}

impl Scope {
    /// The scope of one cluster entry. A var is computed when it is first used.
    pub fn new(vars: Vars, cluster: ClusterFacts) -> Self {
        let ClusterFacts {
            name,
            labels,
            annotations,
        } = cluster;
        Self {
            vars: vars.merged(),
            cluster: facts(&json!({"name": name, "labels": labels, "annotations": annotations})),
            addon: None,
        }
    }

    /// The same scope, with `addon` in it.
    #[must_use]
    pub fn for_addon(&self, name: &str, namespace: &str) -> Self {
        Self {
            addon: Some(Arc::new((name.to_owned(), namespace.to_owned()))),
            ..self.clone()
        }
    }

    /// Runs the templates in a tree's keys and strings. A result must not be rendered again.
    /// What is made from a secret has a secret span, and joins the global secrets.
    pub fn render(&self, node: &Node) -> Result<Node, Diagnostic> {
        template::render_tree(self, node)
    }

    /// Runs a string as one template, and reads the result as YAML, as for `templatedValues`.
    pub fn render_documents(&self, text: &Node) -> Result<Vec<Node>, Diagnostic> {
        template::render_documents(self, text)
    }

    /// Computes every var, used or not, and returns the faults.
    pub fn check_vars(&self) -> Vec<Diagnostic> {
        let mut faults = Vec::new();
        self.vars.check(self, &mut faults);
        faults
    }

    /// The scope in which vars are computed: they are the same for all addons.
    pub(super) fn without_addon(&self) -> Self {
        Self {
            addon: None,
            ..self.clone()
        }
    }

    pub(super) fn names(&self) -> Value {
        let object = |var: &Arc<Var>| Value::from_dyn_object(Arc::clone(var));
        let (vars, cluster) = (object(&self.vars), object(&self.cluster));
        match self.addon.as_deref() {
            Some((name, namespace)) => {
                let addon = object(&facts(&json!({"name": name, "namespace": namespace})));
                context! { vars, cluster, addon }
            }
            None => context! { vars, cluster },
        }
    }
}

fn facts(facts: &serde_json::Value) -> Arc<Var> {
    Var::data(&Node::from_value(facts, &Span::default()), None)
}
