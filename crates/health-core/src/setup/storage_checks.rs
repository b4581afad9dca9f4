//! Checks on the app's storage. They ask the system what would happen, and create nothing.

use std::{cmp::Reverse, collections::HashMap, fs, io, os::unix::fs::MetadataExt, path::Path};

use rustix::{
    fs::{Access, access},
    process::geteuid,
};
use walkdir::WalkDir;

use super::app::App;
use crate::{Context, Outcome, support::files};

const MB: u64 = 1 << 20;
const MAX_FOLDER_BYTES: u64 = 500 * MB;
/// Keeps the walk within the check's five seconds.
const MAX_ENTRIES: usize = 500_000;

pub(super) fn disk_space(app: &App, cx: &Context) -> Outcome {
    let dir = cx.env().show(app.dir());
    let disk = match fs2::statvfs(app.dir()) {
        Ok(disk) => disk,
        Err(error) => return Outcome::skipped(format!("Cannot measure {dir}: {error}")),
    };
    let usage = Usage::of(app.dir());
    let (free, size) = (megabytes(disk.available_space()), megabytes(usage.total));
    let largest = usage.largest();
    let outcome = if is_nearly_full(disk.available_space(), disk.total_space()) {
        Outcome::warning(format!("The file system of {dir} is nearly full: {free} free{largest}"))
            .fix(format!("Free some space. Run: df -h {dir}"))
    } else if usage.total >= MAX_FOLDER_BYTES {
        Outcome::warning(format!("{dir} holds {size} (should be under 500 MB){largest}"))
            .fix(format!("Archive or delete old data. Run: du -sh {dir}/*"))
    } else if let Some(gap) = &usage.gap {
        Outcome::skipped(format!("{dir} holds at least {size}, but {gap}"))
    } else {
        Outcome::ok(format!("{dir} holds {size}"))
    };
    outcome.drifting().detail("bytes", usage.total).detail("free_bytes", disk.available_space())
}

/// Under 5% free, unless the disk is so large that this is still 5 GB.
fn is_nearly_full(free: u64, total: u64) -> bool {
    free < (total / 20).min(5_000 * MB)
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / MB as f64)
}

#[derive(Default)]
struct Usage {
    total: u64,
    by_entry: HashMap<String, u64>,
    /// Why the total may be too low.
    gap: Option<String>,
}

impl Usage {
    fn of(dir: &Path) -> Self {
        let mut usage = Self::default();
        let mut top = String::new();
        for (seen, entry) in WalkDir::new(dir).min_depth(1).into_iter().enumerate() {
            if seen == MAX_ENTRIES {
                usage.gap = Some(format!("counting stops at {MAX_ENTRIES} entries"));
                break;
            }
            match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                Ok((meta, entry)) => {
                    if entry.depth() == 1 {
                        top = entry.file_name().to_string_lossy().into_owned();
                    }
                    if meta.is_file() {
                        usage.total += meta.len();
                        *usage.by_entry.entry(top.clone()).or_default() += meta.len();
                    }
                }
                // The app may delete a file while we count.
                Err(error) if error.io_error().is_some_and(is_not_found) => {}
                Err(error) => usage.gap = Some(format!("a part cannot be read: {error}")),
            }
        }
        usage
    }

    fn largest(&self) -> String {
        let mut entries: Vec<_> = self.by_entry.iter().filter(|(_, size)| **size >= MB).collect();
        entries.sort_by_key(|&(name, size)| (Reverse(size), name));
        let top = entries.iter().take(3);
        let top: Vec<_> =
            top.map(|(name, size)| format!("{name} ({})", megabytes(**size))).collect();
        if top.is_empty() { String::new() } else { format!("; largest: {}", top.join(", ")) }
    }
}

