//! Who began this process, and from which commit. It is the same for each cluster.

use std::env;
use std::path::PathBuf;

use tokio::sync::OnceCell;

use crate::cluster::local_user;
use crate::git::WorkingTree;
use crate::release::RunOrigin;

/// Where CI systems name the person behind a job.
const ACTORS: [&str; 5] = [
    "GITHUB_TRIGGERING_ACTOR",
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "CIRCLE_USERNAME",
    "BUILDKITE_BUILD_CREATOR",
];
const JOB_URLS: [&str; 4] = [
    "CI_JOB_URL",
    "CIRCLE_BUILD_URL",
    "BUILDKITE_BUILD_URL",
    "BUILD_URL",
];

pub struct Invoker {
    pub run_id: String,
    blueprint: PathBuf,
    /// Or why Git would not say.
    tree: OnceCell<Result<Option<WorkingTree>, String>>,
    is_dirty: OnceCell<bool>,
}

impl Invoker {
    pub fn new(blueprint: PathBuf) -> Self {
        Self {
            run_id: new_run_id(),
            blueprint,
            tree: OnceCell::new(),
            is_dirty: OnceCell::new(),
        }
    }

    pub async fn working_tree(&self) -> Result<Option<&WorkingTree>, &str> {
        let read = async || {
            WorkingTree::around(&self.blueprint)
                .await
                .map_err(|error| format!("{error:#}"))
        };
        self.tree
            .get_or_init(read)
            .await
            .as_ref()
            .map(Option::as_ref)
            .map_err(String::as_str)
    }

    /// With no account, which is the cluster's to say.
    pub async fn origin(&self) -> RunOrigin {
        let tree = self.working_tree().await.unwrap_or_default();
        // A tree that cannot be shown to be clean does not count as clean.
        let is_dirty = async || match tree {
            Some(tree) => tree.is_dirty().await.unwrap_or(true),
            None => false,
        };
        RunOrigin {
            who: Some(
                ACTORS
                    .into_iter()
                    .find_map(variable)
                    .unwrap_or_else(local_user),
            ),
            account: None,
            commit: tree.map(|it| it.commit.clone()),
            dirty: *self.is_dirty.get_or_init(is_dirty).await,
            job_url: job_url(),
        }
    }
}

/// It starts with a letter, so that nothing reads it as a number.
pub fn new_run_id() -> String {
    format!("r{:07x}", fastrand::u32(..1 << 28))
}

/// Without a login or a query, which may hold a token.
fn job_url() -> Option<String> {
    let github = || {
        let [server, repository, run] =
            ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(variable);
        Some(format!("{}/{}/actions/runs/{}", server?, repository?, run?))
    };
    let url =
        url::Url::parse(&github().or_else(|| JOB_URLS.into_iter().find_map(variable))?).ok()?;
    Some(url.origin().ascii_serialization() + url.path())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|it| !it.is_empty())
}
