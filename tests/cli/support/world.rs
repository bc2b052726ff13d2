//! One test's folders, names and environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs};

use super::{ControlPlane, HELM_4, Tool};

/// A new folder that goes when the test process ends, however it ends. Any sandbox in it goes too.
pub(super) fn scratch_folder(name: &str) -> PathBuf {
    static ROOT: LazyLock<(PathBuf, Option<Child>)> = LazyLock::new(|| {
        let root = tempfile::Builder::new().prefix("bctl-test-").tempdir();
        let root = root.unwrap().keep().canonicalize().unwrap();
        // Its stdin closes with this process. The second pass takes what etcd wrote while ending.
        let cleaner = env::var_os("BCTL_TEST_KEEP").is_none().then(|| {
            Command::new("/bin/sh")
                .args(["-c", r#"read -r _; rm -rf "$0"; sleep 1; rm -rf "$0""#])
                .arg(&root)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
                .unwrap()
        });
        (root, cleaner)
    });
    let folder = ROOT.0.join(name);
    fs::create_dir(&folder).unwrap();
    folder
}

/// Names of one length, so that none is part of another and columns line up alike in every run.
pub(super) fn unique_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("t{:04}", COUNT.fetch_add(1, Ordering::Relaxed))
}

/// Everything that one test may touch. Commands see nothing of the machine's own settings.
pub struct World {
    /// `<id>`: unique to this test, and the name of its blueprint.
    pub id: String,
    /// `<ns>`: a namespace for this test. It does not exist until something creates it.
    pub ns: String,
    /// `<dir>`: the working folder, empty at first.
    pub dir: PathBuf,
    /// Holds `dir`, and `home`, `tmp` and `bin`.
    pub root: PathBuf,
    /// The Helm on this world's `PATH`.
    pub helm: Tool,
    plane: Option<Arc<ControlPlane>>,
    words: Mutex<BTreeMap<String, String>>,
    env: Mutex<BTreeMap<String, OsString>>,
}

impl World {
    /// A world on the shared control plane.
    pub fn new(helm: Tool) -> Self {
        Self::on(ControlPlane::shared(), helm)
    }

    /// A world on a control plane of its own, for a test that would disturb others. It costs seconds.
    pub fn private(helm: Tool) -> Self {
        Self::on(ControlPlane::start(), helm)
    }

    /// A world on the given control plane, which is its current context.
    pub fn on(plane: Arc<ControlPlane>, helm: Tool) -> Self {
        let mut world = Self::offline(helm);
        world.join(plane);
        world
    }

    /// Makes a control plane this world's own, and its current context.
    pub fn join(&mut self, plane: Arc<ControlPlane>) {
        self.use_kubeconfig(&plane.kubeconfig());
        self.plane = Some(plane);
    }

    /// A world with Helm, and no cluster or kubeconfig.
    pub fn offline(helm: Tool) -> Self {
        let mut world = Self::bare();
        world.helm = helm;
        world.provide(helm);
        world
    }

    /// A world with neither Helm nor a cluster.
    pub fn bare() -> Self {
        let id = unique_name();
        let root = scratch_folder(&id);
        let [dir, home, tmp, bin] = ["work", "home", "tmp", "bin"].map(|name| root.join(name));
        for folder in [&dir, &home, &tmp, &bin] {
            fs::create_dir(folder).unwrap();
        }
        let world = Self {
            ns: format!("ns-{id}"),
            id,
            dir,
            root,
            helm: HELM_4,
            plane: None,
            words: Mutex::default(),
            env: Mutex::default(),
        };
        world.define("id", &world.id);
        world.define("ns", &world.ns);
        world.define("dir", world.dir.display());
        world.set_env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        world.set_env("TMPDIR", tmp);
        world.set_env("KUBECONFIG", world.kubeconfig_path());
        world.set_env("XDG_CACHE_HOME", home.join(".cache"));
        world.set_env("XDG_CONFIG_HOME", home.join(".config"));
        world.set_env("XDG_DATA_HOME", home.join(".local/share"));
        world.set_env("HOME", home);
        world
    }

    /// A world for looking at another control plane, in which `<id>` and `<ns>` are this one's.
    pub fn view_of(&self, plane: Arc<ControlPlane>) -> Self {
        let view = Self::on(plane, self.helm);
        view.define("id", &self.id);
        view.define("ns", &self.ns);
        view
    }

    /// Gives this world a context of each name, for the cluster of another. The first is current.
    pub fn use_clusters(&self, clusters: &[(&str, &Self)]) {
        let named = |list: &str, field: &str| {
            Vec::from_iter(clusters.iter().map(|(name, w)| serde_json::json!({"name": name, field: w.plane().kubeconfig()[list][0][field]})))
        };
        let contexts = clusters.iter().map(|(name, _)| serde_json::json!({"name": name, "context": {"cluster": name, "user": name}}));
        self.use_kubeconfig(&serde_json::json!({
            "apiVersion": "v1", "kind": "Config", "current-context": clusters[0].0,
            "clusters": named("clusters", "cluster"), "users": named("users", "user"), "contexts": Vec::from_iter(contexts),
        }));
    }

    /// Commits all that is in the working folder, and returns the commit's id.
    pub fn commit(&self) -> String {
        let script = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.test commit -q --allow-empty -m change && git rev-parse HEAD";
        self.sh(script).ok().stdout.trim().to_owned()
    }

    pub fn plane(&self) -> &Arc<ControlPlane> {
        self.plane.as_ref().expect("this world has no cluster")
    }

    pub fn is_helm_4(&self) -> bool {
        self.helm == HELM_4
    }

    /// Makes `<word>` stand for `meaning` from now on.
    pub fn define(&self, word: &str, meaning: impl ToString) {
        let mut words = self.words.lock().unwrap();
        words.insert(format!("<{word}>"), meaning.to_string());
    }

    /// `text` with its placeholders filled in, and unindented if it starts with a newline.
    pub fn expand(&self, text: &str) -> String {
        let words = self.words.lock().unwrap();
        words.iter().fold(unindent(text), |text, (word, meaning)| {
            text.replace(word, meaning)
        })
    }

    /// The reverse of `expand`, so that output is the same in every run.
    pub fn generalize(&self, text: &str) -> String {
        let mut words: Vec<_> = self.words.lock().unwrap().clone().into_iter().collect();
        words.sort_by_key(|(_, meaning)| std::cmp::Reverse(meaning.len()));
        words.iter().fold(text.to_owned(), |text, (word, meaning)| {
            text.replace(meaning, word)
        })
    }

    /// Sets a variable for every later command.
    pub fn set_env(&self, name: &str, value: impl Into<OsString>) {
        let mut env = self.env.lock().unwrap();
        env.insert(name.to_owned(), value.into());
    }

    pub(super) fn env(&self) -> BTreeMap<String, OsString> {
        self.env.lock().unwrap().clone()
    }

    /// The file that `$KUBECONFIG` names.
    pub fn kubeconfig_path(&self) -> PathBuf {
        self.root.join("kubeconfig")
    }

    /// Replaces this world's kubeconfig.
    pub fn use_kubeconfig(&self, config: &serde_json::Value) {
        // A temporary file is private, and Helm 3 warns about a kubeconfig that is not.
        let file = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        serde_json::to_writer_pretty(&file, config).unwrap();
        file.persist(self.kubeconfig_path()).unwrap();
    }

    /// Gives this world's cluster these context names and no other. The first is current.
    pub fn use_contexts(&self, names: &[&str]) {
        let mut config = self.plane().kubeconfig();
        let context = config["contexts"][0]["context"].take();
        let named = |name| serde_json::json!({"name": name, "context": context});
        config["contexts"] = names.iter().map(named).collect();
        config["current-context"] = names[0].into();
        self.use_kubeconfig(&config);
    }

    /// A path in the working folder.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.join(self.expand(relative))
    }

    /// Writes expanded text, and any missing folders.
    pub fn write(&self, path: &str, text: &str) -> PathBuf {
        self.write_bytes(path, self.expand(text))
    }

    /// Writes exactly these bytes, and any missing folders.
    pub fn write_bytes(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Replaces `old`, which must be there, throughout a file.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let (text, old) = (self.read(path), self.expand(old));
        assert!(text.contains(&old), "no `{old}` in {path}:\n{text}");
        self.write_bytes(path, text.replace(&old, &self.expand(new)));
    }

    /// Copies a folder of this repository, such as `examples/quickstart`, into the working folder.
    pub fn copy_from_repo(&self, folder: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        for (name, bytes) in files_under(&source) {
            self.write_bytes(&format!("{folder}/{name}"), bytes);
        }
    }

    /// Writes `blueprint.yaml`, named `<id>`, with this as its `spec`. The spec starts on line 6.
    pub fn blueprint(&self, spec: &str) {
        let head = "apiVersion: bctl/v1\nkind: Blueprint\nmetadata:\n  name: <id>\nspec:\n";
        self.write("blueprint.yaml", &(head.to_owned() + &indent(spec, 2)));
    }

    /// Writes `blueprint.yaml` with this list as its addons. `"[]"` is none.
    pub fn addons(&self, list: &str) {
        self.blueprint(&format!("components:\n  addons:\n{}", indent(list, 4)));
    }

    /// Puts a pinned program on this world's `PATH`, in place of any other of its name.
    pub fn provide(&self, tool: Tool) {
        let link = self.vacate(tool.program);
        symlink(tool.pinned().unwrap(), link).unwrap();
    }

    /// Lets scripts call the binary under test as `bctl`.
    pub fn provide_bctl(&self) {
        symlink(super::BCTL, self.vacate("bctl")).unwrap();
    }

    /// Puts a shell script on this world's `PATH`, in place of any other of its name.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.vacate(name);
        // A child writes it. Were it open here while another test forks, running it could fail
        // with "Text file busy".
        self.sh(r#"cat > "$0" && chmod +x "$0""#)
            .arg(&path)
            .stdin(&format!("#!/bin/sh\n{}", unindent(body)))
            .ok();
        path
    }

    fn vacate(&self, program: &str) -> PathBuf {
        let path = self.root.join("bin").join(program);
        if path.exists() {
            fs::remove_file(&path).unwrap();
        }
        path
    }

    /// Runs these shell lines before each Helm call. They see its `"$@"`, and the real `$HELM`.
    pub fn wrap_helm(&self, lines: &str) {
        let (helm, lines) = (self.helm.pinned().unwrap(), unindent(lines));
        let helm = helm.display();
        self.script(
            "helm",
            &format!("HELM='{helm}'\n{lines}\nexec \"$HELM\" \"$@\"\n"),
        );
    }

    /// Logs each later Helm call, other than those made by [`World::helm`].
    pub fn spy_on_helm(&self) -> HelmSpy {
        let log = self.root.join("helm-calls");
        fs::write(&log, "").unwrap();
        self.wrap_helm(&format!(r#"printf '%s\n' "$*" >> '{}'"#, log.display()));
        HelmSpy { log }
    }
}

/// A log of the Helm processes that were started.
pub struct HelmSpy {
    log: PathBuf,
}

impl HelmSpy {
    /// The arguments of each call since the last `take`, joined by spaces.
    pub fn take(&self) -> Vec<String> {
        let calls = fs::read_to_string(&self.log).unwrap();
        fs::write(&self.log, "").unwrap();
        calls.lines().map(str::to_owned).collect()
    }
}

/// The content of every regular file under `folder`, by relative path.
pub fn files_under(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| {
            let name = entry.path().strip_prefix(folder).unwrap();
            (name.display().to_string(), fs::read(entry.path()).unwrap())
        })
        .collect()
}

fn unindent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else {
        return text.to_owned();
    };
    let margin = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches(' ').len())
        .min()
        .unwrap_or(0);
    text.trim_end_matches(' ')
        .lines()
        .flat_map(|line| [line.get(margin..).unwrap_or(""), "\n"])
        .collect()
}

/// `text`, unindented and then moved right by `width` spaces.
pub fn indent(text: &str, width: usize) -> String {
    let margin = " ".repeat(width);
    unindent(text)
        .lines()
        .flat_map(|line| [&margin, line, "\n"])
        .collect()
}
