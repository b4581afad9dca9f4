//! Finds the last failure in a program's output, ignoring errors that the program recovered from.

use super::lines::{self, Line, Role, is_bug, is_match, pattern};

/// An error followed by this many lines of normal output counts as recovered from.
const MAX_LATER_WORK: usize = 20;
/// The most lines of normal output that may follow a fatal error.
const MAX_LINES_AFTER_ERROR: usize = 5;
const MAX_RECORDS: usize = 200;
const MAX_MESSAGE_LINES: usize = 30;

/// One printed error: a line with its continuation lines, or a chain of exceptions.
#[derive(Debug)]
pub struct PrintedError<'a> {
    /// Where it starts in the output.
    pub offset: usize,
    /// The error's text, without indentation, stack frames and quoted source.
    pub words: String,
    /// Its stack frames, in the order printed.
    pub frames: Vec<&'a str>,
    /// It is a warning, or says that the program goes on.
    pub is_mild: bool,
    /// How many lines of normal output follow it.
    pub later_work: usize,
    sign: Sign,
}

/// What shows that a line is an error itself, and not just a line beside one or about one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    None,
    /// Words such as "cannot". Tools such as curl end with them, but so does a shell's noise.
    Wording,
    /// A crash, or a level such as `Error:`.
    Label,
}

impl<'a> PrintedError<'a> {
    fn of(lines: &[Line<'a>], is_mild: bool, later_work: usize) -> Self {
        let frames = lines.iter().filter(|line| matches!(line.role, Role::Frame | Role::Header));
        Self {
            offset: lines.first().map_or(0, |line| line.offset),
            words: words_of(lines),
            frames: frames.map(|line| line.words).collect(),
            is_mild,
            later_work,
            sign: Sign::None,
        }
    }

    /// Whether a program that then exited may have ended for this reason.
    pub fn may_be_fatal(&self) -> bool {
        !self.is_mild && self.later_work <= MAX_LINES_AFTER_ERROR
    }
}

pub(super) fn words_of(lines: &[Line<'_>]) -> String {
    let messages = lines.iter().filter(|line| line.is_message());
    // Pydantic ends each error with the rejected value, which could match an unrelated cause.
    messages.filter_map(|line| line.words.split(" [type=").next()).collect::<Vec<_>>().join("\n")
}

/// Returns the errors that may explain why the output ends as it does, the likeliest first.
pub fn last_failure(output: &str) -> Vec<PrintedError<'_>> {
    let lines = lines::read(output);
    let records = records(&lines);
    let mut errors = Vec::new();
    // These describe the output that follows the current record.
    let (mut work, mut has_error, mut only_follow_ups) = (0, false, true);
    for (index, &record) in records.iter().enumerate().rev().take(MAX_RECORDS) {
        let Some(first) = record.iter().find(|line| line.is_message()) else { continue };
        if is_crash(record) {
            let is_ignored = index.checked_sub(1).is_some_and(|before| {
                records[before].iter().any(|line| line.words.starts_with("Exception ignored "))
            });
            errors.extend(chain(record, work, is_ignored));
            let last = record.iter().rfind(|line| line.role == Role::Exception).unwrap_or(first);
            if is_ignored || is_secondary_error(last.words) {
                continue;
            }
            break;
        }
        let kind = LineKind::of(first.words);
        let is_mild =
            matches!(kind, LineKind::LowLevel | LineKind::LowLevelFollowUp | LineKind::Recovery);
        // Some programs log even a fatal exception at INFO or DEBUG level.
        let quotes_exception = kind == LineKind::LowLevel
            && !has_error
            && is_match!(first.words, r"\b(INFO|DEBUG)\b.*\wError: ");
        if only_follow_ups || quotes_exception || !(is_mild || kind == LineKind::Retry) {
            let sign = match kind {
                LineKind::Error if level_of(first.words).is_some() => Sign::Label,
                LineKind::Error => Sign::Wording,
                LineKind::Normal if work == 0 && has_error_words(first.words) => Sign::Wording,
                _ => Sign::None,
            };
            errors.push(PrintedError { sign, ..PrintedError::of(record, is_mild, work) });
        }
        match kind {
            LineKind::FollowUp | LineKind::LowLevelFollowUp => continue,
            LineKind::Recovery => break,
            LineKind::Retry if !only_follow_ups => break,
            LineKind::Retry => continue,
            LineKind::Error => has_error = true,
            // Normal output separates this from the later error, so they are unrelated.
            LineKind::LowLevel | LineKind::Normal if has_error || work == MAX_LATER_WORK => break,
            LineKind::LowLevel | LineKind::Normal => work += 1,
        }
        only_follow_ups = false;
    }
    errors
}

/// Whether the output ends with an error that says what went wrong, known to us or not. It is not
/// enough that it says that a child failed, that a pipe closed or that the program gives up.
pub fn has_own_failure(output: &str) -> bool {
    ends_with_error(output, Sign::Wording)
}

/// As [`has_own_failure`], but only for a crash or a line that is labelled as an error.
pub fn has_labelled_failure(output: &str) -> bool {
    ends_with_error(output, Sign::Label)
}

fn ends_with_error(output: &str, least: Sign) -> bool {
    // As Node, npm, make and a shell's trap report a child's exit.
    let is_childs = |words: &str| {
        is_match!(words, r"\bcommand failed\b|\*\*\* .* error \d+|\berror (on|at) line \d+\W*$")
    };
    let errors = last_failure(output);
    errors.iter().any(|it| it.sign >= least && it.may_be_fatal() && !is_childs(&it.words))
}

fn has_error_words(line: &str) -> bool {
    is_match!(line, r"\b(not found|denied|refused|no such|cannot|could not|unable to|failed to)\b")
}

/// The kind of a log line that is not part of a crash.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LineKind {
    Error,
    /// A line that follows from a failure but names no cause, such as "shutting down".
    FollowUp,
    /// A follow-up line that is logged at warning level or below.
    LowLevelFollowUp,
    Retry,
    Recovery,
    /// A warning, or a line of a lower level.
    LowLevel,
    Normal,
}

