//! Runs programs, and ends those that a test started.

use std::{
    io::{Read, Seek, Write},
    os::unix::process::CommandExt,
    process::{Child, Command},
    time::{Duration, Instant},
};

use rustix::process::{Pid, kill_process, kill_process_group};
use tempfile::NamedTempFile;

pub use rustix::process::Signal;

/// Shorthands on [`Command`].
pub trait Run {
    /// Runs it to its end.
    fn run(&mut self) -> Finished;
    /// Runs it to its end, with this on stdin.
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Finished;
    /// Starts it in a process group of its own.
    fn start(&mut self) -> Running;
}

impl Run for Command {
    fn run(&mut self) -> Finished {
        let output = self.output().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Finished { code: output.status.code(), stdout, stderr }
    }

    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Finished {
        let mut file = tempfile::tempfile().expect("create a scratch file");
        file.write_all(input.as_ref()).and_then(|()| file.rewind()).expect("write the input");
        self.stdin(file).run()
    }

    fn start(&mut self) -> Running {
        let log = || NamedTempFile::new().expect("create a scratch file");
        let (stdout, stderr) = (log(), log());
        let open = |log: &NamedTempFile| log.reopen().expect("open a scratch file");
        self.stdout(open(&stdout)).stderr(open(&stderr)).process_group(0);
        let child = self.spawn().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        Running { child, stdout, stderr }
    }
}

/// A program that has ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit code; `None` if a signal ended it.
    pub code: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// What it logged.
    pub stderr: String,
}

impl Finished {
    /// Fails the test, showing all output, unless it exited with `code`.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Its stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// A program in the background. On drop it is asked to end, and then its group is killed.
#[derive(Debug)]
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Signals the program alone.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("signal our own child");
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    /// What it has logged so far.
    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("ask after our own child").is_some()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        crate::wait_until("the program ends", || self.has_ended());
        let code = self.child.wait().expect("it has ended").code();
        Finished { code, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() {
            // The chance to end its own children, which lead other groups.
            self.signal(Signal::TERM);
            let asked = Instant::now();
            while !self.has_ended() && asked.elapsed() < Duration::from_secs(3) {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

fn read(log: &NamedTempFile) -> String {
    let mut bytes = Vec::new();
    log.reopen().and_then(|mut file| file.read_to_end(&mut bytes)).expect("read a scratch file");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether a process runs. One that has ended and waits to be reaped does not.
pub fn is_alive(pid: u32) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).run().stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}
