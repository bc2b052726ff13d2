//! Asks the server what the account may do.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Cluster, Request};
use crate::object::Permission;

impl Cluster {
    /// Whether the account has each of these. One question settles it for an administrator.
    pub async fn allows(&self, wanted: &[Permission]) -> Result<Vec<bool>> {
        if self
            .review(json!({"verb": "*", "group": "*", "resource": "*"}))
            .await?
        {
            return Ok(vec![true; wanted.len()]);
        }
        try_join_all(wanted.iter().map(|it| self.review(json!(it)))).await
    }

    async fn review(&self, attributes: Value) -> Result<bool> {
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let request = Request::create(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            &review,
        );
        let answer = self.send(request).await.and_then(|it| it.json::<Value>());
        Ok(answer.context("cannot ask what this account may do")?["status"]["allowed"] == true)
    }
}
