//! A scratch HOME and working folder, and commands that see nothing else.

use std::{
    ffi::OsStr,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

/// A scratch HOME and working folder, removed on drop.
#[derive(Debug)]
pub struct Sandbox {
    _root: TempDir,
    home: PathBuf,
    work: PathBuf,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// An empty one.
    pub fn new() -> Self {
        let root = TempDir::new().expect("create a scratch folder");
        let real = root.path().canonicalize().expect("resolve the scratch folder");
        let (home, work) = (real.join("home"), real.join("work"));
        for dir in [&home, &work] {
            fs::create_dir(dir).expect("create a scratch folder");
        }
        Self { _root: root, home, work }
    }

    /// The scratch HOME.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The scratch working folder.
    pub fn work(&self) -> &Path {
        &self.work
    }

    /// A path under HOME, or the path itself if it is absolute.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home.join(path)
    }

    /// Writes a file of mode 0600 at [`path`](Self::path), with its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("create folders");
        fs::write(&path, content).expect("write a file");
        self.chmod(&path, 0o600);
        path
    }

    /// Writes an executable shell script.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        // Another test's fork can inherit our descriptor, and a file open for writing cannot be
        // run. So `cp` writes the real one.
        let path = self.path(path);
        let draft = self.write(path.with_added_extension("draft"), format!("#!/bin/sh\n{body}\n"));
        let copied = self.command("cp").args([&draft, &path]).status().expect("run cp");
        assert!(copied.success(), "cannot write {}", path.display());
        fs::remove_file(draft).expect("remove the draft");
        self.chmod(&path, 0o700);
        path
    }

    /// Writes agent-health's settings file.
    pub fn settings(&self, toml: impl AsRef<str>) -> PathBuf {
        self.write(".agent-health/config.toml", toml.as_ref())
    }

    /// Reads a text file.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Sets a file's mode.
    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).expect("chmod");
    }

    /// A command whose only variables are the scratch `HOME` and the system's `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).env("PATH", "/usr/bin:/bin");
        command.current_dir(&self.work).stdin(Stdio::null());
        command
    }
}
