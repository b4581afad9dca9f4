//! What is wrong with a settings file, by line.

use std::{
    io,
    path::{Path, PathBuf},
};

use health_core::support::text::line_of;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SettingsError {
    #[error("cannot read the settings in {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    /// The line itself is not quoted, since it may hold a secret.
    #[error("{path}, line {line}: {reason}")]
    Invalid { path: PathBuf, line: usize, reason: String },
}

impl SettingsError {
    pub(super) fn of_toml(path: &Path, text: &str, error: &toml::de::Error) -> Self {
        let line = line_of(text, error.span().map_or(0, |span| span.start));
        let reason = with_suggestion(error.message()).unwrap_or_else(|| error.message().into());
        Self::Invalid { path: path.into(), line, reason }
    }
}

/// serde says "unknown field `a`, expected one of `b`, `c`", and has no other way to ask.
fn with_suggestion(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let unknown = quoted.next()?;
    let likeness = |known: &str| strsim::jaro_winkler(unknown, known);
    let nearest = quoted.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(format!("unknown key `{unknown}`; the nearest known key is `{nearest}`"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn a_mistyped_key_is_told_with_its_line_and_without_its_value(
            before in "(# é\r?\n|\n){0,5}",
            extra in "[a-z_]",
            at in 1..8usize,
        ) {
            let key = format!("{}{extra}{}", &"interval"[..at], &"interval"[at..]);
            let text = format!("{before}{key} = 'hunter2'");
            let error = toml::from_str::<crate::settings::Settings>(&text).err().unwrap();
            let line = before.lines().count() + 1;
            prop_assert_eq!(
                SettingsError::of_toml(Path::new("f"), &text, &error).to_string(),
                format!("f, line {line}: unknown key `{key}`; the nearest known key is `interval`")
            );
        }
    }
}