fn is_not_found(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

pub(super) fn audit_log(app: &App, cx: &Context) -> Outcome {
    let path = cx.env().show(&app.audit_log);
    match files::optional(files::open(&app.audit_log, fs::File::options().append(true))) {
        Ok(Some(_)) => Outcome::ok(format!("{path} can be appended to")),
        Ok(None) => creatable(&app.audit_log, cx),
        Err(error) => Outcome::warning(format!("Cannot append to {path}: {error}")).fix(fix_for(
            &app.audit_log,
            &error,
            cx,
        )),
    }
}

pub(super) fn memory_dir(app: &App, cx: &Context) -> Outcome {
    let path = cx.env().show(&app.memory_dir);
    let unusable = |error: io::Error| {
        Outcome::warning(format!("Cannot use {path}: {error}")).fix(fix_for(
            &app.memory_dir,
            &error,
            cx,
        ))
    };
    match files::optional(fs::metadata(&app.memory_dir)) {
        Ok(None) => creatable(&app.memory_dir, cx),
        Ok(Some(meta)) if meta.is_dir() => match usable(&app.memory_dir) {
            Ok(()) => Outcome::ok(format!("{path} is a usable folder")),
            Err(error) => unusable(error),
        },
        Ok(Some(_)) => Outcome::warning(format!("{path} is not a folder"))
            .fix(format!("Run: mv {path} {path}.old")),
        Err(error) => unusable(error),
    }
}

/// Checks whether a missing path could be created, by testing its nearest existing ancestor.
fn creatable(path: &Path, cx: &Context) -> Outcome {
    let shown = cx.env().show(path);
    if path.is_symlink() {
        return Outcome::warning(format!("{shown} is a link to something that is not there"))
            .fix(format!("Restore what it points to, or run: rm {shown}"));
    }
    let parent = path.ancestors().find(|dir| dir.exists()).unwrap_or(Path::new("."));
    match usable(parent) {
        Ok(()) => Outcome::ok(format!("{shown} is not there yet, and can be created")),
        Err(error) => Outcome::warning(format!("{shown} cannot be created: {error}"))
            .fix(fix_for(parent, &error, cx)),
    }
}

/// The fix for an `error` on `path`. The real obstacle may be a parent folder.
fn fix_for(path: &Path, error: &io::Error, cx: &Context) -> String {
    let found = path.ancestors().find_map(|at| Some((at, fs::symlink_metadata(at).ok()?)));
    let Some((culprit, link)) = found else { return "Correct the app's folder".into() };
    let meta = fs::metadata(culprit).unwrap_or(link);
    let is_ours = meta.uid() == geteuid().as_raw();
    fix_for_kind(&cx.env().show(culprit), error.kind(), meta.is_dir(), is_ours)
}

fn fix_for_kind(path: &str, error: io::ErrorKind, is_dir: bool, is_ours: bool) -> String {
    match error {
        io::ErrorKind::ReadOnlyFilesystem => format!("Mount the file system of {path} for writing"),
        io::ErrorKind::PermissionDenied if !is_ours => {
            format!(
                "{path} belongs to another user: run agent-health as the app's user, or give it to that user with chown"
            )
        }
        io::ErrorKind::PermissionDenied if is_dir => format!("Run: chmod u+rwx {path}"),
        io::ErrorKind::PermissionDenied => format!("Run: chmod 600 {path}"),
        _ => format!("Run: mv {path} {path}.old"),
    }
}

fn usable(dir: &Path) -> io::Result<()> {
    Ok(access(dir, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chmod_is_offered_only_where_it_would_help() {
        use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        assert_eq!(fix_for_kind("a", PermissionDenied, true, true), "Run: chmod u+rwx a");
        assert_eq!(fix_for_kind("a", PermissionDenied, false, true), "Run: chmod 600 a");
        assert!(fix_for_kind("a", PermissionDenied, true, false).contains("another user"));
        assert!(fix_for_kind("a", ReadOnlyFilesystem, true, true).starts_with("Mount"));
    }

    #[test]
    fn nearly_full_is_relative_on_small_disks_and_absolute_on_large_ones() {
        assert!(is_nearly_full(400 * MB, 10_000 * MB));
        assert!(!is_nearly_full(600 * MB, 10_000 * MB));
        assert!(!is_nearly_full(40_000 * MB, 4_000_000 * MB));
        assert!(is_nearly_full(4_000 * MB, 4_000_000 * MB));
    }
}
