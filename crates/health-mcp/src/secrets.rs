//! Finds the secrets in a server's variables, headers, address and arguments.
//!
//! A config holds little but paths, flags and credentials, so this guesses more boldly than the
//! redactor does in free text.

use health_core::Redactor;
use reqwest::Url;

use crate::launch::{Launch, Remote, is_script};

const SECRET_WORDS: [&str; 9] =
    ["key", "token", "secret", "pass", "auth", "cred", "cookie", "session", "dsn"];
const SECRET_ENDINGS: [&str; 3] = ["pw", "pwd", "_pat"];
const HARMLESS_ENDINGS: [&str; 11] =
    ["file", "path", "dir", "url", "mode", "type", "method", "name", "user", "tokens", "error:"];

/// Registers the secrets in the arguments, address and headers. Variables are registered as they
/// are read, since a launch also holds inherited ones.
pub(crate) fn learn_launch(launch: &Launch, redactor: &Redactor) {
    match launch {
        Launch::Local(local) => {
            redactor.learn_arguments([&local.program].into_iter().chain(&local.args));
            for pair in local.args.windows(2).filter(|pair| pair[0].starts_with('-')) {
                learn(&pair[0], &pair[1], redactor);
            }
            let words = local.args.iter().flat_map(|arg| arg.split_whitespace());
            let mut flag = "";
            for word in words.map(|word| word.trim_matches(['"', '\''])) {
                match word.split_once(['=', ':']).filter(|(_, rest)| !rest.starts_with("//")) {
                    Some((name, value)) if !is_secret_name(flag) => learn(name, value, redactor),
                    _ if word.starts_with('-') => {}
                    _ => learn(flag, word, redactor),
                }
                flag = match word {
                    "Bearer" | "Basic" => "token",
                    _ if word.ends_with(':') || word.starts_with('-') && !word.contains('=') => {
                        word
                    }
                    _ => "",
                };
            }
        }
        Launch::Remote(remote) => {
            learn_url(&remote.url, redactor);
            for (name, value) in &remote.headers {
                // A header of any name can be a credential.
                let plain = ["accept", "content-type", "user-agent", "mcp-protocol-version"];
                let bare = value.split_once(' ').map_or(value.as_str(), |(_scheme, rest)| rest);
                // A reference that was not filled in is no secret, and messages name it.
                if bare.starts_with("${") {
                    continue;
                }
                redactor.learn_if_secret(name, bare);
                if !plain.contains(&name.to_lowercase().as_str()) && !is_ordinary(bare) {
                    redactor.learn(bare);
                }
            }
        }
    }
}

/// Registers the value of a variable or flag, if its name or its format suggests a secret.
pub(crate) fn learn(name: &str, value: &str, redactor: &Redactor) {
    if let Some(url) = value.contains("://").then(|| Url::parse(value).ok()).flatten() {
        learn_url(&url, redactor);
    }
    if matches!(value, "Bearer" | "Basic") || value.starts_with("${") || value.starts_with("--") {
        return;
    }
    redactor.learn_if_secret(name, value);
    if is_opaque(value) || is_secret_name(name) && !is_ordinary(value) {
        redactor.learn(value.strip_prefix("Bearer ").unwrap_or(value));
    }
}

fn learn_url(url: &Url, redactor: &Redactor) {
    redactor.learn_if_secret("url", url.as_str());
    match url.password() {
        Some(password) => redactor.learn(password),
        None if is_opaque(url.username()) => redactor.learn(url.username()),
        None => {}
    }
    let segments = url.path_segments().into_iter().flatten();
    segments.filter(|segment| is_opaque(segment)).for_each(|segment| redactor.learn(segment));
    let pairs = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    let spelt = pairs.map(|pair| pair.split_once('=').map_or("", |(_, value)| value));
    for ((name, decoded), encoded) in url.query_pairs().zip(spelt) {
        if is_secret_name(&name) || is_opaque(&decoded) {
            redactor.learn(&decoded);
            redactor.learn(encoded);
        }
    }
}

/// Whether the entry supplies any credential to the server.
pub(crate) fn has_credential(remote: &Remote) -> bool {
    let is_one = |name: &str, value: &str| is_secret_name(name) || is_opaque(value);
    !remote.url.username().is_empty()
        || remote.url.query_pairs().any(|(name, value)| is_one(&name, &value))
        || remote.headers.iter().any(|(name, value)| is_one(name, value))
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    SECRET_WORDS.iter().any(|word| name.contains(word)) && !ends_in(&HARMLESS_ENDINGS)
        || ends_in(&SECRET_ENDINGS)
}

/// Whether the value is a plain word, path or package. Registered secrets are hidden everywhere, so
/// `AUTH_PROVIDER=github` must not hide the name of a server called `github`.
fn is_ordinary(value: &str) -> bool {
    value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_lowercase())
        || ["/", "~/", "./", "@"].iter().any(|start| value.starts_with(start))
        || is_script(value)
}

/// Whether the value has a long run of letters and digits, like a token but unlike a model name.
fn is_opaque(value: &str) -> bool {
    let is_random = |run: &str| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 12 && digits >= 2
    };
    value.len() >= 16
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=".contains(&byte))
        && value.split(['_', '-']).any(is_random)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn secrets_are_distinguished_from_settings() {
        let is_hidden = |name, value| {
            let redactor = Redactor::new();
            learn(name, value, &redactor);
            redactor.redact(value) != value
        };
        assert!(is_hidden("DB_PASSWORD", "letmein"));
        assert!(is_hidden("DB_PW", "hunter2x"));
        assert!(!is_hidden("PWD", "/home/agent"));
        assert!(is_hidden("SESSION_ID", "s3cr3t-value"));
        assert!(is_hidden("PROFILE", "3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b"));
        assert!(!is_hidden("AUTH_PROVIDER", "github"));
        assert!(!is_hidden("MODEL", "claude-3-5-sonnet-20241022"));
        assert!(!is_hidden("GOOGLE_APPLICATION_CREDENTIALS", "/etc/key.json"));
        assert!(!is_hidden("KeyError:", "NOTES_DIR"));
        assert!(!is_hidden("--no-auth", "server.py"));
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn a_secret_in_any_address_is_learnt(
            noise in "([a-z&=%+é]|%4|%41){0,8}",
            secret in "[A-Z]{8}[0-9]{8}",
            place in prop::sample::select(vec![
                "https://u:S@h/N", "https://S@h/?N", "https://h/N/S/mcp", "https://h/?N&key=S",
            ]),
        ) {
            let redactor = Redactor::new();
            learn("ADDRESS", &place.replace('N', &noise).replace('S', &secret), &redactor);
            prop_assert_eq!(redactor.redact(&secret), "[REDACTED]");
        }
    }
}
