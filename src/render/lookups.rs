//! What a chart read with `lookup`, and what it may have made of the Secrets among that.

use std::collections::HashSet;

use anyhow::Result;
use futures::future::try_join_all;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;

use super::Rendered;
use super::generated::pairs;
use crate::cluster::Cluster;
use crate::helm::RequestLog;
use crate::object::{
    Apis, Crd, Detail, Fields, Object, ObjectId, Resource, differing, text_of, walk,
};
use crate::redact::{Secrets, Texts, data_texts, places_with, suspect_fields};
use crate::release::Digest;

/// Helm's check of who owns an object looks the same as a `lookup`, but is only of objects that the chart renders.
#[derive(Debug, Clone, Default)]
pub struct Lookups(Vec<Lookup>);

#[derive(Debug, Clone)]
struct Lookup {
    /// With no name, it stands for a list.
    target: ObjectId,
    found: Vec<Object>,
}

impl Lookups {
    /// Reads what Helm has just read, but of `own` objects only the Secrets. `None` if Helm logged nothing.
    pub(super) async fn read(
        cluster: &Cluster,
        apis: &Apis,
        log: RequestLog,
        own: &HashSet<&ObjectId>,
    ) -> Result<Option<Self>> {
        let (reads, server) = (log.into_reads(), Url::parse(cluster.server())?);
        let read = async |((resource, target), exists): ((&Resource, ObjectId), bool)| {
            let mut found = if !exists || (own.contains(&target) && !target.is_secret()) {
                Vec::new()
            } else if target.name.is_empty() {
                let namespace = target.namespace.as_deref();
                cluster
                    .objects_of(resource, namespace, Detail::Whole)
                    .await?
            } else {
                cluster
                    .existing([&Object::named(target.clone())], Detail::Whole)
                    .await?
            };
            found.retain(|it| !is_record(it));
            anyhow::Ok(Lookup { target, found })
        };
        let targets = reads
            .iter()
            .filter_map(|(url, exists)| Some((target_of(url, &server, apis)?, *exists)));
        let lookups = try_join_all(targets.map(read)).await?;
        Ok((!reads.is_empty()).then_some(Self(lookups)))
    }

    /// Changes with each write to what was looked up outside the release. `None` if nothing was.
    pub fn digest(&self, own: &HashSet<&ObjectId>) -> Option<Digest> {
        let state = |it: &Object| json!([it.uid(), it.value["metadata"]["resourceVersion"]]);
        let outside = self.0.iter().filter(|it| !own.contains(&it.target));
        let states = Vec::from_iter(outside.map(|Lookup { target, found }| {
            let found = found.iter().filter(|it| !own.contains(&it.id));
            json!([target.to_string(), Value::from_iter(found.map(state))])
        }));
        (!states.is_empty()).then(|| Digest::of(&states.into()))
    }

    /// Whether the object was asked for, by its name or in a list.
    pub fn cover(&self, id: &ObjectId) -> bool {
        self.0.iter().any(|Lookup { target, .. }| {
            let is_listed = target.name.is_empty()
                && (&target.group, &target.kind) == (&id.group, &id.kind)
                && (target.namespace.is_none() || target.namespace == id.namespace);
            is_listed || target == id
        })
    }

    pub(super) fn found(&self) -> impl Iterator<Item = &Object> {
        self.0.iter().flat_map(|it| &it.found)
    }
}

/// Helm's and bctl's own, which every apply changes.
fn is_record(object: &Object) -> bool {
    let labels = &object.value["metadata"]["labels"];
    labels["owner"] == "helm" || labels["bctl.io/format"].is_string()
}

