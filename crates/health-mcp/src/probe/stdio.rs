//! The stdio transport: runs a server as a child process, captures its stderr, and cleans up.

use std::{
    collections::VecDeque,
    io,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use health_core::{
    async_trait,
    support::{
        lock,
        process::{Group, Signal},
    },
};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Evidence, Fault, MAX_MESSAGE_BYTES, MAX_STREAM_BYTES,
    message::{Connection, Message},
};
use crate::launch::Local;

const KEPT_STDERR_BYTES: usize = 64 << 10;
const KEPT_NOISE_BYTES: usize = 8 << 10;
/// How long to keep reading after the server exits, if a grandchild holds the pipe open.
const DRAIN: Duration = Duration::from_millis(250);
const TERM_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Process {
    group: Group,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    line: Vec<u8>,
    bytes_read: usize,
    noise: Option<String>,
    stderr: Arc<Mutex<Tail>>,
    /// Ends the reader of stderr when this is dropped.
    stderr_reader: JoinSet<()>,
    started: Instant,
    ended: Option<(ExitStatus, Instant)>,
    is_container: bool,
    _no_browser: Option<TempDir>,
}

impl Process {
    pub(super) fn spawn(local: &Local) -> Result<Self, Fault> {
        if !local.cwd.is_dir() {
            return Err(Fault::NoFolder);
        }
        let mut command = Command::new(local.executable().ok_or(Fault::NoProgram)?);
        command.args(&local.args).env_clear().envs(&local.env).current_dir(&local.cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let no_browser = local.is_login_bridge().then(|| hide_browser(&mut command, local));
        let no_browser = no_browser.transpose().map_err(Fault::CannotStart)?;

        let mut group = Group::spawn(&mut command).map_err(Fault::CannotStart)?;
        let (Some(stdout), Some(pipe)) = (group.child.stdout.take(), group.child.stderr.take())
        else {
            return Err(Fault::CannotStart(io::ErrorKind::BrokenPipe.into()));
        };
        let (stderr, mut stderr_reader) = (Arc::default(), JoinSet::new());
        stderr_reader.spawn(keep_tail(pipe, Arc::clone(&stderr)));
        Ok(Self {
            stdin: group.child.stdin.take(),
            group,
            stdout: BufReader::new(stdout),
            line: Vec::new(),
            bytes_read: 0,
            noise: None,
            stderr,
            stderr_reader,
            started: Instant::now(),
            ended: None,
            is_container: local.is_container(),
            _no_browser: no_browser,
        })
    }

    /// Closes stdin, then sends SIGTERM, then SIGKILL, and hands over what the server wrote.
    pub(super) async fn end(mut self, evidence: &mut Evidence) {
        let has_ended = matches!(evidence.fault, Some(Fault::Ended(Some(_))));
        // Capture stderr now, since messages about being stopped would mislead the diagnosis.
        evidence.stderr = lock(&self.stderr).text();
        self.stdin = None;
        if timeout(self.exit_grace(), self.group.child.wait()).await.is_err() {
            self.group.signal(Signal::TERM);
            let _ = timeout(TERM_GRACE, self.group.child.wait()).await;
        }
        self.group.signal(Signal::KILL);
        let _ = timeout(TERM_GRACE, self.group.child.wait()).await;
        if has_ended {
            let _ = timeout(DRAIN, self.stderr_reader.join_next()).await;
            evidence.stderr = lock(&self.stderr).text();
        }
        if self.noise.is_none() && !self.line.trim_ascii().starts_with(b"{") {
            self.note_noise();
        }
        evidence.noise = self.noise;
    }

    /// Long enough for a server's own clean-up, which comes first, though not always for its
    /// interpreter's. A container outlives a runner that is killed, so it gets longer.
    fn exit_grace(&self) -> Duration {
        if self.is_container {
            return Duration::from_secs(2);
        }
        (self.started.elapsed() / 16).clamp(Duration::from_millis(50), Duration::from_millis(500))
    }

    /// Reads on to the end of a line. `false` means that no more will come.
    async fn read_line(&mut self) -> io::Result<bool> {
        loop {
            let room = (MAX_MESSAGE_BYTES + 1).saturating_sub(self.line.len());
            let mut limited = (&mut self.stdout).take(room as u64);
            let ended = self.ended;
            let drained = async move {
                match ended {
                    Some((_, at)) => sleep_until(at + DRAIN).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                read = limited.read_until(b'\n', &mut self.line) => return read.map(|_| !self.line.is_empty()),
                // A grandchild can hold the pipe open after the server has died.
                status = self.group.child.wait(), if ended.is_none() => {
                    self.ended = Some((status?, Instant::now()));
                }
                () = drained => return Ok(false),
            }
        }
    }

    fn note_noise(&mut self) {
        let line = self.line.trim_ascii();
        if !line.is_empty() {
            self.noise =
                Some(String::from_utf8_lossy(&line[..line.len().min(KEPT_NOISE_BYTES)]).into());
        }
    }
}

#[async_trait]
impl Connection for Process {
    async fn send(&mut self, message: &Value) -> Result<(), Fault> {
        if let Some(stdin) = &mut self.stdin {
            // Ignore write errors. If the server has died, the next read reports how.
            let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<Message, Fault> {
        while self.read_line().await.unwrap_or(false) {
            self.bytes_read += self.line.len();
            if self.line.len() > MAX_MESSAGE_BYTES {
                return Err(Fault::over_limit("a line", MAX_MESSAGE_BYTES));
            }
            if self.bytes_read > MAX_STREAM_BYTES {
                return Err(Fault::over_limit("output", MAX_STREAM_BYTES));
            }
            let message = Message::parse(&self.line);
            if message.is_none() && self.noise.is_none() {
                self.note_noise();
            }
            self.line.clear();
            if let Some(message) = message {
                return Ok(message);
            }
        }
        let status = timeout(TERM_GRACE, self.group.child.wait()).await;
        Err(Fault::Ended(status.ok().and_then(Result::ok)))
    }

    fn discover_timeout(&self) -> Duration {
        Duration::from_millis(500)
    }
}

/// The end of a stream.
#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    was_cut: bool,
}

impl Tail {
    fn text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        // Drop the partial first line: it may hold half a secret, which the redactor would miss.
        let whole = || text.split_once('\n').or(text.split_once(' ')).map_or("", |(_, rest)| rest);
        if self.was_cut { whole().into() } else { text.into() }
    }
}

async fn keep_tail(mut pipe: ChildStderr, tail: Arc<Mutex<Tail>>) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
        let mut tail = lock(&tail);
        tail.bytes.extend(&chunk[..read]);
        let excess = tail.bytes.len().saturating_sub(KEPT_STDERR_BYTES);
        tail.bytes.drain(..excess);
        tail.was_cut |= excess > 0;
    }
}

/// Stops a login bridge such as `mcp-remote` from opening a browser. It ignores `BROWSER`, so this
/// also removes the display variables and replaces commands like `xdg-open` with `true`.
fn hide_browser(command: &mut Command, local: &Local) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("agent-health-").tempdir()?;
    let nothing = which::which_in("true", Some("/usr/bin:/bin"), "/").map_err(io::Error::other)?;
    for opener in ["open", "xdg-open", "gio", "x-www-browser", "sensible-browser", "wslview"] {
        std::os::unix::fs::symlink(&nothing, folder.path().join(opener))?;
    }
    let path = local.env.get("PATH").map_or("/usr/bin:/bin", String::as_str);
    command.env("PATH", format!("{}:{path}", folder.path().display())).env("BROWSER", nothing);
    for name in ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_CURRENT_DESKTOP"] {
        command.env_remove(name);
    }
    Ok(folder)
}
