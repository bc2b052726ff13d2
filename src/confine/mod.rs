//! Keeps a review to its repository, so that a stranger's blueprint can learn nothing of the machine.
//!
//! It holds for the whole process and for good, since any reader of files or variables could otherwise forget it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, anyhow, bail, ensure};

mod checkouts;

pub use checkouts::{add_checkout, add_pointer, is_trusted};
use checkouts::{checkout_of, pointer_at};

/// What each stand-in for a text starts with.
pub const STAND_IN: &str = "stand-in";

static CONFINEMENT: OnceLock<Confinement> = OnceLock::new();

/// All its paths are real ones, with no link in them.
pub struct Confinement {
    pub root: PathBuf,
    /// The copy of it at the base.
    pub base: Option<PathBuf>,
    /// What Git ignores.
    pub ignored: Vec<PathBuf>,
}

impl Confinement {
    /// From now on no file outside the roots is read, nor the environment, a key or a cluster.
    pub fn begin(self) -> Result<()> {
        CONFINEMENT
            .set(self)
            .map_err(|_| anyhow!("a process can make only one review"))
    }

    fn holds(&self, real: &Path) -> bool {
        // A CI job keeps its token in `.git`.
        self.base
            .iter()
            .chain([&self.root])
            .filter_map(|it| real.strip_prefix(it).ok())
            .any(|inner| inner.iter().all(|it| it != ".git"))
    }
}

pub fn is_on() -> bool {
    CONFINEMENT.get().is_some()
}

/// For a file that no stand-in can replace.
pub fn check(path: &Path) -> Result<()> {
    if let Some((root, _)) = checkout_of(path) {
        let (written, real) = (path.strip_prefix(&root).unwrap_or(path), real(path));
        if let Some((pointer, what)) = pointer_at(&real) {
            bail!("`{}` is {what}", pointer.strip_prefix(&root)?.display());
        }
        return match written.strip_prefix(way_up(&root)) {
            _ if real.starts_with(&root) => Ok(()),
            Ok(absolute) => Err(anyhow!(
                "`/{}` is out of its Git repository; of all that comes from Git, only a base with `trusted: true` may name such a file",
                absolute.display()
            )),
            Err(_) => Err(anyhow!(
                "`{}` leads out of its Git repository, which no path or link may",
                written.display()
            )),
        };
    }
    let is_allowed = CONFINEMENT.get().is_none_or(|it| it.holds(&real(path)));
    ensure!(
        is_allowed,
        "{} is outside the repository, which a review does not leave",
        path.display()
    );
    Ok(())
}

/// Whether a file is no part of the repository, so that a stand-in takes its place.
pub fn withholds(path: &Path) -> bool {
    CONFINEMENT
        .get()
        .filter(|_| checkout_of(path).is_none())
        .is_some_and(|it| {
            let real = real(path);
            !it.holds(&real) || it.ignored.iter().any(|it| real.starts_with(it))
        })
}

/// What a path means that is written in `folder`. An absolute one into the repository means the base's file if it
/// is written in the base, and no file if it is written in a checkout that is not trusted.
pub fn on_side_of(folder: &Path, path: PathBuf) -> PathBuf {
    if let Some((root, false)) = checkout_of(folder).filter(|(root, _)| !path.starts_with(root)) {
        // The same file, by a way that `check` refuses.
        return root
            .join(way_up(&root))
            .join(path.strip_prefix("/").unwrap_or(&path));
    }
    let in_base = || {
        let Confinement { root, base, .. } = CONFINEMENT.get()?;
        let base = base
            .as_ref()
            .filter(|it| folder.starts_with(it) && !path.starts_with(it))?;
        Some(base.join(path.strip_prefix(root).ok()?))
    };
    in_base().unwrap_or(path)
}

/// From a real, absolute path to `/`.
fn way_up(from: &Path) -> PathBuf {
    from.iter().skip(1).map(|_| "..").collect()
}

/// The same in every run, and fit to be part of a name.
pub fn stand_in(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty());
    Vec::from_iter([STAND_IN].into_iter().chain(words))
        .join("-")
        .to_lowercase()
}

/// For a file that does not exist, that of the nearest folder that does.
fn real(path: &Path) -> PathBuf {
    Path::new(".")
        .join(path)
        .ancestors()
        .find_map(|it| it.canonicalize().ok())
        .unwrap_or_default()
}
