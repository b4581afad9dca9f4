//! The ways in which clients refer to variables.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// `$NAME`
    Bare,
    /// `${NAME}`
    Braced,
    /// `${NAME:-default}`
    Fallback,
    /// `${NAME}` in capitals only, and `$${NAME}` for the text itself.
    Capitals,
    /// `${env:NAME}`, `${input:id}`, `${workspaceFolder}` and similar.
    Editor,
    /// `{env:NAME}` and `{file:path}`
    Curly,
    /// `${any.word}`, as plugins' manifests have.
    Word,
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
        // Stop at the next `{`, so that a text full of them still takes linear time.
        let end = after.find(['{', '}']).filter(|&end| after[end..].starts_with('}'))?;
        let inner = &after[..end];
        let reference = match (self, inner.split_once(':')) {
            (Self::Word, _) => Some(Reference::Variable { name: inner, default: None }),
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

    proptest! {
        #![proptest_config(health_testkit::seeded(512))]

        #[test]
        fn text_with_nothing_resolved_is_unchanged(text in r"([${}:é -]|A|env|file){0,30}") {
            prop_assert_eq!(expand(&text, ALL, |_| None), text);
        }
    }
}
