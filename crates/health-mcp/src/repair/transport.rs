//! Repairs for an entry's transport, in the syntax of its own client.

use health_edit::Change;

use super::draft::{Draft, Guess};
use crate::launch::{Launch, Transport};

/// The key that names the transport, and its values for streamable HTTP and for SSE. `None` where
/// the client has no such value. A client that is not here tries both, or has no such key.
fn spelling(client: &str) -> Option<(&'static str, Option<&'static str>, Option<&'static str>)> {
    Some(match client {
        "claude-code" | "copilot" | "cursor" | "file" | "gemini" | "vscode" => {
            ("type", Some("http"), Some("sse"))
        }
        "cline" => ("type", Some("streamableHttp"), Some("sse")),
        "goose" => ("type", Some("streamable_http"), None),
        "hermes" => ("transport", None, Some("sse")),
        "openclaw" => ("transport", Some("streamable-http"), Some("sse")),
        _ => return None,
    })
}

pub(super) fn remote(draft: &Draft) -> Vec<Guess> {
    let mut keys = draft.keys().url.iter();
    let Some((url_key, url)) = keys.find_map(|(key, _)| Some((*key, draft.entry[key].as_str()?)))
    else {
        return Vec::new();
    };
    let is_sse = match draft.launch() {
        // A different cause is known, such as a refused connection.
        Some(_) if draft.diagnosis.is_some() && !draft.has_cause("wrong_transport") => {
            return Vec::new();
        }
        Some(Launch::Remote(remote)) => Some(remote.transport == Transport::Sse),
        _ => None,
    };
    let switch = |to_sse: bool| {
        let name = if to_sse { "SSE" } else { "streamable HTTP" };
        Guess::new(format!("speak {name} to it"), switch(draft, url_key, to_sse)?)
    };
    let mut guesses: Vec<_> =
        [false, true].into_iter().filter(|it| Some(*it) != is_sse).filter_map(switch).collect();
    // Servers that speak both, or have moved on from SSE, have each at its usual path.
    let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    for (old, new) in [("/sse", "/mcp"), ("/mcp", "/sse")] {
        if let Some(base) =
            address.trim_end_matches('/').strip_suffix(old).filter(|it| !it.ends_with('/'))
        {
            let change = draft.set(&[url_key], format!("{base}{new}{query}"));
            guesses
                .extend(Guess::new(format!("use its path {new} in place of {old}"), vec![change]));
        }
    }
    guesses
}

fn switch(draft: &Draft, url_key: &str, to_sse: bool) -> Option<Vec<Change>> {
    let (key, http, sse) = spelling(draft.server.client.id)?;
    Some(match (to_sse, http, sse) {
        // Gemini CLI speaks only HTTP to an `httpUrl`.
        (true, _, Some(sse)) if url_key == "httpUrl" => {
            vec![Change::Rename(draft.path(&[url_key]), "url".into()), draft.set(&[key], sse)]
        }
        (true, _, sse) => vec![draft.set(&[key], sse?)],
        (false, Some(http), _) => vec![draft.set(&[key], http)],
        (false, None, _) => vec![Change::Remove(draft.path(&[key]))],
    })
}

/// A server that is told to listen on a port never answers the client that starts it.
pub(super) fn stdio(draft: &Draft) -> Option<Guess> {
    draft.local()?;
    let words = draft.words();
    let is_remote =
        |name: &str| ["sse", "http", "streamable-http", "streamable_http"].contains(&name);
    let change =
        words.iter().enumerate().skip(1).find_map(|(at, word)| match word.split_once('=') {
            Some((flag @ "--transport", name)) if is_remote(name) => {
                Some(draft.set_word(at, &format!("{flag}=stdio")))
            }
            None if words[at - 1] == "--transport" && is_remote(word) => {
                Some(draft.set_word(at, "stdio"))
            }
            _ => None,
        });
    Guess::new("switch it to stdio", vec![change?])
}
