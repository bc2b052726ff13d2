//! The reads that Helm makes of the API server, as it logs them. Nothing else tells what a chart has looked up.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

/// At this level the Kubernetes client logs each request's address and status, and no header or body.
pub(super) const LOG_FLAG: &str = "--v=6";

/// Each address that was read, and whether something was there. Empty if Helm logged nothing.
#[derive(Debug, Default)]
pub struct RequestLog(RefCell<BTreeMap<Url, bool>>);

impl RequestLog {
    /// Notes the reads, and returns what else Helm said.
    pub(super) fn take_from(&self, stderr: &str) -> String {
        // Helm 3.14 logs them bare, and later versions as keys and values.
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [
                r"^I\d{4} \S+ +\d+ \S+\] ",
                r#"\] (?:GET |"Response" verb="GET" url=")([^ "]+)(?: |" status=")(200|404) "#,
            ]
            .map(|it| Regex::new(it).expect("the pattern is fixed"))
        });
        let [logged, read] = &*PATTERNS;
        let (log, rest): (Vec<_>, Vec<_>) = stderr.lines().partition(|it| logged.is_match(it));
        let reads = log.into_iter().filter_map(|it| read.captures(it));
        let reads = reads.filter_map(|it| Some((it[1].parse().ok()?, &it[2] == "200")));
        self.0.borrow_mut().extend(reads);
        rest.join("\n")
    }

    pub fn into_reads(self) -> BTreeMap<Url, bool> {
        self.0.into_inner()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_are_read_and_leave_the_error() {
        let stderr = r#"I0110 00:44:54.428882    3276 loader.go:395] Config loaded from file:  config
I0110 00:44:54.574946    3276 round_trippers.go:553] GET https://a.test/api/v1/namespaces/a 404 Not Found in 2 milliseconds
I0110 00:44:55.539249    3286 round_trippers.go:632] "Response" verb="GET" url="https://a.test/api/v1/nodes" status="200 OK" milliseconds=8
Error: no keys"#;
        let log = RequestLog::default();
        assert_eq!(log.take_from(stderr), "Error: no keys");
        let reads = log.into_reads();
        assert_eq!(
            Vec::from_iter(reads.iter().map(|(url, found)| (url.path(), *found))),
            [("/api/v1/namespaces/a", false), ("/api/v1/nodes", true)]
        );
    }
}
