//! Downloads kept between runs.
//!
//! Every file appears whole, by a rename, so runs share the folder with no lock. Whatever is
//! missing or damaged is downloaded again.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, PathBuf};
use std::{env, fs};

use anyhow::Result;
use etcetera::BaseStrategy;
use tempfile::NamedTempFile;

use super::digest::ContentDigest;
use crate::error::Diagnostic;

const FOLDER_VARIABLE: &str = "BCTL_CACHE_DIR";

/// A file in the cache, whose content has been checked against its digest.
#[derive(Debug)]
pub struct Blob {
    pub path: PathBuf,
    pub digest: ContentDigest,
    pub bytes: Vec<u8>,
}

/// The body of an earlier response, and the ETag that revalidates it.
pub struct Response {
    pub etag: String,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone)]
pub struct Cache(PathBuf);

impl Cache {
    /// The folder that the environment names. It is created on the first write.
    pub fn locate() -> Result<Self> {
        let root = match env::var_os(FOLDER_VARIABLE).filter(|root| !root.is_empty()) {
            Some(root) => PathBuf::from(root),
            None => etcetera::choose_base_strategy()?.cache_dir().join("bctl"),
        };
        Ok(Cache(path::absolute(root)?.join("charts")))
    }

    pub fn blob(&self, digest: ContentDigest) -> Option<Blob> {
        let path = self.blob_path(digest);
        let bytes = fs::read(&path).ok()?;
        (ContentDigest::of(&bytes) == digest).then_some(Blob {
            path,
            digest,
            bytes,
        })
    }

    pub fn keep_blob(&self, bytes: Vec<u8>) -> Result<Blob> {
        let digest = ContentDigest::of(&bytes);
        let path = self.blob_path(digest);
        self.write(&path, &[&bytes])?;
        Ok(Blob {
            path,
            digest,
            bytes,
        })
    }

    /// The digest that a chart's version had when it was last downloaded.
    pub fn digest_of(&self, identity: &str) -> Option<ContentDigest> {
        ContentDigest::parse(&fs::read_to_string(self.keyed_path("version", identity)).ok()?)
    }

    pub fn keep_digest_of(&self, identity: &str, digest: ContentDigest) -> Result<()> {
        let path = self.keyed_path("version", identity);
        self.write(&path, &[digest.hex().as_bytes()])
    }

    pub fn response(&self, url: &str) -> Option<Response> {
        let stored = fs::read(self.keyed_path("response", url)).ok()?;
        let mut parts = stored.splitn(3, |&byte| byte == b'\n');
        let (etag, length, body) = (parts.next()?, parts.next()?, parts.next()?);
        (length == body.len().to_string().as_bytes()).then(|| Response {
            etag: String::from_utf8_lossy(etag).into_owned(),
            body: body.to_vec(),
        })
    }

    pub fn keep_response(&self, url: &str, etag: &str, body: &[u8]) -> Result<()> {
        let head = format!("{etag}\n{}\n", body.len());
        self.write(&self.keyed_path("response", url), &[head.as_bytes(), body])
    }

    fn blob_path(&self, digest: ContentDigest) -> PathBuf {
        self.0.join(format!("sha256-{}", digest.hex()))
    }

    fn keyed_path(&self, kind: &str, key: &str) -> PathBuf {
        self.0
            .join(format!("{kind}-{}", ContentDigest::of(key).hex()))
    }

    fn write(&self, path: &path::Path, parts: &[&[u8]]) -> Result<()> {
        let write = || -> Result<()> {
            // Private, as charts that needed a login are kept here.
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&self.0)?;
            let mut file = NamedTempFile::new_in(&self.0)?;
            parts.iter().try_for_each(|part| file.write_all(part))?;
            file.persist(path)?;
            Ok(())
        };
        write().map_err(|error| {
            let message = format!("cannot write to {}: {error}", self.0.display());
            let hint = format!("set {FOLDER_VARIABLE} to a folder that you can write to");
            Diagnostic::new(message).hint(hint).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_files_count_as_missing() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(folder.path().join("charts"));
        let blob = cache.keep_blob(b"chart".to_vec()).unwrap();
        cache.keep_response("url", "\"1\"", b"a\nb\n").unwrap();
        assert_eq!(cache.blob(blob.digest).unwrap().bytes, b"chart");
        assert_eq!(cache.response("url").unwrap().body, b"a\nb\n");

        for entry in fs::read_dir(&cache.0).unwrap() {
            let path = entry.unwrap().path();
            let whole = fs::read(&path).unwrap();
            fs::write(path, &whole[..whole.len() - 1]).unwrap();
        }
        assert!(cache.blob(blob.digest).is_none());
        assert!(cache.response("url").is_none());
    }
}
