//! Changes real kinds of object at random. A plan that succeeds must apply, and one that fails must be one that plain
//! Helm fails on too, or loses something by.

use bctl::object::{Object, differences, walk};
use json_patch::jsonptr::PointerBuf;

use super::*;

/// In `<ns>` unless they are cluster-wide, and then named after it.
const OBJECTS: &str = include_str!("objects.yaml");

/// What a field of this name may become, besides the general changes.
const OTHER_VALUES: &str = "
    type: [Recreate, RollingUpdate, OnDelete, NodePort, ClusterIP, LoadBalancer, Opaque, example.test/other]
    clusterIP: [None, '']
    storage: [512Mi, 5Gi]
    protocol: [UDP, TCP]
    restartPolicy: [OnFailure, Always]
    podManagementPolicy: [Parallel, OrderedReady]
    reclaimPolicy: [Retain]
    accessModes: [[ReadWriteMany]]
    cpu: [10m, '4']
    sessionAffinity: [None]
    externalTrafficPolicy: [Cluster]
    pathType: [Exact]
";

on_both_helms!(a_plan_succeeds_if_and_only_if_the_change_can_be_made);

fn a_plan_succeeds_if_and_only_if_the_change_can_be_made(first: &World) {
    let seed = setting("BCTL_TEST_SEED", 1) * 2 + u64::from(first.is_helm_4());
    let (objects, mut random) = (
        bctl::yaml::parse_documents(OBJECTS).unwrap(),
        fastrand::Rng::with_seed(seed),
    );
    let mut outcomes = std::collections::BTreeMap::<_, u32>::new();
    for round in 0..setting("BCTL_TEST_ROUNDS", 8) {
        let old = random.choice(&objects).unwrap();
        let mut new = old.clone();
        let changes =
            Vec::from_iter((0..random.usize(1..=2)).map(|_| mutate(&mut new, &mut random)));
        let options = random
            .choice(["", "", "", "serverSide: false", "force: true"])
            .unwrap();
        eprintln!(
            "seed {seed}, round {round}: {} {changes:?} {options}",
            old["kind"]
        );
        *outcomes
            .entry(try_change(&World::new(first.helm), old, &new, options))
            .or_default() += 1;
    }
    eprintln!("outcomes: {outcomes:?}");
}

fn mutate(object: &mut Value, random: &mut fastrand::Rng) -> String {
    let mut places = Vec::new();
    walk(object, &mut |place, _| places.push(place.to_buf()));
    places.retain(|it| {
        !["", "/apiVersion", "/kind", "/metadata", "/metadata/name"].contains(&it.as_str())
    });
    let Some(place): Option<PointerBuf> = random.choice(places) else {
        return String::new();
    };
    let key = place.back().unwrap().decoded().into_owned();
    let others = bctl::yaml::parse_documents(OTHER_VALUES).unwrap()[0][&key].take();
    let field = &object.pointer(place.as_str()).unwrap().clone();
    let new = match (random.u8(..10), field) {
        (0 | 1, _) => {
            place.delete(object);
            return format!("{place} goes");
        }
        (2.., _) if others.is_array() => random.choice(others.as_array().unwrap()).unwrap().clone(),
        (2, Value::Object(_)) => with(field, json!({"slip": "x"})),
        (2, _) => random
            .choice([json!(99999), json!("x y"), json!(-1), json!("")])
            .unwrap(),
        (_, Value::Array(items)) => items.iter().chain(items.first()).cloned().collect(),
        (_, Value::Bool(flag)) => json!(!flag),
        (_, Value::Number(number)) => json!(number.as_i64().unwrap() + 1),
        (_, Value::String(text)) => json!(format!("{text}2")),
        _ if object["spec"]["selector"]["matchLabels"].is_object()
            && object["spec"]["template"].is_object() =>
        {
            *object = selecting(object, json!({"generation": "b"}));
            return "another selector".into();
        }
        _ => json!({}),
    };
    let change = format!("{place} = {new}");
    *object.pointer_mut(place.as_str()).unwrap() = new;
    change
}

fn try_change(w: &World, old: &Value, new: &Value, options: &str) -> &'static str {
    let options = &format!("wait: false, {options}");
    w.apply(&storage_class(true).to_string());
    if old["kind"] == "Widget" {
        w.apply(&widget_crd(&["size", "colour"]).to_string());
    }
    web(w, &[old], options);
    w.bctl("apply").ok();
    let has_claim = ["PersistentVolumeClaim", "StatefulSet"]
        .map(Value::from)
        .contains(&old["kind"]);
    eventually("its claims are bound", || {
        let claims = w.list("PersistentVolumeClaim", "<ns>", "");
        has_claim != claims.is_empty() && claims.iter().all(|it| it["status"]["phase"] == "Bound")
    });
    let claims = uids(w, "PersistentVolumeClaim", "");

    web(w, &[new], options);
    let plan = w.bctl("plan").run();
    if plan.code == Some(0) {
        let recreates = plan.stdout.contains("recreates");
        w.bctl(&format!("plan {}", reader(w))).ok();
        w.bctl("apply --yes").ok();
        assert_settled(w, "");
        let left = uids(w, "PersistentVolumeClaim", "");
        assert!(claims.iter().all(|it| left.contains(it)), "a claim is lost");
        return if recreates { "recreated" } else { "applied" };
    }
    let flags = match (options.contains("force"), w.is_helm_4()) {
        (true, true) => "--force-replace --server-side=false",
        (true, false) => "--force",
        _ => "",
    };
    if w.helm(&format!(
        "upgrade web charts/web -n <ns> --disable-openapi-validation {flags}"
    ))
    .run()
    .code
        != Some(0)
    {
        return "refused, as by Helm";
    }
    let manifest = w
        .helm("get manifest web -n <ns>")
        .ok()
        .documents()
        .remove(0);
    let object = Object::new(manifest, &w.ns, &Default::default())
        .unwrap()
        .with_encoded_data();
    let live = w
        .kubectl(&format!("get -o json {}", object.id.for_kubectl()))
        .ok()
        .json();
    // Helm got past an object that no install could make, so some of it was dropped or left as it was.
    let created = w
        .kubectl("create -n <ns> --dry-run=server --validate=strict -f -")
        .stdin(&object.value.to_string())
        .fails();
    assert!(
        !differences(&object, &live).is_empty() || !created.all().contains("AlreadyExists"),
        "plain Helm loses nothing: {plan}"
    );
    "refused, and Helm drops something"
}
