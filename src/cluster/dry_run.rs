//! Has the server try a write, and says what stands in its way.

use anyhow::Result;
use http::StatusCode;
use json_patch::jsonptr::PointerBuf;

use super::{ApiError, Cluster, Request};
use crate::object::{ApplyMethod, Cause, Detail, DryRun, HELM_MANAGER, Object, Write, holds_data};

/// A longer value is left out of a message. The server quotes whole pod templates, and whole patches.
const LONGEST_VALUE: usize = 70;

/// Words of an internal error that has nothing to do with the object.
const PASSING_FAULTS: [&str; 7] = [
    "webhook",
    "etcdserver",
    "rpc error",
    "context",
    "timeout",
    "connection",
    "the cluster answered",
];

impl Cluster {
    /// Sends it as Helm will. If that is refused, further dry runs find out whether there is another way.
    pub async fn try_write(&self, write: &Write) -> Result<DryRun> {
        let Write { object, live, .. } = write;
        let causes = match (self.try_as_helm(write).await?, live) {
            (DryRun::Accepted, Some(_)) if write.is_ignored_in_part() => Vec::new(),
            (DryRun::StaleManagers, Some(_)) => {
                return Ok(match self.try_patch(write, &[]).await? {
                    DryRun::Accepted => DryRun::StaleManagers,
                    refusal => refusal,
                });
            }
            (DryRun::Invalid(causes), Some(live))
                if !causes.iter().any(Cause::is_unknown_field) =>
            {
                if let Some(places) = self.find_clash(write, live, &causes).await? {
                    return Ok(DryRun::AcceptedWithout(places));
                }
                causes
            }
            (answer, _) => return Ok(answer),
        };
        // The live object itself takes up the quota and the ports that a second one would need.
        let is_own_port = |it: &Cause| it.is_taken() && !causes.contains(it);
        Ok(match self.try_create(object).await? {
            DryRun::Invalid(faults) if !faults.iter().all(is_own_port) => DryRun::Invalid(faults),
            DryRun::Denied(why) if !why.contains("exceeded quota") => DryRun::Denied(why),
            answer @ (DryRun::Forbidden | DryRun::Unanswered(_)) => answer,
            _ => DryRun::Immutable(causes),
        })
    }

    async fn try_as_helm(&self, write: &Write) -> Result<DryRun> {
        let Write {
            object,
            live,
            method,
            ..
        } = write;
        let (path, _) = self.paths(object).await?;
        match (method, live) {
            (_, None) if *method != ApplyMethod::ServerSide => self.try_create(object).await,
            (ApplyMethod::ClientSide, _) => self.try_patch(write, &[]).await,
            (ApplyMethod::Replace, Some(live)) => {
                let version = serde_json::json!({"metadata": {"resourceVersion": live.value["metadata"]["resourceVersion"]}});
                self.try_request(Request::replace(path, &object.merged(&version).value))
                    .await
            }
            _ => {
                self.try_request(Request::apply(path, &object.value, HELM_MANAGER))
                    .await
            }
        }
    }

    async fn try_create(&self, object: &Object) -> Result<DryRun> {
        let (_, collection) = self.paths(object).await?;
        self.try_request(Request::create_as(collection, &object.value, HELM_MANAGER))
            .await
    }

    /// As a patch that also removes the live fields at `places`.
    async fn try_patch(
        &self,
        Write {
            object,
            original,
            live,
            ..
        }: &Write,
        places: &[PointerBuf],
    ) -> Result<DryRun> {
        let original = original.as_ref().unwrap_or(object);
        let original = live.as_ref().map_or(original.clone(), |live| {
            original.with_fields_of(&live.value, places)
        });
        let ((path, _), patch) = (self.paths(object).await?, object.patch_from(&original));
        let request = if object.id.is_custom() {
            Request::merge
        } else {
            Request::strategic
        };
        self.try_request(request(path, &patch).query("fieldManager", HELM_MANAGER))
            .await
    }

    /// The fewest live fields that must go for the write to pass. A custom resource's may be its operator's data.
    async fn find_clash(
        &self,
        write: &Write,
        live: &Object,
        causes: &[Cause],
    ) -> Result<Option<Vec<PointerBuf>>> {
        let mut places = write.object.fields_near(causes, &live.value);
        let passes = async |places: &[PointerBuf]| {
            anyhow::Ok(matches!(
                self.try_patch(write, places).await?,
                DryRun::Accepted
            ))
        };
        let may_clash =
            !live.id.is_custom() && !holds_data(&live.id) && write.method != ApplyMethod::Replace;
        if !may_clash
            || places.is_empty()
            || !write.immutable_changes().is_empty()
            || !passes(&places).await?
        {
            return Ok(None);
        }
        // A patch removes what the last manifest set in any case, while an apply leaves it to whoever has changed it since.

        for place in places.clone() {
            let others = Vec::from_iter(places.iter().filter(|it| **it != place).cloned());
            let is_dropped = write
                .original
                .as_ref()
                .is_some_and(|it| it.sets(&live.value, &place));
            if !is_dropped && passes(&others).await? {
                places = others;
            }
        }
        Ok(Some(places).filter(|it| !it.is_empty()))
    }

