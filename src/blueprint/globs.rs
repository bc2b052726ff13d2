//! The files that an item of `extends` or `clustersFrom` names.

use std::path::PathBuf;

use glob::{MatchOptions, Pattern};

use crate::confine;
use crate::error::{Diagnostic, Span};

/// The path itself, or in the order of their names all that match it as a glob, other than the file that has it.
///
/// A glob that matches nothing is an error, since the addons of a misnamed folder would be uninstalled.
pub fn expand(written: &str, span: &Span) -> Result<Vec<PathBuf>, Diagnostic> {
    let literal = span.locate(written);
    if !written.contains(['*', '?', '[']) || literal.exists() {
        return Ok(vec![literal]);
    }
    let fault = |message: String| Diagnostic::new(message).at(span);
    let (whole, folder) = (literal.to_string_lossy(), span.dir().to_string_lossy());
    let pattern = match whole.strip_prefix(&*folder) {
        Some(rest) => Pattern::escape(&folder) + rest,
        None => whole.into_owned(),
    };
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let matches = glob::glob_with(&pattern, options)
        .map_err(|cause| fault(format!("`{written}` is not a valid glob: {}", cause.msg)))?;
    let own = PathBuf::from(span.source().name()).canonicalize().ok();
    let mut paths = Vec::new();
    for found in matches {
        let path = match found {
            Ok(path) => path,
            Err(error) if confine::check(error.path()).is_err() => continue,
            Err(error) => return Err(fault(error.to_string())),
        };
        // A review must not learn even the names of files outside its repository.
        if confine::check(&path).is_ok()
            && (own.is_none() || super::file_at(&path).canonicalize().ok() != own)
        {
            paths.push(path);
        }
    }
    if paths.is_empty() {
        return Err(fault(format!("`{written}` matches no file"))
            .hint("it is relative to this file; correct it, or take it out"));
    }
    Ok(paths)
}
