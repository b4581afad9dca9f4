//! File access that cannot hang on a FIFO or swallow a huge file, and creates nothing readable
//! by other users.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

use rustix::fs::OFlags;

const TEMP_PREFIX: &str = ".agent-health-tmp-";

/// Opens a regular file, and refuses anything else at once. A new file gets mode 0600.
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    // Without O_NONBLOCK, opening a FIFO waits for its other end.
    let file = options.mode(0o600).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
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
    match encoding_rs::UTF_8.decode(&read(path, limit)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text")),
    }
}

/// Turns "no such file" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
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
    remove_abandoned_temps(dir);
    // Through the file itself, whose errors do not carry the random name: they reach the prompt.
    let create = |path: &Path| open(path, File::options().write(true).create_new(true));
    let mut temp = tempfile::Builder::new().prefix(TEMP_PREFIX).make_in(dir, create)?;
    temp.as_file_mut().write_all(content)?;
    if sync {
        temp.as_file().sync_data()?;
    }
    temp.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A writer that was killed leaves its temporary file behind.
fn remove_abandoned_temps(dir: &Path) {
    let is_old = |entry: &fs::DirEntry| {
        let age = entry.metadata().and_then(|meta| meta.modified()).map(|time| time.elapsed());
        matches!(age, Ok(Ok(age)) if age > Duration::from_secs(600))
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
    #[cfg(target_os = "linux")]
    fn a_failure_to_replace_reads_the_same_each_time() {
        // Not even root can create a file there.
        let failure =
            || replace(Path::new("/proc/state.json"), b"", false).unwrap_err().to_string();
        assert_eq!(failure(), failure());
    }
}
