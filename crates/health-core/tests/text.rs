//! Outside text stays text.

use health_core::support::text::{one_line, printable, shell_word, truncate};
use health_testkit::seeded;
use proptest::prelude::*;

const BREAKS: [char; 2] = ['\u{2028}', '\u{202e}'];
const HOSTILE: &str = "(?s)(.|\x1b\\[|\x1b|[0-9;m]|\r|\n|\t|\u{9b}|\u{2028}|\u{202e}){0,24}";

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn no_control_character_survives_and_cleaning_twice_changes_nothing(text in HOSTILE) {
        let (clean, line) = (printable(&text), one_line(&text));
        prop_assert!(clean.chars().all(|c| !c.is_control() || matches!(c, '\n' | '\t')));
        prop_assert!(!line.contains(|c: char| c.is_control() || BREAKS.contains(&c)));
        prop_assert_eq!((printable(&clean), one_line(&line)), (clean, line));
    }

    #[test]
    fn colours_go_and_their_text_stays(text in "[ -~é]{0,20}", colour in "[0-9;]{0,8}") {
        prop_assert_eq!(printable(&format!("\x1b[{colour}m{text}\x1b[0m")), text);
    }

    #[test]
    fn a_cut_keeps_the_start(text in HOSTILE, max in 0..30usize) {
        let cut = truncate(&text, max);
        prop_assert_eq!(cut.chars().count(), text.chars().count().min(max));
        prop_assert!(text.starts_with(cut.trim_end_matches('…')));
    }

    #[test]
    fn any_word_stays_one_word_in_a_shell(word in "[ -~é\n]{0,16}") {
        prop_assert_eq!(shlex::split(&shell_word(&word)), Some(vec![word]));
    }
}
