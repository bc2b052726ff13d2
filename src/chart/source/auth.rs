//! The logins and TLS settings that `helm repo add` saved, and which server may be shown which.

use std::path::PathBuf;

use url::Url;

use super::mirrors::below;
use super::repositories::AddedRepositories;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ServerAuth {
    pub login: Option<(String, String)>,
    pub tls: Tls,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    pub authority: Option<PathBuf>,
    pub identity: Option<(PathBuf, PathBuf)>,
    pub insecure: bool,
}

impl AddedRepositories {
    /// The settings for `url`, to which an index or a redirect at `repo` may have led.
    ///
    /// A login or a client certificate never leaves its own scheme, host and port.
    pub fn auth(&self, url: &Url, repo: &Url) -> ServerAuth {
        let of_repo = self.saved(repo).unwrap_or_default();
        let mut auth = self.saved(url).unwrap_or_else(|| {
            if url.origin() == repo.origin() {
                return of_repo;
            }
            let tls = Tls {
                authority: of_repo.tls.authority,
                ..Tls::default()
            };
            ServerAuth { login: None, tls }
        });
        let holds_login = |one: &&Url| one.origin() == url.origin() && !one.username().is_empty();
        if let Some(written) = [url, repo].into_iter().find(holds_login) {
            let password = written.password().unwrap_or_default();
            auth.login = Some((decode(written.username()), decode(password)));
        }
        auth
    }

    /// The settings of the repository with the longest address that `url` lies under.
    fn saved(&self, url: &Url) -> Option<ServerAuth> {
        let (_, found) = (self.repositories.iter())
            .filter_map(|repository| {
                let base = Url::parse(&repository.url).ok()?;
                let rest = below(base.path(), url.path())?;
                (base.origin() == url.origin()).then_some((rest.len(), repository))
            })
            .min_by_key(|(rest, _)| *rest)?;
        let file = |path: &str| (!path.is_empty()).then(|| PathBuf::from(path));
        Some(ServerAuth {
            login: (!found.password.is_empty() || !found.username.is_empty())
                .then(|| (found.username.clone(), found.password.clone())),
            tls: Tls {
                authority: file(&found.ca_file),
                identity: file(&found.cert_file).zip(file(&found.key_file)),
                insecure: found.insecure,
            },
        })
    }
}

fn decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::error::Source;
    use crate::yaml;

    fn auth(url: &str, repo: &str) -> ServerAuth {
        let text = "repositories:
- {name: a, url: 'https://a.example/team/', username: team, password: '1', caFile: ca.pem,
   certFile: c.pem, keyFile: k.pem, insecure_skip_tls_verify: true, pass_credentials_all: true}
- {name: b, url: 'https://a.example/team/inner', username: inner, password: '2'}
";
        let source = Source::new("repositories.yaml", text);
        let saved: AddedRepositories = yaml::load_first(&source).unwrap().unwrap();
        saved.auth(&url.parse().unwrap(), &repo.parse().unwrap())
    }

    #[test]
    fn a_login_stays_with_its_own_server() {
        let repo = "https://a.example/team";
        for (url, user) in [
            ("https://a.example/team/x.tgz", Some("team")),
            ("https://a.example:443/files/x.tgz", Some("team")),
            ("https://a.example/team/inner/x.tgz", Some("inner")),
            ("http://a.example/team/x.tgz", None),
            ("https://a.example:8443/team/x.tgz", None),
            ("https://b.example/team/x.tgz", None),
        ] {
            let login = auth(url, repo).login;
            assert_eq!(login.as_ref().map(|(user, _)| user.as_str()), user, "{url}");
        }
        let neighbour = "https://a.example/teammate";
        assert_eq!(auth(neighbour, neighbour), ServerAuth::default());
    }

    #[test]
    fn another_server_inherits_only_the_authority() {
        let expected = Tls {
            authority: Some("ca.pem".into()),
            ..Tls::default()
        };
        assert_eq!(
            auth("https://b.example/x", "https://a.example/team").tls,
            expected
        );
    }

    #[test]
    fn a_login_in_the_address_is_treated_alike() {
        let repo = "https://me:p%40ss@c.example";
        let login = Some(("me".to_owned(), "p@ss".to_owned()));
        assert_eq!(auth("https://c.example/x.tgz", repo).login, login);
        assert_eq!(auth("https://d.example/x.tgz", repo).login, None);
    }
}
