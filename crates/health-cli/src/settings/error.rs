//! What is wrong with a settings file, by line.

use std::{
    io,
    path::{Path, PathBuf},
};

use agent_health::{CheckResult, Context, Environment};
use health_core::support::text::line_of;

use super::TEMPLATE;

use super::file_check::SettingsFile;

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
        let written = text.lines().nth(line - 1).unwrap_or_default().trim();
        let reason = unknown_key(error.message())
            .or_else(|| common_mistake(error.message(), written))
            .unwrap_or_else(|| error.message().into());
        Self::Invalid { path: path.into(), line, reason }
    }

    /// A short description for alerts and reports. It omits the reason, which may quote a secret
    /// that the redactor does not know because the file did not load.
    pub(crate) fn brief(&self, env: &Environment) -> String {
        match self {
            Self::Read { path, .. } => format!("{} cannot be read", env.show(path)),
            Self::Invalid { path, line, .. } => {
                format!("{} line {line} is invalid", env.show(path))
            }
        }
    }

    pub(crate) fn to_result(&self, cx: &Context) -> CheckResult {
        let (Self::Read { path, .. } | Self::Invalid { path, .. }) = self;
        SettingsFile::failure(path, &format!("Nothing is checked: {}", self.brief(cx.env())), cx)
    }
}

/// Parses serde's "unknown field `a`, expected one of `b`, `c`", since serde exposes the known keys
/// in no other way.
fn unknown_key(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let unknown = quoted.next()?;
    let distance = |known: &&str| strsim::damerau_levenshtein(unknown, known);
    let nearest = quoted.min_by_key(distance)?;
    Some(match &places_of(unknown)[..] {
        [] => format!("unknown key `{unknown}`; the nearest known key is `{nearest}`"),
        places => format!("`{unknown}` is in the wrong place; it goes {}", places.join(" or ")),
    })
}

/// The sections of the template that contain `key`.
fn places_of(key: &str) -> Vec<String> {
    let (mut place, mut places) = ("above the first [section]".to_owned(), Vec::new());
    for line in TEMPLATE.lines().filter_map(|line| line.strip_prefix("# ")) {
        if line.starts_with('[') {
            place = format!("under {line}");
        } else if line.split(' ').next() == Some(key) && !places.contains(&place) {
            places.push(place.clone());
        }
    }
    places
}

/// Rewords the parser's errors for common mistakes.
fn common_mistake(message: &str, written: &str) -> Option<String> {
    if message.ends_with("expected a sequence") && written.starts_with('[') {
        return Some(
            "there can be several of this section, so it takes [[double brackets]]".into(),
        );
    }
    // A bare word that starts like `nan`, `inf`, `true` or `false`.
    let is_word = |value: &str| value.trim_start().starts_with(char::is_alphabetic);
    let is_literal = message.starts_with("invalid float") || message.starts_with("invalid boolean");
    (is_literal && written.split_once('=').is_some_and(|(_, value)| is_word(value)))
        .then(|| "text needs quotes, and `true` and `false` are in lower case".into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_usual_slips_are_named() {
        let reason = |text: &str| {
            let error = toml::from_str::<crate::settings::Settings>(text).err().unwrap();
            SettingsError::of_toml(Path::new("f"), text, &error).to_string()
        };
        let slips = [
            "strikes = 3",
            "timeout = '3s'",
            "[[alerts.channels]]\ninterval = '1m'",
            "[[alerts.channels]]\nulr = 'x'",
            "[[alerts.channels]]\ntype=ntfy",
            "[[alerts.channels]]\ntype = telegram",
            "[alerts.channels]\ntype = 'ntfy'",
            "[[alerts.channels]]\ntype = 'slack'\nurl = '${SLACK_URL}'",
            "[[alerts.channels]]\ntype = 'slack'\nurl_env = 'https://example.com'",
        ];
        insta::assert_snapshot!(slips.map(reason).join("\n"));
    }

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
