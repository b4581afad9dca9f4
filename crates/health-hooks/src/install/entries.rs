//! Our entries in a client's settings, and how to distinguish them from the user's.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::Installer;
use crate::Client;

/// The MCP server's key, and how the name of our program starts.
pub(super) const NAME: &str = "agent-health";
/// The most that Codex allows for a hook at the end of a session.
const TIMEOUT_SECONDS: u64 = 3;

/// A hook, which is an item of the list at `section.key`, or a server, which is the value there.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) section: &'static str,
    pub(super) key: String,
    pub(super) value: Value,
}

impl Entry {
    pub(super) fn is_hook(&self) -> bool {
        self.section == "hooks"
    }

    /// Whether `found` already covers this entry. The user may have adjusted or extended it.
    pub(super) fn is_met_by(&self, found: &Self) -> bool {
        (self.section, &self.key) == (found.section, &found.key)
            && covers(&found.value, &self.value)
    }

    /// A one-line description. It omits the values of variables, which may be secrets.
    pub(super) fn describe(&self) -> String {
        let handler = self.value.pointer("/hooks/0").unwrap_or(&self.value);
        let mut line = handler["command"].as_str().unwrap_or_default().to_owned();
        if !self.is_hook() {
            let words = std::iter::once(&*line).chain(strings(&handler["args"]));
            line = shlex::try_join(words).unwrap_or_default();
            let set =
                handler["env"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
            let names: Vec<_> = set.chain(strings(&handler["env_vars"])).collect();
            if !names.is_empty() {
                line += &format!("  (with {})", names.join(", "));
            }
        }
        format!("{}.{}: {line}", self.section, self.key)
    }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn covers(found: &Value, wanted: &Value) -> bool {
    let Value::Object(wanted) = wanted else { return found == wanted };
    wanted.iter().all(|(key, value)| match key.as_str() {
        "timeout" => true,
        "hooks" => covers(&found[key][0], &value[0]),
        "env_vars" => strings(value).all(|name| strings(&found[key]).any(|has| has == name)),
        _ => covers(&found[key], value),
    })
}

impl Installer {
    pub(super) fn hook_entries(&self) -> Vec<Entry> {
        let mut words = vec![&*self.program, "hook", self.client.as_str()];
        words.extend(self.home.iter().flat_map(|home| ["--home", home]));
        words.extend(self.args.iter().map(String::as_str));
        let command = words.into_iter().map(health_core::support::text::shell_word);
        let command = command.collect::<Vec<_>>().join(" ");
        let group = |timeout| json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
        let value = match self.client {
            Client::Hermes => json!({ "command": command, "timeout": TIMEOUT_SECONDS }),
            Client::Gemini => group(TIMEOUT_SECONDS * 1_000),
            Client::ClaudeCode | Client::Codex => group(TIMEOUT_SECONDS),
        };
        let facts = self.client.facts();
        let entry = |event: &&str| Entry {
            section: facts.hooks.section,
            key: (*event).into(),
            value: value.clone(),
        };
        facts.events.iter().map(entry).collect()
    }

    pub(super) fn server_entry(&self) -> Entry {
        let args = ["mcp", "serve"].into_iter().chain(self.args.iter().map(String::as_str));
        let mut value = json!({ "command": self.program, "args": args.collect::<Vec<_>>() });
        if let Some(home) = &self.home {
            value["env"]["AGENT_HEALTH_HOME"] = home.as_str().into();
        }
        match self.client {
            // Claude Code passes all of its variables to a server.
            Client::ClaudeCode => {}
            Client::Codex if self.variables.is_empty() => {}
            Client::Codex => value["env_vars"] = self.variables.iter().cloned().collect(),
            Client::Gemini | Client::Hermes => {
                for name in &self.variables {
                    value["env"][name] = format!("${{{name}}}").into();
                }
            }
        }
        Entry { section: self.client.facts().servers.section, key: NAME.into(), value }
    }

    fn is_our_program(&self, program: &str) -> bool {
        let name = Path::new(program).file_name().unwrap_or_default();
        program == self.program || name == NAME
    }

    /// A command that wraps or chains ours is the user's own.
    fn is_our_handler(&self, handler: &Value) -> bool {
        let words = handler["command"].as_str().and_then(shlex::split).unwrap_or_default();
        let [program, hook, client, flags @ ..] = &words[..] else { return false };
        self.is_our_program(program)
            && (hook.as_str(), client.as_str()) == ("hook", self.client.as_str())
            && flags.chunks(2).all(|flag| flag.len() == 2 && flag[0].starts_with("--"))
    }

    fn is_our_server(&self, server: &Value) -> bool {
        server["command"].as_str().is_some_and(|program| self.is_our_program(program))
            && strings(&server["args"]).take(2).eq(["mcp", "serve"])
    }

    /// Our entries in a document, each with the path to delete in order to remove it.
    pub(super) fn find(&self, document: &Value) -> Vec<(Entry, Vec<String>)> {
        let facts = self.client.facts();
        let mut ours = Vec::new();
        let section = facts.hooks.section;
        for (event, list) in document[section].as_object().into_iter().flatten() {
            for (index, item) in list.as_array().into_iter().flatten().enumerate() {
                let entry = |value| Entry { section, key: event.clone(), value };
                let path = vec![section.into(), event.clone(), index.to_string()];
                let Some(handlers) = item["hooks"].as_array() else {
                    if self.client == Client::Hermes && self.is_our_handler(item) {
                        ours.push((entry(item.clone()), path));
                    }
                    continue;
                };
                // Remove the whole group if it contains none of the user's handlers.
                let is_shared = !handlers.iter().all(|it| self.is_our_handler(it));
                for (at, handler) in handlers.iter().enumerate() {
                    if self.is_our_handler(handler) {
                        let within =
                            ["hooks".into(), at.to_string()].into_iter().filter(|_| is_shared);
                        let path = path.iter().cloned().chain(within).collect();
                        ours.push((entry(json!({ "hooks": [handler] })), path));
                    }
                }
            }
        }
        let section = facts.servers.section;
        if let Some(server) = document[section].get(NAME).filter(|it| self.is_our_server(it)) {
            let entry = Entry { section, key: NAME.into(), value: server.clone() };
            ours.push((entry, vec![section.into(), NAME.into()]));
        }
        ours
    }
}
