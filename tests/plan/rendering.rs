//! When Helm is given exactly the planned objects.

use crate::world::*;

fn is_final(w: &World) -> bool {
    w.plan()
        .addons
        .last()
        .unwrap()
        .new_release()
        .unwrap()
        .is_final
}

fn reading(words: &str) -> World {
    let mut w = World::new();
    w.create(object("Namespace", DEFAULT));
    w.chart_with("a", words, &[], &[config_map("c")])
        .addons(&["a"]);
    w
}

#[test]
fn a_rendering_is_final_unless_the_chart_reads_what_the_plan_cannot_know() {
    for words in ["", "randAlphaNum", "lookup .x", "Capabilities.KubeVersion"] {
        assert!(is_final(&reading(words)), "{words}");
    }
    assert!(!is_final(&reading("Release.Revision")));
    assert!(is_final(
        reading("The keys are used to lookup values").addons(&["a, namespace: new"])
    ));
    // Only an upgrade is rendered on the server for the API list.
    let mut w = reading("Capabilities.APIVersions");
    assert!(!is_final(&w));
    assert!(is_final(w.apply().addons(&["a, force: true"])));
}

#[test]
fn nor_is_it_if_what_the_chart_looks_up_may_change_first() {
    let mut w = reading("lookup .x");
    assert!(is_final(w.addons(&["db", "a"])));
    assert!(!is_final(w.addons(&["db", "a, dependsOn: [db]"])));
    assert!(is_final(
        w.addons(&["db"])
            .apply()
            .addons(&["db", "a, dependsOn: [db]"])
    ));
    assert!(!is_final(w.addons(&["db", "a, namespace: new"])));
    assert!(!is_final(
        w.chart_with("a", "lookup .x", &[widget_crd(&[])], &[])
            .addons(&["db", "a"])
    ));
}

#[test]
fn nor_if_a_hook_that_no_post_renderer_sees_is_random() {
    let hook = |text| {
        with(
            config_map("hook"),
            json!({"metadata": {"annotations": {HOOK: "pre-install"}}, "data": {"a": text}}),
        )
    };
    for (helm, text, expected) in [
        ("v4.2.0", "RANDOM", true),
        ("v3.19.0", "fixed", true),
        ("v3.19.0", "RANDOM", false),
    ] {
        let mut w = World::new();
        w.helm = helm;
        assert_eq!(
            is_final(
                w.chart_with("a", "genCA", &[], &[hook(text)])
                    .addons(&["a"])
            ),
            expected,
            "{helm} {text}"
        );
    }
}
