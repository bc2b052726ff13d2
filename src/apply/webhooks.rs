//! A webhook that does not answer, and the way past it.

use std::fmt;

use serde_json::Value;

use super::{Executor, Outcome, Recovery};
use crate::object::{Crd, Detail};

#[derive(Debug, PartialEq, Eq)]
pub enum Webhook {
    Admission(String),
    Conversion { group: String, kind: String },
}

impl Webhook {
    /// From the API server's words, which Helm passes on.
    pub fn blamed_in(message: &str) -> Option<Self> {
        if let Some((_, rest)) = message.split_once("failed calling webhook ") {
            return Some(Self::Admission(
                rest.trim_start_matches(['"', '\\'])
                    .split(['"', '\\'])
                    .next()?
                    .into(),
            ));
        }
        let (_, rest) = message.split_once("conversion webhook for ")?;
        let (version, kind) = rest.split_once(" failed")?.0.split_once(", Kind=")?;
        Some(Self::Conversion {
            group: version.split('/').next()?.into(),
            kind: kind.into(),
        })
    }
}

impl fmt::Display for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admission(name) => write!(f, "the webhook {name}"),
            Self::Conversion { group, kind } => {
                write!(f, "the conversion webhook of {kind}.{group}")
            }
        }
    }
}

impl Executor<'_> {
    /// Gives a failure on a dead webhook the command that gets past it.
    pub(super) async fn add_way_out(&self, outcome: &mut Outcome) {
        let Outcome::Failed { error, recovery } = outcome else {
            return;
        };
        let stranded = if let Recovery::Stranded(error) = recovery {
            &mut error.0[..]
        } else {
            &mut []
        };
        for fault in error.0.iter_mut().chain(stranded) {
            if let Some(webhook) = Webhook::blamed_in(fault.message()) {
                *fault = fault
                    .clone()
                    .hint(self.way_past(&webhook, fault.message()).await);
                return;
            }
        }
    }

    async fn way_past(&self, webhook: &Webhook, message: &str) -> String {
        let command = match webhook {
            Webhook::Admission(name) => self.configuration_of(name, message).await.map(|configuration| {
                let patch =
                    serde_json::json!({"webhooks": [{"name": name, "failurePolicy": "Ignore"}]});
                format!(
                    "let requests pass it with `{}`",
                    self.kubectl(&format!("patch {configuration} -p '{patch}'"))
                )
            }),
            Webhook::Conversion { group, kind } => {
                self.cluster.apis().await.ok().and_then(|apis| {
                    let crd = Crd::id_for(apis.preferred(group, kind)?).name;
                    let patch = r#"{"spec":{"conversion":{"strategy":"None","webhook":null}}}"#;
                    let command =
                        self.kubectl(&format!("patch crd {crd} --type merge -p '{patch}'"));
                    Some(format!(
                        "if the versions have the same fields, stop converting with `{command}`"
                    ))
                })
            }
        };
        let find = || {
            format!(
                "find it with `{}`",
                self.kubectl(
                    "get validatingwebhookconfigurations,mutatingwebhookconfigurations,crds -o yaml"
                )
            )
        };
        format!(
            "{webhook} does not answer: bring its server back, or {}, and run this again",
            command.unwrap_or_else(find)
        )
    }

    /// `KIND/NAME`, if the account may look.
    async fn configuration_of(&self, webhook: &str, message: &str) -> Option<String> {
        let apis = self.cluster.apis().await.ok()?;
        let mut found = Vec::new();
        for kind in [
            "ValidatingWebhookConfiguration",
            "MutatingWebhookConfiguration",
        ] {
            let resource = apis.preferred("admissionregistration.k8s.io", kind)?;
            for configuration in self
                .cluster
                .objects_of(resource, None, Detail::Whole)
                .await
                .ok()?
            {
                let webhooks = configuration.value["webhooks"]
                    .as_array()
                    .into_iter()
                    .flatten();
                found.extend(webhooks.filter(|it| it["name"] == webhook).map(|it| {
                    let name = format!("{}/{}", kind.to_lowercase(), configuration.id.name);
                    (is_called_in(message, &it["clientConfig"]), name)
                }));
            }
        }
        // A webhook's name is unique only within its configuration.
        found.into_iter().max().map(|(_, name)| name)
    }
}

/// Whether the API server's message has this webhook's address.
fn is_called_in(message: &str, client_config: &Value) -> bool {
    let service = &client_config["service"];
    match (service["name"].as_str(), service["namespace"].as_str()) {
        (Some(name), Some(namespace)) => message.contains(&format!("//{name}.{namespace}.svc")),
        _ => client_config["url"]
            .as_str()
            .is_some_and(|url| message.contains(url)),
    }
}
