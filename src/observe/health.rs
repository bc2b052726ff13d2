//! What an addon must have to be ready, for `apply` and `status` alike.

use anyhow::{Context, Result, ensure};

use crate::blueprint::{Options, WaitFor};
use crate::cluster::Cluster;
use crate::error::Diagnostic;
use crate::object::{Detail, Health, Live, Object, ObjectId};

/// Those of an addon's objects that take time to become ready, and are not exempt.
pub fn judged<'a>(objects: &'a [Object], options: &Options, namespace: &str) -> Vec<&'a Object> {
    let is_judged =
        |it: &&Object| Health::applies_to(it) && options.judges_health_of(it, namespace);
    objects.iter().filter(is_judged).collect()
}

/// A line for each object that is not yet as an item of the addon's `waitFor` wants it.
pub async fn unmet(
    cluster: &Cluster,
    wanted: &WaitFor,
    objects: &[Object],
    options: &Options,
    namespace: &str,
) -> Vec<String> {
    let look = async {
        let mut awaited = awaited(cluster, wanted, objects, namespace).await?;
        awaited.retain(|it| wanted.name.is_some() || options.judges_health_of(it, namespace));
        let snapshot = cluster.read(&awaited, Detail::Whole).await?;
        let line = |Object { id, .. }: &Object| {
            Some(format!(
                "{id}: {}",
                health(wanted, id, snapshot.get(id)).complaint()?
            ))
        };
        anyhow::Ok(Vec::from_iter(awaited.iter().filter_map(line)))
    };
    look.await.unwrap_or_else(|error| {
        let name = wanted.name.as_deref().unwrap_or("*");
        vec![format!(
            "{}/{name}: {}",
            wanted.kind,
            Diagnostic::from_error(error).cause()
        )]
    })
}

async fn awaited(
    cluster: &Cluster,
    wanted: &WaitFor,
    objects: &[Object],
    home: &str,
) -> Result<Vec<Object>> {
    let mut apis = cluster.apis().await?;
    if apis.named(&wanted.kind).is_none() {
        apis = cluster.refresh_apis().await?;
    }
    let Some(name) = &wanted.name else {
        // Two groups may have a kind of this name, and the addon's own objects tell which is meant.
        let is_meant = |Object { id, .. }: &&Object| {
            apis.preferred(&id.group, &id.kind)
                .is_some_and(|it| it.is_called(&wanted.kind))
                && (wanted.namespace.is_none() || wanted.namespace == id.namespace)
        };
        let own = Vec::from_iter(objects.iter().filter(is_meant).cloned());
        ensure!(
            !own.is_empty(),
            "the addon has no such object; give `waitFor` a `name` to wait for another's"
        );
        return Ok(own);
    };
    let resource = apis
        .named(&wanted.kind)
        .context("the cluster does not serve its kind")?;
    let namespace = resource
        .namespaced
        .then(|| wanted.namespace.as_deref().unwrap_or(home));
    Ok(vec![Object::named(ObjectId::new(
        &resource.group,
        &resource.kind,
        namespace,
        name,
    ))])
}

fn health(wanted: &WaitFor, id: &ObjectId, live: Live) -> Health {
    match (&live, &wanted.condition, &wanted.path) {
        (Live::Absent, ..) => Health::Progressing("it does not exist".into()),
        (Live::Unreadable(why), ..) => Health::Progressing(why.clone()),
        (Live::Present(live), Some(condition), _) => Health::by_condition(live, condition),
        (Live::Present(live), _, Some(path)) => {
            Health::by_field(live, path, wanted.value.as_deref())
        }
        (Live::Present(_), None, None) => Health::of(id, &live),
    }
}
