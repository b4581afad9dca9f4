//! Finds secrets by their format, or by the name that precedes them.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::cues::Cues;

/// A pattern whose first matching group is a secret. It is compiled and run only if the text
/// contains one of its `cues`, which keeps ordinary text and short-lived processes fast.
struct Rule {
    cues: &'static [&'static str],
    pattern: &'static str,
}

const RULES: [Rule; 14] = [
    Rule {
        // OpenAI echoes a refused key with its middle starred.
        cues: &["sk-"],
        pattern: r"(?:\b|\\[nt])(sk-(?:ant-|proj-|or-)[\w*-]{4,}|sk-[\w*-]{12,})",
    },
    Rule {
        cues: &[
            "AIza",
            "AQ.",
            "ghp_",
            "gho_",
            "ghs_",
            "ghu_",
            "github_pat_",
            "glpat-",
            "xox",
            "xapp-",
            "ya29.",
            "nvapi-",
            "tvly-",
        ],
        pattern: r"\b((?:AIza|AQ\.|gh[posu]_|github_pat_|glpat-|xox[a-z]-|xapp-|ya29\.|nvapi-|tvly-)[\w-]{16,})",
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
        pattern: r#"(?i)://(?:[^\s/@:"']*:([^\s/"']+)|[^\s/@:"'\[]*:((?:[^\s/"']*[^\s/"'\d][^\s/"']*)?/[^\s"',]*[^\s"',/])|([^\s/@:"']{12,}))@|hooks\.slack\.com/\w+/([\w/]+)|/api/webhooks/\d+/([\w-]+)|/bot(\d+:[\w-]+)|hc-ping\.com/([\w-]+)"#,
    },
    Rule {
        cues: &["key=", "sig=", "signature=", "auth=", "code=", "pwd="],
        pattern: r#"(?i)[?&](?:[\w-]*(?:key|signature)|sig|auth|code|pwd)=([^\s&#"'\\\[]+)"#,
    },
    Rule {
        // `name=value` and `"name": "value"`. After a bare colon the value must hold a digit, or
        // "Unexpected token: identifier" would lose its last word.
        cues: &["key", "token", "secret", "password", "passwd"],
        pattern: r#"(?i)(?:(?:api|access|private|secret)[_-]?key|token|secret|passw(?:or)?d)(?:=([^\s&"'\\,;)#<\[]+)|\\?["']?\s*[:=]\s*b?\\?["']([^"'\\\n\[]{4,})|\s*[:=]\s+([a-z_.+/-]*\d[\w.+/=-]{5,}|[\w.+/=-]{5,}\d[\w.+/=-]*))"#,
    },
    Rule {
        cues: &["--"],
        pattern: r#"(?i)--[\w-]*(?:api-?key|token|secret|password)(?:\s+|\\?["'],\s*\\?["'])([^\s"'\[-][^\s"'\\]{7,})"#,
    },
    Rule {
        // The last is a Telegram bot's token.
        cues: &["k_live_", "k_test_", "whsec_", "npm_", "pplx-", ":AA"],
        pattern: r"\b((?:[sr]k_(?:live|test)_|whsec_|npm_|pplx-)[A-Za-z0-9]{20,}|\d{6,}:AA[\w-]{30,})",
    },
    Rule {
        // Headers, as lines and as Python's pairs.
        cues: &[
            "authorization:",
            "cookie",
            "-key:",
            "-token:",
            "authorization',",
            "-key',",
            "-token',",
        ],
        pattern: r#"(?i)\b(?:authorization|x-[\w-]*(?:key|token)): *([a-z0-9.~+/=-]{16,}[\w.~+/=-]*)|\bcookie\\?["']?: *\\?["']?([\w.-]+=[^\r\n"'\\]+)|\(b?'(?:authorization|cookie|(?:x-[\w-]*|api-)(?:key|token))', *b?'([^'\[\n]+)"#,
    },
    Rule {
        // A dump of variables, and a connection string. In lower case, `sort_key=` is no secret.
        cues: &["_key=", "_key_", "_pass=", "_pwd=", "_pat=", ";pwd=", "accountkey="],
        pattern: r#"(?:[A-Z0-9]_(?:KEY|KEY_BASE|PASS|PWD|PAT)(?:_\d+)?|;(?i:pwd)|AccountKey)=([^\s&"'\\,;)<\[/~][^\s&"'\\,;)]{5,})"#,
    },
    Rule {
        // People put symbols in passwords, and tools put them on command lines.
        cues: &["password: ", "curl "],
        pattern: r#"(?i)password: +([^\s"'\[<$%{]+[\d!@#$%^&*][^\s"'\\,]{2,})| (?:-u|--user) +["']?[a-z][^\s:"']*:([^\s"'\[$][^\s"']*)"#,
    },
    Rule {
        // Go's DSN for MySQL.
        cues: &["@tcp", "@unix("],
        pattern: r#"[\w.-]*:([^\s"']+)@(?:tcp[46]?|unix)\("#,
    },
    Rule {
        // A database client's command line, as a shell or Python prints it.
        cues: &["mysql", "mariadb", "mongo", "sshpass", "redis-cli"],
        pattern: r#"(?:(?:mysql|mariadb|mongo|sshpass)[\w.-]*["',]*(?: +[^\s;|&]+){0,12}? +["']?-p|redis-cli["',]*(?: +[^\s;|&]+){0,12}? +["']?-a)(?:["'],)? *["']?((?:[^\s"',\[\d-]|\d+[^\s"'\d:.])[^\s"']*)"#,
    },
];

/// The rule whose cues are everyday words in errors. They count only before `:` or `=`.
const NAMED_VALUE: usize = 6;

/// Finds every cue in one pass, and tells which rule each belongs to.
static CUES: Cues = {
    let (mut cues, mut rule) = (Cues::new(), 0);
    while rule < RULES.len() {
        let mut words = RULES[rule].cues;
        while let [word, rest @ ..] = words {
            cues.add(word, rule);
            words = rest;
        }
        rule += 1;
    }
    cues
};

static PATTERNS: [OnceLock<Option<Regex>>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

fn pattern(rule: usize) -> Option<&'static Regex> {
    let compile = || RegexBuilder::new(RULES[rule].pattern).unicode(false).build().ok();
    PATTERNS[rule].get_or_init(compile).as_ref()
}

/// The start and end of each secret. They may overlap.
pub(super) fn spans(text: &str) -> Vec<(usize, usize)> {
    let mut cued = [false; RULES.len()];
    CUES.find(text, |rule, end| cued[rule] |= rule != NAMED_VALUE || starts_a_value(&text[end..]));

    let mut spans = Vec::new();
    for rule in (0..RULES.len()).filter(|&rule| cued[rule]) {
        // The patterns are constants under test. Were one broken, hiding all is the safe way to fail.
        let Some(pattern) = pattern(rule) else { return vec![(0, text.len())] };
        for groups in pattern.captures_iter(text.as_bytes()) {
            spans.extend(groups.iter().skip(1).flatten().next().map(|m| (m.start(), m.end())));
        }
    }
    spans
}

fn starts_a_value(after_name: &str) -> bool {
    after_name.trim_start_matches(['\\', '"', '\'']).trim_start().starts_with([':', '='])
}
