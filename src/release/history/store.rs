//! Keeps a history within its bounds, in a Secret or a ConfigMap beside the run lock.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::History;
use crate::cluster::{ApiError, Request};
use crate::error::Diagnostic;
use crate::object::{Detail, Read, str_of};
use crate::release::labels::{FORMAT, FORMAT_VERSION};
use crate::release::{Digest, Owner, Records};

const MAX_RUNS: usize = 100;
const MAX_BYTES: usize = 256 << 10;
const KEY: &str = "history";

impl History {
    /// Drops the oldest runs until it fits, but never the newest.
    fn encode(&mut self) -> Result<String> {
        self.runs.drain(..self.runs.len().saturating_sub(MAX_RUNS));
        loop {
            let mut value = serde_json::to_value(&*self)?;
            drop_nulls(&mut value);
            let text = value.to_string();
            if text.len() <= MAX_BYTES || self.runs.len() <= 1 {
                return Ok(text);
            }
            self.runs.remove(0);
        }
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}

impl Records {
    /// It is unreadable if the account may not read it.
    pub async fn history(&self, owner: &Owner, namespace: &str) -> Result<Read<History>> {
        match self
            .cluster
            .find::<Value>(Request::get(self.history_path(owner, namespace)))
            .await
        {
            Ok(Some(stored)) => self.open_history(&stored).map(Read::Present),
            Ok(None) => Ok(Read::Absent),
            Err(refusal) if refusal.is_forbidden() => Ok(Read::Unreadable(refusal.to_string())),
            Err(error) => Err(error).context("cannot read the history of runs"),
        }
    }

    /// A soak writes without the run lock, so `edit` is done again if someone else wrote first.
    pub async fn edit_history(
        &self,
        owner: &Owner,
        namespace: &str,
        edit: impl Fn(&mut History),
    ) -> Result<History> {
        let path = self.history_path(owner, namespace);
        loop {
            let stored = self.cluster.find::<Value>(Request::get(&path)).await?;
            let mut history = stored
                .as_ref()
                .map(|it| self.open_history(it))
                .transpose()?
                .unwrap_or_default();
            edit(&mut history);
            let mut labels = owner.labels();
            labels.extend([
                (FORMAT.into(), FORMAT_VERSION.into()),
                ("bctl.io/history".into(), "true".into()),
            ]);
            let mut object = json!({
                "apiVersion": "v1",
                "kind": self.driver.kind(),
                "metadata": {"name": name(owner), "labels": labels},
                "data": {KEY: self.driver.wrap(history.encode()?)},
            });
            let request = match stored {
                Some(stored) => {
                    object["metadata"]["resourceVersion"] =
                        stored["metadata"]["resourceVersion"].clone();
                    Request::merge(&path, &object)
                }
                None => Request::create(self.collection(Some(namespace)), &object),
            };
            let written = self
                .cluster
                .send(request.detail(Detail::Metadata).dispensable())
                .await;
            if !written.as_ref().is_err_and(ApiError::is_conflict) {
                return Ok(written.map(|_| history)?);
            }
        }
    }

    fn history_path(&self, owner: &Owner, namespace: &str) -> String {
        format!("{}/{}", self.collection(Some(namespace)), name(owner))
    }

    fn open_history(&self, stored: &Value) -> Result<History> {
        let metadata = &stored["metadata"];
        let place = format!(
            "{} {}/{}",
            self.driver.kind(),
            str_of(&metadata["namespace"]),
            str_of(&metadata["name"])
        );
        ensure!(
            metadata["labels"][FORMAT] == FORMAT_VERSION,
            Diagnostic::new(format!("{place} was written by a newer bctl")).hint("upgrade bctl")
        );
        let history = self
            .driver
            .unwrap(str_of(&stored["data"][KEY]))
            .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        history.map_err(|cause| {
            let fault = Diagnostic::new(format!(
                "{place}, which has the history of runs, is damaged: {cause}"
            ));
            fault
                .hint("delete it to begin a new history; no release depends on it")
                .into()
        })
    }
}

fn name(owner: &Owner) -> String {
    format!("bctl.history.v1.{}", Digest::of_text(&owner.selector()))
}
