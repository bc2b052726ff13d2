//! Learns at once that an object has changed. What it has become is for a read to say.

use std::time::Duration;

use super::{Cluster, Request, Snapshot};
use crate::object::{Detail, Live, ObjectId, str_of};

impl Cluster {
    /// Returns once the object is no longer as in the snapshot, or the time is up. `None`, and soon, if it cannot be
    /// watched: it is absent, the account may not, or the server has forgotten that version.
    pub async fn await_change(
        &self,
        id: &ObjectId,
        seen: &Snapshot,
        longest: Duration,
    ) -> Option<()> {
        let Live::Present(live) = seen.get(id) else {
            return None;
        };
        let apis = self.apis().await.ok()?;
        let resource = apis.preferred(&id.group, &id.kind)?;
        let name = id
            .name
            .replace('\\', r"\\")
            .replace(',', r"\,")
            .replace('=', r"\=");
        let request = Request::get(resource.collection(id.namespace.as_deref()))
            .query("fieldSelector", format!("metadata.name={name}"))
            .query(
                "resourceVersion",
                str_of(&live["metadata"]["resourceVersion"]),
            )
            .detail(Detail::Metadata)
            .watch();
        match tokio::time::timeout(longest, self.send_signed_in(&request)).await {
            Err(_) => Some(()),
            Ok(reply) => ["MODIFIED", "DELETED"]
                .into_iter()
                .any(|it| {
                    reply
                        .as_ref()
                        .is_ok_and(|reply| reply.text().starts_with(&format!(r#"{{"type":"{it}""#)))
                })
                .then_some(()),
        }
    }
}
