//! The ways in which clients refer to variables, and `.env` files.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    /// `$NAME`
    Bare,
    /// `${NAME}`
    Braced,
    /// `${NAME:-default}`
    Fallback,
    /// `${NAME}` in capitals only, and `$${NAME}` for the text itself.
    Capitals,
    /// `${env:NAME}`, `${input:id}`, `${workspaceFolder}` and their kin.
    Editor,
    /// `{env:NAME}` and `{file:path}`
    Curly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reference<'a> {
    Variable {
        name: &'a str,
        default: Option<&'a str>,
    },
    File(&'a str),
    Home,
    Workspace,
    WorkspaceName,
    Text(&'a str),
    /// A value that only the client has, such as `input:token`.
    Private(&'a str),
}

/// Replaces each reference with what `resolve` gives, or leaves it for `None`. What is put in is
/// not expanded again.
pub(super) fn expand(
    text: &str,
    syntax: &[Syntax],
    mut resolve: impl FnMut(Reference) -> Option<String>,
) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some(start) = rest.find(['$', '{']) {
        expanded += &rest[..start];
        rest = &rest[start..];
        let found = syntax.iter().find_map(|syntax| syntax.read(rest));
        let length = found.map_or(1, |(_, length)| length);
        let value = found.and_then(|(reference, _)| match reference {
            Reference::Text(text) => Some(text.into()),
            _ => resolve(reference),
        });
        expanded += value.as_deref().unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    expanded + rest
}

impl Syntax {
    /// The reference that `text` starts with, and its length.
    fn read(self, text: &str) -> Option<(Reference<'_>, usize)> {
        let variable = |name| is_name(name).then_some(Reference::Variable { name, default: None });
        if self == Self::Bare {
            let name = text.strip_prefix('$')?.split(|c| !is_name_char(c)).next()?;
            return Some((variable(name)?, name.len() + 1));
        }
        if self == Self::Capitals && text.starts_with("$${") {
            return Some((Reference::Text("${"), 3));
        }
        let opening = if self == Self::Curly { "{" } else { "${" };
        let after = text.strip_prefix(opening)?;
        // Stopping at the next opening keeps a text full of them linear.
        let end = after.find(['{', '}']).filter(|&end| after[end..].starts_with('}'))?;
        let inner = &after[..end];
        let reference = match (self, inner.split_once(':')) {
            (Self::Braced, None) if editor_word(inner).is_none() => variable(inner),
            (Self::Capitals, None) if inner == inner.to_uppercase() => variable(inner),
            (Self::Fallback, Some((name, rest))) if is_name(name) => {
                Some(Reference::Variable { name, default: Some(rest.strip_prefix('-')?) })
            }
            (Self::Editor | Self::Curly, Some(("env", name))) => variable(name),
            (Self::Editor | Self::Curly, Some(("file", path))) => Some(Reference::File(path)),
            (Self::Editor, Some(("input" | "command" | "config" | "workspaceFolder", _))) => {
                Some(Reference::Private(inner))
            }
            (Self::Editor, None) => editor_word(inner),
            _ => None,
        };
        Some((reference?, opening.len() + end + 1))
    }
}

fn editor_word(word: &str) -> Option<Reference<'static>> {
    match word {
        "userHome" => Some(Reference::Home),
        "workspaceFolder" | "workspaceRoot" => Some(Reference::Workspace),
        "workspaceFolderBasename" => Some(Reference::WorkspaceName),
        "pathSeparator" | "/" => Some(Reference::Text("/")),
        _ => None,
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_name_char)
}

/// The variables of a `.env` file. Lines that are no assignment are passed over, as the clients
/// do. (dotenvy refuses them, and fills in `$NAME` from this process's own environment.)
pub(super) fn dotenv(text: &str) -> BTreeMap<String, String> {
    static ASSIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let name = r"(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z0-9_.-]+)[ \t]*=[ \t]*";
        Regex::new(&format!(r#"{name}(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\r\n]*))"#)).ok()
    });
    let assignments = ASSIGNMENT.iter().flat_map(|pattern| pattern.captures_iter(text));
    let read = |found: regex::Captures| {
        let value = match (found.get(2), found.get(3), found.get(4)) {
            (Some(double), ..) => double.as_str().replace("\\n", "\n").replace("\\\"", "\""),
            (_, Some(single), _) => single.as_str().into(),
            (.., bare) => bare?.as_str().split(" #").next()?.trim().into(),
        };
        Some((found[1].into(), value))
    };
    assignments.filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Syntax::*, *};

    const ALL: &[Syntax] = &[Bare, Braced, Fallback, Editor, Curly];

    fn with_a(text: &str, syntax: &[Syntax]) -> String {
        expand(text, syntax, |reference| match reference {
            Reference::Variable { name: "A" | "a", .. } => Some("$A".into()),
            Reference::Variable { default, .. } => default.map(Into::into),
            _ => None,
        })
    }

    #[test]
    fn a_client_expands_its_own_syntax_only() {
        let text = "${A} ${B:-b} ${B} ${env:A}";
        assert_eq!(with_a(text, &[Braced, Fallback]), "$A b ${B} ${env:A}");
        assert_eq!(with_a(text, &[Editor]), "${A} ${B:-b} ${B} $A");
        assert_eq!(with_a("${A} ${a} $${A}", &[Capitals]), "$A ${a} ${A}");
        assert_eq!(with_a(r#"{"k": "{env:A}"}"#, &[Curly]), r#"{"k": "$A"}"#);
        assert_eq!(with_a("$a/x $1 $", &[Bare]), "$A/x $1 $");
    }

    #[test]
    fn env_files_are_read_as_people_write_them() {
        let text = "# c\r\nexport A = two words # c\r\nnoise\r\nB=\"x\\ny\"\r\nC='$k#'\r\nD=\r\n";
        let expected = [("A", "two words"), ("B", "x\ny"), ("C", "$k#"), ("D", "")];
        assert_eq!(dotenv(text), expected.map(|(name, value)| (name.into(), value.into())).into());
    }

    proptest! {
        #![proptest_config(health_testkit::seeded(512))]

        #[test]
        fn text_with_nothing_resolved_is_unchanged(text in r"([${}:é -]|A|env|file){0,30}") {
            prop_assert_eq!(expand(&text, ALL, |_| None), text);
        }

        #[test]
        fn a_quoted_value_survives_any_line_before(noise in "[^\"'\n]{0,30}", value in "[^']{0,30}") {
            prop_assert_eq!(&dotenv(&format!("{noise}\nKEY='{value}'\n"))["KEY"], &value);
        }
    }
}
