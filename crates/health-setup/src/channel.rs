//! Adds an ntfy channel to the settings, and takes it out again.

use std::{collections::BTreeSet, io, path::Path};

use health_core::{Environment, support::digest::Digest};
use health_edit::{Change, Document, Format, Refusal};
use serde_json::{Value, json};

use crate::SetupError;

const CHANNELS: [&str; 2] = ["alerts", "channels"];

pub(crate) fn digest(url: &str) -> String {
    Digest::EMPTY.with(url).short()
}

/// `text` with the channel, unless it has one for this URL.
pub(crate) fn add(
    path: &Path,
    text: &str,
    url: &str,
    env: &Environment,
) -> Result<String, SetupError> {
    edit(path, text, |channels| {
        let has_url = |channel: &Value| {
            let from_variable = channel["url_env"].as_str().and_then(|name| env.var(name));
            channel["url"].as_str().or(from_variable) == Some(url)
        };
        let insert = Change::Insert(CHANNELS.map(Into::into).into(), channels.len(), ntfy(url));
        if channels.iter().any(has_url) { Vec::new() } else { vec![insert] }
    })
}

/// `text` without the channels that have these digests. One that the user has changed stays.
pub(crate) fn remove(
    path: &Path,
    text: &str,
    digests: &BTreeSet<String>,
) -> Result<String, SetupError> {
    edit(path, text, |channels| {
        let is_ours = |channel: &Value| {
            let url = channel["url"].as_str().unwrap_or_default();
            *channel == ntfy(url) && digests.contains(&digest(url))
        };
        let ours = channels.iter().enumerate().rev().filter(|(_, channel)| is_ours(channel));
        let path = |index: usize| CHANNELS.map(String::from).into_iter().chain([index.to_string()]);
        ours.map(|(index, _)| Change::Remove(path(index).collect())).collect()
    })
}

fn ntfy(url: &str) -> Value {
    json!({ "type": "ntfy", "url": url })
}

fn edit(
    path: &Path,
    text: &str,
    changes: impl FnOnce(&[Value]) -> Vec<Change>,
) -> Result<String, SetupError> {
    let edited = Document::parse(text, Format::Toml, &[&CHANNELS]).and_then(|document| {
        let channels = document.value()[CHANNELS[0]][CHANNELS[1]].as_array();
        Ok(document.changed(&changes(channels.map_or(&[], Vec::as_slice)))?.to_string())
    });
    edited.map_err(|(Refusal::Syntax { reason, .. } | Refusal::Layout(reason))| {
        SetupError::file("change", path)(io::Error::other(reason))
    })
}

#[cfg(test)]
#[test]
fn a_channel_comes_and_goes_however_the_others_are_written() {
    let (path, env, url) = (Path::new("config.toml"), Environment::new("/h"), "http://h/topic");
    for text in [
        "",
        "# interval = '5m'\n",
        "[alerts]\nstrikes = 1\n\n[mcp]\ndiscover = false\n",
        "alerts.strikes = 1\n",
        "\u{feff}[[alerts.channels]]\r\ntype = 'slack'  # mine\r\nurl = 'http://h/s'\r\n[mcp]\r\n",
        "[alerts]\nchannels = [{ type = 'slack', url = 'http://h/s' }]\n",
    ] {
        let added = add(path, text, url, &env).unwrap();
        assert!(added.contains(url), "{added}");
        assert_eq!(add(path, &added, url, &env).unwrap(), added);
        assert_eq!(remove(path, &added, &[digest(url)].into()).unwrap(), text);
    }
}
