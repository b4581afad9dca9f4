//! Keeps secrets out of text, by known value and by pattern.

mod cues;
mod logins;
mod patterns;

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, PoisonError, RwLock},
};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Map, Value};

use crate::{Environment, printable::printable};

const MARK: &str = "[REDACTED]";
/// A shorter value would match ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// Shorter lines of a multi-line secret are syntax, as in a JSON key file, and are not hidden.
const MIN_LINE_BYTES: usize = 12;
const URL_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Replaces secrets with `[REDACTED]`. Clones share what they have learnt.
///
/// ```
/// let redactor = health_core::Redactor::new();
/// redactor.learn("correct-horse");
/// assert_eq!(
///     redactor.redact("correct-horse at https://db/?api_key=abc"),
///     "[REDACTED] at https://db/?api_key=[REDACTED]",
/// );
/// ```
#[derive(Clone, Default)]
pub struct Redactor {
    known: Arc<RwLock<Vec<String>>>,
}

impl Redactor {
    /// A redactor that knows the patterns, and no values yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A redactor that also knows the value of each variable named like a secret.
    pub fn for_environment(env: &Environment) -> Self {
        let redactor = Self::new();
        env.vars().for_each(|(name, value)| redactor.learn_if_secret(name, value));
        env.secrets.iter().for_each(|secret| redactor.learn(secret));
        redactor
    }

    /// Hides this value from now on, also as JSON and URLs spell it, and line by line. One under
    /// six bytes is ignored.
    pub fn learn(&self, secret: &str) {
        let secret = secret.trim().trim_matches(['"', '\'']);
        if secret.len() < MIN_SECRET_BYTES {
            return;
        }
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        for spelling in spellings(secret) {
            if !known.contains(&spelling) {
                known.push(spelling);
            }
        }
    }

    /// Learns the password in a URL or a DSN, and the `Basic` credentials that a client makes of it.
    fn learn_login(&self, url: &str) -> Option<()> {
        let login = logins::in_address(url)?;
        let password = login.split_once(':')?.1;
        self.learn(&STANDARD_NO_PAD.encode(percent_decode_str(login).collect::<Vec<_>>()));
        // A plain word, as in `postgres://postgres:postgres@db`, would be hidden in useful errors
        // too.
        if !password.bytes().all(|byte| byte.is_ascii_lowercase()) {
            self.learn(password);
            self.learn(&percent_decode_str(password).decode_utf8_lossy());
        }
        Some(())
    }

    /// Learns the value of a variable, header or setting if its name is that of a secret, and
    /// under any name the password in a URL.
    pub fn learn_if_secret(&self, name: &str, value: &str) {
        self.learn_login(value);
        // `SSH_KEY=~/.ssh/id` names a file, which a fix may have to show. Base64 has no dot.
        let is_path = value.starts_with(['/', '~']) && value.contains('/') && value.contains('.');
        if is_secret_name(name) && !is_path {
            self.learn(value.strip_prefix("Bearer ").unwrap_or(value));
        }
    }

    /// Learns the secrets on a command line, the program first, as in `--api-key VALUE` or `TOKEN=VALUE`.
    /// A program that fails may print them.
    pub fn learn_arguments(&self, args: impl IntoIterator<Item = impl AsRef<str>>) {
        let args: Vec<_> = args.into_iter().collect();
        // A shell's script is one argument.
        let whole: Vec<_> = args.iter().map(AsRef::as_ref).collect();
        let split = whole.iter().flat_map(|arg| arg.split_whitespace());
        let split: Vec<_> = split.map(|word| word.trim_matches(['"', '\'', ';'])).collect();
        [whole, split]
            .iter()
            .flat_map(|words| logins::after_flags(words))
            .for_each(|it| self.learn(it));

        let mut flag = String::new();
        for arg in &args {
            let arg = arg.as_ref();
            if !arg.starts_with("--") {
                self.learn_if_secret(&flag, arg);
            }
            flag.clear();
            match arg.split_once('=').or_else(|| arg.split_once(": ")) {
                Some((name, value)) => self.learn_if_secret(name, value),
                None if arg.starts_with('-') => flag += arg,
                None => {}
            }
        }
    }

