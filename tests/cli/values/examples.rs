//! Every folder of `examples` that has a blueprint.

use std::collections::BTreeMap;

use bctl::blueprint::Blueprint;

use super::*;

#[test]
fn every_example_validates_applies_settles_and_goes() {
    let w = World::private(HELM_4);
    w.copy_from_repo("examples");
    let mut seen = BTreeMap::new();
    let files = files_under(&w.path("examples"));
    for file in files
        .keys()
        .filter(|file| file.ends_with("/blueprint.yaml"))
    {
        let file = format!("examples/{file}");
        w.bctl(&format!("validate -f {file}"))
            .ok()
            .never_says("warning");
        let blueprint = Blueprint::load(&w.path(&file), &Default::default()).unwrap();
        for cluster in &blueprint.clusters {
            let bctl = |command| {
                w.bctl(&format!(
                    "{command} -f {file} --cluster {} --context bctl-sandbox",
                    cluster.name
                ))
            };
            bctl("apply").ok();
            bctl("plan --detailed-exitcode").ok();
            let ingress =
                ["Service", "Deployment"].map(|kind| w.get(&format!("{kind}/ingress/ingress")));
            seen.insert(
                format!("{}/{}", blueprint.name, cluster.name),
                json!(ingress),
            );
            bctl("destroy --yes").ok();
            assert_eq!(
                w.list("Secret", "", "owner=helm"),
                [] as [Value; 0],
                "{file}"
            );
        }
    }

    let annotation = |example: &str, name: &str| {
        seen[example][0]["metadata"]["annotations"][format!("lb.example.test/{name}")].clone()
    };
    for (example, name, expected) in [
        ("base/default", "scheme", "internet-facing"),
        ("base/default", "tls", "true"),
        ("shop/default", "scheme", "internal"),
        ("shop/default", "name", "default-shop-example-test"),
        ("shop/default", "idle-timeout", "120"),
        ("shop/default", "health-check", "/"),
        ("fleet/staging", "tls", "false"),
        ("fleet/prod-eu", "algorithm", "least_connections"),
        ("fleet/prod-us", "zone-2", "us-b"),
    ] {
        assert_eq!(annotation(example, name), expected, "{name} of {example}");
    }
    let env = |example: &str| &seen[example][1]["spec"]["template"]["spec"]["containers"][0]["env"];
    let pairs = [("LOG_LEVEL", "debug"), ("WORKERS", "4"), ("TZ", "UTC")];
    assert_eq!(
        env("shop/default"),
        &json!(pairs.map(|(name, value)| json!({"name": name, "value": value})))
    );
    assert_eq!(env("fleet/prod-eu")[1]["value"], "16");
}
