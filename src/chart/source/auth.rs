//! The logins and TLS settings that `helm repo add` saved, and which server may be shown which.

use std::path::PathBuf;

use url::Url;

use super::mirrors::below;
use super::repositories::AddedRepositories;

/// How to speak to one server.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Access {
    /// A user name and a password.
    pub login: Option<(String, String)>,
    pub tls: Tls,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    pub authority: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub insecure: bool,
}

impl AddedRepositories {
    /// The settings for `url`, to which an index or a redirect at `home` may have led.
    ///
    /// A login or a client certificate never leaves its own scheme, host and port.
    pub fn access(&self, url: &Url, home: &Url) -> Access {
        let at_home = self.saved(home).unwrap_or_default();
        let mut access = self.saved(url).unwrap_or_else(|| {
            if url.origin() == home.origin() {
                return at_home;
            }
            let tls = Tls {
                authority: at_home.tls.authority,
                ..Tls::default()
            };
            Access { login: None, tls }
        });
        if let Some(written) = [url, home]
            .into_iter()
            .find(|one| one.origin() == url.origin() && !one.username().is_empty())
        {
            let password = written.password().unwrap_or_default();
            access.login = Some((decode(written.username()), decode(password)));
        }
        access
    }

    /// The settings of the repository with the longest address that `url` lies under.
    fn saved(&self, url: &Url) -> Option<Access> {
        let (_, found) = (self.repositories.iter())
            .filter_map(|repository| {
                let base = Url::parse(&repository.url).ok()?;
                let rest = below(base.path(), url.path())?;
                (base.origin() == url.origin()).then_some((rest.len(), repository))
            })
            .min_by_key(|(rest, _)| *rest)?;
        let file = |path: &str| (!path.is_empty()).then(|| PathBuf::from(path));
        Some(Access {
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
    use crate::yaml::{self, Source};

    fn access(url: &str, home: &str) -> Access {
        let text = "repositories:
- {name: a, url: 'https://a.example/team/', username: team, password: '1', caFile: ca.pem,
   certFile: c.pem, keyFile: k.pem, insecure_skip_tls_verify: true, pass_credentials_all: true}
- {name: b, url: 'https://a.example/team/inner', username: inner, password: '2'}
";
        let source = Source::new("repositories.yaml", text);
        let saved: AddedRepositories = yaml::load_first(&source).unwrap().unwrap();
        saved.access(&url.parse().unwrap(), &home.parse().unwrap())
    }

    #[test]
    fn a_login_stays_with_its_own_server() {
        let home = "https://a.example/team";
        for (url, user) in [
            ("https://a.example/team/x.tgz", Some("team")),
            ("https://a.example:443/files/x.tgz", Some("team")),
            ("https://a.example/team/inner/x.tgz", Some("inner")),
            ("http://a.example/team/x.tgz", None),
            ("https://a.example:8443/team/x.tgz", None),
            ("https://b.example/team/x.tgz", None),
        ] {
            let login = access(url, home).login;
            assert_eq!(login.as_ref().map(|(user, _)| user.as_str()), user, "{url}");
        }
        let neighbour = "https://a.example/teammate";
        assert_eq!(access(neighbour, neighbour), Access::default());
    }

    #[test]
    fn another_server_inherits_only_the_authority() {
        let expected = Tls {
            authority: Some("ca.pem".into()),
            ..Tls::default()
        };
        assert_eq!(
            access("https://b.example/x", "https://a.example/team").tls,
            expected
        );
    }

    #[test]
    fn a_login_in_the_address_is_treated_alike() {
        let home = "https://me:p%40ss@c.example";
        let login = Some(("me".to_owned(), "p@ss".to_owned()));
        assert_eq!(access("https://c.example/x.tgz", home).login, login);
        assert_eq!(access("https://d.example/x.tgz", home).login, None);
    }
}
