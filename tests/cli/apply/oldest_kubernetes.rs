//! An addon's whole life on the oldest Kubernetes that the README names.

use crate::support::*;

#[test]
fn addons_are_checked_installed_repaired_rolled_back_and_removed() {
    let plane = ControlPlane::of_version(OLDEST_KUBERNETES);
    for helm in [HELM_3, HELM_4] {
        let w = &World::on(plane.clone(), helm);
        w.kubectl("version")
            .ok()
            .says(&format!("Server Version: v{OLDEST_KUBERNETES}"));
        w.app_chart("web")
            .hook("post-install,pre-upgrade")
            .file("crds/widget.json", &widget_crd(&["size"]).to_string())
            .template(
                "widget.yaml",
                &widget("big", json!({"size": "9"})).to_string(),
            );
        w.addons("- {name: web, namespace: <ns>, chart: {path: charts/web}}");
        let replicas = || w.object("Deployment/<ns>/web")["spec"]["replicas"].take();

        w.bctl("apply").ok();
        w.bctl("plan --set web.replicas=-1")
            .fails()
            .says("would refuse");
        w.patch("Deployment/<ns>/web", json!({"spec": {"replicas": 3}}));
        w.bctl("apply").ok().says("repair");
        assert_eq!(replicas(), 1);
        w.bctl("apply --set web.replicas=2").ok();
        w.bctl("rollback web").ok();
        assert_eq!(replicas(), 1);
        w.bctl("status").ok();
        w.bctl("destroy --yes").ok();
        assert!(!w.has("Deployment/<ns>/web") && w.has("CRD/widgets.<id>.test"));
    }
}
