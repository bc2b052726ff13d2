//! A Git repository on loopback, which Git's own `http-backend` serves.

use std::io::Write;
use std::ops::Deref;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Server, World};

impl World {
    /// Serves the repository in `origin`'s working folder, and makes `<git>` stand for its URL in both worlds.
    /// `login` is the `USER:PASSWORD` that it asks for.
    pub fn git_server(&self, origin: &Self, login: Option<&str>) -> GitServer {
        let (root, env) = (origin.root.clone(), origin.env());
        let login = login.map(|it| format!("Basic {}", BASE64_STANDARD.encode(it)));
        let server = Server::start(move |request, reply| {
            if request.headers.get("authorization") != login.as_ref() {
                return reply.send(401, &[("www-authenticate", "Basic realm=test")], b"");
            }
            let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
            let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
            let mut backend = Command::new("git")
                .arg("http-backend")
                .env_clear()
                .envs(&env)
                .env("GIT_PROJECT_ROOT", &root)
                .envs([
                    ("GIT_HTTP_EXPORT_ALL", "1"),
                    ("REQUEST_METHOD", &request.method),
                    ("PATH_INFO", path),
                    ("QUERY_STRING", query),
                    ("CONTENT_TYPE", header("content-type")),
                    ("HTTP_CONTENT_ENCODING", header("content-encoding")),
                    ("GIT_PROTOCOL", header("git-protocol")),
                ])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?;
            backend.stdin.take().unwrap().write_all(&request.body)?;
            let answer = backend.wait_with_output()?.stdout;
            let end = memchr::memmem::find(&answer, b"\r\n\r\n").unwrap();
            let head = String::from_utf8_lossy(&answer[..end]);
            let headers = Vec::from_iter(head.lines().filter_map(|it| it.split_once(": ")));
            let status = headers.iter().find(|(name, _)| *name == "Status");
            let status = status.map_or(200, |(_, it)| it[..3].parse().unwrap());
            reply.send(status, &headers, &answer[end + 4..])
        });
        for world in [self, origin] {
            world.define("git", format!("{}/work", server.url()));
        }
        GitServer(server)
    }

    /// Commits all that is in the working folder under an annotated tag, which may move. Returns the commit's id.
    pub fn tag(&self, name: &str) -> String {
        let commit = self.commit();
        let tag = "git -c user.name=test -c user.email=test@example.test tag -f -m release";
        self.sh(&format!("{tag} {name}")).ok();
        commit
    }
}

/// Also a [`Server`], for `take_requests`.
pub struct GitServer(Server);

impl Deref for GitServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}
