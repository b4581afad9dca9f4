//! Forwards a child's output, and keeps its end. A thread does this with blocking writes, so a
//! flood of output backs up in the child's pipe and not in our memory. The thread starts
//! with the first output, so a silent child costs none.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::AsFd,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use health_core::support::{
    lock,
    process::Signal,
    stderr::{has_own_failure, main_error_line},
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::{net::unix::pipe::Receiver, sync::oneshot};

use super::{signals, unix};

/// Far more than is shown, so that a secret that is cut in half here is never displayed.
const KEPT_BYTES: usize = 64 << 10;
/// Python exits with this, in place of any other code, if its last flush fails.
const PYTHON_COULD_NOT_FLUSH: u8 = 120;

pub(super) struct Relay {
    flags: Arc<Flags>,
    /// Weak, since the pipe must close when the thread ends.
    #[cfg(feature = "jobs")]
    source: std::sync::Weak<Source>,
    /// Closing it asks the thread for the tail.
    ask: Option<PipeWriter>,
    tail: oneshot::Receiver<Vec<u8>>,
}

#[derive(Default)]
struct Flags {
    wrote: AtomicBool,
    writing: AtomicBool,
    /// Why some output could not be passed on.
    lost: OnceLock<io::Error>,
}

/// The child's pipe, and the end of what has been read from it.
struct Source {
    pipe: PipeReader,
    tail: Mutex<VecDeque<u8>>,
}

impl Relay {
    /// A relay to `target`, and the pipe to give to the child.
    pub(super) fn to(target: impl AsFd) -> io::Result<(Self, PipeWriter)> {
        let ((source, pipe), (asked, ask)) = (io::pipe()?, io::pipe()?);
        let (answer, tail) = oneshot::channel();
        let flags = Arc::<Flags>::default();
        let pump = Pump {
            source: Arc::new(Source { pipe: source, tail: Mutex::default() }),
            target: target.as_fd().try_clone_to_owned()?.into(),
            buffer: Vec::new(),
            flags: Arc::clone(&flags),
        };
        let relay = Self {
            flags,
            #[cfg(feature = "jobs")]
            source: Arc::downgrade(&pump.source),
            ask: Some(ask),
            tail,
        };
        tokio::spawn(pump.start_when_needed(asked, answer));
        Ok((relay, pipe))
    }

    /// Whether the child has written since the last call, or is blocked on our own output.
    pub(super) fn take_activity(&self) -> bool {
        self.flags.wrote.swap(false, Relaxed) || self.flags.writing.load(Relaxed)
    }

    /// Why some output could not be passed on, unless it was that its reader had gone.
    #[cfg(feature = "jobs")]
    pub(super) fn loss(&self) -> Option<&io::Error> {
        self.flags.lost.get()
    }

    /// Whether it holds output that its reader has not taken.
    #[cfg(feature = "jobs")]
    pub(super) fn is_blocked(&self) -> bool {
        let is_waiting =
            |it: Arc<Source>| rustix::io::ioctl_fionread(&it.pipe).is_ok_and(|n| n > 0);
        self.source.upgrade().is_some_and(is_waiting) || self.flags.writing.load(Relaxed)
    }

    /// The end of the output, without waiting for it to be forwarded. What is still in the child's
    /// pipe is taken out of it.
    #[cfg(feature = "jobs")]
    pub(super) fn abandon(&mut self) -> Vec<u8> {
        let unsent = || {
            let source = self.source.upgrade()?;
            let tail = source.tail.try_lock().ok()?;
            let mut output: Vec<_> = tail.iter().copied().collect();
            let waiting = rustix::io::ioctl_fionread(&source.pipe).unwrap_or(0);
            let _ = (&source.pipe).take(waiting).read_to_end(&mut output);
            Some(output)
        };
        self.tail.try_recv().ok().or_else(unsent).unwrap_or_default()
    }

    /// As [`finish`](Self::finish), but gives the pipe until `deadline` to close by itself.
    #[cfg(feature = "jobs")]
    pub(super) async fn finish_after(&mut self, deadline: tokio::time::Instant) -> Vec<u8> {
        match tokio::time::timeout_at(deadline, &mut self.tail).await {
            Ok(tail) => tail.unwrap_or_default(),
            Err(_) => self.finish().await,
        }
    }

    /// Waits until all output so far is forwarded, and returns its end. It does not wait for the
    /// pipe to close, since a process that left the group may hold it open.
    pub(super) async fn finish(&mut self) -> Vec<u8> {
        self.ask = None;
        (&mut self.tail).await.unwrap_or_default()
    }
}

struct Pump {
    source: Arc<Source>,
    target: File,
    buffer: Vec<u8>,
    flags: Arc<Flags>,
}

