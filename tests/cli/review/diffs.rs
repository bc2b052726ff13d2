//! Diffs follow the summary, the most important first.

use super::*;

fn long_map(name: &str, word: &str) -> Value {
    let data = Value::from_iter((0..150).map(|it| (format!("key{it}"), format!("{word} {it}"))));
    object("v1", "ConfigMap", name, json!({"data": data}))
}

#[test]
fn they_are_cut_from_the_least_important() {
    let w = &World::offline(HELM_4);
    let write = |word: &str, verbs: &[&str]| {
        let mut objects = Vec::from_iter((0..20).map(|it| long_map(&format!("a{it}"), word)));
        objects.push(with_container(
            &workload("Deployment", "site"),
            json!({"args": [format!("--{word}")]}),
        ));
        objects.push(role(
            json!([{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}]),
        ));
        web(w, &Vec::from_iter(&objects), "");
    };
    write("old", &["get"]);
    w.commit();
    write("new", &["get", "delete"]);

    for format in ["text", "markdown"] {
        let output = w.bctl(&format!("review -o {format}")).ok();
        output.never_says("ConfigMap/a9 changes");
        let places = [
            "Role/reader changes",
            "Deployment/site changes",
            "ConfigMap/a0 changes",
        ];
        assert!(
            places.map(|it| output.says(it).stdout.find(it)).is_sorted(),
            "{output}"
        );
    }
    w.bctl("review").ok().says("-v");
    w.bctl("review -v").ok().says("ConfigMap/a9 changes");
}

#[test]
fn a_crd_is_one_line_unless_it_drops_something() {
    let w = &World::offline(HELM_4);
    let write = |fields: &[&str]| {
        w.chart("web")
            .file("crds/widgets.yaml", &widget_crd(fields).to_string());
    };
    web(w, &[], "");
    write(&["size", "colour"]);
    w.commit();

    write(&["size", "colour", "shape"]);
    w.bctl("review")
        .ok()
        .says("widgets.<id>.test changes")
        .never_says("type: string");
    w.bctl("review -v").ok().says("type: string");
    write(&["size"]);
    w.bctl("review --summary")
        .ok()
        .says("drops")
        .says("spec.colour");
}

#[test]
fn what_a_new_addon_creates_is_counted() {
    let w = &World::new(HELM_4);
    web(
        w,
        &[
            &long_map("a", "word"),
            &long_map("b", "word"),
            &workload("Deployment", "site"),
        ],
        "",
    );
    let plan = w.bctl("plan").ok();
    plan.says("creates 2 ConfigMaps, 1 Deployment")
        .says("app:1")
        .never_says("key1");
    assert!(plan.stdout.lines().count() < 12, "{plan}");
    w.bctl("plan -v").ok().says("key149: word 149");
}

#[test]
fn a_long_line_and_a_long_list_show_what_changed() {
    let w = &World::offline(HELM_4);
    let write = |word: &str| {
        let line = format!("{0} {word} {0}", ["filler"; 2000].join(" "));
        let args = Vec::from_iter(
            (0..100).map(|it| format!("--flag{it}={}", if it == 50 { word } else { "same" })),
        );
        web(
            w,
            &[
                &config_map(&line),
                &with_container(&workload("Deployment", "site"), json!({"args": args})),
            ],
            "",
        );
    };
    write("before");
    w.commit();
    write("after");
    let review = w.bctl("review").ok();
    review
        .says("filler before filler")
        .says("filler after filler")
        .says("--flag50=after")
        .never_says("--flag20");
    assert!(
        review.stdout.lines().all(|it| it.chars().count() < 250),
        "{review}"
    );
}
