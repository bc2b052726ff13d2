//! Plans again, for an apply that is under way.

use std::collections::HashMap;

use anyhow::Result;
use futures::future::LocalBoxFuture;

use super::Session;
use super::redact::redact;
use crate::apply::Replan;
use crate::object::ObjectId;
use crate::plan::kept::{KeptReview, review};
use crate::plan::{
    FinalRendering, Intent, LiveValues, PendingWrites, Predecessors, Remedy, RenderedRelease,
    Rollout, Safeguards, Step, Transition, all, decide_deferred, final_rendering, live_values,
    remedies, rollback_edits, safeguards,
};
use crate::redact::learn_data;
use crate::release::Edit;

pub struct Replanner<'a> {
    pub session: &'a Session,
    pub intent: &'a Intent,
}

impl Replan for Replanner<'_> {
    fn step<'a>(
        &'a self,
        approved: &'a Step,
        from: &'a Predecessors,
        removals: &'a [Step],
    ) -> LocalBoxFuture<'a, Result<Step>> {
        let Self { session, intent } = self;
        Box::pin(async move {
            session.cluster.refresh_apis().await?;
            let mut step = session
                .answer(|facts| {
                    decide_deferred(session.goal(intent), facts, approved, from, removals)
                })
                .await?;
            redact(vec![&mut step], intent.diffs, session.secrets());
            Ok(step)
        })
    }

    fn rendering<'a>(
        &'a self,
        step: &'a Step,
        new: &'a RenderedRelease,
    ) -> LocalBoxFuture<'a, Result<Option<FinalRendering>>> {
        let Self { session, intent } = self;
        Box::pin(async move {
            session.cluster.refresh_apis().await?;
            let last = session
                .answer(|facts| final_rendering(session.goal(intent), facts, step, new))
                .await?;
            let objects = last.iter().flat_map(|it| it.rendered.all());
            learn_data(&Vec::from_iter(objects), session.secrets());
            Ok(last)
        })
    }

    fn live_values<'a>(&'a self, rollout: Rollout<'a>) -> LocalBoxFuture<'a, Result<LiveValues>> {
        Box::pin(
            self.session
                .answer(move |facts| live_values(facts, rollout)),
        )
    }

    fn remedies<'a>(
        &'a self,
        update: PendingWrites<'a>,
    ) -> LocalBoxFuture<'a, Result<Vec<Remedy>>> {
        Box::pin(self.session.answer(move |facts| remedies(facts, update)))
    }

    fn safeguards<'a>(
        &'a self,
        transition: Transition<'a>,
    ) -> LocalBoxFuture<'a, Result<Safeguards>> {
        Box::pin(
            self.session
                .answer(move |facts| safeguards(facts, transition)),
        )
    }

    fn rollback_edits<'a>(
        &'a self,
        transition: Transition<'a>,
    ) -> LocalBoxFuture<'a, Result<HashMap<ObjectId, Edit>>> {
        Box::pin(
            self.session
                .answer(move |facts| rollback_edits(facts, transition)),
        )
    }

    fn kept(&self) -> LocalBoxFuture<'_, Result<Vec<KeptReview>>> {
        Box::pin(
            self.session
                .answer(|facts| all(facts.kept()?.iter().map(|it| review(facts, it)))),
        )
    }
}
