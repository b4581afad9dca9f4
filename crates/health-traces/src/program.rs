//! Finds the script or program that a command line runs. Any other argument may be a prompt.

use std::{ffi::OsString, path::Path};

const SCRIPTS: [&str; 7] = ["py", "js", "mjs", "cjs", "ts", "mts", "sh"];
/// Interpreters and launchers, without a version such as that of `python3.13`.
const RUNNERS: &str = "bash bun bunx dash deno env hatch nice node nodejs nohup npm npx \
    opentelemetry-instrument pdm pipenv pipx pnpm poetry pypy python sh timeout ts-node tsx uv uvx \
    yarn zsh";
const SUBCOMMANDS: [&str; 2] = ["exec", "run"];
/// Their options whose value is the next word.
const OPTIONS_WITH_VALUE: &str = "-W -X -r --directory --env-file --experimental-loader --extra \
    --group --import --loader --preload --project --python --require --with";

/// The name of the script that the command's interpreter runs, or else of its first word.
pub(crate) fn name(command: &[OsString]) -> String {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    let mut words = words.iter().map(|word| &**word);
    let first = words.next().unwrap_or_default();
    let program = if is_runner(first) { script(words).unwrap_or(first) } else { first };
    Path::new(program).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// It ends at the first word that is not the runners' own, since the rest are that one's arguments.
fn script<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut follows_option = false;
    while let Some(word) = words.next() {
        if takes_value(word) {
            words.next();
        } else if word.starts_with('-') && word != "-" {
            follows_option = true;
        } else if follows_option && word.contains(char::is_whitespace) {
            // Code, as after `sh -c`.
            return None;
        } else if is_runner(word) || SUBCOMMANDS.contains(&word) || is_setting(word) {
            follows_option = false;
        } else {
            let extension = Path::new(word).extension()?;
            return SCRIPTS.iter().any(|end| extension == *end).then_some(word);
        }
    }
    None
}

fn is_runner(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or_default();
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    RUNNERS.split(' ').any(|runner| runner == name)
}

fn takes_value(word: &str) -> bool {
    // Those of opentelemetry-instrument, such as `--service_name`.
    let has_underscore = word.starts_with("--") && word.contains('_') && !word.contains('=');
    has_underscore || OPTIONS_WITH_VALUE.split(' ').any(|option| option == word)
}

/// A variable for `env`, or a number for `nice` or `timeout`.
fn is_setting(word: &str) -> bool {
    word.contains('=') || word.trim_end_matches(['s', 'm', 'h', 'd']).parse::<f32>().is_ok()
}
