//! Asks a Git server, with the user's own `git` and credentials.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use tempfile::TempDir;
use url::Url;

use super::{CommitId, GitRef};
use crate::chart::remote::shown;
use crate::chart::version::Version;
use crate::chart::{Supply, Versions};
use crate::error::Diagnostic;
use crate::git;

/// Set while Git runs a hook of the user's, they would send every command to the user's repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
];
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.symlinks=true",
    "core.sparseCheckout=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=30",
];
const GIVE_LOGIN: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$BCTL_GIT_USER" "$BCTL_GIT_PASSWORD"; }; f"#;

/// An empty repository, which goes when this does.
pub struct Workbench(TempDir);

impl Workbench {
    pub fn for_commit(commit: Option<&CommitId>) -> Result<Self> {
        let bench = Self(tempfile::tempdir().context("cannot create a temporary folder")?);
        let format = if commit.is_some_and(|it| it.0.len() == 64) {
            "sha256"
        } else {
            "sha1"
        };
        git::stdout_of(
            bench
                .git()
                .args(["init", "--quiet", "--bare", "--template="])
                .env("GIT_DEFAULT_HASH", format)
                .output(),
        )?;
        Ok(bench)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn git(&self) -> Command {
        let mut command = git::command(self.path());
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command
            .env("GIT_DIR", self.path())
            .args(SETTINGS.iter().flat_map(|it| ["-c", it]));
        command
    }

    /// Runs `git BEFORE -- URL AFTER`. A login in the URL stays out of the arguments, which every user can read.
    fn ask(&self, before: &[&str], address: &str, after: &[&str]) -> Result<Vec<u8>> {
        let (mut command, mut address) = (self.git(), address.to_owned());
        if let Some(mut url) = Url::parse(&address)
            .ok()
            .filter(|it| it.scheme().starts_with("http") && !it.username().is_empty())
        {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            command.env("BCTL_GIT_USER", decoded(url.username()));
            // A user name alone leaves the password to the user's helpers. If they have none, it is a token.
            let helper = format!("credential.{}.helper", url.origin().ascii_serialization());
            command.args(
                url.password()
                    .into_iter()
                    .flat_map(|_| ["-c".into(), format!("{helper}=")]),
            );
            command
                .env(
                    "BCTL_GIT_PASSWORD",
                    decoded(url.password().unwrap_or_default()),
                )
                .args(["-c", &format!("{helper}={GIVE_LOGIN}")]);
            ensure!(
                url.set_username("").and(url.set_password(None)).is_ok(),
                "the URL has no host"
            );
            address = url.into();
        }
        git::stdout_of(
            command
                .args(before)
                .args(["--", &address])
                .args(after)
                .output(),
        )
    }
}

impl Supply {
    /// The commit that a ref means today.
    pub fn current_commit(&self, source: &GitRef) -> Result<CommitId> {
        if let Some(commit) = source.commit() {
            return Ok(commit);
        }
        let name = &source.name;
        let mut refs = self.list_refs(source, &[name, &format!("{name}^{{}}")])?;
        // In Git's own order, and an annotated tag stands for its commit.
        let candidates = [
            name.clone(),
            format!("refs/tags/{name}"),
            format!("refs/heads/{name}"),
        ];
        let found = candidates.iter().find_map(|it| {
            refs.remove(&format!("{it}^{{}}"))
                .or_else(|| refs.remove(it))
        });
        let fault = Diagnostic::new(format!(
            "{} has no tag or branch `{name}`",
            shown(&source.url)
        ));
        Ok(found.ok_or_else(|| fault.hint("a commit must be written in full"))?)
    }

