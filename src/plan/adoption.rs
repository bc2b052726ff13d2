//! Objects that a release is about to make, and that exist already.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};

use super::addon::{Draft, PlanContext, Subject, deploy};
use super::{Action, Adoption, Effect, Step, all};
use crate::error::{Diagnostic, Diagnostics};
use crate::object::managed_fields::is_written_by_argo_cd;
use crate::object::{Crd, Detail, KeepMark, Object, Read, Role, differences, holder, holds_data};
use crate::resolve::Addon;

/// Turns an install that reuses the objects of a removed release into a move from it.
pub fn find_renames(
    cx: &PlanContext<'_>,
    drafts: &mut [Draft<'_>],
    removals: &mut Vec<Step>,
) -> Result<()> {
    for Draft { subject, step } in drafts {
        let Ok(Step {
            action: Action::Install(new) | Action::Move(new),
            ..
        }) = step
        else {
            continue;
        };
        let ids = new.rendered.objects.iter().map(|it| &it.id);
        let ids = BTreeSet::from_iter(ids.filter(|id| !holds_data(id)));
        let count = subject.from.replaced.len();
        removals.retain(|removal| match &removal.action {
            Action::Remove { old, .. }
                if old.payload.objects.iter().any(|it| ids.contains(&it.id)) =>
            {
                subject.from.replaced.push(old.clone());
                false
            }
            _ => true,
        });
        if subject.from.replaced.len() > count {
            let pending = new.rendered.options.pending.clone();
            *step = deploy::step(cx, subject, Vec::new(), pending);
        }
    }
    cx.facts.complete()
}

/// Notes what each release takes over, and refuses what Helm would refuse midway. Returns every addon's faults.
pub fn adopt<'a>(
    cx: &PlanContext<'_>,
    drafts: &mut [Draft<'a>],
    removals: &[Step],
) -> Result<Vec<(&'a Addon, Diagnostics)>> {
    let steps = drafts.iter().flat_map(|draft| &draft.step).chain(removals);
    let changes = steps.flat_map(|step| &step.changes);
    let leaving = changes.filter(|it| it.effect.is_departure());
    let leaving = BTreeSet::from_iter(leaving.map(|it| it.id.clone()));
    let mut makers = HashMap::new();
    for draft in drafts.iter_mut() {
        let (Ok(step), Subject { addon, from, .. }) = (&mut draft.step, &draft.subject) else {
            continue;
        };
        let own = from
            .current
            .iter()
            .filter(|it| it.release.was_ever_deployed())
            .flat_map(|it| &it.payload.objects);
        let own = BTreeSet::from_iter(own.map(|it| &it.id));
        let is_new = |it: &&Object| !own.contains(&it.id);
        let newcomers = Vec::from_iter(step.new_objects().iter().filter(is_new).cloned());
        let adoptions = all(newcomers.iter().map(|object| {
            let id = &object.id;
            let maker = makers.insert(id.clone(), &addon.name);
            if let Some(other) = maker.filter(|other| **other != addon.name) {
                let fault = Diagnostic::new(format!("{id} is also made by the addon `{other}`"));
                bail!(fault.hint("turn it off in one of them, or delete it there with a patch"));
            }
            match cx.facts.live(object, Detail::Metadata)? {
                // bctl may create it first, as the release's namespace.
                Read::Absent => {
                    return Ok(id.is_namespace().then(|| Adoption {
                        id: id.clone(),
                        from: None,
                    }));
                }
                // Helm looks for itself, and refuses what is not the release's.
                Read::Unreadable(why) => step
                    .notes
                    .push(format!("{id} was not checked for an owner: {why}")),
                Read::Present(live) if Object::is_terminating(&live.value) => {
                    step.terminating.push(id.clone())
                }
                Read::Present(live) => {
                    return adoption(cx, &draft.subject, live, leaving.contains(id));
                }
            }
            Ok(None)
        }));
        let adoptions = adoptions
            .and_then(|all| show_live_objects(cx, step, all.iter().flatten()).map(|()| all));
        match (adoptions, step.new_release_mut()) {
            (Ok(adoptions), Some(new)) => new.adoptions = adoptions.into_iter().flatten().collect(),
            (Ok(_), None) => {}
            (Err(refusal), _) => draft.step = Err(refusal),
        }
    }
    cx.facts.complete()?;
    let faults_of = |it: &Draft<'a>| Some((it.subject.addon, it.faults()?));
    Ok(drafts.iter().filter_map(faults_of).collect())
}

/// An object that is taken over is not created: it changes from what it is now. What was kept is taken back instead.
fn show_live_objects<'a>(
    cx: &PlanContext<'_>,
    step: &mut Step,
    adoptions: impl Iterator<Item = &'a Adoption>,
) -> Result<()> {
    let Some(applied) = step.new_release().map(|it| it.applied.clone()) else {
        return Ok(());
    };
    let mut was_argo_cds = false;
    all(adoptions.map(|Adoption { id, .. }| {
        let change = step
            .changes
            .iter_mut()
            .find(|it| it.id == *id && it.role == Role::Resource && it.effect == Effect::Created);
        let (Some(change), Some(object)) = (change, applied.iter().find(|it| it.id == *id)) else {
            return Ok(());
        };
        if let Read::Present(live) = cx.facts.live(object, Detail::Whole)? {
            was_argo_cds |= is_written_by_argo_cd(&live.value);
            let after = object.with_encoded_data();
            let mut before = after.clone();
            before.take_live_values(&differences(&after, &live.value));
            let differs = before.value != after.value;
            change.effect = Effect::Adopted;
            (change.before, change.after) = differs.then_some((before.value, after.value)).unzip();
        }
        Ok(())
    }))?;
    step.notes.extend(was_argo_cds.then(|| {
        "Argo CD applied these objects: delete its Application first, with its finalizer taken off, or it may change or delete them".into()
    }));
    Ok(())
}

/// `None` if the object is the release's already.
fn adoption(
    cx: &PlanContext<'_>,
    subject: &Subject<'_>,
    Object { id, value }: &Object,
    is_leaving: bool,
) -> Result<Option<Adoption>> {
    let (from, may_adopt) = (holder(value), cx.goal.may_adopt(subject.addon));
    let refusal = |what: String| {
        Diagnostic::new(format!("{id} {what}")).hint("take it over with --adopt, or delete it")
    };
    let mut old_hooks = subject.from.all().flat_map(|it| &it.payload.hooks);
    match &from {
        None => ensure!(
            may_adopt || old_hooks.any(|it| it.id == *id) || Crd::is(id) || id.is_namespace(),
            refusal("exists and belongs to no release".into())
        ),
        Some(holder) if *holder == subject.addon.release() => return Ok(None),
        Some(holder)
            if is_leaving
                || subject
                    .from
                    .replaced
                    .iter()
                    .any(|old| old.release.name == *holder) => {}
        Some(holder) if cx.facts.still_holds(holder, id)? => bail!(
            Diagnostic::new(format!("{id} belongs to the release {holder}"))
                .hint("take it out of that release first, or turn it off in this addon")
        ),
        Some(holder) => {
            let was_kept = holds_data(id) || KeepMark::of(value) != KeepMark::None;
            if !may_adopt && !was_kept {
                bail!(refusal(format!("was left by the release {holder}")));
            }
        }
    }
    Ok(Some(Adoption {
        id: id.clone(),
        from,
    }))
}
