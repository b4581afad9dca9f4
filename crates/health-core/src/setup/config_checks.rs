//! Checks on the app's config file: it is there, it parses, and it is private.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

use super::app::{App, ConfigError};
use crate::{Context, Outcome, support::files};

const GROUP_AND_OTHERS: u32 = 0o077;

pub(super) fn exists(app: &App, cx: &Context) -> Outcome {
    let path = cx.env().show(&app.config_file);
    match files::optional(fs::metadata(&app.config_file)) {
        Ok(Some(meta)) if meta.is_file() => Outcome::ok(format!("Found {path}")),
        Ok(Some(_)) => Outcome::warning(format!("{path} is not a regular file"))
            .fix(format!("Move {path} away, then save the app's settings")),
        Ok(None) if !app.dir().exists() => {
            Outcome::warning(format!("No config file at {path}: the app's folder is not there"))
                .fix("Correct the path of the app's folder, or start the app once to create it")
        }
        Ok(None) => {
            Outcome::warning(format!("No config file at {path}; the app uses its defaults"))
                .fix("Save the app's settings once to create it")
        }
        Err(error) => Outcome::warning(format!("Cannot look at {path}: {error}"))
            .fix(format!("Run: ls -ld {} {path}", cx.env().show(app.dir()))),
    }
}

pub(super) fn valid_json(app: &App, cx: &Context) -> Outcome {
    let path = cx.env().show(&app.config_file);
    let error = match app.config(cx.env()) {
        Ok(_) if app.config_file.exists() => return Outcome::ok("Config file is valid JSON"),
        Ok(_) => return Outcome::skipped("There is no config file to parse").clears_failure(),
        Err(error) => error,
    };
    let failure = Outcome::critical(format!("{path} {error}"));
    match error {
        ConfigError::Syntax(at) => failure
            .fix(format!("Correct line {} of {path}, or restore it from a backup", at.line()))
            .detail("line", at.line())
            .detail("column", at.column()),
        ConfigError::NotAnObject => failure.fix("Put the settings in one object: { ... }"),
        ConfigError::Unreadable(_) => {
            failure.fix(format!("Make {path} a UTF-8 file that this user can read"))
        }
    }
}

pub(super) fn permissions(app: &App, cx: &Context) -> Outcome {
    match mode(app) {
        Ok(None) => Outcome::skipped("There is no config file to check").clears_failure(),
        Err(error) => Outcome::skipped(format!("Cannot look at the config file: {error}")),
        Ok(Some(mode)) if mode & GROUP_AND_OTHERS == 0 => {
            Outcome::ok(format!("Config file permissions: {mode:#o}"))
        }
        Ok(Some(mode)) => {
            Outcome::warning(format!("Config file permissions too open: {mode:#o} (should be 600)"))
                .fix(format!("Run: chmod 600 {}", cx.env().show(&app.config_file)))
        }
    }
}

impl App {
    /// The config file and its mode, if the group or others have access to it.
    #[doc(hidden)]
    pub fn open_config(&self) -> Option<(&Path, u32)> {
        let mode = mode(self).ok()?.filter(|mode| mode & GROUP_AND_OTHERS != 0)?;
        Some((&self.config_file, mode))
    }
}

fn mode(app: &App) -> io::Result<Option<u32>> {
    let meta = files::optional(fs::metadata(&app.config_file))?;
    Ok(meta.filter(fs::Metadata::is_file).map(|meta| meta.permissions().mode() & 0o777))
}
