//! Fetches, renders and patches an addon before anything is changed.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::crds;
use super::decide::apis_digest;
use super::draft::{Cure, Draft, Fault};
use super::live_crds::LiveCrds;
use super::{Action, Change, Diffs, Drift, Effect, Planner, Reason, change, size, veil};
use crate::blueprint::DriftPolicy;
use crate::cluster::{Apis, Detail, Live, Object};
use crate::helm::{Major, ReleaseName};
use crate::patch::{ObjectId, Role};
use crate::release::{CrdState, Digest, Stamp};
use crate::render::{Generated, Kit, Rendered, Setting, differing, hook_events};
use crate::secret::Secrets;

/// A checked install or upgrade.
pub struct Deployment<'a> {
    pub kit: Kit<'a>,
    pub rendered: Rendered,
    /// Live objects that the release takes over just before Helm runs.
    pub takes: Vec<Take>,
}

/// A live object that changes hands.
#[derive(Debug, Clone)]
pub struct Take {
    pub id: ObjectId,
    /// The release that it names now.
    pub from: Option<ReleaseName>,
}

/// The API list to render against.
#[derive(Clone, Copy)]
pub enum Outlook<'a> {
    Present(&'a Apis),
    /// As it will be, which Helm cannot ask the server about.
    Foreseen(&'a Apis),
}

impl<'a> Outlook<'a> {
    fn setting(self, kit: &Kit<'_>, is_upgrade: bool) -> Setting<'a> {
        match self {
            Self::Present(apis) => Setting {
                apis: Some(apis),
                is_upgrade,
                on_server: kit.looks_up() || (is_upgrade && kit.reads_api_list()),
            },
            Self::Foreseen(apis) => Setting {
                apis: Some(apis),
                is_upgrade,
                on_server: false,
            },
        }
    }
}

impl<'a> Planner<'a> {
    /// Settles a doubt, and checks a step that runs Helm. A fault is noted in the draft.
    pub(super) async fn check(
        &self,
        draft: &mut Draft<'a>,
        outlook: Outlook<'_>,
        live_crds: &LiveCrds,
    ) {
        if draft.is_sound() && (draft.doubt.is_some() || draft.step.action.deploys()) {
            draft.fault = self.try_check(draft, outlook, live_crds).await.err();
        }
    }

    async fn try_check(
        &self,
        draft: &mut Draft<'a>,
        outlook: Outlook<'_>,
        live_crds: &LiveCrds,
    ) -> Result<(), Fault> {
        let Some(recipe) = &draft.recipe else {
            return Ok(());
        };
        let kit = self.engine.kit(recipe).await?;
        if draft.addon.options.server_side == Some(true)
            && self.engine.helm.major().await? == Major::Three
        {
            return Err(anyhow!("`serverSide: true` needs Helm 4\nhint: take the option out, or name a Helm 4 with --helm").into());
        }
        let unrenderable = |error| Fault {
            cure: cure(&kit, &error),
            error,
        };
        if let Some(doubt) = draft.doubt.take() {
            // The stored objects of a first revision were rendered for an install.
            let setting = outlook.setting(
                &kit,
                draft
                    .release()
                    .is_some_and(|release| release.latest.number > 1),
            );
            let setting = Setting {
                on_server: kit.looks_up() || kit.reads_api_list(),
                ..setting
            };
            let rendered = self
                .engine
                .render(&kit, setting)
                .await
                .map_err(unrenderable)?;
            if matches!(doubt, Reason::CrdsTouched | Reason::Secrecy)
                || self.is_as_stored(draft, &kit, setting, &rendered).await?
            {
                return Ok(self
                    .vouch(draft, doubt, &kit, setting, &rendered, live_crds)
                    .await?);
            }
            draft.deploy(vec![doubt]);
        }
        let setting = outlook.setting(
            &kit,
            draft
                .release()
                .is_some_and(|release| release.was_ever_deployed()),
        );
        let rendered = match self.render_fresh(&kit, setting).await {
            Some(rendered) => rendered,
            None => self
                .engine
                .render(&kit, setting)
                .await
                .map_err(unrenderable)?,
        };
        Ok(self
            .describe(draft, kit, setting, rendered, live_crds)
            .await?)
    }

    /// Rendering on the server takes up to four times as long. For a first install of which nothing
    /// exists yet and no diff is shown, `lookup` has no bearing on the checks.
    async fn render_fresh(&self, kit: &Kit<'a>, setting: Setting<'_>) -> Option<Rendered> {
        if !setting.on_server || setting.is_upgrade || self.intent.diffs != Diffs::Omitted {
            return None;
        }
        let rendered = self
            .engine
            .render(
                kit,
                Setting {
                    on_server: false,
                    ..setting
                },
            )
            .await
            .ok()?;
        let live = self
            .cluster
            .read(&rendered.objects, Detail::Metadata)
            .await
            .ok()?;
        let is_fresh = rendered
            .objects
            .iter()
            .all(|object| matches!(live.get(&object.id), Live::Absent));
        is_fresh.then_some(rendered)
    }

    async fn is_as_stored(
        &self,
        draft: &Draft<'a>,
        kit: &Kit<'a>,
        setting: Setting<'_>,
        rendered: &Rendered,
    ) -> Result<bool> {
        let Some(stored) = draft.step.current.as_ref().map(|current| &current.payload) else {
            return Ok(false);
        };
        let values = |values: &Value| {
            if values.is_null() {
                serde_json::json!({})
            } else {
                values.clone()
            }
        };
        if (stored.chart.as_str(), stored.version.as_str())
            != (kit.chart.name(), kit.chart.version())
            || !differing(&values(&stored.values), &values(&kit.values.value)).is_empty()
        {
            return Ok(false);
        }
        self.are_alike(&stored.objects, kit, setting, rendered)
            .await
    }

    /// Whether a rendering gives these objects, leaving aside what differs on every render.
    pub(super) async fn are_alike(
        &self,
        objects: &[Object],
        kit: &Kit<'a>,
        setting: Setting<'_>,
        rendered: &Rendered,
    ) -> Result<bool> {
        let changes = change::between(objects, &rendered.objects, Role::Resource);
        if changes.is_empty() {
            return Ok(true);
        }
        let mut generated = self.engine.generated(kit, setting, rendered).await?;
        let explains = |generated: &Generated| changes.iter().all(|it| it.is_only(generated));
        if !explains(&generated) && kit.looks_up() && rendered.on_server {
            // A chart may refuse to render without what it looks up.
            let at_first = self.engine.generated_at_first(kit, setting).await;
            generated.extend(at_first.unwrap_or_default());
        }
        Ok(explains(&generated))
    }

    /// The release is as wanted, so it only needs a stamp that says so, and its CRDs.
    async fn vouch(
        &self,
        draft: &mut Draft<'a>,
        doubt: Reason,
        kit: &Kit<'a>,
        setting: Setting<'_>,
        rendered: &Rendered,
        live_crds: &LiveCrds,
    ) -> Result<()> {
        let crds = crds::plan(self.cluster, &draft.step, draft.addon, rendered, live_crds).await?;
        draft.hidden = self.engine.redaction(kit, setting, rendered).await;
        draft.step.stamp = Some(stamp(draft, kit, setting, rendered, crds.states));
        draft.step.notes.extend(crds.notes);
        draft
            .evidence
            .extend(crds.drift.iter().map(Drift::evidence));
        let step = &mut draft.step;
        let is_adoption = matches!(doubt, Reason::Adopted(_));
        if is_adoption {
            (step.action, step.reasons) = (Action::Adopt, vec![doubt]);
        } else if draft.addon.options.drift != DriftPolicy::Ignore {
            step.drift.extend(crds.drift);
        }
        if is_adoption || draft.addon.options.drift == DriftPolicy::Repair {
            crds::guard(self.cluster, step, &crds.changes, self.intent.purge).await?;
            if !is_adoption && !crds.changes.is_empty() {
                (step.action, step.reasons) = (Action::Repair, vec![Reason::CrdsTouched]);
            }
            (step.changes, step.crds) = (crds.changes, crds.to_apply);
            step.terminating.extend(crds.terminating);
        }
        Ok(())
    }

    /// Works out what an install or upgrade does to each object.
    async fn describe(
        &self,
        draft: &mut Draft<'a>,
        mut kit: Kit<'a>,
        setting: Setting<'_>,
        mut rendered: Rendered,
        live_crds: &LiveCrds,
    ) -> Result<()> {
        kit.crd_specs =
            crds::extended_specs(self.cluster, &draft.step, &rendered, live_crds).await?;
        if !kit.crd_specs.is_empty() {
            rendered = self.engine.render(&kit, setting).await?;
        }
        veil::learn_data(&Vec::from_iter(rendered.all()));
        for old in draft.step.predecessors() {
            // What is secret now was secret before, whoever released it.
            let former = kit
                .values
                .secret_paths
                .iter()
                .filter_map(|path| old.payload.values.pointer(path));
            former.for_each(|value| Secrets::global().add_value(value));
        }
        let generated = async {
            match self.intent.diffs {
                Diffs::Omitted => Ok(Generated::default()),
                _ => self.engine.generated(&kit, setting, &rendered).await,
            }
        };
        let (crds, generated, hidden, ()) = tokio::try_join!(
            crds::plan(self.cluster, &draft.step, draft.addon, &rendered, live_crds),
            generated,
            async { Ok(self.engine.redaction(&kit, setting, &rendered).await) },
            size::check(&kit, &rendered),
        )?;
        let mut changes = crds.changes;
        changes.extend(self.changes(draft, &rendered, live_crds).await?);
        draft.step.notes = crds.notes;
        draft
            .step
            .notes
            .extend(kit.crd_specs.keys().map(|name| crds::only_extended(name)));
        draft.step.terminating = crds.terminating;
        crds::guard(self.cluster, &mut draft.step, &changes, self.intent.purge).await?;
        if kit.looks_up() && !rendered.on_server && self.intent.diffs != Diffs::Omitted {
            draft
                .step
                .notes
                .push("the chart's `lookup` calls were not evaluated for this plan".into());
        }
        changes
            .iter_mut()
            .for_each(|change| veil::mark_generated(change, &generated));
        draft.hidden = hidden;
        draft.step.stamp = Some(stamp(draft, &kit, setting, &rendered, crds.states));
        (draft.step.changes, draft.step.crds) = (changes, crds.to_apply);
        draft.step.deployment = Some(Deployment {
            kit,
            rendered,
            takes: Vec::new(),
        });
        Ok(())
    }

    /// The changes to the release's objects and hooks, and the fate of what leaves it.
    pub(super) async fn changes(
        &self,
        draft: &Draft<'a>,
        rendered: &Rendered,
        live_crds: &LiveCrds,
    ) -> Result<Vec<Change>> {
        let (step, options) = (&draft.step, &draft.addon.options);
        let mut changes = change::between(
            step.predecessors().flat_map(|old| &old.payload.objects),
            &rendered.objects,
            Role::Resource,
        );
        changes.retain(|change| change.effect != Effect::Deleted);
        let staying = Vec::from_iter(rendered.objects.iter().chain(&rendered.crds));
        for old in step.predecessors() {
            let is_uninstall = old.release.name != step.release;
            changes.extend(
                self.departures(old, &staying, is_uninstall, live_crds)
                    .await?,
            );
        }
        let stored = Vec::from_iter(step.predecessors().flat_map(|old| &old.payload.objects));
        if !stored.is_empty() {
            changes.extend(self.scaled_off(&stored, &staying).await?);
        }
        let runs = |hook: &&Object| {
            hook_events(hook).any(|event| {
                if event.starts_with("test") {
                    options.test
                } else {
                    options.chart_hooks
                }
            })
        };
        let old_hooks = step.predecessors().flat_map(|old| &old.payload.hooks);
        changes.extend(change::between(
            old_hooks.filter(runs),
            rendered.hooks.iter().filter(runs),
            Role::Hook,
        ));
        Ok(changes)
    }
}

/// A chart that is broken whatever the cluster holds has no cure.
fn cure(kit: &Kit<'_>, error: &anyhow::Error) -> Cure {
    let said = error.to_string();
    let is_final = [
        "parse error",
        "don't meet the specifications",
        "requires kubeVersion",
    ]
    .iter()
    .any(|fault| said.contains(fault));
    match (is_final, kit.looks_up(), kit.reads_api_list()) {
        (false, true, _) => Cure::Object,
        (false, _, true) => Cure::Api,
        _ => Cure::Nothing,
    }
}

fn stamp(
    draft: &Draft<'_>,
    kit: &Kit<'_>,
    setting: Setting<'_>,
    rendered: &Rendered,
    crds: BTreeMap<Digest, CrdState>,
) -> Stamp {
    let options = &draft.addon.options;
    Stamp {
        salt: draft.salt.clone(),
        inputs: draft.inputs.clone(),
        apis: setting
            .apis
            .filter(|_| kit.reads_capabilities())
            .map(apis_digest),
        timeout: options.timeout,
        hooks: options.chart_hooks,
        crds,
        secrets: (draft.secrecy.as_ref())
            .map(|secrecy| veil::record(secrecy, kit, rendered, &draft.hidden, &draft.salt))
            .unwrap_or_default(),
    }
}
