//! Says on stderr what a run is doing: live rows on a terminal, and plain lines elsewhere.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use console::Term;

use super::progress_bars::{ProgressRow, notice, set_footer};
use super::sanitize::Sanitizer;
use super::style::{Medium, Tone};
use super::table::{Table, Wording};
use super::view::{ClusterView, Viewer, mark_varying_hooks};
use super::{count, text};
use crate::apply::{Event, Outcome};
use crate::blueprint::UNNAMED_CLUSTER;
use crate::object::ReleaseName;
use crate::plan::{ActionKind, Plan, Site, Step};
use crate::redact::Name;

/// Writes progress to stderr.
pub struct Progress {
    mode: Mode,
    sanitizer: Sanitizer,
    /// By cluster, and by release unless the work is the cluster's as a whole.
    tasks: RefCell<HashMap<(String, Option<ReleaseName>), Task>>,
    /// How many changes are made, and how many are planned.
    changes: Cell<(usize, usize)>,
    /// The first plans of a run over several clusters that have changes, and the id of each first plan.
    forecasts: RefCell<(Vec<ClusterView>, Vec<String>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Quiet,
    Lines,
    Live,
}

enum Task {
    Live(ProgressRow),
    Lines {
        label: String,
        said: HashSet<String>,
    },
}

impl Progress {
    /// `verbose` gives plain lines on a terminal too, because Helm's commands come between them.
    pub fn new(quiet: bool, verbose: bool, sanitizer: Sanitizer) -> Self {
        let can_redraw = Term::stderr().is_term() && !console::is_dumb();
        let mode = match (quiet, can_redraw && !verbose) {
            (true, _) => Mode::Quiet,
            (false, true) => Mode::Live,
            (false, false) => Mode::Lines,
        };
        Self {
            mode,
            sanitizer,
            tasks: RefCell::default(),
            changes: Cell::default(),
            forecasts: RefCell::default(),
        }
    }

    /// Shows a spinner on a terminal while `work` runs.
    pub async fn during<T>(&self, site: &Site, doing: &str, work: impl Future<Output = T>) -> T {
        self.end(site, None);
        let is_live = self.mode == Mode::Live;
        let _row = is_live.then(|| ProgressRow::show(label(site, None), doing.to_owned()));
        work.await
    }

    /// The plan that is about to be applied. If a question follows, it is shown even when quiet.
    pub fn plan(&self, plan: &Plan, question_follows: bool) {
        self.end(&plan.site, None);
        let changes = plan.steps().filter(|step| step.kind().is_change());
        self.count(0, changes.count());
        let is_known = self.forecasts.borrow().1.contains(&plan.id.to_string());
        if question_follows || (self.mode != Mode::Quiet && plan.has_changes() && !is_known) {
            notice(&text::lay_out(
                &Table::of(&self.view(plan), false),
                Medium::stderr(),
            ));
        }
    }

    /// Notes a plan that is made before any cluster changes.
    pub fn forecast(&self, plan: &Plan) {
        let (changing, ids) = &mut *self.forecasts.borrow_mut();
        ids.push(plan.id.to_string());
        changing.extend(plan.has_changes().then(|| self.view(plan)));
    }

    /// Shows those plans, with the clusters in the order of `listed`.
    pub fn show_forecasts(&self, listed: &[&str]) {
        let mut changing = std::mem::take(&mut self.forecasts.borrow_mut().0);
        changing.sort_by_cached_key(|it| listed.iter().position(|name| *name == it.cluster));
        mark_varying_hooks(&mut changing);
        Table::preview(&changing, listed.len())
            .iter()
            .for_each(|it| self.tell(text::lay_out(it, Medium::stderr())));
    }

    pub fn stage_started(&self, stage: &str, changing: usize) {
        self.tell(format!(
            "stage {stage}: applying to {}",
            count(changing, "cluster")
        ));
    }

    pub fn soaking(&self, stage: &str, left: Duration) {
        let left =
            humantime::format_duration(Duration::from_secs(left.as_secs_f64().ceil() as u64));
        self.tell(format!("stage {stage}: soaking for {left}"));
    }

    fn tell(&self, text: String) {
        if self.mode != Mode::Quiet {
            notice(&text);
        }
    }

    fn view(&self, plan: &Plan) -> ClusterView {
        Viewer {
            sanitizer: self.sanitizer.clone(),
            verbose: false,
            shows_diffs: false,
        }
        .plan(plan)
    }

