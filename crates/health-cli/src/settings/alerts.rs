//! `[alerts]` and `[[alerts.channels]]`: when to alert, and whom.

use std::{num::NonZeroU32, sync::Arc};

use agent_health::{
    AgentHealthBuilder, Environment, Severity,
    alert::{Channel, ChannelError, Message, Policy, Route},
    async_trait,
    notify::{Alertmanager, Command, Discord, Ntfy, Slack, Telegram, Webhook},
};
use serde::{Deserialize, Deserializer};

use super::values::{Secret, Span, Unset, program, validated};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Alerts {
    strikes: Option<NonZeroU32>,
    repeat: Option<Span>,
    host: Option<String>,
    channels: Vec<Entry>,
}

impl Alerts {
    pub(super) fn apply(
        &self,
        builder: AgentHealthBuilder,
        env: &Environment,
    ) -> AgentHealthBuilder {
        let policy = self.strikes.iter().fold(Policy::default(), |it, n| it.strikes(n.get()));
        let policy = self.repeat.iter().fold(policy, |it, Span(repeat)| it.repeat(*repeat));
        let channels: Vec<_> = self.channels.iter().map(|entry| entry.named(env)).collect();
        let host = self.host.clone();
        builder.alerts(move |alerts| {
            let alerts = host.into_iter().fold(alerts.policy(policy), |it, host| it.host(host));
            channels
                .into_iter()
                .fold(alerts, |it, (name, to, route)| it.routed_channel(&name, to, route))
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Telegram,
    Slack,
    Discord,
    Ntfy,
    Alertmanager,
    Webhook,
    Command,
}

impl Kind {
    /// The kind's name, its required keys and its optional keys.
    fn facts(self) -> (&'static str, &'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Telegram => ("telegram", &["token", "chat_id"], &["base_url"]),
            Self::Slack => ("slack", &["url"], &[]),
            Self::Discord => ("discord", &["url"], &[]),
            Self::Ntfy => ("ntfy", &["url"], &["token"]),
            Self::Alertmanager => ("alertmanager", &["url"], &["token"]),
            Self::Webhook => ("webhook", &["url"], &["token"]),
            Self::Command => ("command", &["command"], &["timeout"]),
        }
    }
}

struct Entry {
    kind: Kind,
    name: Option<String>,
    url: Option<Secret>,
    token: Option<Secret>,
    chat_id: Option<Secret>,
    base_url: Option<String>,
    command: Vec<String>,
    timeout: Option<Span>,
    route: Route,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    r#type: Kind,
    name: Option<String>,
    url: Option<String>,
    url_env: Option<String>,
    token: Option<String>,
    token_env: Option<String>,
    chat_id: Option<ChatId>,
    chat_id_env: Option<String>,
    base_url: Option<String>,
    #[serde(default)]
    command: Vec<String>,
    timeout: Option<Span>,
    #[serde(default)]
    min_severity: Severity,
    checks: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`chat_id` is a string or a whole number")]
enum ChatId {
    Text(String),
    Number(i64),
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        validated::<Table, _, _>(from)
    }
}

impl TryFrom<Table> for Entry {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let chat_id = table.chat_id.map(|id| match id {
            ChatId::Text(id) => id,
            ChatId::Number(id) => id.to_string(),
        });
        if table.checks.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                "`checks` is empty, so the channel would get nothing; for all, leave it out".into(),
            );
        }
        if table.timeout.is_some_and(|Span(timeout)| timeout > Command::LONGEST_TIMEOUT) {
            return Err(format!("a channel's `timeout` is {:?} at most", Command::LONGEST_TIMEOUT));
        }
        let mut patterns = table.checks.iter().flatten();
        let route = patterns.try_fold(Route::default(), |route, pattern| route.check(pattern));
        let entry = Self {
            kind: table.r#type,
            name: table.name.filter(|name| !name.trim().is_empty()),
            url: Secret::either("url", table.url, table.url_env)?,
            token: Secret::either("token", table.token, table.token_env)?,
            chat_id: Secret::either("chat_id", chat_id, table.chat_id_env)?,
            base_url: table.base_url,
            command: table.command,
            timeout: table.timeout,
            route: route
                .map_err(|error| format!("in `checks`, {error}"))?
                .min_severity(table.min_severity),
        };
        let (kind, needed, optional) = entry.kind.facts();
        for (key, given) in [
            ("url", entry.url.is_some()),
            ("token", entry.token.is_some()),
            ("chat_id", entry.chat_id.is_some()),
            ("base_url", entry.base_url.is_some()),
            ("command", !entry.command.is_empty()),
            ("timeout", entry.timeout.is_some()),
        ] {
            if !given && needed.contains(&key) {
                let or_variable =
                    if key == "command" { String::new() } else { format!(" or `{key}_env`") };
                return Err(format!("a channel of type {kind} needs `{key}`{or_variable}"));
            }
            if given && !needed.contains(&key) && !optional.contains(&key) {
                return Err(format!("a channel of type {kind} takes no `{key}`"));
            }
        }
        Ok(entry)
    }
}

/// Replaces a channel whose secret is missing. Its check fails, and its alerts stay queued for a
/// run that has the secret.
struct Unusable {
    kind: &'static str,
    why: ChannelError,
}

#[async_trait]
impl Channel for Unusable {
    fn kind(&self) -> &str {
        self.kind
    }

    async fn send(&self, _: &Message) -> Result<(), ChannelError> {
        self.ready()
    }

    fn ready(&self) -> Result<(), ChannelError> {
        Err(self.why.clone())
    }
}

impl Entry {
    fn named(&self, env: &Environment) -> (String, Arc<dyn Channel>, Route) {
        let (kind, ..) = self.kind.facts();
        let channel = self.channel(env).unwrap_or_else(|unset| {
            let fix = format!("Set {} where agent-health runs, in cron or systemd too", unset.0);
            Arc::new(Unusable { kind, why: ChannelError::new(unset.to_string()).fix(fix) })
        });
        (self.name.as_deref().unwrap_or(kind).into(), channel, self.route.clone())
    }

    fn channel(&self, env: &Environment) -> Result<Arc<dyn Channel>, Unset> {
        let [url, token, chat_id] = [&self.url, &self.token, &self.chat_id]
            .map(|secret| secret.as_ref().map(|secret| secret.resolve(env)).transpose());
        let (url, token) = (url?.unwrap_or_default(), token?);
        Ok(match self.kind {
            Kind::Telegram => {
                let bot = Telegram::new(token.unwrap_or_default(), chat_id?.unwrap_or_default());
                Arc::new(self.base_url.iter().fold(bot, Telegram::base_url))
            }
            Kind::Slack => Arc::new(Slack::new(url)),
            Kind::Discord => Arc::new(Discord::new(url)),
            Kind::Ntfy => Arc::new(token.iter().fold(Ntfy::new(url), Ntfy::token)),
            Kind::Alertmanager => {
                Arc::new(token.iter().fold(Alertmanager::new(url), Alertmanager::token))
            }
            Kind::Webhook => Arc::new(token.iter().fold(Webhook::new(url), Webhook::token)),
            Kind::Command => {
                let mut words = self.command.iter();
                let name = words.next().map(|name| program(name, env)).unwrap_or_default();
                let command = Command::new(name, words, env.clone());
                Arc::new(self.timeout.iter().fold(command, |it, Span(limit)| it.timeout(*limit)))
            }
        })
    }
}
