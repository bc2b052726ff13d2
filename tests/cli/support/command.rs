//! Running programs in a world, and asserting on what they said.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{KUBECTL, Tool, World, eventually};

/// The binary under test.
pub const BCTL: &str = env!("CARGO_BIN_EXE_bctl");

/// Each `args` is split at whitespace; [`Cmd::arg`] adds one that has some.
impl World {
    pub fn bctl(&self, args: &str) -> Cmd<'_> {
        self.command(BCTL, args)
    }

    /// This world's real Helm, past any wrapper.
    pub fn helm(&self, args: &str) -> Cmd<'_> {
        self.tool(self.helm, args)
    }

    pub fn kubectl(&self, args: &str) -> Cmd<'_> {
        self.tool(KUBECTL, args)
    }

    pub fn tool(&self, tool: Tool, args: &str) -> Cmd<'_> {
        self.command(tool.pinned().unwrap(), args)
    }

    /// A shell command, in which `$BCTL` is the binary.
    pub fn sh(&self, script: &str) -> Cmd<'_> {
        let shell = self.command("/bin/sh", "-c");
        shell.arg(self.expand(script)).env("BCTL", BCTL)
    }

    pub fn command(&self, program: impl AsRef<OsStr>, args: &str) -> Cmd<'_> {
        let mut command = Command::new(program);
        command
            .args(args.split_whitespace().map(|arg| self.expand(arg)))
            .current_dir(&self.dir)
            .env_clear()
            .envs(self.env())
            .stdin(Stdio::null());
        Cmd {
            world: self,
            command,
        }
    }
}

/// A command that has yet to run.
#[must_use = "finish with ok, fails, exits, run or spawn"]
pub struct Cmd<'w> {
    world: &'w World,
    /// For whatever the methods here do not cover.
    pub command: Command,
}

impl<'w> Cmd<'w> {
    /// Adds one argument, exactly as given.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Feeds it expanded text.
    pub fn stdin(mut self, text: &str) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(self.world.expand(text).as_bytes()).unwrap();
        file.rewind().unwrap();
        self.command.stdin(file);
        self
    }

    /// Runs it, and asserts that it succeeds.
    #[track_caller]
    pub fn ok(self) -> Output<'w> {
        self.exits(0)
    }

    /// Runs it, and asserts status 1.
    #[track_caller]
    pub fn fails(self) -> Output<'w> {
        self.exits(1)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Output<'w> {
        self.run().exited(code)
    }

    /// Runs it, whatever the outcome.
    #[track_caller]
    pub fn run(self) -> Output<'w> {
        self.spawn().wait()
    }

    /// Starts it in the background.
    pub fn spawn(mut self) -> Running<'w> {
        // Files, unlike pipes, never fill up and can be read at any time.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        let line = Vec::from_iter(words.map(OsStr::to_string_lossy)).join(" ");
        let child = self
            .command
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        Running {
            world: self.world,
            line,
            child,
            stdout,
            stderr,
        }
    }
}

/// A process in the background. It is killed when dropped.
pub struct Running<'w> {
    world: &'w World,
    line: String,
    child: Child,
    stdout: File,
    stderr: File,
}

impl<'w> Running<'w> {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Signals it, unless it has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Waits until it has printed `text`, on either stream.
    #[track_caller]
    pub fn wait_until_it_says(&mut self, text: &str) {
        let text = self.world.expand(text);
        eventually(&format!("`{}` says `{text}`", self.line), || {
            !self.is_running() || self.output().all().contains(&text)
        });
        self.output().says(&text);
    }

    #[track_caller]
    pub fn wait(mut self) -> Output<'w> {
        eventually(&format!("`{}` ends", self.line), || !self.is_running());
        self.output()
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output<'w> {
        let text = |file: &File| {
            let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
            file.read_exact_at(&mut bytes, 0).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        Output {
            world: self.world,
            line: self.line.clone(),
            code: self.child.try_wait().unwrap().and_then(|end| end.code()),
            stdout: text(&self.stdout),
            stderr: text(&self.stderr),
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("still in the background: {}", self.output());
        }
        self.signal(Signal::KILL);
        self.child.wait().unwrap();
    }
}

/// How a command ended. Its `Display` is for failure messages.
pub struct Output<'w> {
    world: &'w World,
    line: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output<'_> {
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected status {code}: {self}");
        self
    }

    /// Asserts that either stream has `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        let text = self.world.expand(text);
        assert!(self.all().contains(&text), "expected `{text}`: {self}");
        self
    }

    /// Asserts that neither stream has `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        let text = self.world.expand(text);
        assert!(!self.all().contains(&text), "unexpected `{text}`: {self}");
        self
    }

    /// Both streams.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// Stdout as YAML documents, without the empty ones.
    #[track_caller]
    pub fn documents(&self) -> Vec<Value> {
        bctl::yaml::parse_documents(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// The status and both streams, with placeholders for the test's own names. For `insta`.
    pub fn snapshot(&self) -> String {
        let status = self.code.map_or("none".to_owned(), |code| code.to_string());
        self.world.generalize(&format!(
            "status: {status}\n--- stdout\n{}--- stderr\n{}",
            self.stdout, self.stderr
        ))
    }
}

impl fmt::Display for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dir = self.world.dir.display();
        write!(f, "\n$ {}  (in {dir})\n{}", self.line, self.snapshot())
    }
}
