//! A chart repository on loopback.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Chart, Server, World};

impl World {
    /// Starts an empty repository, and makes `<repo>` stand for its URL.
    pub fn repository(&self) -> Repository {
        let files = Arc::<Mutex<BTreeMap<String, Vec<u8>>>>::default();
        let served = files.clone();
        let server = Server::start(move |request, reply| {
            let file = served.lock().unwrap().get(&request.path[1..]).cloned();
            match file {
                Some(bytes) => reply.send(200, &[], &bytes),
                None => reply.send(404, &[], b"not found"),
            }
        });
        self.define("repo", server.url());
        Repository {
            server,
            files,
            entries: Mutex::default(),
        }
    }
}

/// Also a [`Server`], for `url` and `take_requests`.
pub struct Repository {
    server: Server,
    files: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    entries: Mutex<BTreeMap<String, Vec<Value>>>,
}

impl Repository {
    /// Serves the chart as it is now at `NAME-VERSION.tgz`, and lists it in the index.
    pub fn publish(&self, chart: &Chart) {
        let (mut entry, archive) = (chart.metadata(), chart.package());
        let [name, version] =
            ["name", "version"].map(|key| entry[key].as_str().unwrap().to_owned());
        let file = format!("{name}-{version}.tgz");
        entry["digest"] = hex::encode(Sha256::digest(&archive)).into();
        entry["urls"] = json!([file]);
        self.serve(&file, archive);

        let mut entries = self.entries.lock().unwrap();
        let versions = entries.entry(name).or_default();
        versions.retain(|other| other["version"] != version);
        versions.insert(0, entry);
        let index = json!({"apiVersion": "v1", "entries": *entries});
        self.serve("index.yaml", bctl::yaml::to_string(&index).unwrap());
    }

    /// Serves any file, at a path with no leading slash.
    pub fn serve(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.files.lock().unwrap().insert(path.into(), bytes.into());
    }
}

impl Deref for Repository {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
