//! What a model is told about the tools.

use serde_json::{Map, Value, json};

pub(crate) const DEFAULT_LIMIT: usize = 10;
pub(crate) const MAX_LIMIT: usize = 50;
pub(crate) const SECTIONS: [&str; 6] = ["api_keys", "backend", "storage", "mcp", "jobs", "all"];

/// One of the agent's tools. None of them changes what it looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tool {
    /// Runs the checks, and gives the status, each result and the fixes.
    HealthCheck,
    /// Gives the recent errors, with their likely causes.
    ErrorLog,
    /// Checks one section, and gives the playbook of each failure.
    ConfigDoctor,
}

impl Tool {
    /// Every tool.
    pub const ALL: &[Self] = &[Self::HealthCheck, Self::ErrorLog, Self::ConfigDoctor];

    /// The tool of this name, if it is one of ours.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|tool| tool.name() == name)
    }

    /// The name that a model calls it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::HealthCheck => "health_check",
            Self::ErrorLog => "error_log",
            Self::ConfigDoctor => "config_doctor",
        }
    }

    /// What it does and when to call it.
    pub fn description(self) -> &'static str {
        match self {
            Self::HealthCheck => {
                "Check the health of the system that you run on: config, API keys, storage, teams, \
                 scheduled jobs and, on request, the LLM provider and MCP servers. Returns the overall status, \
                 each result and a fix for each failure. Call it when something is broken and you \
                 do not know what, and again after a fix."
            }
            Self::ErrorLog => {
                "Read the recent errors of the system that you run on, those of earlier sessions \
                 and background jobs included. Newest first, with repeats grouped, the end of \
                 each traceback and, where known, the likely cause and its fix. Call it first \
                 when the user asks why something failed."
            }
            Self::ConfigDoctor => {
                "Test one part of the setup, connections included, and explain each failure: its \
                 symptom, likely causes and the steps that repair it. Call it to walk the user \
                 through a repair. It changes nothing and spends no tokens."
            }
        }
    }

    /// The JSON Schema of its arguments, all of which are optional.
    pub fn schema(self) -> Map<String, Value> {
        let properties = match self {
            Self::HealthCheck => json!({
                "include_connectivity": {
                    "type": "boolean",
                    "description": "Also try the LLM provider and MCP servers, which takes some seconds.",
                    "default": false,
                },
            }),
            Self::ErrorLog => json!({
                "limit": {
                    "type": "integer",
                    "description": format!("How many different errors to show, up to {MAX_LIMIT}."),
                    "default": DEFAULT_LIMIT,
                },
                "search": {
                    "type": "string",
                    "description": "Only errors whose message, source or traceback holds all these words, in any case.",
                    "default": "",
                },
            }),
            // No `enum`: some clients would refuse the empty default, or a near miss that we take.
            Self::ConfigDoctor => json!({
                "section": {
                    "type": "string",
                    "description": format!("One of {}. Empty means all.", SECTIONS.join(", ")),
                    "default": "",
                },
            }),
        };
        Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties)])
    }

    /// An element of `tools` in Anthropic's Messages API.
    pub fn anthropic(self) -> Value {
        json!({"name": self.name(), "description": self.description(), "input_schema": self.schema()})
    }

    /// An element of `tools` in OpenAI's Chat Completions API.
    pub fn openai(self) -> Value {
        json!({
            "type": "function",
            "function": {"name": self.name(), "description": self.description(), "parameters": self.schema()},
        })
    }

    /// An element of `tools` in OpenAI's Responses API.
    pub fn openai_responses(self) -> Value {
        json!({
            "type": "function",
            "name": self.name(),
            "description": self.description(),
            "parameters": self.schema(),
            // Strict mode would make every argument required.
            "strict": false,
        })
    }
}
