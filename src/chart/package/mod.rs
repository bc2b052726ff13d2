//! A chart's files: read from an archive or a folder, or generated for plain manifests.

pub mod api_questions;
pub mod archive;
pub mod contents;
pub mod folder;
pub mod manifests;
pub mod value_paths;
