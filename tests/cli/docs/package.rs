//! The crate that `cargo package` builds holds what a build and the quickstart need.

use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::support::*;

#[test]
fn the_crate_has_every_embedded_file_and_every_example() {
    let listing = Command::new(env!("CARGO"))
        .args(["package", "--list", "--allow-dirty", "--offline"])
        .current_dir(in_repo(""))
        .output()
        .unwrap();
    assert!(
        listing.status.success(),
        "{}",
        String::from_utf8_lossy(&listing.stderr)
    );
    let listing = String::from_utf8(listing.stdout).unwrap();
    let packaged = Vec::from_iter(
        listing
            .lines()
            .filter_map(|path| in_repo(path).canonicalize().ok()),
    );

    let mut needed = Vec::from_iter(["Cargo.lock", "LICENSE"].map(in_repo));
    needed.extend(
        files_under(&in_repo("examples"))
            .keys()
            .map(|name| in_repo("examples").join(name)),
    );
    let embedding = Regex::new(r#"include_(?:str|bytes)!\(\s*"([^"]+)""#).unwrap();
    for (name, bytes) in files_under(&in_repo("src")) {
        let source = in_repo("src").join(name);
        let text = String::from_utf8_lossy(&bytes);
        needed.extend(
            embedding
                .captures_iter(&text)
                .map(|found| source.with_file_name("").join(Path::new(&found[1]))),
        );
    }
    needed.retain(|path| !packaged.contains(&path.canonicalize().unwrap()));
    assert!(needed.is_empty(), "not in the crate: {needed:?}");
}
