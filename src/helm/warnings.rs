//! The API server's warnings, which Helm logs to stderr.

use indexmap::IndexSet;

/// Each warning once. Helm 3.14 logs them bare, and later versions in quotes.
pub fn server_warnings(stderr: &str) -> Vec<String> {
    let warning = |line: &str| {
        let (_, logged) = line.split_once(" warnings.go:")?.1.split_once("] ")?;
        let text = serde_json::from_str(logged).unwrap_or_else(|_| logged.to_owned());
        Some(text.trim_start_matches("Warning: ").to_owned())
    };
    Vec::from_iter(IndexSet::<_>::from_iter(stderr.lines().filter_map(warning)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_give_one_warning() {
        let stderr = r#"
W0102 17:41:15.247653   31821 warnings.go:70] unknown field "spec.a"
coalesce.go:286: warning: cannot overwrite table
I0102 17:41:01.259543   31280 warnings.go:110] "Warning: unknown field \"spec.a\""
"#;
        assert_eq!(server_warnings(stderr), [r#"unknown field "spec.a""#]);
    }
}