fn level_of(line: &str) -> Option<regex::bytes::Captures<'_>> {
    let level = pattern!(
        r#"^[ -~]{0,100}?(^|[\s\[<"=:])(?:(?<low>(?-i:WARN(ING)?|INFO|DEBUG)\b|(warn(ing)?|info|debug)[\]:">]"#,
        r#"|npm (warn|notice)|(?-i:[A-Z]\w+Warning): )|(error|fatal|critical)([\]:> ]|$|","))"#
    );
    level.and_then(|level| level.captures(line.as_bytes()))
}

impl LineKind {
    fn of(line: &str) -> Self {
        let level = level_of(line);
        let has_level = level.is_some();
        let is_low = level.is_some_and(|level| level.name("low").is_some());
        if is_match!(line, r"\b(retrying|will retry|trying again|reconnecting|backing off)\b") {
            Self::Retry
        } else if is_match!(
            line,
            r"\b(shut(ting)? ?down|clean(ing|ed)? ?up|closing|stopp(ed|ing)|exiting|aborting)\b"
        ) || is_secondary_error(line)
        {
            if is_low { Self::LowLevelFollowUp } else { Self::FollowUp }
        } else if is_match!(
            line,
            r"\b(succeeded|recovered|reconnected|continuing|carrying on|falling back|ignoring|200 OK)\b"
        ) {
            Self::Recovery
        } else if is_low {
            Self::LowLevel
        } else if is_match!(
            line,
            r"\b(failed|failure|error( occurred)?)[.!]?$|\bunexpected (critical )?error\b",
            r"|\bfor (more|further) (information|details)\b|\btroubleshoot"
        ) {
            Self::FollowUp
        } else if has_level
            || is_match!(
                line,
                r"^(\S+: )?(failed|cannot|can't|could not|unable to|invalid|no such)\b|\b(killed|segmentation fault)\b"
            )
        {
            Self::Error
        } else {
            Self::Normal
        }
    }
}

/// Whether the error only reports another error: a child's exit, a closed pipe or the last retry.
fn is_secondary_error(line: &str) -> bool {
    is_match!(
        line,
        r"\bexit(ed)?\b.{0,20}\b(code|status)\b|\bnon-zero exit\b|\b(connection|transport) closed\b",
        r"|\bevent loop is closed\b|\bbroken pipe\b|\b(EPIPE|CancelledError|SystemExit|disconnected)\b",
        r"|\bg(iving|ave) up\b|\b(after|all) \d+ (attempts|retries|tries)\b"
    )
}

