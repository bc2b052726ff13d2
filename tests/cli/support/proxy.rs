//! A loopback proxy in front of the API server, which logs requests and makes them go wrong.

use std::ops::Deref;
use std::sync::{Arc, RwLock};
use std::time::Duration;
use std::{io, iter, thread};

use serde_json::json;

use super::control_plane::block_on;
use super::{ControlPlane, Reply, Request, Server, World};

/// Headers about one connection, and the client's credentials, which the proxy replaces.
const NOT_FORWARDED: [&str; 5] = [
    "authorization",
    "connection",
    "content-length",
    "host",
    "transfer-encoding",
];

pub fn is_helms(request: &Request) -> bool {
    request
        .headers
        .get("user-agent")
        .is_some_and(|agent| agent.starts_with("Helm"))
}

/// What becomes of one request.
#[derive(Debug, Clone, Copy)]
pub enum Handling {
    Pass,
    Delay(Duration),
    /// The connection breaks before the server sees the request.
    Drop,
    /// The server acts on the request, and then the connection breaks.
    DropReply,
    /// The proxy answers with this status itself.
    Refuse(u16),
    /// The same with no Kubernetes `Status`, as a load balancer answers.
    Overload(u16),
}

type Rule = Arc<dyn Fn(&Request) -> Handling + Send + Sync>;

impl World {
    /// Sends this world's commands through a proxy, as the administrator. The harness's own
    /// requests go on as before.
    pub fn proxy(&self) -> Proxy {
        let rule = Arc::new(RwLock::<Rule>::new(Arc::new(|_| Handling::Pass)));
        let (current, plane) = (rule.clone(), self.plane().clone());
        let in_flight = Arc::new(());
        let busy = Arc::downgrade(&in_flight);
        let server = Server::start(move |request, reply| {
            // A watch outlasts its client.
            let _busy = (request.method != "GET").then(|| in_flight.clone());
            let rule = current.read().unwrap().clone();
            carry_out(rule(&request), &plane, request, reply)
        });
        let mut config = self.plane().kubeconfig();
        config["clusters"][0]["cluster"] = json!({"server": server.url()});
        self.use_kubeconfig(&config);
        Proxy { server, rule, busy }
    }
}

/// Also a [`Server`], for `take_requests`.
pub struct Proxy {
    server: Server,
    rule: Arc<RwLock<Rule>>,
    busy: std::sync::Weak<()>,
}

impl Proxy {
    /// Returns once no write is on its way.
    pub fn wait_until_idle(&self) {
        super::eventually("the proxy is idle", || self.busy.strong_count() <= 1);
    }

    /// Answers the first `times` requests that `is_it` picks with a 503.
    pub fn fail_at_first(
        &self,
        times: usize,
        is_it: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) {
        let seen = std::sync::atomic::AtomicUsize::new(0);
        self.set_rule(move |request| {
            match is_it(request) && seen.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < times {
                true => Handling::Refuse(503),
                false => Handling::Pass,
            }
        });
    }

    /// Decides the handling of each later request. The rule may block, to hold a request back.
    pub fn set_rule(&self, rule: impl Fn(&Request) -> Handling + Send + Sync + 'static) {
        *self.rule.write().unwrap() = Arc::new(rule);
    }
}

impl Deref for Proxy {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

fn carry_out(
    handling: Handling,
    plane: &ControlPlane,
    request: Request,
    reply: Reply,
) -> io::Result<()> {
    match handling {
        Handling::Pass => relay(forward(plane, request)?, reply),
        Handling::Delay(delay) => {
            thread::sleep(delay);
            carry_out(Handling::Pass, plane, request, reply)
        }
        Handling::Drop => Ok(()),
        Handling::DropReply => forward(plane, request).map(drop),
        Handling::Overload(code) => reply.send(code, &[("content-type", "text/plain")], b"busy"),
        Handling::Refuse(code) => {
            let status = json!({
                "apiVersion": "v1",
                "kind": "Status",
                "status": "Failure",
                "code": code,
                "message": "refused by the test's proxy",
            });
            let headers = [("content-type", "application/json")];
            reply.send(code, &headers, status.to_string().as_bytes())
        }
    }
}

fn forward(plane: &ControlPlane, request: Request) -> io::Result<reqwest::Response> {
    let mut upstream = plane.prepare(request.method.parse().unwrap(), &request.path);
    for (name, value) in request.headers {
        if !NOT_FORWARDED.contains(&name.as_str()) {
            upstream = upstream.header(name, value);
        }
    }
    block_on(upstream.body(request.body).send()).map_err(io::Error::other)
}

fn relay(mut response: reqwest::Response, reply: Reply) -> io::Result<()> {
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let headers: Vec<_> = headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()))
        .filter(|(name, _)| !NOT_FORWARDED.contains(name))
        .collect();
    let chunks = iter::from_fn(|| block_on(response.chunk()).transpose());
    let chunks = chunks.map(|chunk| chunk.map(Vec::from).map_err(io::Error::other));
    reply.stream(status, &headers, chunks)
}
