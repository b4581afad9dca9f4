//! Reads a program's output for the part that says why it ended.

mod failure;
mod lines;

use std::{borrow::Cow, collections::HashSet};

pub use failure::{PrintedError, has_labelled_failure, has_own_failure, last_failure};
pub use lines::is_bug;
use lines::{Role, is_exception};

/// Stack frames, and what runtimes and launchers print after the cause.
const NOISE: [&str; 6] =
    ["Node.js v", "note: run with `RUST_", "exit status ", "File \"", "at ", "ExceptionGroup"];
const ERROR_WORDS: [&str; 11] = [
    "error",
    "fatal",
    "not found",
    "missing",
    "required",
    "not set",
    "denied",
    "no such",
    "cannot",
    "can't",
    "failed",
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Indented,
    Plain,
    Error,
    Exception,
}

/// The offset at which the last failure starts. The program recovered from anything before it.
fn failure_start(output: &str) -> usize {
    last_failure(output).iter().map(|passage| passage.offset).min().unwrap_or(0)
}

/// The line that best explains the last failure: its last exception or panic, else its last error
/// message, else its last line.
pub fn main_error_line(stderr: &str) -> Option<&str> {
    let stderr = &stderr[failure_start(stderr)..];
    let mut is_announced = false;
    let weighed = stderr.lines().filter_map(|raw| {
        // Python frames the members of an exception group with bars.
        let line = raw.trim_start_matches([' ', '\t', '|']).trim_end();
        if is_noise(line) {
            return None;
        }
        let is_indented = raw.starts_with([' ', '\t']);
        let follows_header = !is_indented && std::mem::replace(&mut is_announced, is_header(line));
        let lowered = line.to_lowercase();
        let weight = if follows_header || is_exception(line) || lowered.starts_with("fatal") {
            Weight::Exception
        } else if ERROR_WORDS.iter().any(|word| lowered.contains(word)) {
            Weight::Error
        } else if is_indented {
            Weight::Indented
        } else {
            Weight::Plain
        };
        Some((weight, line))
    });
    weighed.max_by(|a, b| a.0.cmp(&b.0)).map(|(_, line)| line)
}

fn is_noise(line: &str) -> bool {
    !line.contains(char::is_alphanumeric)
        || NOISE.iter().any(|start| line.starts_with(start))
        || line.contains("complete log of this run")
}

/// Whether the next line that is not indented is the cause, whatever it looks like.
fn is_header(line: &str) -> bool {
    line.starts_with("Traceback") || line.contains("panicked") && line.ends_with(':')
}

/// The output's messages, without indentation, stack frames and quoted source.
pub fn words(output: &str) -> String {
    failure::words_of(&lines::read(output))
}

/// The output, less quoted source and all but the first frame in each file if it is over `max`
/// bytes. Cutting what is left to its end is less likely to lose the root of a long traceback.
pub fn abridged(output: &str, max: usize) -> Cow<'_, str> {
    if output.len() <= max {
        return output.into();
    }
    let mut files = HashSet::new();
    let kept = lines::read(output).into_iter().filter(|line| match line.role {
        Role::Quote => false,
        Role::Blank => !line.is_indented,
        Role::Frame => {
            let place = line.words.rsplit('(').next().unwrap_or_default();
            files.insert(place.split(", line ").next().and_then(|it| it.rsplitn(3, ':').last()))
        }
        _ => true,
    });
    kept.map(|line| line.raw).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_cause_is_found_among_what_each_runtime_prints() {
        for (before, cause, after) in [
            ("Traceback:\n  File \"a.py\"\n", "KeyError: 'KEY'", "\ncleanup failed"),
            ("KeyError: 'a'\n\nTraceback:\n  File \"a.py\"\n    f()\n", "app.NoConfig: a", "\nbye"),
            ("  | ExceptionGroup: 1 error\n  +-+-- 1 --\n    | ", "ValueError: port", "\n  +--"),
            ("a.js:1\n^\n\n", "Error: boom", "\n    at a.js {\n  code: 'E'\n}\n\nNode.js v22.1.0"),
            ("  throw err;\n", "Error [ERR_X]: no", "\n  errors: []\n"),
            ("", "npm error 404 Not Found", "\nnpm error A complete log of this run is in: /a"),
            (
                "thread 'main' panicked at a.rs:2:5:\n",
                "boom",
                "\nnote: run with `RUST_BACKTRACE=1`",
            ),
            ("", "panic: boom", "\n\ngoroutine 1 [running]:\nmain.main()\n\ta.go:4\nexit status 2"),
            ("", "Exception in thread \"main\" a.Bad: boom", "\n\tat Errors.main(Errors.java:3)"),
            ("TimeoutError: retrying\nworking\n", "fatal: no repo", "\nbye\n"),
            ("starting\n", "bye", "\n  and thanks\n\n"),
            ("  ", "all indented", ""),
        ] {
            assert_eq!(main_error_line(&format!("{before}{cause}{after}")), Some(cause));
        }
        assert_eq!(main_error_line("\n---\n"), None);
    }

    #[test]
    fn only_an_error_that_says_what_went_wrong_is_a_failure_of_its_own() {
        let python =
            |last: &str| format!("Traceback (most recent call last):\n  File \"a.py\"\n{last}");
        for output in [
            "Error: no title",
            "cp: cannot stat 'a'\nbye",
            "curl: (7) Failed to connect to db port 80",
            &python("KeyError: 'title'"),
        ] {
            assert!(has_own_failure(output), "{output}");
        }
        for output in [
            "",
            "Fetching the news\nLoaded 3 files, 0 errors",
            "WARNING: cannot read the cache",
            "Error: timeout\nRetrying\nfetched",
            "ERROR: the digest failed",
            "make: *** [Makefile:2: digest] Error 1",
            "Error: write EPIPE\n    at write (node:net:1:1)",
            "thread 'main' panicked at a.rs:1:1:\nfailed printing to stdout: Broken pipe",
            &python("subprocess.CalledProcessError: Command 'a' returned non-zero exit status 1."),
        ] {
            assert!(!has_own_failure(output), "{output}");
        }
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(128))]

        #[test]
        fn chatter_never_hides_the_exception(before in "[a-zé :\n]{0,200}", after in "[b-zé :\n]{0,200}") {
            let stderr = format!("{before}\nOSError: full\n{after}");
            prop_assert_eq!(main_error_line(&stderr), Some("OSError: full"));
        }
    }
}
