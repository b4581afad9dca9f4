//! Reads which modules a crate has, and which paths each of them names. Tests are left out.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a path. That of a module starts below the crate's root.
pub(super) type Segments = Vec<String>;

#[derive(Default)]
pub(super) struct Module {
    /// Every path in its code, macro calls included.
    pub(super) paths: Vec<Segments>,
    /// The names that its `use` items bring in, which others can import from it in turn.
    pub(super) imported: BTreeMap<String, Segments>,
    /// The names in its code that are no part of a path, such as those of methods.
    pub(super) names: BTreeSet<String>,
    /// The functions, types and modules that it marks `#[doc(hidden)]`.
    pub(super) hidden: Vec<String>,
}

pub(super) fn read(root_file: &Path) -> Result<BTreeMap<Segments, Module>> {
    let mut reader = Reader { src: root_file.parent().context("no folder")?, modules: [].into() };
    reader.file(root_file, &[])?;
    Ok(reader.modules)
}

struct Reader<'a> {
    src: &'a Path,
    modules: BTreeMap<Segments, Module>,
}

impl Reader<'_> {
    fn file(&mut self, file: &Path, at: &[String]) -> Result<()> {
        let cannot = |error: String| anyhow!("cannot read {}: {error}", file.display());
        let text = fs::read_to_string(file).map_err(|error| cannot(error.to_string()))?;
        self.code(text.parse::<TokenStream>().map_err(|error| cannot(error.to_string()))?, at)
    }

    fn code(&mut self, code: TokenStream, at: &[String]) -> Result<()> {
        self.modules.entry(at.into()).or_default();
        let tokens = Vec::from_iter(code);
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            rest = match (word(first).as_str(), after) {
                ("#", [attribute, item @ ..]) if is_for_tests(attribute) => after_item(item),
                ("#", [attribute, item @ ..]) if text_of(attribute) == "[doc(hidden)]" => {
                    self.modules.entry(at.into()).or_default().hidden.extend(name_of(item));
                    item
                }
                ("pub", [TokenTree::Group(_), after @ ..]) => after,
                ("mod", [name, body, after @ ..]) => {
                    self.child(&[at, &[word(name)]].concat(), body)?;
                    after
                }
                ("use", _) => self.path(after, Vec::new(), at, true),
                _ if matches!(first, TokenTree::Ident(_)) && after_colons(after).is_some() => {
                    self.path(rest, Vec::new(), at, false)
                }
                _ => {
                    if let TokenTree::Group(group) = first {
                        self.code(group.stream(), at)?;
                    } else {
                        self.modules.entry(at.into()).or_default().names.insert(word(first));
                    }
                    after
                }
            };
        }
        Ok(())
    }

    fn child(&mut self, at: &[String], body: &TokenTree) -> Result<()> {
        if let TokenTree::Group(inline) = body {
            return self.code(inline.stream(), at);
        }
        let folder = self.src.join(at.join("/"));
        let file = folder.with_extension("rs");
        self.file(&if file.exists() { file } else { folder.join("mod.rs") }, at)
    }

    /// Notes the path, or the tree of paths, that `tokens` start with. Returns what follows it.
    fn path<'t>(
        &mut self,
        tokens: &'t [TokenTree],
        mut path: Segments,
        at: &[String],
        is_use: bool,
    ) -> &'t [TokenTree] {
        let rest = match tokens {
            [TokenTree::Group(branches), rest @ ..] if is_use => {
                for branch in Vec::from_iter(branches.stream()).split(|it| word(it) == ",") {
                    if !branch.is_empty() {
                        self.path(branch, path.clone(), at, is_use);
                    }
                }
                return rest;
            }
            [TokenTree::Ident(segment), rest @ ..] => {
                path.extend((segment != "self" || path.is_empty()).then(|| segment.to_string()));
                match after_colons(rest) {
                    Some(rest) => return self.path(rest, path, at, is_use),
                    None => rest,
                }
            }
            _ => tokens,
        };
        let module = self.modules.entry(at.into()).or_default();
        let name = match rest {
            [keyword, name, ..] if word(keyword) == "as" => Some(word(name)),
            _ => path.last().cloned(),
        };
        module.imported.extend(name.filter(|_| is_use).map(|name| (name, path.clone())));
        module.paths.push(path);
        rest
    }
}

/// The text of a name or a punctuation mark, and nothing for other tokens.
fn word(token: &TokenTree) -> String {
    match token {
        TokenTree::Ident(_) | TokenTree::Punct(_) => token.to_string(),
        TokenTree::Group(_) | TokenTree::Literal(_) => String::new(),
    }
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let (colons, rest) = tokens.split_first_chunk::<2>()?;
    colons.iter().all(|it| word(it) == ":").then_some(rest)
}

fn is_for_tests(attribute: &TokenTree) -> bool {
    ["[cfg(test)]", "[test]"].contains(&text_of(attribute).as_str())
}

fn text_of(attribute: &TokenTree) -> String {
    attribute.to_string().replace(' ', "")
}

/// The name of the function, type or module that `item` starts with.
fn name_of(item: &[TokenTree]) -> Option<String> {
    let words = item.iter().filter(|it| matches!(it, TokenTree::Ident(_))).map(word);
    let mut words = words.skip_while(|word| word == "pub" || word == "async");
    words.next().filter(|keyword| ["fn", "struct", "enum", "mod"].contains(&keyword.as_str()))?;
    words.next()
}

fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let ends_it = |token: &TokenTree| match token {
        TokenTree::Group(body) => body.delimiter() == Delimiter::Brace,
        other => word(other) == ";",
    };
    tokens.iter().position(ends_it).map_or(&[], |end| &tokens[end + 1..])
}
