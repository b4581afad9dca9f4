//! File access that cannot hang on a FIFO or swallow a huge file, and creates nothing readable
//! by other users.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

use rustix::fs::{Access, OFlags, access};

const TEMP_PREFIX: &str = ".agent-health-tmp-";
const ABANDONED: Duration = Duration::from_secs(600);

/// Opens a regular file, and refuses anything else at once. A new file gets mode 0600.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    // Without O_NONBLOCK, opening a FIFO waits for its other end.
    let file = options.mode(0o600).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// Opens a file that is there only to be locked, creating it and its folder if need be.
pub fn open_lock(path: &Path) -> io::Result<File> {
    create_private_dir(path.parent().unwrap_or(Path::new(".")))?;
    // A symlink or FIFO with the lock's name would block every process permanently.
    if path.symlink_metadata().is_ok_and(|meta| !meta.is_file()) {
        let _ = fs::remove_file(path);
    }
    open(path, File::options().create(true).append(true))
}

/// Whether a lock file is still there with no process holding it. The system drops a lock however
/// its process ends, so this shows that one was killed, if it would otherwise remove the file.
pub fn is_abandoned(lock: &File) -> io::Result<bool> {
    match lock.try_lock_shared() {
        // Its holder may have ended normally, and removed it since we opened it.
        Ok(()) if lock.metadata()?.nlink() == 0 => Err(io::ErrorKind::NotFound.into()),
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Reads a regular file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open(path, File::options().read(true))?;
    let size = file.metadata()?.len();
    if size > limit {
        let reason = format!("it is {size} bytes, over the limit of {limit}");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a text file of at most `limit` bytes: UTF-8, or what its byte order mark says.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let not_text = || io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text");
    let bytes = read(path, limit)?;
    if encoding_rs::Encoding::for_bom(&bytes).is_none() {
        // In place, as the file may be large.
        return String::from_utf8(bytes).map_err(|_| not_text());
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed { Err(not_text()) } else { Ok(text.into_owned()) }
}

/// Turns "no such file" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Asks the system whether a file could be put at `path`, by the nearest folder above that exists.
pub fn check_folder_of(path: &Path) -> io::Result<()> {
    let folder = path.ancestors().skip(1).find(|folder| folder.exists());
    Ok(access(folder.unwrap_or(Path::new(".")), Access::WRITE_OK | Access::EXEC_OK)?)
}

/// Creates a folder and any missing parents, with mode 0700.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Replaces a file atomically with one of mode 0600, creating its folder if need be.
/// With `sync`, the new content is on the disk before the old is gone.
pub fn replace(path: &Path, content: &[u8], sync: bool) -> io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    create_private_dir(dir)?;
    // Create it ourselves: tempfile's errors include the random name, which would change the
    // prompt.
    let create = |path: &Path| open(path, File::options().write(true).create_new(true));
    let mut temp = tempfile::Builder::new().prefix(TEMP_PREFIX).make_in(dir, create)?;
    remove_abandoned_temps(dir, temp.as_file());
    temp.as_file_mut().write_all(content)?;
    if sync {
        temp.as_file().sync_data()?;
    }
    temp.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Removes temporary files that killed writers left behind. Ages are compared with a new file's
/// timestamp, because a network file system's clock may differ from ours.
fn remove_abandoned_temps(dir: &Path, new: &File) {
    let Ok(now) = new.metadata().and_then(|meta| meta.modified()) else { return };
    let is_old = |entry: &fs::DirEntry| {
        let written = entry.metadata().and_then(|meta| meta.modified());
        written.is_ok_and(|time| now.duration_since(time).is_ok_and(|age| age > ABANDONED))
    };
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(TEMP_PREFIX) && is_old(&entry) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_utf_8_or_what_its_mark_says() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text_of = |bytes: &[u8]| {
            fs::write(&file, bytes).unwrap();
            read_text(file.path(), 9).ok()
        };
        for bytes in [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0"] {
            assert_eq!(text_of(bytes).as_deref(), Some("é"));
        }
        assert_eq!((text_of(b"\xe9"), text_of(b"\xef\xbb\xbf\xe9")), (None, None));
    }

    #[test]
    fn a_temporary_file_is_old_only_by_the_clock_of_its_file_system() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| dir.path().join(format!("{TEMP_PREFIX}{name}"));
        let written_at = |name, seconds| {
            let file = File::create(path(name)).unwrap();
            file.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
            file
        };
        written_at("abandoned", 1_000);
        written_at("in-use", 1_999);
        remove_abandoned_temps(dir.path(), &written_at("new", 2_000));
        assert!(!path("abandoned").exists() && path("in-use").exists() && path("new").exists());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_failure_to_replace_reads_the_same_each_time() {
        // Not even root can create a file there.
        let failure =
            || replace(Path::new("/proc/state.json"), b"", false).unwrap_err().to_string();
        assert_eq!(failure(), failure());
    }
}
