//! Reads many live objects in few requests.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::request::ListStart;
use super::{ApiError, Cluster, Request};
use crate::object::{Crd, Detail, Live, Object, ObjectId, Read, Resource};

/// Up to this many objects of a kind are fetched singly, and as many namespaces are listed singly.
const FEW: usize = 3;
/// A list is read no further than this many times the objects that are wanted. The rest are then fetched singly.
const OVERREAD: usize = 4;
const MANAGED_BY_HELM: &str = "app.kubernetes.io/managed-by=Helm";

/// Live objects at one moment. They stay as text, a tenth of their parsed size, until asked for.
#[derive(Debug, Default)]
pub struct Snapshot(HashMap<ObjectId, Answer>);

type Answer = Result<Box<RawValue>, String>;

impl Snapshot {
    pub fn get(&self, id: &ObjectId) -> Live {
        match self.0.get(id) {
            None => Live::Absent,
            Some(Err(why)) => Live::Unreadable(why.clone()),
            Some(Ok(text)) => serde_json::from_str(text.get())
                .map_or_else(|why| Live::Unreadable(why.to_string()), Live::Present),
        }
    }
}

#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    name: String,
    namespace: Option<String>,
}

impl Cluster {
    /// Reads the live twins of `objects`, one list a kind where there are many.
    pub async fn read<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
        detail: Detail,
    ) -> Result<Snapshot> {
        let apis = self.apis().await?;
        let mut snapshot = Snapshot::default();
        let mut by_kind = BTreeMap::<&Resource, BTreeSet<&ObjectId>>::new();
        for object in objects {
            let Object { id, .. } = object;
            if let Some(why) = apis.why_unreachable(id) {
                snapshot.0.insert(id.clone(), Err(why));
            } else if let Some(resource) = apis
                .exact(object.api_version(), &id.kind)
                .or_else(|| apis.preferred(&id.group, &id.kind))
            {
                by_kind.entry(resource).or_default().insert(id);
            }
        }
        let read_kind = |(resource, ids)| self.read_kind(resource, ids, detail);
        let answers = try_join_all(by_kind.into_iter().map(read_kind)).await?;
        snapshot.0.extend(answers.into_iter().flatten());
        Ok(snapshot)
    }

    /// The live twins of those `objects` that exist. Fails unless all can be read.
    pub async fn existing<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object> + Clone,
        detail: Detail,
    ) -> Result<Vec<Object>> {
        let snapshot = self.read(objects.clone(), detail).await?;
        let twin = |Object { id, .. }: &Object| {
            let value = snapshot.get(id).known(id).transpose()?;
            Some(value.map(|value| Object::with_id(id.clone(), value)))
        };
        objects.into_iter().filter_map(twin).collect()
    }

    /// The metadata of those objects that exist. Fails unless all can be read.
    pub async fn metadata_of<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<Vec<Object>> {
        let objects = Vec::from_iter(ids.into_iter().cloned().map(Object::named));
        self.existing(&objects, Detail::Metadata).await
    }

    /// Every object of a kind: in one namespace, or in all.
    pub async fn objects_of(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        detail: Detail,
    ) -> Result<Vec<Object>> {
        let request = Request::get(resource.collection(namespace)).dispensable();
        let failure = || format!("cannot list {}", resource.plural);
        let listed: Vec<Value> = self.list(request, detail).await.with_context(failure)?;
        let object = |value: Value| {
            let text = |key| value["metadata"][key].as_str();
            let (namespace, name) = (text("namespace"), text("name")?);
            let id = ObjectId::new(&resource.group, &resource.kind, namespace, name);
            Some(Object::with_id(id, value))
        };
        Ok(listed.into_iter().filter_map(object).collect())
    }

    /// The metadata of every CRD, without the megabytes of schema. An account may be forbidden to list them.
    pub async fn crd_metadata(&self) -> Result<Read<Vec<Value>>> {
        match self.list_crds().await {
            Err(error) if error.is_forbidden() => Ok(Read::Unreadable(error.to_string())),
            listed => Ok(Read::Present(listed?)),
        }
    }

    /// Metadata from the server's cache, which may lag by a moment. Reading it from etcd decodes
    /// every schema, and takes 20 times as long.
    async fn list_crds<T: serde::de::DeserializeOwned>(&self) -> Result<Vec<T>, ApiError> {
        let request = Request::get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
        self.list_cached(request, Detail::Metadata).await
    }

    async fn read_kind(
        &self,
        resource: &Resource,
        ids: BTreeSet<&ObjectId>,
        detail: Detail,
    ) -> Result<Vec<(ObjectId, Answer)>> {
        let is_crd = ids.first().is_some_and(|id| Crd::is(id));
        let listing = match detail {
            // It may lack the very newest.
            Detail::Metadata if is_crd && ids.len() > 1 => {
                self.list_crds().await.ok().map(|items| ListStart {
                    items,
                    is_whole: false,
                })
            }
            _ if !is_crd && ids.len() > FEW => self.list_around(resource, &ids, detail).await,
            _ => None,
        };
        // A list of whole objects covers only those with Helm's label, which someone may have removed.
        let (mut listed, is_complete) = listing
            .and_then(|it| {
                Some((
                    by_name(it.items)?,
                    it.is_whole && detail == Detail::Metadata,
                ))
            })
            .unwrap_or_default();
        let (mut found, mut fetches) = (Vec::new(), Vec::new());
        for id in ids {
            let namespace = id.namespace.clone().filter(|_| resource.namespaced);
            match listed.remove(&(namespace, id.name.clone())) {
                Some(object) => found.push((id.clone(), Ok(object))),
                None if is_complete => {}
                None => fetches.push(self.fetch(resource, id, detail)),
            }
        }
        found.extend(try_join_all(fetches).await?.into_iter().flatten());
        Ok(found)
    }

    async fn fetch(
        &self,
        resource: &Resource,
        id: &ObjectId,
        detail: Detail,
    ) -> Result<Option<(ObjectId, Answer)>> {
        let request = Request::get(resource.path(id.namespace.as_deref(), &id.name))
            .detail(detail)
            .dispensable();
        let answer = match self.find(request).await {
            Ok(object) => object.map(Ok),
            Err(refusal @ ApiError::Refused { .. }) => Some(Err(refusal.to_string())),
            Err(error) => return Err(error.into()),
        };
        Ok(answer.map(|answer| (id.clone(), answer)))
    }

    /// `None` if the account may not list, or the list fails.
    async fn list_around(
        &self,
        resource: &Resource,
        ids: &BTreeSet<&ObjectId>,
        detail: Detail,
    ) -> Option<ListStart<Box<RawValue>>> {
        let list = |namespace, wanted: usize| {
            let request = Request::get(resource.collection(namespace)).dispensable();
            let request = if detail == Detail::Whole {
                request.query("labelSelector", MANAGED_BY_HELM)
            } else {
                request
            };
            self.list_up_to(OVERREAD * wanted, request, detail)
        };
        let mut namespaces = BTreeMap::<_, usize>::new();
        for id in ids {
            *namespaces.entry(id.namespace.as_deref()).or_default() += 1;
        }
        let everywhere = if namespaces.len() > FEW && !self.is_scoped() {
            list(None, ids.len()).await.ok()
        } else {
            None
        };
        if everywhere.is_some() {
            return everywhere;
        }
        let lists = namespaces
            .into_iter()
            .map(|(namespace, wanted)| list(namespace, wanted));
        let lists = try_join_all(lists).await.ok()?;
        Some(ListStart {
            is_whole: lists.iter().all(|it| it.is_whole),
            items: lists.into_iter().flat_map(|it| it.items).collect(),
        })
    }
}

/// Objects by namespace and name.
type Listed = HashMap<(Option<String>, String), Box<RawValue>>;

fn by_name(objects: Vec<Box<RawValue>>) -> Option<Listed> {
    let named = |object: Box<RawValue>| {
        let Named { metadata } = serde_json::from_str(object.get()).ok()?;
        Some(((metadata.namespace, metadata.name), object))
    };
    objects.into_iter().map(named).collect()
}
