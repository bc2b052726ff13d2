//! The command lines of the three real programs. All paths are relative to the state folder.

use super::Tool;
use super::credentials::{
    CERTIFICATE, CONTROLLERS_KUBECONFIG, SERVER_KEY, SIGNING_KEY, TOKENS, VERIFYING_KEY,
};

// etcd has no password here, so it gets no port, only sockets in the private folder. It wants
// `host:port` even for those, and takes the whole as the file's name.
const ETCD_SOCKET: &str = "unix://etcd.sock:0";
const PEER_SOCKET: &str = "unix://peer.sock:0";

/// What charts and their waits depend on. No endpoints are made, so nothing dials a pod.
const CONTROLLERS: [&str; 17] = [
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "garbagecollector",
    "job",
    "namespace",
    "persistentvolume-binder",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "replicationcontroller",
    "serviceaccount",
    "serviceaccount-token",
    "statefulset",
    "ttl-after-finished",
];

const DISABLED_ADMISSION: [&str; 4] = [
    // Nothing serves a chart's webhooks.
    "MutatingAdmissionWebhook",
    "ValidatingAdmissionWebhook",
    // No container needs a token, and a hook's pod would race the namespace's default account.
    "ServiceAccount",
    // No controller would lift the taint from the stand-in node.
    "TaintNodesByCondition",
];

/// A part of the control plane.
#[derive(Debug, Clone, Copy)]
pub enum Program {
    Etcd,
    ApiServer,
    Controllers,
}

impl Program {
    pub const ALL: [Self; 3] = [Self::Etcd, Self::ApiServer, Self::Controllers];

    pub fn tool(self) -> Tool {
        match self {
            Self::Etcd => Tool::ETCD,
            Self::ApiServer => Tool::API_SERVER,
            Self::Controllers => Tool::CONTROLLERS,
        }
    }

    /// The arguments, for an API server on `port`.
    pub fn args(self, port: u16) -> Vec<String> {
        let flags = |pairs: &[(&str, &str)]| {
            let flag = |(name, value): &(&str, &str)| format!("--{name}={value}");
            pairs.iter().map(flag).collect()
        };
        match self {
            Self::Etcd => flags(&[
                ("data-dir", "etcd"),
                ("listen-client-urls", ETCD_SOCKET),
                ("advertise-client-urls", ETCD_SOCKET),
                ("listen-peer-urls", PEER_SOCKET),
                ("initial-advertise-peer-urls", PEER_SOCKET),
                ("initial-cluster", &format!("default={PEER_SOCKET}")),
                ("unsafe-no-fsync", "true"),
                ("heartbeat-interval", "50"),
                ("election-timeout", "250"),
            ]),
            Self::ApiServer => flags(&[
                ("etcd-servers", ETCD_SOCKET),
                ("bind-address", "127.0.0.1"),
                ("advertise-address", "127.0.0.1"),
                ("secure-port", &port.to_string()),
                ("tls-cert-file", CERTIFICATE),
                ("tls-private-key-file", SERVER_KEY),
                ("kubelet-client-certificate", CERTIFICATE),
                ("kubelet-client-key", SERVER_KEY),
                ("token-auth-file", TOKENS),
                ("anonymous-auth", "false"),
                ("authorization-mode", "RBAC"),
                ("service-account-key-file", VERIFYING_KEY),
                ("service-account-signing-key-file", SIGNING_KEY),
                ("service-account-issuer", "https://kubernetes.default.svc"),
                ("service-cluster-ip-range", "10.96.0.0/16"),
                ("endpoint-reconciler-type", "none"),
                // Otherwise it would dial the cluster IP of an APIService's Service.
                ("enable-aggregator-routing", "true"),
                ("disable-admission-plugins", &DISABLED_ADMISSION.join(",")),
                ("allow-privileged", "true"),
                ("profiling", "false"),
            ]),
            Self::Controllers => flags(&[
                ("kubeconfig", CONTROLLERS_KUBECONFIG),
                ("controllers", &CONTROLLERS.join(",")),
                ("secure-port", "0"),
                ("leader-elect", "false"),
                ("kube-api-qps", "1000"),
                ("kube-api-burst", "2000"),
                ("service-account-private-key-file", SIGNING_KEY),
                ("root-ca-file", CERTIFICATE),
                ("pvclaimbinder-sync-period", "2s"),
                // The default is a system folder, which it would create.
                ("flex-volume-plugin-dir", "volume-plugins"),
            ]),
        }
    }
}
