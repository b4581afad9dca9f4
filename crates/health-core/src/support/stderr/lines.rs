//! Classifies the lines of a program's output as messages, stack frames or quoted source.

/// Whether the line matches a pattern, which ignores ASCII case and is compiled at first use.
macro_rules! is_match {
    ($line:expr, $($source:literal),+ $(,)?) => {
        $crate::support::stderr::lines::pattern!($($source),+)
            .is_some_and(|pattern| pattern.is_match($line.as_bytes()))
    };
}

macro_rules! pattern {
    ($($source:literal),+) => {{
        static PATTERN: std::sync::LazyLock<Option<regex::bytes::Regex>> =
            std::sync::LazyLock::new(|| regex::bytes::Regex::new(concat!("(?i-u)", $($source),+)).ok());
        PATTERN.as_ref()
    }};
}

pub(super) use {is_match, pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Empty, or only punctuation and box drawing.
    Blank,
    /// The first line of a traceback, whose exception comes further down.
    Header,
    /// A stack frame.
    Frame,
    /// Source code, or a request that was dumped. It often names errors that did not happen.
    Quote,
    /// Python's line between two tracebacks, where the second was raised `from` the first.
    Caused,
    /// Python's line between two tracebacks, where the second came up in a handler of the first.
    During,
    Exception,
    Words,
}

#[derive(Debug)]
pub(super) struct Line<'a> {
    /// Where it starts in the text.
    pub(super) offset: usize,
    pub(super) raw: &'a str,
    /// Without a collector's prefix, the indent and the bars of an exception group.
    pub(super) words: &'a str,
    pub(super) is_indented: bool,
    pub(super) in_group: bool,
    pub(super) role: Role,
}

impl Line<'_> {
    pub(super) fn is_message(&self) -> bool {
        matches!(self.role, Role::Exception | Role::Words)
    }
}

pub(super) fn read(text: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<Line<'_>> = Vec::new();
    let (mut offset, mut in_traceback, mut quoted_past) = (0, false, None);
    for raw in text.split_inclusive('\n') {
        let line = without_prefix(raw.trim_end());
        let words = line.trim_start_matches([' ', '\t', '|', '\u{feff}']);
        let indent = line.trim_start_matches('\u{feff}').len() - words.len();
        quoted_past = quoted_past.filter(|past| indent > *past);
        let role = if !words.contains(char::is_alphanumeric) {
            if !in_traceback && words.starts_with('^') {
                mark_source_above(&mut lines);
            }
            Role::Blank
        } else if quoted_past.is_some() {
            // In a dumped request, keep only the URL, which identifies the service.
            if words.starts_with("url: '") { Role::Words } else { Role::Quote }
        } else if is_header(words) {
            in_traceback = true;
            Role::Header
        } else if words.starts_with("File \"") {
            quoted_past = Some(indent);
            // The top of a traceback may have been cut off.
            if std::mem::replace(&mut in_traceback, true) { Role::Frame } else { Role::Header }
        } else if words.starts_with("The above exception was the direct cause") {
            Role::Caused
        } else if words.starts_with("During handling of the above exception") {
            Role::During
        } else if in_traceback {
            let follows_frame = lines.last().is_some_and(|last| last.role == Role::Frame);
            let role = within_traceback(words, indent > 0 || follows_frame);
            in_traceback = role == Role::Quote;
            role
        } else if words.starts_with("at ") && (indent > 0 || is_match!(words, r":\d+\)?( \{)?$")) {
            Role::Frame
        } else if indent > 0
            && is_match!(words, r"^(request\w*|\w*headers|config|socket|req|_\w+): .*[{\[]$")
        {
            quoted_past = Some(indent);
            Role::Quote
        } else if is_exception(words) {
            Role::Exception
        } else {
            Role::Words
        };
        let in_group = line.trim_start().starts_with('|');
        lines.push(Line { offset, raw, words, is_indented: indent > 0, in_group, role });
        offset += raw.len();
    }
    lines
}

/// The line without what Compose, pm2, journald, Kubernetes, CI or an editor put before each one.
fn without_prefix(line: &str) -> &str {
    let prefix = pattern!(
        r"^(\d+\|[\w.-]+ *\||[\w.-]+-\d+ +\||\d{4}-\d\d-\d\dT[\d:.]+Z",
        r"|\w{3} [ \d]\d [\d:]{8} \S+ [\w.@-]+\[\d+\]:|[ -~]{0,60}\[server stderr\])( |$)"
    );
    let end = prefix.and_then(|prefix| prefix.find(line.as_bytes())).map_or(0, |found| found.end());
    line.get(end..).unwrap_or(line)
}

fn is_header(words: &str) -> bool {
    let words = words.trim_end_matches(|c: char| !c.is_alphanumeric());
    words.ends_with("Traceback (most recent call last") || words == "Traceback"
}

/// Python ends a traceback with the exception, whatever its name. Rich and IPython draw the frames
/// in their own ways.
fn within_traceback(words: &str, may_be_source: bool) -> Role {
    if is_match!(words, r"^(?-i)([\w<>]+\.)*([A-Z_]\w*|\w*(error|timeout))(: |:?$)") {
        Role::Exception
    } else if may_be_source || is_match!(words, r"^(│|┃|-+> |File |Cell |/\S+ in |\.\.\.)") {
        Role::Quote
    } else {
        Role::Words
    }
}

/// Node prints the place, the line of source and a caret before an uncaught exception.
fn mark_source_above(lines: &mut [Line<'_>]) {
    if let [.., place, source] = lines
        && is_match!(place.words, r"^\S.*:\d+$")
    {
        (place.role, source.role) = (Role::Header, Role::Quote);
    }
}

/// `KeyError: 'a'`, `java.io.IOException`, `Error [ERR_X]: no` and Go's `panic: no`.
pub(super) fn is_exception(line: &str) -> bool {
    let head = line.split(':').next().unwrap_or(line);
    let name = head.split_once(" [").map_or(head, |(name, _code)| name);
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    is_name && (name.ends_with("Error") || name.ends_with("Exception") || name == "panic")
        || line.starts_with("Exception in thread \"")
}

/// Whether the line is an exception caused by a programming error. Its text quotes a name or a
/// value, as in `KeyError: 'rate_limit'`, so it must not be matched against known causes.
pub fn is_bug(line: &str) -> bool {
    is_match!(
        line,
        r"^(?-i)((Key|Attribute|Name|Index|ZeroDivision|Assertion|UnboundLocal|Reference|Recursion)Error\b",
        r"|ImportError: cannot import name|ValueError: (invalid literal|could not (convert|parse)|time data)",
        r"|TypeError: (Cannot (read|set|destructure)|'\w+' object|unsupported operand|can only",
        r"|.* is not (a function|iterable)|\S+\(\) (missing|takes|got)))"
    )
}
