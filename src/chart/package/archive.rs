//! Chart archives. They are read in memory and never unpacked on disk.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

/// The most that a download, or a chart unpacked with its subcharts, may hold. It is Helm's own limit.
pub const MAX_SIZE: u64 = 100 << 20;
pub const MAX_SIZE_TEXT: &str = "100 MiB";

/// A chart's files, by their path inside it.
pub type Files = BTreeMap<String, Arc<[u8]>>;

/// What is left of [`MAX_SIZE`] for one chart.
pub struct Budget(u64);

impl Default for Budget {
    fn default() -> Self {
        Budget(MAX_SIZE)
    }
}

impl Budget {
    pub fn spend(&mut self, size: u64) -> Result<()> {
        let left = self.0.checked_sub(size);
        self.0 =
            left.with_context(|| format!("it holds more than the limit of {MAX_SIZE_TEXT}"))?;
        Ok(())
    }
}

/// The files under the archive's top folder.
pub fn unpack(bytes: &[u8], budget: &mut Budget) -> Result<Files> {
    const DAMAGED: &str = "it is not a chart archive (.tgz), or it is damaged";
    const HEADER_SIZE: u64 = 512;

    // The cap also covers what the reader takes in by itself, such as long names.
    let mut archive = tar::Archive::new(MultiGzDecoder::new(bytes).take(budget.0));
    let mut files = Files::new();
    for entry in archive.entries().context(DAMAGED)? {
        let mut entry = entry.context(DAMAGED)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        budget.spend(entry.size().saturating_add(HEADER_SIZE + name.len() as u64))?;
        if entry.header().entry_type().is_file() {
            let mut content = Vec::new();
            entry.read_to_end(&mut content).context(DAMAGED)?;
            files.insert(inner_path(&name)?, content.into());
        }
    }
    ensure!(
        archive.into_inner().limit() > 0,
        "it holds more than the limit of {MAX_SIZE_TEXT}"
    );
    Ok(files)
}

fn inner_path(name: &str) -> Result<String> {
    let is_named = |part: &&str| !matches!(*part, "" | ".");
    let parts: Vec<&str> = name.split('/').skip(1).filter(is_named).collect();
    if name.starts_with('/') || parts.is_empty() || name.split('/').any(|part| part == "..") {
        bail!("its file {name:?} is outside the chart's folder");
    }
    Ok(parts.join("/"))
}

/// An archive of `files`, for Helm to read once: so it is not worth compressing.
pub fn pack(files: &Files) -> Result<Vec<u8>> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, format!("chart/{path}"), &content[..])?;
    }
    Ok(builder.into_inner()?.finish()?)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// An archive of one header, which no well-behaved writer would let through.
    fn header_only(name: &str, size: u64) -> Vec<u8> {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(size);
        header.set_cksum();
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(header.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    fn refusal(bytes: &[u8]) -> String {
        unpack(bytes, &mut Budget::default())
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn what_is_packed_is_unpacked() {
        let files = Files::from([("long/".repeat(40) + "a.yaml", Arc::from(&b"a: 1"[..]))]);
        let packed = pack(&files).unwrap();
        assert_eq!(unpack(&packed, &mut Budget::default()).unwrap(), files);
    }

    #[test]
    fn a_path_out_of_the_folder_is_refused() {
        for name in ["c/../../x", "../x", "/tmp/x", "c\\..\\..\\x", "Chart.yaml"] {
            assert!(refusal(&header_only(name, 0)).contains("outside"), "{name}");
        }
    }

    #[test]
    fn a_huge_file_is_refused_before_it_is_read() {
        assert!(refusal(&header_only("c/big", 1 << 32)).contains("100 MiB"));
    }

    #[test]
    fn other_content_is_refused() {
        assert!(refusal(b"<html>Sign in to go on</html>").contains("not a chart archive"));
    }
}
