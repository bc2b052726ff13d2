//! The blueprint that `bctl init` writes.

use std::path::Path;

use super::names::{NamespaceName, Rule};

/// A commented blueprint, named after `folder`, that applies with no network.
pub fn starter(folder: &Path) -> String {
    include_str!("starter.yaml").replace("NAME", &name_for(folder))
}

/// The folder's name, cut down to what a namespace may be called.
pub fn name_for(folder: &Path) -> String {
    let folder = folder.file_name().unwrap_or_default().to_string_lossy();
    let words = folder.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-").to_ascii_lowercase();
    while !NamespaceName::allows(&name) {
        if name.pop().is_none() {
            return "platform".to_owned();
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_valid_name() {
        let long = format!("{} tail", "a".repeat(62));
        for (folder, name) in [
            ("/work/edge", "edge"),
            ("/My Cluster (v2)", "my-cluster-v2"),
            ("/.hidden_", "hidden"),
            ("/集群", "platform"),
            ("/", "platform"),
            (&long, &long[..62]),
        ] {
            assert_eq!(name_for(Path::new(folder)), name);
        }
    }
}