    /// The text without its secrets. Redact before cutting: half a key is no longer recognised.
    ///
    /// Text that has both a secret and escape codes loses the codes too, since a colour can stand
    /// between a name and its value, or within the value.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if text.contains('\x1b')
            && let Cow::Owned(clean) = self.redact_as_is(&printable(text))
        {
            return clean.into();
        }
        self.redact_as_is(text)
    }

    fn redact_as_is<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.hide_known_and(patterns::spans(text), text)
    }

    fn hide_known_and<'a>(&self, mut spans: Vec<(usize, usize)>, text: &'a str) -> Cow<'a, str> {
        for secret in self.known.read().unwrap_or_else(PoisonError::into_inner).iter() {
            if text.contains(secret.as_str()) {
                spans.extend(text.match_indices(secret.as_str()).map(|(at, s)| (at, at + s.len())));
            }
        }
        if spans.is_empty() {
            return text.into();
        }
        spans.sort_unstable();
        let mut clean = String::with_capacity(text.len());
        let mut copied = 0;
        for (start, end) in spans {
            if start >= copied {
                clean += &text[copied..text.floor_char_boundary(start)];
                clean += MARK;
            }
            copied = copied.max(text.ceil_char_boundary(end));
        }
        (clean + &text[copied..]).into()
    }

    /// Hides the known values alone, in text that was redacted before they were learnt.
    #[doc(hidden)]
    pub fn hide_known(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.hide_known_and(Vec::new(), text) {
            *text = clean;
        }
    }

    /// As [`hide_known`](Self::hide_known), for the strings at any depth.
    pub(crate) fn hide_known_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.hide_known(text),
            Value::Array(items) => items.iter_mut().for_each(|it| self.hide_known_in(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.hide_known_in(it)),
            _ => {}
        }
    }

    /// Redacts keys and strings at any depth, and hides whole what is under a secret's name.
    pub fn redact_object(&self, object: &mut Map<String, Value>) {
        if object.keys().any(|key| matches!(self.redact(key), Cow::Owned(_))) {
            let entries = std::mem::take(object).into_iter();
            *object = entries.map(|(key, value)| (self.redact(&key).into_owned(), value)).collect();
        }
        for (key, value) in object {
            if !matches!(value, Value::Null | Value::Bool(_)) && is_secret_name(key) {
                *value = MARK.into();
            } else {
                self.redact_value(value);
            }
        }
    }

    fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(clean) = self.redact(text) {
                    *text = clean;
                }
            }
            Value::Array(items) => {
                let mut is_named = false;
                for item in items {
                    if is_named && item.is_string() {
                        *item = MARK.into();
                    }
                    is_named = item.as_str().is_some_and(precedes_secret);
                    self.redact_value(item);
                }
            }
            Value::Object(object) => self.redact_object(object),
            _ => {}
        }
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// The ways in which a program that is given `secret` may print it.
fn spellings(secret: &str) -> Vec<String> {
    let json = Value::from(secret).to_string();
    let in_url = utf8_percent_encode(secret, URL_ESCAPED).to_string();
    let is_distinctive = |line: &&str| line.len() >= MIN_LINE_BYTES && !line.contains(' ');
    let lines = secret.lines().map(str::trim).filter(is_distinctive);
    [secret, &json[1..json.len() - 1], &in_url].into_iter().chain(lines).map(Into::into).collect()
}

/// Whether the list item after `item` is a secret, as after `--token` or a header name. A tool name
/// such as `get_token` does not count.
fn precedes_secret(item: &str) -> bool {
    let is_flag_or_header = ["--", "x-", "X-"].iter().any(|start| item.starts_with(start))
        || ["authorization", "cookie"].iter().any(|name| item.eq_ignore_ascii_case(name));
    is_flag_or_header && is_secret_name(item) && !item.contains(['=', ' '])
}

/// Judges by the end of the name, so that `max_tokens` and `TOKEN_FILE` are not secrets.
fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 22] = [
        "_key",
        "-key",
        "apikey",
        "accesskey",
        "secretkey",
        "privatekey",
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "_pass",
        "_pat",
        "credential",
        "authorization",
        "cookie",
        "credentials",
        "secrets",
        "passwords",
        "api_keys",
        "_key_base",
        "_pwd",
    ];
    // As in `OPENAI_API_KEY_2`.
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    ENDINGS.iter().any(|ending| {
        let tail = name.len().checked_sub(ending.len()).and_then(|start| name.get(start..));
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
    })
}
