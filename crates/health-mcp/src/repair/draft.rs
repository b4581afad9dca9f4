//! A failing entry, with helpers for building edits to it.

use health_core::{Diagnosis, Environment};
use health_edit::Change;
use serde_json::Value;

use crate::{
    config::{Keys, Server, Syntax},
    launch::{Launch, Local},
};

/// An entry that fails, with what is known of why.
pub(super) struct Draft<'a> {
    pub(super) server: &'a Server,
    /// The keys that lead to it in its file.
    pub(super) at: &'a [String],
    pub(super) entry: &'a Value,
    pub(super) diagnosis: Option<&'a Diagnosis>,
    pub(super) env: &'a Environment,
}

/// An edit that may fix an entry. It is confirmed by a probe.
pub(super) struct Guess {
    /// A description in the imperative, in lower case: "rename `arg` to `args`".
    pub(super) what: String,
    pub(super) changes: Vec<Change>,
}

impl Guess {
    /// `None` if there is nothing to change.
    pub(super) fn new(what: impl Into<String>, changes: Vec<Change>) -> Option<Self> {
        (!changes.is_empty()).then(|| Self { what: what.into(), changes })
    }
}

impl Draft<'_> {
    pub(super) fn keys(&self) -> &'static Keys {
        &self.server.client.rules.keys
    }

    pub(super) fn launch(&self) -> Option<&Launch> {
        self.server.launch.as_ref().ok()
    }

    pub(super) fn local(&self) -> Option<&Local> {
        self.launch()?.local()
    }

    pub(super) fn has_cause(&self, kind: &str) -> bool {
        self.diagnosis.is_some_and(|diagnosis| diagnosis.kind == kind)
    }

    /// What the diagnosis names, if it is of this kind.
    pub(super) fn capture(&self, kind: &str, name: &str) -> Option<&str> {
        Some(self.diagnosis.filter(|_| self.has_cause(kind))?.captures.get(name)?)
    }

    pub(super) fn path(&self, keys: &[&str]) -> Vec<String> {
        self.at.iter().cloned().chain(keys.iter().map(|&key| key.into())).collect()
    }

    pub(super) fn set(&self, keys: &[&str], value: impl Into<Value>) -> Change {
        Change::Set(self.path(keys), value.into())
    }

    /// The key under which it has its variables, or would have them.
    pub(super) fn env_key(&self) -> &'static str {
        let Keys { env, env_alias, .. } = self.keys();
        env_alias
            .filter(|alias| self.entry[env].is_null() && self.entry[alias].is_object())
            .unwrap_or(env)
    }

    /// The program and its arguments as they are written, with no variable filled in.
    pub(super) fn words(&self) -> Vec<&str> {
        let command = &self.entry[self.keys().command];
        let program = command.as_array().map_or(std::slice::from_ref(command), Vec::as_slice);
        let args = self.entry["args"].as_array().into_iter().flatten();
        program.iter().chain(args).map(|word| word.as_str().unwrap_or_default()).collect()
    }

    pub(super) fn set_word(&self, index: usize, word: &str) -> Change {
        match self.place_of_word(index) {
            Some((list, at)) => self.set(&[list, &at.to_string()], word),
            None => self.set(&[self.keys().command], word),
        }
    }

    /// Puts arguments before the word at `index`.
    pub(super) fn insert_words(&self, index: usize, words: &[impl AsRef<str>]) -> Vec<Change> {
        let (list, at) = self.place_of_word(index).unwrap_or(("args", 0));
        let insert =
            |(n, word): (usize, &str)| Change::Insert(self.path(&[list]), at + n, word.into());
        words.iter().map(AsRef::as_ref).enumerate().map(insert).collect()
    }

    /// The list that holds a word, and its index there. `None` for a program that stands alone.
    fn place_of_word(&self, index: usize) -> Option<(&'static str, usize)> {
        let command = self.keys().command;
        match self.entry[command].as_array() {
            Some(_) => Some((command, index)),
            None => Some(("args", index.checked_sub(1)?)),
        }
    }

    /// The client's syntax for referring to a variable, if it has one.
    pub(super) fn reference(&self, name: &str) -> Option<String> {
        self.server.client.rules.syntax.iter().find_map(|syntax| match syntax {
            Syntax::Braced | Syntax::Capitals => Some(format!("${{{name}}}")),
            Syntax::Editor => Some(format!("${{env:{name}}}")),
            Syntax::Curly => Some(format!("{{env:{name}}}")),
            _ => None,
        })
    }
}
