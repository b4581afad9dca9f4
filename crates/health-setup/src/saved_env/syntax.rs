//! The lines of the env file. dotenvy parses them, once they are in a spelling that it knows.

use std::collections::BTreeMap;

use crate::variables::{is_name, is_name_char};

pub(super) const MAX_BYTES: usize = 256 << 10;

/// The variables of a text, and what is wrong with its first bad line. No line is quoted, since
/// each may hold a secret.
pub(super) fn parse(text: &str) -> (BTreeMap<String, String>, Option<String>) {
    let text = respell_all(text);
    let (mut variables, mut fault, mut size) = (BTreeMap::new(), None, 0);
    for item in dotenvy::from_read_iter(text.as_bytes()) {
        match item {
            Ok((name, value)) => {
                size += value.len();
                if size > MAX_BYTES {
                    let limit = MAX_BYTES >> 10;
                    return (variables, Some(format!("its values are over {limit} KiB in all")));
                }
                variables.insert(name, value);
            }
            Err(error) => drop(fault.get_or_insert_with(|| describe(&error, &text))),
        }
    }
    (variables, fault)
}

/// The lines with their ends, which are LF, CRLF or CR. A CR that [`assignment`] wrote is no end.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let is_as_written = |line: &str| {
        let first = dotenvy::from_read_iter(line.as_bytes()).next().and_then(Result::ok);
        first.is_some_and(|(name, value)| assignment(&name, &value) == line)
    };
    text.split_inclusive('\n').flat_map(move |line| {
        let has_more = line.trim_end_matches(['\r', '\n']).contains('\r') && !is_as_written(line);
        line.split_inclusive(move |c| has_more && c == '\r')
    })
}

fn describe(error: &dotenvy::Error, text: &str) -> String {
    let dotenvy::Error::LineParse(bad, _) = error else { return "it cannot be read".into() };
    let start = bad.lines().next().unwrap_or_default().trim();
    let is_bad = |line: &str| {
        line.contains(start) && dotenvy::from_read_iter(line.as_bytes()).any(|it| it.is_err())
    };
    let number = text.lines().position(is_bad).map_or(1, |index| index + 1);
    format!("line {number} is not NAME=value, or has a quote that is not closed")
}

/// The later lines of a quoted value stay as they are, though one that ends in base64's `=` looks
/// like an assignment.
fn respell_all(text: &str) -> String {
    let closes = |text: &str, quote: char| text.replace(&format!("\\{quote}"), "").contains(quote);
    let (mut respelt, mut open_quote) = (String::new(), None);
    for line in lines(text).map(|line| line.trim_end_matches(['\r', '\n'])) {
        if let Some(quote) = open_quote {
            respelt += line;
            open_quote = Some(quote).filter(|_| !closes(line, quote));
        } else {
            respelt += &respell(line);
            let value = split_assignment(line).map_or("", |(_, value)| value);
            let opens =
                |quote: &char| value.strip_prefix(*quote).is_some_and(|it| !closes(it, *quote));
            open_quote = ['"', '\''].into_iter().find(opens);
        }
        respelt.push('\n');
    }
    respelt
}

fn split_assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    is_name(name.trim().trim_start_matches("export ").trim()).then(|| (name, value.trim_start()))
}

/// Files exist that were written for a shell, and for systemd's `EnvironmentFile=`. dotenvy
/// misreads the shell's `"$PATH"`, `$A_B` and `~/`, and refuses systemd's `NAME=two words`.
fn respell(line: &str) -> String {
    let line = line.trim_end();
    let Some((name, value)) = split_assignment(line).filter(|(_, it)| !it.starts_with('\'')) else {
        return line.into();
    };
    // Only a shell knows a command's output. Its text would pass for a malformed key.
    if value.trim_start_matches('"').starts_with("$(") {
        return String::new();
    }
    let value = with_braces(value);
    if value.starts_with('"') {
        return format!("{name}={value}");
    }
    let value = format!(":{value}").replace(":~/", ":${HOME}/").split_off(1);
    let line = format!("{name}={value}");
    if dotenvy::from_read_iter(line.as_bytes()).all(|item| item.is_ok()) {
        return line;
    }
    let bare = value.split(" #").next().unwrap_or_default().trim_end();
    format!("{name}=\"{}\"", bare.replace('\\', r"\\").replace('"', "\\\""))
}

/// Turns each `$NAME` into `${NAME}`.
fn with_braces(value: &str) -> String {
    let mut parts = value.split('$');
    let mut braced = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.find(|c| !is_name_char(c)).unwrap_or(part.len());
        let is_reference = end > 0 && !braced.ends_with('\\');
        let (name, rest) = part.split_at(end);
        braced += &if is_reference { format!("${{{name}}}{rest}") } else { format!("${part}") };
    }
    braced
}

/// One line, which a shell reads the same way unless the value has a line break.
pub(super) fn assignment(name: &str, value: &str) -> String {
    let mut line = format!("{name}='");
    for c in value.chars() {
        match c {
            '\'' => line += r"'\''",
            '\\' => line += r"'\\'",
            '\n' => line += r#"'"\n"'"#,
            c => line.push(c),
        }
    }
    line + "'\n"
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_for_a_shell_and_for_systemd_are_both_read() {
        for (line, value) in [
            ("A=123456:ABC-def", "123456:ABC-def"),
            ("A=https://h/p?a=1&b=2#top", "https://h/p?a=1&b=2#top"),
            ("A=two words  # why", "two words"),
            ("A=it's \"so\"", "it's \"so\""),
            ("  export A = 'a $b' # why\r", "a $b"),
            ("MY_BIN=/x\nexport A=\"/y:$MY_BIN\"", "/y:/x"),
            ("MY_BIN=/x\nA=$MY_BIN/a b:${MY_BIN}", "/x/a b:/x"),
            (r#"A="cost \$5""#, "cost $5"),
            ("A=\"one\ntwo==\"", "one\ntwo=="),
            ("# it's A=1\nA=", ""),
            ("A=plain\nA=\"$(pass show a)\"", "plain"),
        ] {
            let (variables, fault) = parse(line);
            assert_eq!((variables["A"].as_str(), fault), (value, None), "{line}");
        }
    }

    #[test]
    fn a_bad_line_is_named_by_its_number_and_hides_no_other() {
        let (variables, fault) = parse("A=plum\n\nplum\nB=2\n");
        assert!(fault.unwrap().starts_with("line 3 "));
        assert_eq!(variables.len(), 2);
        assert!(parse("A=1\nB='plum\nC=3\n").1.unwrap().starts_with("line 2 "));
    }

    #[test]
    fn references_cannot_grow_without_bound() {
        let text = "A=x\n".to_owned() + &"A=$A$A\n".repeat(64);
        assert_eq!(parse(&text).1.unwrap(), "its values are over 256 KiB in all");
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(512))]

        #[test]
        fn any_value_is_read_as_it_was_written(value in r#"[a \n\r\t'"\\$#&=~{}`é]{0,12}"#) {
            let (variables, fault) = parse(&(assignment("A", &value) + "B=1\n"));
            prop_assert_eq!((&variables["A"], variables.len(), fault), (&value, 2, None));
        }

        #[test]
        fn no_text_panics(text in r#"[Aa \n\r'"\\$#=~{}:/é]{0,24}"#) {
            parse(&text);
        }
    }
}
