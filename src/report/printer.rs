//! Writes a command's result to stdout, in the chosen format.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::hash::Hash;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use serde_json::Value;

use super::diff::Diff;
use super::progress_bars::above;
use super::sanitize::{Sanitizer, printable};
use super::style::Medium;
use super::table::Table;
use super::view::{ClusterView, DocumentView, Finding, Viewer, mark_varying_hooks};
use super::{ErrorText, markdown, text};
use crate::apply::Applied;
use crate::engine::{BaseComparison, Compatibility};
use crate::error::Diagnostics;
use crate::plan::{Plan, Site};
use crate::release::{Owner, RunRecord};
use crate::status::Overview;

/// The form of a result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

/// An apply's text comes out as each cluster's changes end. All else is written at the end, as one document.
pub struct Printer {
    format: Format,
    viewer: Viewer,
    clusters: RefCell<Vec<ClusterView>>,
    /// The objects and diffs in `clusters`, each once. Most of a fleet's are the same on every cluster.
    pool: RefCell<Pool>,
    error: OnceCell<ErrorText>,
    has_written: Cell<bool>,
    /// Held back until the end, so that it cannot change the course of an apply.
    write_error: OnceCell<io::Error>,
}

impl Printer {
    pub fn new(format: Format, verbose: bool, sanitizer: Sanitizer) -> Self {
        Self {
            format,
            viewer: Viewer {
                sanitizer,
                verbose,
                shows_diffs: true,
            },
            clusters: RefCell::default(),
            pool: RefCell::default(),
            error: OnceCell::new(),
            has_written: Cell::new(false),
            write_error: OnceCell::new(),
        }
    }

    pub fn history(&self, site: &Site, runs: &[RunRecord]) {
        self.add(self.viewer.history(site, runs));
    }

    /// With `is_summary`, it leaves out the diffs.
    #[must_use]
    pub fn summarizing(mut self, is_summary: bool) -> Self {
        self.viewer.shows_diffs = !is_summary;
        self
    }

    pub fn plan(&self, plan: &Plan) {
        self.add(self.viewer.plan(plan));
    }

    pub fn comparison(&self, comparison: &BaseComparison) {
        self.add(self.viewer.comparison(comparison));
    }

    pub fn compatibility(&self, owner: &Owner, kube_version: &str, addons: &[Compatibility]) {
        self.add(self.viewer.compatibility(owner, kube_version, addons));
    }

    pub fn applied(&self, applied: &Applied) {
        self.add(self.viewer.applied(applied));
    }

    pub fn overview(&self, overview: &Overview) {
        self.add(self.viewer.overview(overview));
    }

    /// A cluster, or the whole run, ended with an error. It goes to stderr in every format.
    pub fn failure(&self, owner: Option<&Owner>, failure: &anyhow::Error) {
        let error = self.viewer.sanitizer.error(&Diagnostics::of(failure));
        let place = owner.map(|owner| format!("cluster {}: ", owner.cluster));
        error.clone().led_by(&place.unwrap_or_default()).print();
        match owner {
            Some(owner) => self.keep(ClusterView::new(owner, Finding::Error { error })),
            None => drop(self.error.set(error)),
        }
    }

    /// A cluster was left out, because the run stopped earlier.
    pub fn not_reached(&self, owner: &Owner) {
        self.add(ClusterView::new(owner, Finding::NotReached));
    }

    /// Writes what is left, with the clusters in the order of `listed`. A closed pipe is no error.
    pub fn finish(self, listed: &[String]) -> io::Result<()> {
        let mut clusters = self.clusters.take();
        clusters.sort_by_cached_key(|it| listed.iter().position(|name| *name == it.cluster));
        let (all, verbose) = (listed.len(), self.viewer.verbose);
        if !verbose {
            mark_varying_hooks(&mut clusters);
        }
        let document = DocumentView::new(clusters, self.error.get().cloned());
        match self.format {
            // Errors have gone to stderr.
            Format::Text => Table::of_all(&document.clusters, all, verbose)
                .iter()
                .filter(|it| it.error.is_none())
                .for_each(|it| self.write_table(it)),
            Format::Json => self.write_with(|out| {
                serde_json::to_writer_pretty(PrintableLines(&mut *out), &document)?;
                writeln!(out)
            }),
            Format::Markdown => self.write(&markdown::lay_out(&document, all, verbose)),
        }
        match self.write_error.into_inner() {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }

    fn add(&self, cluster: ClusterView) {
        if self.format != Format::Text || !cluster.finding.stands_alone() {
            return self.keep(cluster);
        }
        Table::with_undo(&cluster, self.viewer.verbose)
            .iter()
            .for_each(|it| self.write_table(it));
    }

    fn write_table(&self, table: &Table) {
        if self.has_written.replace(true) {
            self.write("\n");
        }
        self.write(&(text::lay_out(table, Medium::stdout()).trim_end().to_owned() + "\n"));
    }

    fn keep(&self, mut cluster: ClusterView) {
        let pool = &mut *self.pool.borrow_mut();
        for change in cluster.finding.changes_mut() {
            share(&mut change.diff, &mut pool.diffs);
            for object in change.before.iter_mut().chain(&mut change.after) {
                match self.format {
                    Format::Json => share(object, &mut pool.objects),
                    // They ask only whether there is one.
                    Format::Text | Format::Markdown => *object = Arc::default(),
                }
            }
        }
        self.clusters.borrow_mut().push(cluster);
    }

    fn write(&self, text: &str) {
        self.write_with(|out| out.write_all(text.as_bytes()));
    }

    fn write_with(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let mut out = BufWriter::new(io::stdout());
        if let Err(error) = above(|| write(&mut out).and_then(|()| out.flush())) {
            self.write_error.get_or_init(|| error);
        }
    }
}

#[derive(Default)]
struct Pool {
    objects: HashSet<Arc<Value>>,
    diffs: HashSet<Arc<Diff>>,
}

fn share<T: Eq + Hash>(own: &mut Arc<T>, pool: &mut HashSet<Arc<T>>) {
    match pool.get(own) {
        Some(equal) => *own = equal.clone(),
        None => drop(pool.insert(own.clone())),
    }
}

/// Each write must be whole characters, as serde's are.
struct PrintableLines<W>(W);

impl<W: Write> Write for PrintableLines<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let lines = Vec::from_iter(
            str::from_utf8(bytes)
                .map_err(io::Error::other)?
                .split('\n')
                .map(printable),
        );
        self.0
            .write_all(lines.join("\n").as_bytes())
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
