//! `suspend`, `resume`, `rollback` and `disown`.

use super::*;

on_both_helms!(a_rollback_holds_until_the_addon_is_resumed);
fn a_rollback_holds_until_the_addon_is_resumed(w: &World) {
    w.config_chart("web");
    web(w, "", "");
    w.bctl("apply").ok();
    w.bctl("rollback web")
        .fails()
        .says("no earlier good revision");
    w.bctl("rollback web --revision 9")
        .fails()
        .says("no revision 9");
    web(w, "config: {greeting: ahoy}", "");
    w.bctl("apply").ok();

    w.bctl("rollback web").ok().says("revision 1");
    w.bctl("plan --detailed-exitcode").ok().says("suspended");
    w.bctl("apply").ok().says("suspended");
    assert_eq!(greeting(w, "web"), "hello");

    w.bctl("resume web").ok();
    w.bctl("apply").ok();
    assert_eq!(greeting(w, "web"), "ahoy");
}

#[test]
fn a_suspended_addon_is_not_repaired_moved_or_removed() {
    let w = World::new(HELM_4);
    w.config_chart("web");
    web(&w, "", "");
    w.bctl("apply").ok();
    w.bctl("suspend wbe").fails().says("`web`");
    w.bctl("suspend web").ok();
    w.patch(
        "ConfigMap/<ns>/web",
        json!({"data": {"greeting": "hotfix"}}),
    );

    w.bctl("apply").ok();
    w.edit("blueprint.yaml", "<ns>", "<ns>-new");
    w.bctl("apply").ok();
    w.addons("[]");
    w.bctl("apply").ok().says("suspended");
    assert_eq!(greeting(&w, "web"), "hotfix");

    w.bctl("resume web").ok();
    w.bctl("apply").ok();
    assert!(!w.has("ConfigMap/<ns>/web"));
}

on_both_helms!(a_disowned_release_stays_whatever_is_done_to_it);
fn a_disowned_release_stays_whatever_is_done_to_it(w: &World) {
    w.config_chart("web");
    web(w, "", "");
    w.bctl("apply").ok();
    w.bctl("apply --set web.config.greeting=ahoy").ok();
    w.bctl("disown web").ok();
    w.helm("rollback web 1 -n <ns>").ok();

    w.bctl("apply").fails().says("--adopt");
    w.bctl("destroy --yes").ok();
    assert_eq!(greeting(w, "web"), "hello");
}
