//! Keeps secrets out of text, by known value and by pattern.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Map, Value};

use crate::Environment;

const MARK: &str = "[REDACTED]";
/// A shorter value would match ordinary words.
const MIN_SECRET_BYTES: usize = 6;

/// A pattern whose first matching group is a secret. It is compiled and run only once one of its
/// cues is seen, which keeps clean text and short-lived processes cheap.
struct Rule {
    cues: &'static [&'static str],
    pattern: &'static str,
}

const RULES: [Rule; 8] = [
    Rule {
        // OpenAI echoes a refused key with its middle starred.
        cues: &["sk-"],
        pattern: r"(?:\b|\\[nt])(sk-(?:ant-|proj-|or-)[\w*-]{4,}|sk-[\w*-]{12,})",
    },
    Rule {
        cues: &["AIza", "AQ.", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xox"],
        pattern: r"\b((?:AIza|AQ\.|gh[posu]_|github_pat_|glpat-|xox[a-z]-)[\w-]{16,})",
    },
    Rule {
        cues: &["AKIA", "hf_", "gsk_", "xai-", "eyJ", "PRIVATE KEY"],
        pattern: r"(?s)\b(AKIA[A-Z0-9]{16}|(?:hf_|gsk_|xai-)[A-Za-z0-9]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)|PRIVATE KEY-----\s*([\w+/=\s\\]{32,})",
    },
    Rule {
        cues: &["bearer", "authorization"],
        pattern: r#"(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token|bot)\s+([^\s"'\\,\[]+)|\bbearer\s+([\w.~+/=-]{16,}|[a-z._~+/-]*\d[\w.~+/=-]{5,})"#,
    },
    Rule {
        cues: &["@", "hooks.slack", "/webhooks/", "/bot", "hc-ping"],
        pattern: r#"(?i)://(?:[^\s/@:"']*:([^\s/"']+)|([^\s/@:"']{12,}))@|hooks\.slack\.com/\w+/([\w/]+)|/api/webhooks/\d+/([\w-]+)|/bot(\d+:[\w-]+)|hc-ping\.com/([\w-]+)"#,
    },
    Rule {
        cues: &["key=", "sig=", "signature=", "auth=", "code=", "pwd="],
        pattern: r#"(?i)[?&](?:[\w-]*(?:key|signature)|sig|auth|code|pwd)=([^\s&#"'\\\[]+)"#,
    },
    Rule {
        // `name=value` and `"name": "value"`. After a bare colon the value must hold a digit, or
        // "Unexpected token: identifier" would lose its last word.
        cues: &["key", "token", "secret", "password", "passwd"],
        pattern: r#"(?i)(?:(?:api|access|private|secret)[_-]?key|token|secret|passw(?:or)?d)(?:=([^\s&"'\\,;)#<\[]+)|\\?["']?\s*[:=]\s*\\?["']([^"'\\\n\[]{4,})|\s*[:=]\s+([a-z_.+/-]*\d[\w.+/=-]{5,}|[\w.+/=-]{5,}\d[\w.+/=-]*))"#,
    },
    Rule {
        cues: &["--"],
        pattern: r#"(?i)--[\w-]*(?:api-?key|token|secret|password)\s+([^\s"'\[-][^\s"']{7,})"#,
    },
];

/// The rule whose cues are everyday words in errors. They count only before `:` or `=`.
const NAMED_VALUE: usize = 6;

/// Finds every cue in one pass, and tells which rule each belongs to.
static CUES: LazyLock<Option<(AhoCorasick, Vec<usize>)>> = LazyLock::new(|| {
    let (cues, rules): (Vec<&str>, _) = (RULES.iter().enumerate())
        .flat_map(|(index, rule)| rule.cues.iter().map(move |cue| (*cue, index)))
        .unzip();
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA));
    Some((builder.build(cues).ok()?, rules))
});

static PATTERNS: [OnceLock<Option<Regex>>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

fn pattern(rule: usize) -> Option<&'static Regex> {
    let compile = || RegexBuilder::new(RULES[rule].pattern).unicode(false).build().ok();
    PATTERNS[rule].get_or_init(compile).as_ref()
}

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
        redactor
    }

    /// Hides this value from now on. One under six bytes is ignored.
    pub fn learn(&self, secret: &str) {
        let secret = secret.trim().trim_matches(['"', '\'']);
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if secret.len() >= MIN_SECRET_BYTES && !known.iter().any(|other| other == secret) {
            known.push(secret.into());
        }
    }

    /// Learns the value of a variable, header or setting if its name is that of a secret.
    pub fn learn_if_secret(&self, name: &str, value: &str) {
        if is_secret_name(name) {
            self.learn(value.strip_prefix("Bearer ").unwrap_or(value));
        }
    }

    /// The text without its secrets. Redact before cutting: half a key is no longer recognised.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans = pattern_spans(text);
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
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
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

fn pattern_spans(text: &str) -> Vec<(usize, usize)> {
    // The patterns are constants under test. Were one broken, hiding all is the safe way to fail.
    let everything = || vec![(0, text.len())];
    let Some((cues, rule_of_cue)) = &*CUES else { return everything() };
    let mut cued = [false; RULES.len()];
    for cue in cues.find_overlapping_iter(text) {
        let rule = rule_of_cue[cue.pattern()];
        cued[rule] |= rule != NAMED_VALUE || starts_a_value(&text[cue.end()..]);
    }

    let mut spans = Vec::new();
    for rule in (0..RULES.len()).filter(|&rule| cued[rule]) {
        let Some(pattern) = pattern(rule) else { return everything() };
        for groups in pattern.captures_iter(text.as_bytes()) {
            spans.extend(groups.iter().skip(1).flatten().next().map(|m| (m.start(), m.end())));
        }
    }
    spans
}

fn starts_a_value(after_name: &str) -> bool {
    after_name.trim_start_matches(['\\', '"', '\'']).trim_start().starts_with([':', '='])
}

/// Judges by the end of the name, so that `max_tokens` and `TOKEN_FILE` are not secrets.
fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 16] = [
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
    ];
    ENDINGS.iter().any(|ending| {
        let tail = name.len().checked_sub(ending.len()).and_then(|start| name.get(start..));
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
    })
}