/// `None` for discovery, and for Helm's search for its records.
fn target_of<'a>(url: &Url, server: &Url, apis: &'a Apis) -> Option<(&'a Resource, ObjectId)> {
    let path = url.path().strip_prefix(server.path().trim_end_matches('/'));
    let path = path.filter(|_| url.query_pairs().all(|(key, _)| key != "labelSelector"))?;
    let path = percent_decode_str(path).decode_utf8_lossy();
    let segments = Vec::from_iter(path.split('/').skip(1));
    let (api_version, rest) = match &segments[..] {
        ["api", version, rest @ ..] => (version.to_string(), rest),
        ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
        _ => return None,
    };
    let (namespace, plural, name) = match rest {
        ["namespaces", namespace, plural, name @ ..] => (Some(*namespace), plural, name),
        [plural, name @ ..] => (None, plural, name),
        [] => return None,
    };
    let resource = apis
        .resources()
        .find(|it| it.api_version == api_version && it.plural == *plural)?;
    let id = ObjectId::new(&resource.group, &resource.kind, namespace, &name.concat());
    Some((resource, id))
}

/// The fields that may hold, or be made of, the data of a Secret that the chart found and does not render itself.
/// `offline` renders the chart with nothing to find.
pub(super) async fn secret_fields(
    real: &Rendered,
    secrets: &Secrets,
    offline: impl Future<Output = Result<Rendered>>,
) -> Fields {
    let found = || real.lookups.iter().flat_map(Lookups::found);
    let texts = Vec::from_iter(found().filter(|it| it.is_secret()).flat_map(|live| {
        let own = real.all().find(|it| it.id == live.id);
        let own = own.map(Object::with_encoded_data);
        let is_rendered =
            move |key: &str| (own.as_ref()).is_some_and(|it| it.value["data"].get(key).is_some());
        data_texts(live)
            .filter(move |(key, _)| !is_rendered(key))
            .map(|(_, text)| text)
    }));
    let mut fields = Fields::default();
    if texts.is_empty() {
        return fields;
    }
    let mut public = HashSet::new();
    for object in found().filter(|it| !it.is_secret()) {
        walk(&object.value, &mut |_, it| public.extend(text_of(it)));
    }
    // A chart may refuse to render without what it looks up.
    let (offline, mut alone) = (offline.await.ok(), Vec::new());
    let twins = pairs(real, offline.as_ref().unwrap_or(real));
    for (object, twin) in twins.filter(|(it, _)| !Crd::is(&it.id)) {
        let Some(twin) = twin.filter(|_| offline.is_some()) else {
            alone.push(object);
            continue;
        };
        let mut places = differing(&object.value, &twin.value);
        places.retain(|place| {
            let value = object.value.pointer(place.as_str());
            value.is_some_and(|it| text_of(it).is_none_or(|text| !public.contains(&text)))
        });
        fields.add(&object.id, places);
    }
    let known = Texts::from_iter(texts.iter().flat_map(|it| secrets.found_in(it)));
    for object in &alone {
        fields.add(
            &object.id,
            places_with(&object.value, &known, secrets).into_keys(),
        );
    }
    fields.extend(suspect_fields(alone, &texts));
    fields
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Api;

    #[test]
    fn an_address_names_an_object_or_a_list() {
        let kinds = [("Namespace", "namespaces"), ("Secret", "secrets")];
        let apis = Apis::default().with(kinds.map(|(kind, plural)| {
            Api::Kind(Resource {
                group: String::new(),
                api_version: "v1".into(),
                kind: kind.into(),
                plural: plural.into(),
                namespaced: kind == "Secret",
            })
        }));
        let server = Url::parse("https://a.test/clusters/one").unwrap();
        for (path, expected) in [
            ("namespaces/a", Some(("Namespace", None, "a"))),
            ("namespaces/a/secrets", Some(("Secret", Some("a"), ""))),
            (
                "namespaces/a/secrets/b%20c",
                Some(("Secret", Some("a"), "b c")),
            ),
            ("secrets", Some(("Secret", None, ""))),
            ("secrets?labelSelector=owner%3Dhelm", None),
            ("?timeout=32s", None),
        ] {
            let url = Url::parse(&format!("{server}/api/v1/{path}")).unwrap();
            assert_eq!(
                target_of(&url, &server, &apis).map(|it| it.1),
                expected.map(|(kind, namespace, name)| ObjectId::new("", kind, namespace, name)),
                "{path}"
            );
        }
    }
}