    /// For a tag that is a version, the newest with the same prefix. For a branch, its newest commit.
    pub fn git_versions(&self, source: &GitRef, current: &CommitId) -> Result<Option<Versions>> {
        let (name, versions) = (&source.name, |[current, allowed, latest]: [String; 3]| {
            Versions::of_git(shown(&source.url), current, allowed, latest)
        });
        if source.commit().is_some() {
            return Ok(None);
        }
        let tags = self.list_refs(source, &["refs/tags/*"])?;
        let mut splits = name
            .match_indices(|it: char| it.is_ascii_digit())
            .map(|(at, _)| name.split_at(at));
        let split = splits.find_map(|(prefix, rest)| Some((prefix, rest.parse::<Version>().ok()?)));
        let Some((prefix, own)) = split.filter(|_| tags.contains_key(&format!("refs/tags/{name}")))
        else {
            return self.moves_of(source, current).map(|it| Some(versions(it)));
        };
        let released = tags.keys().filter_map(|tag| {
            let tag = tag.strip_prefix("refs/tags/")?;
            Some((
                tag.strip_prefix(prefix)
                    .filter(|it| !it.contains('-'))?
                    .parse::<Version>()
                    .ok()?,
                tag,
            ))
        });
        let latest = released
            .filter(|(version, _)| *version > own)
            .max()
            .map_or(name.as_str(), |(_, tag)| tag);
        Ok(Some(versions(match self.moves_of(source, current)? {
            [old, new, _] if old != new && latest == name => [old, new.clone(), new],
            [old, new, _] if old != new => [old, new, latest.into()],
            _ => [name.clone(), name.clone(), latest.into()],
        })))
    }

    /// The current, the allowed and the latest version of a ref that may have moved.
    fn moves_of(&self, source: &GitRef, current: &CommitId) -> Result<[String; 3]> {
        let newest = &self.current_commit(source)?;
        Ok([current, newest, newest].map(|it| format!("{}@{it:.7}", source.name)))
    }

    fn list_refs(&self, source: &GitRef, patterns: &[&str]) -> Result<BTreeMap<String, CommitId>> {
        let listed =
            Workbench::for_commit(None)?.ask(&["ls-remote"], &self.git_address(source)?, patterns);
        let listed = String::from_utf8_lossy(
            &listed.with_context(|| format!("cannot read {}", shown(&source.url)))?,
        )
        .into_owned();
        let lines = listed.lines().filter_map(|it| it.split_once('\t'));
        Ok(lines
            .filter_map(|(id, name)| Some((name.to_owned(), id.to_owned().try_into().ok()?)))
            .collect())
    }

    /// Writes the commit and its files, with no history, as one of Git's packs.
    pub(super) fn download_pack(
        &self,
        source: &GitRef,
        commit: &CommitId,
        pack: File,
    ) -> Result<()> {
        let bench = Workbench::for_commit(Some(commit))?;
        let fetch = [
            "fetch",
            "--quiet",
            "--depth=1",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-auto-gc",
        ];
        bench
            .ask(&fetch, &self.git_address(source)?, &[&commit.0])
            .map_err(|error| {
    let hint = "the server must speak Git's smart protocol, and still have the commit; if the ref was rewritten, `bctl lock --update` follows it";
    Diagnostic::new(format!("cannot fetch {source}, at {commit:.12}: {error:#}")).hint(hint)
})?;
        let wanted = bench.path().join("wanted");
        std::fs::write(&wanted, format!("{commit}\n"))?;
        git::stdout_of(
            bench
                .git()
                .args(["pack-objects", "--quiet", "--revs", "--stdout"])
                .stdin(File::open(wanted)?)
                .stdout(pack)
                .output(),
        )
        .map(drop)
    }

    pub(super) fn git_address(&self, source: &GitRef) -> Result<String> {
        if let Some(bundle) = &self.bundle {
            bail!(bundle.lacks(source));
        }
        let mirrored = GitRef {
            url: self.mirrors.apply(&source.url),
            ..source.clone()
        };
        mirrored
            .local_path()
            .map(crate::confine::check)
            .transpose()?;
        Ok(mirrored.url)
    }
}