impl Pump {
    async fn start_when_needed(self, asked: PipeReader, answer: oneshot::Sender<Vec<u8>>) {
        tokio::select! {
            biased;
            () = readable(&self.source.pipe) => {}
            () = readable(&asked) => {}
        }
        if is_closed_and_empty(&self.source.pipe) {
            return;
        }
        let flags = Arc::clone(&self.flags);
        let started = std::thread::Builder::new().name("health-relay".into()).spawn(move || {
            // The child may own the terminal, and a background write could then stop this process.
            unix::without_sigttou(|| self.run(&asked, answer));
        });
        if let Err(error) = started {
            tracing::warn!("the command's output cannot be passed on: {error}");
            let _ = flags.lost.set(error);
        }
    }

    fn run(mut self, asked: &PipeReader, answer: oneshot::Sender<Vec<u8>>) {
        self.buffer = vec![0; KEPT_BYTES];
        while !is_asked(&self.source.pipe, asked) {
            if self.pass().is_none() {
                let _ = answer.send(self.take_tail());
                return;
            }
        }
        let mut waiting = rustix::io::ioctl_fionread(&self.source.pipe).unwrap_or(0);
        while waiting > 0 {
            waiting = self.pass().map_or(0, |passed| waiting.saturating_sub(passed as u64));
        }
        let _ = answer.send(self.take_tail());
        while self.pass().is_some() {}
    }

    fn take_tail(&self) -> Vec<u8> {
        std::mem::take(&mut *lock(&self.source.tail)).into()
    }

    /// Forwards one chunk and returns its size, or `None` at the end.
    fn pass(&mut self) -> Option<usize> {
        let mut tail = lock(&self.source.tail);
        let size = match (&self.source.pipe).read(&mut self.buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Some(0),
            read => read.ok().filter(|size| *size > 0)?,
        };
        let piece = &self.buffer[..size];
        let excess = (tail.len() + size).saturating_sub(KEPT_BYTES);
        tail.drain(..excess);
        tail.extend(piece);
        drop(tail);
        self.flags.writing.store(true, Relaxed);
        let written = write_all(&self.target, piece);
        self.flags.wrote.store(true, Relaxed);
        self.flags.writing.store(false, Relaxed);
        match written {
            // Close the pipe, so that the child gets SIGPIPE as it would without us.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => None,
            // On other errors, such as a full disk, drop the output and keep the agent running.
            Err(error) => {
                let _ = self.flags.lost.set(error);
                Some(size)
            }
            Ok(()) => Some(size),
        }
    }
}

/// Waits for data or for the pipe's end. It returns at once if the pipe cannot be watched.
async fn readable(pipe: &PipeReader) {
    // Unchecked, so that the pipe stays blocking for the thread.
    if let Ok(watched) =
        pipe.as_fd().try_clone_to_owned().and_then(Receiver::from_owned_fd_unchecked)
    {
        let _ = watched.readable().await;
    }
}

fn is_closed_and_empty(pipe: &PipeReader) -> bool {
    let mut fds = [PollFd::new(pipe, PollFlags::IN)];
    let _ = poll(&mut fds, Some(&Timespec::default()));
    fds[0].revents().contains(PollFlags::HUP) && rustix::io::ioctl_fionread(pipe) == Ok(0)
}

/// Waits until either pipe is ready, and returns whether `asked` is.
fn is_asked(source: &PipeReader, asked: &PipeReader) -> bool {
    let mut both = [PollFd::new(source, PollFlags::IN), PollFd::new(asked, PollFlags::IN)];
    let _ = rustix::io::retry_on_intr(|| poll(&mut both, None));
    !both[1].revents().is_empty()
}

/// Writes everything, even if another program (such as Node) has made the target non-blocking.
fn write_all(mut target: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match target.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(size) => bytes = &bytes[size..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let _ = poll(&mut [PollFd::new(&target, PollFlags::OUT)], None);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Whether a child ended only because our stdout lost its reader, as in `agent-health ... | head`.
pub(super) fn was_cut_off(code: u8, stderr: &[u8]) -> bool {
    // Python and Node ignore SIGPIPE, and fail on the write instead.
    let failed_to_write = || {
        let stderr = String::from_utf8_lossy(stderr);
        // Python's note on its last flush comes after the reason why the program ended, if any.
        let (stderr, line) = match stderr.rsplit_once("Exception ignored ") {
            Some((before, _)) => (before, main_error_line(before)),
            None if code == PYTHON_COULD_NOT_FLUSH => (&*stderr, None),
            None => (&*stderr, main_error_line(&stderr)),
        };
        let says_so = line.map(str::to_lowercase).map_or(code == PYTHON_COULD_NOT_FLUSH, |line| {
            line.contains("broken pipe") || line.contains("epipe")
        });
        says_so && !has_own_failure(stderr)
    };
    code != 0 && reader_is_gone() && (code == signals::exit_code(Signal::PIPE) || failed_to_write())
}

pub(super) fn reader_is_gone() -> bool {
    let stdout = io::stdout();
    let mut fds = [PollFd::new(&stdout, PollFlags::OUT)];
    let _ = poll(&mut fds, Some(&Timespec::default()));
    fds[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