    pub fn event(&self, site: &Site, event: Event<'_>) {
        match event {
            _ if self.mode == Mode::Quiet => {}
            Event::LockHeld(holder) => {
                let (who, since) = (&holder.identity, &holder.since);
                let doing = format!("waiting for the lock, held by {who} since {since}");
                self.say(site, None, None, &doing);
            }
            Event::Planning if self.mode == Mode::Live => self.say(site, None, None, "planning"),
            Event::Planning => {}
            Event::Started(step) => {
                let doing = Wording::of(step.kind()).doing;
                self.say(site, Some(&step.release), Some(&step.addon), doing);
            }
            Event::Progress { release, doing } => {
                self.end(site, None);
                let name = self.sanitizer.name(Name::release(&release.name));
                self.say(site, Some(release), Some(&name), doing);
            }
            Event::Printed { addon, line } => notice(&format!(
                "{} | {}",
                label(site, Some(addon)),
                self.sanitizer.text(line)
            )),
            Event::Warned { addon, warning } => {
                let warning = self.sanitizer.line(warning);
                notice(&format!("warning: {}: {warning}", label(site, Some(addon))));
            }
            Event::Finished {
                step,
                outcome,
                took,
            } => self.finish(site, step, outcome, took),
        }
    }

    /// `name` labels the task if this is the first word of it.
    fn say(&self, site: &Site, release: Option<&ReleaseName>, name: Option<&str>, doing: &str) {
        let doing = self.sanitizer.line(doing).replace('\t', " ");
        let mut tasks = self.tasks.borrow_mut();
        let task = tasks.entry((site.owner.cluster.clone(), release.cloned()));
        match task.or_insert_with(|| self.start(label(site, name))) {
            Task::Live(row) => row.set(doing),
            Task::Lines { label, said } => {
                if !said.contains(&doing) {
                    notice(&format!("{label}: {doing}"));
                    said.insert(doing);
                }
            }
        }
    }

    fn start(&self, label: String) -> Task {
        match self.mode {
            Mode::Live => Task::Live(ProgressRow::show(label, String::new())),
            Mode::Lines | Mode::Quiet => Task::Lines {
                label,
                said: HashSet::new(),
            },
        }
    }

    /// Takes the row of a task off the terminal. `None` is the cluster's own, such as the wait for its lock.
    fn end(&self, site: &Site, release: Option<&ReleaseName>) {
        let key = (site.owner.cluster.clone(), release.cloned());
        self.tasks.borrow_mut().remove(&key);
    }

    /// Takes a cluster's rows off the terminal, before its result is printed.
    pub fn clear(&self, site: &Site) {
        let mut tasks = self.tasks.borrow_mut();
        tasks.retain(|(cluster, _), _| *cluster != site.owner.cluster);
    }

    fn count(&self, more_made: usize, more_planned: usize) {
        let (made, planned) = self.changes.get();
        let (made, planned) = (made + more_made, planned + more_planned);
        self.changes.set((made, planned));
        if planned > 1 {
            set_footer(format!("{} of {planned} done", made.min(planned)));
        }
    }

    /// On a terminal only a failure leaves a line, because the summary follows.
    fn finish(&self, site: &Site, step: &Step, outcome: &Outcome, took: Duration) {
        self.end(site, Some(&step.release));
        self.count(usize::from(outcome.is_done() && step.kind().is_change()), 0);
        let took = format!("{:.1}s", took.as_secs_f32());
        let ending = match outcome {
            Outcome::Done if self.mode == Mode::Live => return,
            Outcome::Done if step.kind() == ActionKind::Wait => format!("ready in {took}"),
            Outcome::Done => format!("{} in {took}", Wording::of(step.kind()).done),
            // Others may go on for long, or stdout may be a file, so the cause is told at once.
            Outcome::Failed { error, .. } => {
                format!("failed after {took}: {}", self.sanitizer.line(error))
            }
            Outcome::Skipped(_) | Outcome::Interrupted => format!("interrupted after {took}"),
        };
        let line = format!("{}: {ending}", label(site, Some(&step.addon)));
        let medium = Medium::stderr();
        notice(&match self.mode {
            Mode::Live => medium.paint(Tone::Bad, &medium.clip(&format!("  ✗ {line}"))) + "\n",
            Mode::Lines | Mode::Quiet => line,
        });
    }
}

/// Says which cluster, if the blueprint names its clusters.
fn label(site: &Site, name: Option<&str>) -> String {
    let owner = &site.owner;
    match (owner.cluster == UNNAMED_CLUSTER, name) {
        (true, None) => owner.blueprint.clone(),
        (true, Some(name)) => name.to_owned(),
        (false, None) => owner.cluster.clone(),
        (false, Some(name)) => format!("{}/{name}", owner.cluster),
    }
}
