//! Runs the blueprint's hooks, which are the user's own commands. `hooks` is for those of charts.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::runner::StepRunner;
use super::{Event, Interrupted};
use crate::blueprint::HookEvent;
use crate::error::Diagnostic;
use crate::resolve::CommandHook;
use crate::scratch::Scratch;

/// How long a hook has to clean up once it is told to stop.
const WIND_UP: Duration = Duration::from_secs(3);
/// A process that has left the hook's group may hold its output open for ever.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// An error quotes this many of the last lines.
const QUOTED_LINES: usize = 10;

enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Interrupted,
}

impl StepRunner<'_> {
    pub(super) fn has_command(&self, event: HookEvent) -> bool {
        self.commands.iter().any(|it| it.event == event)
    }

    /// One after another, up to the first that fails.
    pub(super) async fn run_commands(&self, event: HookEvent) -> Result<()> {
        for hook in self.commands.iter().filter(|it| it.event == event) {
            Box::pin(self.run_command(hook)).await?;
        }
        Ok(())
    }

    /// Each runs whatever became of the others, and only warns if it fails.
    pub(super) async fn run_failure_commands(&self) {
        for hook in self
            .commands
            .iter()
            .filter(|it| it.event == HookEvent::Failure)
        {
            if let Err(error) = Box::pin(self.run_command(hook)).await {
                (self.events)(Event::Warned {
                    addon: self.addon,
                    warning: Diagnostic::from_error(error).message(),
                });
            }
        }
    }

    async fn run_command(&self, hook: &CommandHook) -> Result<()> {
        let _slot = self.slots.take(1).await?;
        self.check_stop()?;
        self.say(&format!("running the {hook}"));
        // A group of its own, which ends with it, so that nothing that it started lives on.
        let scratch = Scratch::new()?;
        let (mut child, output) = self
            .start(hook, &scratch)
            .with_context(|| format!("cannot start the {hook}"))?;
        let mut last_lines = VecDeque::new();
        let ending = {
            let relay = async {
                let mut lines = BufReader::new(output).split(b'\n');
                while let Some(line) = lines.next_segment().await? {
                    let line = String::from_utf8_lossy(&line).trim_end().to_owned();
                    (self.events)(Event::Printed {
                        addon: self.addon,
                        line: &line,
                    });
                    last_lines.push_back(line);
                    last_lines.drain(..last_lines.len().saturating_sub(QUOTED_LINES));
                }
                std::io::Result::Ok(())
            };
            let (mut relay, mut end) = (
                Box::pin(relay),
                Box::pin(self.await_end(hook, &mut child, scratch)),
            );
            tokio::select! {
                relayed = &mut relay => relayed.map(|()| end)?.await?,
                ending = &mut end => timeout(LAST_WORDS, relay).await.unwrap_or(Ok(())).and(ending)?,
            }
        };
        let problem = match ending {
            Ending::Exited(status) if status.success() => return Ok(()),
            Ending::Exited(status) => format!("ended with {status}"),
            Ending::TimedOut => format!(
                "did not end within {}",
                humantime::format_duration(hook.timeout)
            ),
            Ending::Interrupted => bail!(Interrupted),
        };
        let said = String::from_iter(last_lines.iter().map(|it| format!("\n  {it}")));
        bail!(Diagnostic::new(format!(
            "the {hook} ({}) {problem}{said}",
            hook.span
        )))
    }

    /// Also gives what it prints, on either stream.
    fn start(&self, hook: &CommandHook, scratch: &Scratch) -> Result<(Child, Receiver)> {
        let kubeconfig = scratch.path().join("kubeconfig");
        self.cluster
            .access()
            .write_kubeconfig(&kubeconfig, &self.release.namespace)?;
        let (reader, writer) = std::io::pipe()?;
        let mut command = Command::new(hook.program()?);
        crate::helm::withhold_overrides(&mut command);
        command
            .args(&hook.args)
            .current_dir(hook.folder())
            .env("KUBECONFIG", kubeconfig)
            .env("BCTL_ADDON", self.addon)
            .env("BCTL_NAMESPACE", &self.release.namespace)
            .env("BCTL_CLUSTER", &self.owner.cluster)
            .env("BCTL_EVENT", hook.event.to_string())
            .process_group(scratch.process_group())
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        Ok((
            command.spawn()?,
            Receiver::from_owned_fd(OwnedFd::from(reader))?,
        ))
    }

    async fn await_end(
        &self,
        hook: &CommandHook,
        child: &mut Child,
        scratch: Scratch,
    ) -> std::io::Result<Ending> {
        let ending = tokio::select! {
            status = child.wait() => return status.map(Ending::Exited),
            () = sleep(hook.timeout) => Ending::TimedOut,
            () = self.stop.cancelled() => Ending::Interrupted,
            never = scratch.heartbeat() => match never {},
        };
        scratch.terminate();
        timeout(WIND_UP, child.wait()).await.ok().transpose()?;
        Ok(ending)
    }
}
