//! Takes the long lists out of a settings file, for a reader that has no time to parse them.

use toml_parser::{Source, lexer::TokenKind};

const HEADERS: [&str; 2] = ["[[checks]]", "[[jobs]]"];

/// The text without its `[[checks]]` and `[[jobs]]` tables.
pub(super) fn removed_from(text: &str) -> String {
    let (mut kept, mut kept_from) = (String::new(), Some(0));
    for header in table_headers(text) {
        kept.extend(kept_from.and_then(|from| text.get(from..header)));
        let is_list = HEADERS.iter().any(|it| text[header..].starts_with(it));
        kept_from = (!is_list).then_some(header);
    }
    kept.extend(kept_from.and_then(|from| text.get(from..)));
    kept
}

/// Where each table's header starts: at a `[` that opens a line outside any value.
fn table_headers(text: &str) -> impl Iterator<Item = usize> {
    let (mut depth, mut opens_line) = (0_usize, true);
    Source::new(text).lex().filter_map(move |token| {
        let kind = token.kind();
        let is_header = kind == TokenKind::LeftSquareBracket && opens_line && depth == 0;
        match kind {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
        opens_line = kind == TokenKind::Newline || (opens_line && kind == TokenKind::Whitespace);
        is_header.then(|| token.span().start())
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::subsequence};

    use super::*;

    const TABLES: [&str; 7] = [
        "[[checks]]\nid = 'a'\ncommand = [\n['[server]'],\n]\n",
        "  [[checks]] # [mcp]\r\nfix = '''\n[mcp]\n'''\r\n",
        "[[jobs]]\nname = \"]\"\n",
        "[server]\ntoken = \"\"\"\n[[checks]]\n\"\"\"\nlisten = 'é'\n",
        "[mcp]\n# [[jobs]]\nfiles = [\n[['checks']],\n]\nconcurrency = 2\n",
        "[[llm]]\nmodel = { name = '[[jobs]]' }\n",
        "[[checks_of_mine]]\nid = 1\n",
    ];

    proptest! {
        #![proptest_config(health_testkit::seeded(128))]

        #[test]
        fn all_but_the_lists_is_kept(
            tables in subsequence(&TABLES, 0..=TABLES.len()).prop_shuffle(),
        ) {
            let text = format!("interval = 5\n{}", tables.concat());
            let mut expected: toml::Table = text.parse().unwrap();
            expected.retain(|key, _| !["checks", "jobs"].contains(&key));
            prop_assert_eq!(removed_from(&text).parse::<toml::Table>().unwrap(), expected);
        }

        #[test]
        fn a_text_without_lists_stays_as_it_is(text in "[\\[\\]{}'\"#=\r\n aé\u{feff}]{0,40}") {
            prop_assert_eq!(removed_from(&text), text);
        }
    }
}
