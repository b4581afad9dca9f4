//! `.env` files, as the clients' own libraries read them. (dotenvy refuses lines that they pass
//! over, and fills in `$NAME` from this process's environment.)

use std::{collections::BTreeMap, io, path::Path, sync::LazyLock};

use regex::{Captures, Regex};

use super::files;
use crate::Environment;

type Variables = BTreeMap<String, String>;

const MAX_BYTES: u64 = 1 << 20;

/// Whose rules a file is read by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Any `#` outside quotes starts a comment.
    Node,
    /// A comment needs a blank before it, `\\` is an escape, and `${NAME}` is filled in.
    Shell,
}

/// The variables of a file of up to 1 MiB. A reference that it does not fill itself comes from `env`.
pub fn read(path: &Path, dialect: Dialect, env: &Environment) -> io::Result<Variables> {
    let bytes = files::read(path, MAX_BYTES)?;
    // Decode lossily: clients still load a file that has a Latin-1 letter in a comment.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    parse(&text, dialect, |name| env.var(name))
}

fn parse<'a>(
    text: &str,
    dialect: Dialect,
    inherited: impl Fn(&str) -> Option<&'a str>,
) -> io::Result<Variables> {
    static ASSIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let name = r"(?mR)^[ \t]*(?:export[ \t]+)?([A-Za-z0-9_.-]+)[ \t]*=";
        let quoted = r#"[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)')[ \t]*(?:#.*)?$"#;
        Regex::new(&format!("{name}(?:{quoted}|(.*))")).ok()
    });
    static REFERENCE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^{}]*))?\}").ok());
    let mut variables = Variables::new();
    // References can double a value on every line.
    let mut room = Some(MAX_BYTES as usize);
    for found in ASSIGNMENT.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        let mut value = value(&found, dialect);
        if let Some(reference) = REFERENCE.as_ref().filter(|_| dialect == Dialect::Shell) {
            let fill = |reference: &Captures| {
                let name = &reference[1];
                let known = variables.get(name).map(String::as_str).or_else(|| inherited(name));
                let filling = known.or(reference.get(2).map(|it| it.as_str())).unwrap_or_default();
                room = room.and_then(|room| room.checked_sub(filling.len()));
                room.map_or_else(String::new, |_| filling.to_owned())
            };
            value = reference.replace_all(&value, fill).into_owned();
        }
        variables.insert(found[1].into(), value);
    }
    room.map(|_| variables).ok_or_else(|| io::Error::other("its references add over 1 MiB"))
}

fn value(found: &Captures, dialect: Dialect) -> String {
    match (found.get(2), found.get(3), found.get(4)) {
        (Some(double), ..) if dialect == Dialect::Node => double.as_str().replace(r"\n", "\n"),
        (Some(double), ..) => {
            let unescaped = |part: &str| part.replace(r"\n", "\n").replace(r#"\""#, "\"");
            double.as_str().split(r"\\").map(unescaped).collect::<Vec<_>>().join(r"\")
        }
        (_, Some(single), _) => single.as_str().into(),
        (.., bare) => {
            let bare = bare.map_or("", |bare| bare.as_str());
            let is_comment =
                |&at: &usize| dialect == Dialect::Node || bare[..at].ends_with([' ', '\t']);
            let end = bare.match_indices('#').map(|(at, _)| at).find(is_comment);
            let bare = bare[..end.unwrap_or(bare.len())].trim();
            // Quotes around quotes, as in "{"a":"b"}".
            bare.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(bare).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Dialect::*, *};

    fn values(text: &str, dialect: Dialect) -> Vec<String> {
        let inherited = |name: &str| (name == "OUTER").then_some("outer");
        parse(text, dialect, inherited).unwrap().into_values().collect()
    }

    #[test]
    fn files_are_read_as_people_write_them() {
        let text = "# c\nexport A = two words\t# c\nnoise\nB=\"x\\ny\" # c\nC='$k#'\nD= # c\n\
                    E=\"{\"a\":1}\"\n";
        for (end, dialect) in [("\n", Node), ("\r\n", Shell), ("\r", Node)] {
            let read = values(&text.replace('\n', end), dialect);
            assert_eq!(read, ["two words", "x\ny", "$k#", "", r#"{"a":1}"#], "{end:?}");
        }
    }

    #[test]
    fn the_dialects_differ_in_comments_escapes_and_references() {
        let text = "A=eu#c\nB=\"C:\\\\d\"\nC=${A}/${OUTER}/${NONE:-x}";
        assert_eq!(values(text, Node), ["eu", r"C:\\d", "${A}/${OUTER}/${NONE:-x}"]);
        assert_eq!(values(text, Shell), ["eu#c", r"C:\d", "eu#c/outer/x"]);
    }

    #[test]
    fn references_cannot_grow_without_bound() {
        let text = "A=x\n".to_owned() + &"A=${A}${A}\n".repeat(64);
        let error = parse(&text, Shell, |_| None).unwrap_err();
        assert_eq!(error.to_string(), "its references add over 1 MiB");
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(512))]

        #[test]
        fn a_quoted_value_survives_any_line_before(noise in "[^\"'\n]{0,30}", value in "[^']{0,30}") {
            let read = parse(&format!("{noise}\nKEY='{value}'\n"), Node, |_| None).unwrap();
            prop_assert_eq!(&read["KEY"], &value);
        }
    }
}