fn is_crash(record: &[Line<'_>]) -> bool {
    let is_named =
        |line: &Line<'_>| line.role == Role::Exception && !line.words.starts_with("Error");
    record.first().is_some_and(|first| is_named(first) || is_panic(first))
        || record.iter().any(|line| matches!(line.role, Role::Header | Role::Frame))
}

fn is_panic(line: &Line<'_>) -> bool {
    line.words.starts_with("thread '") && line.words.contains("panicked")
}

/// Splits a crash into its exceptions, the last first. An exception raised in a handler often just
/// wraps the previous one, so that one is included too, unless the handler itself had a bug.
fn chain<'a>(record: &[Line<'a>], later_work: usize, is_ignored: bool) -> Vec<PrintedError<'a>> {
    let mut errors = Vec::new();
    for part in record.rsplit(|line| line.role == Role::During && !line.in_group) {
        let last = part.iter().rfind(|line| line.role == Role::Exception);
        let error = PrintedError::of(part, false, later_work);
        let is_error = !is_ignored && !is_secondary_error(last.map_or(&error.words, |it| it.words));
        errors
            .push(PrintedError { sign: if is_error { Sign::Label } else { Sign::None }, ..error });
        if last.is_some_and(|last| is_bug(last.words)) {
            break;
        }
    }
    errors
}

/// Splits the lines into records: a log line with its continuation lines, or a whole crash.
fn records<'l, 'a>(lines: &'l [Line<'a>]) -> Vec<&'l [Line<'a>]> {
    let mut starts = vec![0];
    let (mut last_header, mut is_linked, mut awaits_exception) = (None, false, false);
    let mut message: Option<usize> = None;
    // A terminal may have wrapped a body, which then goes on until its brackets close.
    let mut open = 0;
    let mut before: Option<&Line<'_>> = None;
    for (index, line) in lines.iter().enumerate() {
        let starts_one = match line.role {
            Role::Blank | Role::Quote => false,
            Role::Frame => {
                // Node's frames come after the message, however many lines that has.
                if message.take().is_some_and(|start| index - start <= MAX_MESSAGE_LINES) {
                    starts.truncate(last_header.unwrap_or(starts.len()));
                }
                false
            }
            Role::Caused | Role::During => {
                // What lay between was the rest of the exception's message.
                starts.truncate(last_header.unwrap_or(starts.len()));
                is_linked = true;
                false
            }
            Role::Header => !is_linked && !line.in_group,
            Role::Exception | Role::Words => {
                let is_awaited =
                    std::mem::take(&mut awaits_exception) | std::mem::take(&mut is_linked);
                let is_wrapped = open > 0
                    && line.role == Role::Words
                    && !is_panic(line)
                    && !is_match!(
                        line.words,
                        r"^(\W?\d{2,4}[-:]\d\d|\W?(?-i:INFO|DEBUG|WARN|ERROR)|(error|fatal):)"
                    );
                let is_wrapped = is_wrapped
                    && starts.last().is_some_and(|start| index - start <= MAX_MESSAGE_LINES);
                !is_awaited && !is_wrapped && !before.is_some_and(|before| continues(before, line))
            }
        };
        if starts_one && index > 0 {
            starts.push(index);
            open = 0;
        }
        if line.is_message() && (open > 0 || is_match!(line.words, r#"[{\[]\s*["']"#)) {
            let count = |brackets: [char; 2]| line.words.matches(brackets).count();
            open = (open + count(['{', '['])).saturating_sub(count(['}', ']']));
        }
        if line.role == Role::Header || line.role == Role::Exception && starts_one {
            (last_header, awaits_exception) = (Some(starts.len()), line.role == Role::Header);
        }
        match line.role {
            Role::Exception if !line.is_indented => message = Some(index),
            Role::Header => message = None,
            _ => {}
        }
        if line.role != Role::Blank {
            before = Some(line);
        }
    }
    starts.push(lines.len());
    starts.windows(2).map(|pair| &lines[pair[0]..pair[1]]).collect()
}

fn continues(before: &Line<'_>, line: &Line<'_>) -> bool {
    let is_npm = |line: &Line<'_>| is_match!(line.words, r"^npm (error|ERR!)");
    let starts_crash = is_panic(line) || line.words.starts_with("panic: ");
    line.is_indented
        || before.is_message() && before.words.ends_with([':', '{', '[']) && !starts_crash
        || is_npm(before) && is_npm(line)
        || is_match!(
            line.words,
            r"^([-*}\]] |│|├|╰|Caused by\b|Require stack:|Node\.js v|note: |hint: |goroutine \d",
            r"|(status|details) = |Emitted 'error' event|The following \w+ are available)"
        )
}
