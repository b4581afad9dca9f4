//! `[[reactions]]`: what the daemon does about a member that fails.

use agent_health::{
    Environment,
    monitor::{Action, Reason, Rule, Trigger},
};
use serde::{Deserialize, Deserializer, de::Error};

use super::values::{Span, program, validated};

const MAX_RULES: usize = 100;

pub(super) struct Reaction(Table);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    on: On,
    team: Option<String>,
    member: Option<String>,
    action: Option<Order>,
    command: Option<Vec<String>>,
    tries: Option<std::num::NonZeroU32>,
    retry_after: Option<Span>,
    escalate_after: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum On {
    Unresponsive,
    Stuck,
    Looping,
    Dead,
    MassDeath,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Restart,
    Stop,
    /// Optional, since the `command` key implies it.
    Command,
}

impl<'de> Deserialize<'de> for Reaction {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        validated::<Table, _, _>(from)
    }
}

impl TryFrom<Table> for Reaction {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        table.rule(str::to_owned).map(|_| Self(table))
    }
}

impl Table {
    fn rule(&self, resolve: impl Fn(&str) -> String) -> Result<Rule, String> {
        let action = match (self.action, self.command.as_deref()) {
            (Some(Order::Restart), None) if self.on == On::MassDeath => {
                return Err("to restart after a mass death, use `on = \"dead\"`, \
                            which holds the restarts and then spreads them"
                    .into());
            }
            (Some(Order::Restart), None) => Action::Restart,
            (Some(Order::Stop), None) => Action::Stop,
            (Some(Order::Command) | None, Some([name, args @ ..])) if !name.is_empty() => {
                Action::Command([&[resolve(name)], args].concat())
            }
            _ => {
                return Err("a reaction needs either `action = \"restart\"`, \
                            `action = \"stop\"` or `command = [...]`"
                    .into());
            }
        };
        let mut rule = match self.on {
            On::Unresponsive => Rule::new(Trigger::Unresponsive, action),
            On::Stuck => Rule::new(Trigger::Stuck, action).reason(Reason::NoProgress),
            On::Looping => Rule::new(Trigger::Stuck, action).reason(Reason::Looping),
            On::Dead => Rule::new(Trigger::Dead, action),
            On::MassDeath => Rule::new(Trigger::MassDeath, action).tries(1),
        };
        if self.command.is_none() {
            rule = rule.only_supervised();
        }
        rule = self.tries.iter().fold(rule, |rule, tries| rule.tries(tries.get()));
        rule = self.retry_after.iter().fold(rule, |rule, span| rule.retry_after(span.0));
        rule = self.escalate_after.iter().fold(rule, |rule, span| rule.escalate_after(span.0));
        let rule = self.team.as_deref().into_iter().try_fold(rule, Rule::team);
        let rule =
            rule.and_then(|it| self.member.as_deref().into_iter().try_fold(it, Rule::member));
        rule.map_err(|error| error.to_string())
    }
}

pub(super) fn within_limit<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Reaction>, D::Error> {
    let reactions = Vec::deserialize(from)?;
    if reactions.len() > MAX_RULES {
        return Err(D::Error::custom(format!("there may be {MAX_RULES} [[reactions]] at most")));
    }
    Ok(reactions)
}

pub(super) fn rules(reactions: &[Reaction], paths: &Environment) -> Vec<Rule> {
    // Each rule was validated when it was read.
    reactions.iter().flat_map(|it| it.0.rule(|name| program(name, paths))).collect()
}
