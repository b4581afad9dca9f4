//! The log's six files, and how a reader opens a consistent set of them without a lock.

use std::{
    fs::{self, File, Metadata},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
};

use health_core::support::files;

use crate::StoreError;

/// The number of the oldest rotated file. The live file is number 0.
pub(crate) const OLDEST: usize = 5;
/// How many times to retry if the files are rotated while they are being opened.
pub(crate) const MAX_ATTEMPTS: usize = 1_000;

pub(crate) fn numbered(live: &Path, number: usize) -> PathBuf {
    if number == 0 { live.into() } else { live.with_added_extension(number.to_string()) }
}

/// Tells files apart, but only while they are open: a closed file's inode can be used again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileId(u64, u64);

impl FileId {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }

    /// The file's length, if `path` still refers to this file.
    pub(crate) fn len_at(self, path: &Path) -> Option<u64> {
        // Asking for a file's times, as `metadata` does, makes Linux journal its next write.
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
            if let Ok(now) = statx(CWD, path, AtFlags::empty(), StatxFlags::INO | StatxFlags::SIZE)
            {
                let id = Self(makedev(now.stx_dev_major, now.stx_dev_minor), now.stx_ino);
                return (id == self).then_some(now.stx_size);
            }
        }
        fs::metadata(path).ok().filter(|now| Self::of(now) == self).map(|now| now.len())
    }
}

/// One file of the log, as long as it was when it was opened.
pub(crate) struct Segment {
    pub(crate) path: PathBuf,
    pub(crate) number: usize,
    pub(crate) len: u64,
    file: File,
    id: FileId,
}

impl Segment {
    fn open(live: &Path, number: usize) -> Result<Option<Self>, StoreError> {
        let path = numbered(live, number);
        let open = || {
            let file = files::open(&path, File::options().read(true))?;
            let metadata = file.metadata()?;
            let (len, id) = (metadata.len(), FileId::of(&metadata));
            Ok(Self { path: path.clone(), number, len, file, id })
        };
        files::optional(open()).map_err(StoreError::io("read", &path))
    }

    /// Fills the buffer. What someone has truncated away meanwhile reads as blank lines.
    pub(crate) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self.file.read_exact_at(buffer, offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                buffer.fill(b'\n');
                Ok(())
            }
            result => result,
        }
    }
}

/// Opens every file of the log, newest first.
///
/// Rotation only moves a file to a higher number, so opening in ascending order misses none, though
/// it may open one twice. The order is right if the first file has not moved by the end.
pub(crate) fn snapshot(live: &Path) -> Result<Vec<Segment>, StoreError> {
    for _ in 0..MAX_ATTEMPTS {
        let mut segments: Vec<Segment> = Vec::new();
        for number in 0..=OLDEST {
            let segment = Segment::open(live, number)?;
            segments.extend(segment.filter(|new| segments.iter().all(|seen| seen.id != new.id)));
        }
        if segments.first().is_none_or(|first| first.id.len_at(&first.path).is_some()) {
            return Ok(segments);
        }
    }
    Err(StoreError::io("read", live)(io::Error::other("it keeps being rotated")))
}
