//! The guides are followed in their order, on two clusters.
//!
//! A `yaml` block is written to the file that its first line names, a `diff` block edits one, and an `sh` block is run.

use base64::prelude::*;

use super::pages::split;
use crate::support::*;

fn follow(w: &World, guide: &str) {
    let page = std::fs::read_to_string(in_repo(&format!("docs/guides/{guide}.md"))).unwrap();
    let page = page
        .replace("https://charts.example.com", "<repo>")
        .replace("soak: 10m", "soak: 1s");
    for block in split(&page).1 {
        let (language, text) = block.split_once('\n').unwrap();
        let file = || text.strip_prefix("# ").unwrap().split_once('\n').unwrap();
        let side = |other: char| {
            let lines = file()
                .1
                .split_inclusive('\n')
                .filter(|it| !it.starts_with(other));
            String::from_iter(lines.map(|it| &it[1..]))
        };
        match language {
            "yaml" => drop(w.write(file().0, file().1)),
            "diff" => w.edit(file().0, &side('+'), &side('-')),
            "sh" => drop(w.sh(&format!("set -e\n{text}")).ok()),
            _ => panic!("{guide} has a block of `{language}`"),
        }
    }
}

const DATABASE: &str = "
    apiVersion: v1
    kind: Secret
    metadata: {name: db}
    data:
      password: {{ .Values.password | default \"unset\" | b64enc }}
      cookie: {{ randAlphaNum 20 | b64enc }}
";

#[test]
fn a_two_cluster_platform_is_set_up_and_run_by_the_guides() {
    let (w, workshop) = (&World::offline(HELM_4), World::bare());
    let clusters = [World::private(HELM_4), World::private(HELM_4)];
    let [staging, prod] = &clusters;
    w.use_clusters(&[("staging", staging), ("prod", prod)]);
    w.provide_bctl();
    w.provide(SOPS);
    w.set_env("SOPS_AGE_RECIPIENTS", AGE_RECIPIENT);
    w.set_env("SOPS_AGE_KEY", AGE_IDENTITY);
    w.sh("git config --global user.name test && git config --global user.email test@example.test")
        .ok();
    let repository = w.repository();
    let publish = |version: &str| {
        let values = format!("image: registry.example.com/ingress:{version}");
        repository.publish(
            &workshop
                .app_chart("ingress")
                .version(version)
                .values(&values),
        );
    };
    repository.publish(&workshop.chart("db").template("secret.yaml", DATABASE));
    let ingress = |cluster: &World| cluster.object("Deployment/ingress/ingress")["spec"].take();
    let image = |cluster: &World| {
        ingress(cluster)["template"]["spec"]["containers"][0]["image"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let versions = || {
        clusters
            .each_ref()
            .map(|it| image(it).rsplit(':').next().unwrap().to_owned())
    };
    let secret = |cluster: &World, key: &str| {
        BASE64_STANDARD
            .decode(
                cluster.object("Secret/data/db")["data"][key]
                    .as_str()
                    .unwrap(),
            )
            .unwrap()
    };

    publish("1.0.0");
    follow(w, "layout");
    assert_eq!(
        clusters.each_ref().map(|it| ingress(it)["replicas"].take()),
        [1, 3]
    );

    publish("1.1.0");
    follow(w, "upgrade");
    assert_eq!(versions(), ["1.1.0"; 2]);

    publish("2.0.0");
    follow(w, "promote");
    assert_eq!(versions(), ["2.0.0"; 2]);

    let cookies = clusters.each_ref().map(|it| secret(it, "cookie"));
    follow(w, "rotate");
    assert_eq!(secret(prod, "password").len(), 32);
    assert_ne!(secret(prod, "password"), secret(staging, "password"));
    assert_eq!(
        [
            secret(staging, "cookie") == cookies[0],
            secret(prod, "cookie") == cookies[1]
        ],
        [true, false]
    );

    follow(w, "incident");
    assert_eq!(versions(), ["2.0.0", "1.1.0"]);

    let history = prod.history("data", "db");
    follow(w, "split");
    assert_eq!(prod.history("data", "db"), history);
    w.bctl("status -f data.yaml --all-clusters").ok();

    follow(w, "air-gap");
    assert_eq!(image(prod), "mirror.example.com/public/ingress:1.1.0");
    w.bctl("plan --all-clusters --detailed-exitcode").ok();
    assert_eq!(files_under(&in_repo("docs/guides")).len(), 7);
}
