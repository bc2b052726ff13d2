//! What `validate` found, as JSON.

use serde_json::{Value, json};

use super::Sanitizer;
use super::sanitize::printable;
use crate::error::Diagnostic;
use crate::resolve::Findings;

pub fn validation(findings: &Findings, sanitizer: &Sanitizer) -> serde_json::Result<String> {
    let view = |fault: &Diagnostic| {
        let span = fault.span();
        json!({
            "message": sanitizer.text(fault.message()),
            "file": span.map(|it| sanitizer.line(it.source().name())),
            "line": span.filter(|it| !it.source().text().is_empty()).map(|it| it.line()),
            "hints": sanitizer.lines(fault.label_and_hints()),
        })
    };
    let document = json!({
        "version": 1,
        "ok": findings.faults.is_empty(),
        "errors": Value::from_iter(findings.faults.iter().map(view)),
        "warnings": Value::from_iter(findings.warnings.iter().map(view)),
        "unchecked": sanitizer.lines(&findings.unchecked),
    });
    Ok(Vec::from_iter(
        serde_json::to_string_pretty(&document)?
            .lines()
            .map(printable),
    )
    .join("\n"))
}
