//! The members that run under a supervisor, as files in the state folder.
//!
//! A supervisor writes its member's record and holds a lock while it runs. A daemon reads the
//! records and writes message files next to them. So neither needs the other to be running, and a
//! free lock shows that a supervisor was killed.

mod check;
mod record;

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use health_core::{
    StateError,
    support::{digest::Digest, files, state::StateFile},
};

#[cfg(feature = "supervisor")]
pub(crate) use self::check::{failure, info};
pub use self::record::{Crash, Phase, Supervision};
pub(crate) use self::{check::removal_command, record::Record};

const VERSION: u32 = 1;
/// Readers hold a member's lock for a moment only.
const LOCK_TIMEOUT: Duration = Duration::from_millis(300);

/// The records of one state folder. It is a [`CheckSource`](health_core::CheckSource), with the
/// check `run:<team>:<member>` for each.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Registry {
    dir: PathBuf,
}

/// Why a member's record was not removed.
#[derive(Debug, thiserror::Error)]
pub enum RemovalError {
    /// Its supervisor is alive.
    #[error("it is still under `agent-health run`. Stop that, and the member leaves by itself")]
    Supervised,
    /// The file could not be removed.
    #[error("cannot remove {0}: {1}")]
    Io(PathBuf, io::Error),
}

/// A message from a daemon to a supervisor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Message {
    /// The member has sent a heartbeat over HTTP.
    Beat,
    Restart,
    Stop,
}

impl Message {
    /// The most urgent first.
    pub(crate) const ALL: [Self; 3] = [Self::Stop, Self::Restart, Self::Beat];

    fn extension(self) -> &'static str {
        match self {
            Self::Beat => "beat",
            Self::Restart => "restart",
            Self::Stop => "stop",
        }
    }
}

/// The files of one member.
#[derive(Clone, Debug)]
pub(crate) struct Slot(StateFile<Record>);

impl Registry {
    /// Nothing is touched yet.
    pub fn in_dir(state_dir: impl AsRef<Path>) -> Self {
        Self { dir: state_dir.as_ref().join("members") }
    }

    /// Forgets a member whose supervisor has ended. Returns whether there was one.
    pub fn remove(&self, team: &str, member: &str) -> Result<bool, RemovalError> {
        let slot = self.slot(team, member);
        match slot.read() {
            Ok(None) => return Ok(false),
            Ok(Some(record)) if !record.run.phase.is_over() => {
                return Err(RemovalError::Supervised);
            }
            _ => {}
        }
        let failed = |error| RemovalError::Io(slot.path().into(), error);
        let _lock = slot.lock().map_err(failed)?.ok_or(RemovalError::Supervised)?;
        slot.clear().map(|()| true).map_err(failed)
    }

    pub(crate) fn slot(&self, team: &str, member: &str) -> Slot {
        // A line break is a safe separator, since names cannot contain one.
        let name = Digest::EMPTY.with(team).with("\n").with(member).short();
        Slot(StateFile::new(self.dir.join(name + ".json"), VERSION).synced())
    }

    pub(crate) fn slots(&self) -> io::Result<Vec<Slot>> {
        let entries = files::optional(fs::read_dir(&self.dir))?.into_iter().flatten();
        let mut paths = entries.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|it| it == "json"));
        Ok(paths.into_iter().map(|path| Slot(StateFile::new(path, VERSION))).collect())
    }
}

impl Slot {
    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn read(&self) -> Result<Option<Record>, StateError> {
        // While we hold the lock, no supervisor can begin and write a record.
        let lock = files::open(&self.lock_path(), File::options().read(true));
        let is_unattended = lock.as_ref().is_ok_and(|it| files::is_abandoned(it).unwrap_or(false));
        let mut record = self.0.load()?;
        if let Some(Record { run, .. }) = &mut record
            && is_unattended
            && !run.phase.is_over()
        {
            (run.phase, run.next_start) = (Phase::Lost, None);
        }
        Ok(record)
    }

    /// `None` if a supervisor has it.
    pub(crate) fn lock(&self) -> io::Result<Option<File>> {
        loop {
            files::open_lock(&self.lock_path())?;
            match self.0.lock(LOCK_TIMEOUT) {
                // The previous holder removed the lock file in the meantime, so try again.
                Some(file) if !is_linked(&file) => {}
                lock => return Ok(lock),
            }
        }
    }

    /// Removes all the files. The caller holds the lock.
    pub(crate) fn clear(&self) -> io::Result<()> {
        files::optional(fs::remove_file(self.path()))?;
        Message::ALL.into_iter().for_each(|message| drop(self.take(message)));
        self.remove_lock()
    }

    /// A lock file that is left behind means a kill. The caller holds the lock.
    pub(crate) fn remove_lock(&self) -> io::Result<()> {
        files::optional(fs::remove_file(self.lock_path())).map(drop)
    }

    pub(crate) fn send(&self, message: Message, text: &str) -> io::Result<()> {
        files::replace(&self.path().with_extension(message.extension()), text.as_bytes(), false)
    }

    /// Removes the message and returns its text, if there is one.
    pub(crate) fn take(&self, message: Message) -> Option<String> {
        let path = self.path().with_extension(message.extension());
        let text = files::read_text(&path, 100).ok()?;
        fs::remove_file(path).ok().map(|()| text)
    }

    #[cfg(feature = "supervisor")]
    pub(crate) fn write(&self, record: &Record) -> Result<(), StateError> {
        self.0.save(record)
    }

    fn lock_path(&self) -> PathBuf {
        self.path().with_extension("lock")
    }
}

fn is_linked(file: &File) -> bool {
    file.metadata().map_or(true, |it| it.nlink() > 0)
}

#[cfg(test)]
#[test]
fn what_a_release_stored_opens_whole() {
    for state in ["v1/state", "v1-traces/state"] {
        let slot = Registry::in_dir(health_testkit::stored_sample(state)).slot("research", "coder");
        let name = slot.path().file_name().unwrap().display();
        health_testkit::assert_opens_whole(&format!("{state}/members/{name}"), |_| {
            slot.read().unwrap()
        });
    }
}
