//! Runs one template with minijinja, and keeps its own text apart from what its expressions yield.

use std::io;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, Output, State, UndefinedBehavior, Value};

use super::nodes::{has_secret, map_values, node_text};
use super::output::{Chunk, offset_in};
use super::run::{self, MAX_NESTING, RenderVar, Yielded, with_frame};
use super::var::Var;
use super::{data, errors, functions, nesting, syntax};
use crate::error::{Diagnostic, Span};
use crate::yaml::Node;

/// What a step takes from the allowance for output, which so bounds the sum over many templates.
const BYTES_PER_STEP: usize = 8;

static ENVIRONMENT: LazyLock<Result<Environment<'static>, Error>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .variable_delimiters("${{", "}}")
            .block_delimiters("${%", "%}")
            // Anything shorter would take `${#a[@]}` in a shell script for a comment.
            .comment_delimiters("${%/*", "*/%}")
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(true);
    environment.set_fuel(Some(*nesting::FUEL));
    environment.set_recursion_limit(MAX_NESTING * 6);
    environment.set_formatter(write_result);
    environment.remove_global("debug");
    environment.add_function("namespace", nesting::namespace);
    environment.add_filter("secret", secret);
    environment.add_filter("public", public);
    functions::add_to(&mut environment);
    Ok(environment)
});

/// Runs the template `text`, which is written at `span`.
pub(super) fn evaluate<'a>(
    globals: Value,
    render_var: RenderVar,
    text: &'a str,
    span: &Span,
) -> Result<Vec<Chunk<'a>>, Diagnostic> {
    let environment = ENVIRONMENT
        .as_ref()
        .map_err(|error| Diagnostic::new(error.to_string()))?;
    syntax::check_chains(text, span)?;
    nesting::check_namespaces(text, span)?;
    let mut sink = Sink {
        template: text,
        chunks: Vec::new(),
    };
    let render = || {
        let steps = environment.template_from_str(text).and_then(|template| {
            let finished = template.render_captured_to(globals, &mut sink)?;
            Ok(finished.state().fuel_levels().map_or(0, |(used, _)| used))
        });
        let steps = match with_frame(|frame| frame.fault.take()).flatten() {
            Some(fault) => Err(fault.or_at(span)),
            None => steps.map_err(|error| errors::explain(&error, text, span)),
        };
        if steps.is_err() {
            // The message may quote what was being worked on.
            run::found_secrets(
                with_frame(|frame| frame.secrecy.end_expression()).unwrap_or_default(),
            );
        }
        steps.and_then(|steps| nesting::check_depth(span).map(|()| steps))
    };
    let steps = nesting::with_deep_stack(text, || run::in_frame(render_var, text, span, render))?;
    run::spend(steps as usize * BYTES_PER_STEP).map_err(|fault| fault.at(span))?;
    Ok(sink.chunks)
}

/// Takes a template's final output. Text that a macro or `set` block captures does not come here.
struct Sink<'a> {
    template: &'a str,
    chunks: Vec<Chunk<'a>>,
}

impl io::Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    /// Unlike `write`, this is called for an empty result too.
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        run::spend(bytes.len() + size_of::<Chunk>())
            .map_err(|fault| io::Error::other(run::raise(fault)))?;
        if let Some(yielded) = with_frame(|frame| frame.yielding.take()).flatten() {
            self.chunks.push(Chunk::Value(yielded));
        } else if !bytes.is_empty() {
            with_frame(|frame| frame.secrecy.end_block());
            let start = offset_in(self.template, bytes.as_ptr());
            let text = start.and_then(|start| self.template.get(start..start + bytes.len()));
            self.chunks
                .push(Chunk::Text(text.ok_or(io::ErrorKind::InvalidData)?));
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_result(out: &mut Output, _: &mut State, value: &Value) -> Result<(), Error> {
    // Only an `if` without an `else` is undefined by the time it gets here.
    let empty = Value::from("");
    let value = if value.is_undefined() { &empty } else { value };
    let (node, mut secrets) = run::collecting_secrets(|| with_secrecy(value));
    let node = node?;
    let text = match node.text() {
        // `1.10` in a var is more likely a version than the number 1.1.
        Some(written) if written.contains('.') => written.to_owned(),
        _ => node_text(&node),
    };
    let is_secret = has_secret(&node);
    let yielded = Yielded {
        node,
        text: text.clone(),
    };
    with_frame(|frame| frame.yielding = Some(yielded));
    out.write_str(&text)?;
    let published = with_frame(|frame| match frame.yielding.take() {
        None => {
            secrets.extend(frame.secrecy.end_expression());
            secrets
        }
        // The text was captured, and whatever is made of it is secret in turn.
        Some(_) => {
            if is_secret {
                frame.secrecy.read_derived(&text, secrets.into());
            }
            Vec::new()
        }
    });
    run::found_secrets(published.unwrap_or_default());
    Ok(())
}

/// The result of an expression as a node whose spans say which scalars are secret.
fn with_secrecy(value: &Value) -> Result<Node, Error> {
    let span = with_frame(|frame| frame.span.clone()).unwrap_or_default();
    let node = data::to_node(value, &span, 0)?;
    let is_scalar = node.as_scalar().is_some();
    let mut derived = Vec::new();
    let marked = with_frame(|frame| {
        map_values(&node, &mut |leaf| {
            let text = node_text(leaf);
            if frame.secrecy.covers(&text) {
                if !frame.secrecy.has_read(&text) {
                    derived.push(text.into());
                }
                return leaf.at(span.with_secrecy(true));
            }
            match frame.secrecy.as_written(&text) {
                Some(written) if is_scalar && written.value() == leaf.to_value() => {
                    Node::scalar(written.clone(), &leaf.span)
                }
                _ => leaf.clone(),
            }
        })
    });
    run::found_secrets(derived);
    Ok(marked.unwrap_or(node))
}

/// The value as plain data, and the text of each scalar in it.
fn detached(value: &Value) -> Result<(Value, Vec<String>), Error> {
    let node = run::collecting_secrets(|| data::to_node(value, &Span::default(), 0)).0?;
    let mut leaves = Vec::new();
    map_values(&node, &mut |leaf| {
        leaves.push(node_text(leaf));
        leaf.clone()
    });
    Ok((Serde(node.to_value()).into(), leaves))
}

fn secret(value: &Value) -> Result<Value, Error> {
    if value.is_undefined() {
        return Ok(value.clone());
    }
    let (value, leaves) = detached(value)?;
    with_frame(|frame| {
        leaves
            .iter()
            .for_each(|leaf| frame.secrecy.read_secret(leaf))
    });
    Ok(value)
}

fn public(value: &Value) -> Result<Value, Error> {
    if value.is_undefined() {
        return Ok(value.clone());
    }
    // Taking a whole var reads none of its secrets, so there is no read to cover.
    let is_var = value.downcast_object_ref::<Var>().is_some();
    let (value, leaves) = detached(value)?;
    with_frame(|frame| {
        if is_var {
            leaves
                .into_iter()
                .for_each(|leaf| frame.secrecy.read_public(leaf, None));
        } else {
            frame.secrecy.make_public(leaves);
        }
    });
    Ok(value)
}