    async fn try_request(&self, request: Request) -> Result<DryRun> {
        let request = request
            .query("dryRun", "All")
            .query("fieldValidation", "Strict");
        match self
            .send(request.detail(Detail::Metadata).dispensable())
            .await
        {
            Ok(_) => Ok(DryRun::Accepted),
            Err(ApiError::Refused {
                status,
                message,
                causes,
            }) => Ok(classify(status, &message, causes)),
            Err(error) => Err(error.into()),
        }
    }
}

fn classify(status: StatusCode, message: &str, causes: Vec<Cause>) -> DryRun {
    let says = |words: &str| message.contains(words);
    // What comes before names the object, as the caller does.
    let reason = || {
        first_line(
            message
                .split_once("is forbidden: ")
                .map_or(message, |it| it.1),
        )
    };
    match status {
        _ if says("denied the request") || says("denied request") => DryRun::Denied(reason()),
        _ if says("does not support dry run") => DryRun::Unsupported(reason()),
        _ if says("invalid group/version") => DryRun::StaleManagers,
        StatusCode::FORBIDDEN if says("is forbidden: User ") && says(" cannot ") => {
            DryRun::Forbidden
        }
        // Only storage finds that it exists or has changed, and that comes after every check.
        StatusCode::CONFLICT => DryRun::Accepted,
        StatusCode::UNPROCESSABLE_ENTITY
        | StatusCode::BAD_REQUEST
        | StatusCode::PAYLOAD_TOO_LARGE => DryRun::Invalid(causes_of(message, causes)),
        // The server also calls it its own fault if it cannot read or merge a patch.
        StatusCode::INTERNAL_SERVER_ERROR
            if says("failed to create typed patch")
                || says("too large")
                || !PASSING_FAULTS.into_iter().any(says) =>
        {
            DryRun::Invalid(causes_of(message, causes))
        }
        _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            DryRun::Unanswered(reason())
        }
        _ => DryRun::Denied(reason()),
    }
}

/// The server has three ways to say which fields are wrong, by the stage that finds them.
fn causes_of(message: &str, listed: Vec<Cause>) -> Vec<Cause> {
    if let Some((_, fields)) = message.rsplit_once("strict decoding error: ") {
        let cause = |text: &str| {
            text.split_once(" \"").map_or_else(
                || Cause::new("", text),
                |(what, field)| Cause::new(field.trim_end_matches('"'), what),
            )
        };
        return fields.split(", ").map(cause).collect();
    }
    if let Some((_, fields)) = message
        .split_once("failed to create typed patch object")
        .and_then(|it| it.1.split_once("): "))
    {
        let cause = |line: &str| {
            let (field, what) = line.trim().split_once(": ")?;
            let field = field.trim_start_matches('.');
            Some(match what {
                "field not declared in schema" => Cause::unknown_field(field),
                // What follows is the value, as Go prints it.
                _ => Cause::new(field, what.split(", got &").next()?),
            })
        };
        return fields.lines().filter_map(cause).collect();
    }
    let shorten = |Cause { field, message }| {
        Cause::new(
            if field == "patch" || field == "<nil>" {
                String::new()
            } else {
                field
            },
            without_long_value(&message),
        )
    };
    match listed.is_empty() {
        true => vec![Cause::new("", first_line(message))],
        false => listed.into_iter().map(shorten).collect(),
    }
}

fn without_long_value(message: &str) -> String {
    let rest = message.strip_prefix("Invalid value: ").unwrap_or_default();
    let end = ["}: ", "]: ", "}\": "]
        .into_iter()
        .filter_map(|mark| Some(rest.rfind(mark)? + mark.len()))
        .max();
    first_line(
        end.filter(|end| *end > LONGEST_VALUE)
            .map_or(message, |end| &rest[end..]),
    )
}

/// A claim's refusal goes on with a diff. A policy's may start with an empty line.
fn first_line(message: &str) -> String {
    match message.contains("denied") {
        true => Vec::from_iter(message.split_whitespace()).join(" "),
        false => message.lines().next().unwrap_or_default().to_owned(),
    }
}
