//! Version ranges, compared with Helm's own reading of them.

use bctl::chart::version::{Range, Version};
use fastrand::Rng;

use super::*;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn version(rng: &mut Rng, numbers: &[&str]) -> String {
    let length = rng.usize(1..=5).min(3);
    let core = Vec::from_iter((0..length).map(|_| pick(rng, numbers))).join(".");
    let prefix = pick(rng, &["", "", "", "v"]);
    let pre = pick(
        rng,
        &[
            "", "", "", "", "", "", "-0", "-rc.2", "-rc.10", "-rc", "-a-b", "-9",
        ],
    );
    format!(
        "{prefix}{core}{pre}{}",
        pick(rng, &["", "", "", "", "+up2", "+a-1.0"])
    )
}

fn range(rng: &mut Rng) -> String {
    const NUMBERS: [&str; 10] = ["0", "0", "1", "1", "2", "2", "01", "x", "X", "*"];
    const OPERATORS: [&str; 12] = [
        "", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^",
    ];
    let mut text = String::new();
    let mut joint = "";
    for _ in 0..rng.usize(1..=3) {
        text += joint;
        text += &if joint != " " && rng.u8(..8) == 0 {
            format!("{} - {}", version(rng, &NUMBERS), version(rng, &NUMBERS))
        } else {
            [
                pick(rng, &OPERATORS),
                pick(rng, &["", " "]),
                &version(rng, &NUMBERS),
            ]
            .concat()
        };
        joint = pick(rng, &[" ", ",", " , ", " || "]);
    }
    text
}

on_both_helms!(offline: generated_ranges_match_what_helm_matches);
fn generated_ranges_match_what_helm_matches(w: &World) {
    let rng = &mut Rng::with_seed(7);
    let ranges = Vec::from_iter((0..400).map(|_| range(rng)));
    let versions = Vec::from_iter((0..40).map(|_| version(rng, &["0", "1", "2"])));
    w.chart("oracle")
        .values(&json!({"ranges": ranges, "versions": versions}).to_string())
        .template(
            "answers.yaml",
            "
            answers:
            {{- range $range := .Values.ranges }}
              - [{{ range $.Values.versions }}{{ semverCompare $range . }},{{ end }}]
            {{- end }}
            ",
        );
    let answers = &w.helm("template charts/oracle").ok().documents()[0]["answers"];
    for (row, range) in ranges.iter().enumerate() {
        let parsed: Range = range.parse().unwrap();
        for (column, version) in versions.iter().enumerate() {
            let ours = parsed.matches(&version.parse::<Version>().unwrap());
            assert_eq!(answers[row][column], ours, "`{range}` and {version}");
        }
    }
}

#[test]
fn what_helm_refuses_is_refused() {
    let w = &World::offline(HELM_4);
    let oracle = w
        .chart("oracle")
        .template("a.yaml", "a: {{ semverCompare .Values.range \"1.0.0\" }}");
    for range in [
        "1.2.3.4", "1,", "1 ||", ">", ">1<2", "== 1", "1.0.0-01", "1.0.0-", "1.0.0+", "V1", "1.xx",
        "1 -2", ">1 - 2", "1 2 - 3",
    ] {
        oracle.clone().values(&json!({"range": range}).to_string());
        w.helm("template charts/oracle").fails().says("constraint");
        assert!(range.parse::<Range>().is_err(), "{range}");
    }
}

#[test]
fn a_repository_yields_the_version_that_helm_takes() {
    let w = &World::offline(HELM_4);
    let repo = w.repository();
    publish(
        w,
        &repo,
        &[
            "1.10.2",
            "0.9.0",
            "v1.9.0",
            "1.10",
            "2.0.0-rc.1",
            "1.2.3+b",
            "1.2.4",
        ],
    );
    let ranges = [
        "*",
        "1.10",
        "1.10.x",
        "<1.10",
        "1.2.3",
        "1.9.0",
        ">=1.0.0-0",
        "^0.9 || 1.2 - 1.3",
    ];
    let addons = ranges.iter().enumerate().map(|(number, range)| {
        json!({"name": format!("a{number}"), "chart": {"name": "web", "repo": "<repo>", "version": range}})
    });
    w.addons(&Value::from_iter(addons).to_string());
    let helms = ranges.map(|range| {
        let shown = w
            .helm("show values web --repo <repo> --version")
            .arg(range)
            .ok();
        shown.documents()[0]["config"]["greeting"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    assert_eq!(greetings(w), helms);
}
