//! Which proxy leads to an API server.

use std::env;

use anyhow::{Context, Result};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

#[derive(Default)]
pub struct ProxySettings {
    https: Option<String>,
    http: Option<String>,
    exempt: String,
}

impl ProxySettings {
    pub fn from_environment() -> Self {
        let variable = |name: &str| {
            [name.to_owned(), name.to_lowercase()]
                .into_iter()
                .find_map(|it| env::var(it).ok().filter(|it| !it.is_empty()))
        };
        Self {
            https: variable("HTTPS_PROXY"),
            http: variable("HTTP_PROXY"),
            exempt: variable("NO_PROXY").unwrap_or_default(),
        }
    }

    /// `own` is the kubeconfig's `proxy-url`, which wins over all.
    pub fn choose(&self, server: &Uri, own: Option<&str>) -> Result<Option<Uri>> {
        let general = if server.scheme_str() == Some("https") {
            &self.https
        } else {
            &self.http
        };
        let proxy = own.or(general
            .as_deref()
            .filter(|_| !is_loopback(server) && !self.exempts(server)));
        let with_scheme = |it: &str| {
            if it.contains("://") {
                it.to_owned()
            } else {
                format!("http://{it}")
            }
        };
        // It may hold a password.
        proxy
            .map(|it| {
                with_scheme(it)
                    .parse()
                    .ok()
                    .context("the address of the proxy is not a URL")
            })
            .transpose()
    }

    fn exempts(&self, server: &Uri) -> bool {
        let port = server
            .port_u16()
            .unwrap_or(if server.scheme_str() == Some("https") {
                443
            } else {
                80
            });
        // Go also takes `HOST:PORT` and `*.DOMAIN`. An entry with another port then matches no host.
        let entries = self
            .exempt
            .split(',')
            .map(str::trim)
            .filter(|it| !it.is_empty());
        let hosts = entries
            .map(|it| it.strip_suffix(&format!(":{port}")).unwrap_or(it))
            .map(|it| it.strip_prefix("*.").unwrap_or(it));
        let hosts = Vec::from_iter(hosts);
        hosts.contains(&"*")
            || Matcher::builder()
                .all("http://proxy")
                .no(hosts.join(","))
                .build_lossy()
                .intercept(server)
                .is_none()
    }
}

pub fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|it: std::net::IpAddr| it.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, exempt: &str, own: Option<&str>) -> Option<String> {
        let settings = ProxySettings {
            https: Some("proxy.test:3128".into()),
            exempt: exempt.into(),
            ..ProxySettings::default()
        };
        settings
            .choose(&server.parse().unwrap(), own)
            .unwrap()
            .map(|it| it.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (exempt, server, is_direct) in [
            ("", "https://api.corp.test", false),
            (",", "https://api.corp.test", false),
            ("a.test,,corp.test,", "https://api.corp.test", true),
            ("a.test, .corp.test", "https://api.eu.corp.test:6443", true),
            ("*.corp.test", "https://api.corp.test", true),
            ("CORP.test", "https://corp.test", true),
            ("corp.test", "https://notcorp.test", false),
            ("corp.test:6443", "https://api.corp.test:6443", true),
            ("corp.test:6443", "https://api.corp.test", false),
            ("10.0.0.0/8", "https://10.1.2.3:6443", true),
            ("10.0.0.0/8,not a host", "https://11.1.2.3", false),
            ("fd00::/8", "https://[fd00::1]:6443", true),
            ("*", "https://10.1.2.3", true),
            ("", "https://127.0.0.2:6443", true),
            ("", "http://api.corp.test", true),
        ] {
            let expected = (!is_direct).then(|| "http://proxy.test:3128/".to_owned());
            assert_eq!(
                chosen(server, exempt, None),
                expected,
                "{server} with NO_PROXY={exempt}"
            );
        }
    }

    #[test]
    fn the_kubeconfigs_own_proxy_wins() {
        for (server, exempt) in [
            ("https://api.corp.test", "corp.test"),
            ("https://api.corp.test", ""),
            ("https://localhost", "*"),
        ] {
            assert_eq!(
                chosen(server, exempt, Some("socks5://own.test:1080")).as_deref(),
                Some("socks5://own.test:1080/")
            );
        }
    }
}
