//! The last words of a container that fails.

use anyhow::Result;
use serde_json::Value;

use super::{Cluster, Request};
use crate::object::{Detail, Object, ObjectId, str_of, walk};
use crate::redact::{Secrets, learn_data};

const LINES: usize = 10;
const MOST_BYTES: usize = 16 << 10;

impl Cluster {
    /// The end of the log of a workload's failing container, under a heading. `secrets` gains all that its pod is given.
    pub async fn failing_log(
        &self,
        id: &ObjectId,
        live: &Value,
        secrets: &Secrets,
    ) -> Option<String> {
        let pod = self.worst_pod(id, live).await?;
        let lists =
            ["initContainerStatuses", "containerStatuses"].map(|it| pod["status"][it].as_array());
        let failing = lists
            .into_iter()
            .flatten()
            .flatten()
            .find(|it| is_failing(it))?;
        let (name, container) = (str_of(&pod["metadata"]["name"]), str_of(&failing["name"]));
        match self.log(&pod, container, secrets).await {
            Ok(log) if log.trim().is_empty() => None,
            Ok(log) => {
                let lines = String::from_iter(log.lines().map(|line| format!("\n  {line}")));
                Some(format!(
                    "the log of {container} in pod {name} ends with:{lines}"
                ))
            }
            Err(error) => Some(format!(
                "the log of {container} in pod {name} is not shown: {error:#}"
            )),
        }
    }

    async fn log(&self, pod: &Value, container: &str, secrets: &Secrets) -> Result<String> {
        let (namespace, name) = (
            str_of(&pod["metadata"]["namespace"]),
            str_of(&pod["metadata"]["name"]),
        );
        let mut given = Vec::new();
        walk(&pod["spec"], &mut |_, node| {
            let names = [
                &node["secretKeyRef"]["name"],
                &node["secretRef"]["name"],
                &node["secret"]["secretName"],
                &node["secret"]["name"],
            ];
            let secret = |name| Object::named(ObjectId::new("", "Secret", Some(namespace), name));
            given.extend(names.into_iter().filter_map(Value::as_str).map(secret));
        });
        learn_data(
            &Vec::from_iter(&self.existing(&given, Detail::Whole).await?),
            secrets,
        );
        let request = Request::get(format!("/api/v1/namespaces/{namespace}/pods/{name}/log"))
            .query("container", container)
            .query("tailLines", LINES)
            .query("limitBytes", MOST_BYTES);
        let mut log = self.send(request.accept("*/*").dispensable()).await?.text();
        if log.len() >= MOST_BYTES {
            // Half a secret would not be recognised.
            log.truncate(log.rfind('\n').unwrap_or(0));
        }
        Ok(log)
    }
}

/// One that never started has no log.
fn is_failing(status: &Value) -> bool {
    let state = &status["state"];
    state["waiting"]["reason"] == "CrashLoopBackOff"
        || state["terminated"]["exitCode"]
            .as_i64()
            .is_some_and(|code| code != 0)
        || (state["running"].is_object() && status["ready"] != true)
}
