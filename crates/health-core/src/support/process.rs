//! Child processes that leave nothing behind.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

pub use rustix::process::Signal;

use crate::Environment;

/// A child that leads its own process group. Dropping this kills the whole group, and so does the
/// death of this process, even by SIGKILL.
#[derive(Debug)]
pub struct Group {
    /// The leader, for its pipes and its exit.
    pub child: Child,
    id: Option<Pid>,
    /// It is killed on drop, before its input is closed.
    _guard: Option<Child>,
}

impl Group {
    /// Starts `command` in a new process group.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let child = command.process_group(0).kill_on_drop(true).spawn()?;
        let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { child, id, _guard: id.and_then(guard) })
    }

    /// Signals every process in the group. One that is gone already is no error.
    pub fn signal(&self, signal: Signal) {
        if let Some(id) = self.id {
            let _ = kill_process_group(id, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// Starts a shell that kills the group when its stdin closes, which happens however we exit. A
/// parent-death signal would reach only the group's leader, and only on Linux.
fn guard(group: Pid) -> Option<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"read _; kill -s KILL -- "-$1""#, "agent-health-guard"]);
    shell.arg(group.as_raw_pid().to_string()).env_clear().current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    // Its own process group lets it survive when ours is killed.
    let started = shell.process_group(0).kill_on_drop(true).spawn();
    started.inspect_err(|error| tracing::debug!("a child goes unguarded: {error}")).ok()
}

/// How a program ended, and the start of what it wrote.
#[derive(Debug)]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// Its first 64 KiB of stdout.
    pub stdout: String,
    /// Its first 64 KiB of stderr.
    pub stderr: String,
}

/// Like [`output_for`], with no input.
pub(crate) async fn output(
    program: &Path,
    args: &[String],
    env: &Environment,
) -> io::Result<Output> {
    output_for(None, program, args, env).await
}

/// Runs a program to its end with `input` on its stdin, which it need not read. It starts in the
/// home folder, with exactly the variables of `env`.
pub async fn output_for(
    input: Option<Vec<u8>>,
    program: &Path,
    args: &[String],
    env: &Environment,
) -> io::Result<Output> {
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(env.vars());
    command.current_dir(if env.home().is_dir() { env.home() } else { Path::new("/") });
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = Group::spawn(&mut command)?;
    let stdin = group.child.stdin.take().zip(input);
    let writing = async move {
        if let Some((mut stdin, input)) = stdin {
            let _ = stdin.write_all(&input).await;
        }
    };

    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let pipes = (group.child.stdout.take(), group.child.stderr.take());
    let status = {
        let mut reading = std::pin::pin!(async {
            tokio::join!(
                writing,
                keep_start(pipes.0, &mut stdout),
                keep_start(pipes.1, &mut stderr)
            )
        });
        tokio::select! {
            _ = &mut reading => group.child.wait().await?,
            status = group.child.wait() => {
                // A grandchild can hold the pipes open after the program has ended.
                group.signal(Signal::KILL);
                let _ = tokio::time::timeout(Duration::from_millis(500), reading).await;
                status?
            }
        }
    };
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ok(Output { status, stdout: text(&stdout), stderr: text(&stderr) })
}

async fn keep_start(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    let _ = (&mut pipe).take(64 << 10).read_to_end(kept).await;
    let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
}

/// `exited with status 1`, or `was killed by signal 9 (SIGKILL)`.
pub fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        // The standard library knows the signal's name.
        (_, Some(_)) => format!("was killed by {}", status.to_string().replacen(':', "", 1)),
        _ => "ended".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_group_ends_when_our_descriptors_are_closed_with_no_drop() {
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' TERM; sleep 300 & wait"]).stdout(Stdio::piped());
        let mut group = Group::spawn(&mut command).unwrap();
        group._guard.as_mut().unwrap().stdin = None;

        // The pipe ends only when the grandchild is gone too.
        let (mut pipe, mut rest) = (group.child.stdout.take().unwrap(), Vec::new());
        let ended = tokio::time::timeout(Duration::from_secs(60), pipe.read_to_end(&mut rest));
        ended.await.unwrap().unwrap();
        assert_eq!(group.child.wait().await.unwrap().signal(), Some(9));
    }
}
