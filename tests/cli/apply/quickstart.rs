//! The README's first command.

use crate::support::*;

on_both_helms!(offline: the_quickstart_applies_in_a_sandbox_that_it_starts);
fn the_quickstart_applies_in_a_sandbox_that_it_starts(w: &World) {
    w.provide_control_plane_programs();
    w.copy_from_repo("examples/quickstart");
    // A company's proxy must not come between bctl and its own sandbox.
    let company = Server::start(|_, reply| reply.send(502, &[], b""));
    w.set_env("HTTPS_PROXY", company.url());

    w.bctl("apply -f examples/quickstart/blueprint.yaml --sandbox")
        .ok()
        .says("No container runs");
    w.bctl("plan -f examples/quickstart/blueprint.yaml --sandbox --detailed-exitcode")
        .ok();

    let get = |kind: &str| {
        let kubectl = w.kubectl(&format!("get {kind} web -n web -o json"));
        let kubectl = kubectl.env("KUBECONFIG", w.sandbox_file("kubeconfig"));
        kubectl.ok().json()
    };
    let deployment = get("deployment");
    let pod = &deployment["spec"]["template"]["spec"];
    assert_eq!(deployment["status"]["readyReplicas"], 2);
    assert_eq!(pod["tolerations"][0]["key"], "dedicated");
    assert_eq!(pod["containers"][0]["image"], "nginx:1.29");
    assert_eq!(
        get("greeting")["spec"]["message"],
        "Hello from web.example.test"
    );
    let annotations = &get("service")["metadata"]["annotations"];
    assert_eq!(annotations["prometheus.io/scrape"], "true");
    assert_eq!(
        annotations["external-dns.alpha.kubernetes.io/hostname"],
        "web.example.test"
    );
    assert!(!w.kubeconfig_path().exists());
    w.bctl("sandbox down").ok();
}
