//! `[[checks]]`: the user's own checks.

use std::{collections::HashSet, path::Path};

use agent_health::{
    AgentHealthBuilder, Category, CheckInfo, CommandCheck, Environment, Outcome, Severity,
    llm::UrlCheck, sync_check,
};
use serde::{Deserialize, Deserializer, de::Error};

use super::values::{Secret, Span, program, require_web_url, validated};

pub(super) struct UserCheck {
    info: CheckInfo,
    target: Target,
    fix_hint: Option<String>,
}

enum Target {
    Command(String, Vec<String>),
    Url(Secret),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    id: String,
    name: Option<String>,
    category: Option<String>,
    command: Option<Vec<String>>,
    url: Option<String>,
    url_env: Option<String>,
    #[serde(default)]
    severity: Severity,
    timeout: Option<Span>,
    fix_hint: Option<String>,
}

impl<'de> Deserialize<'de> for UserCheck {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        validated::<Table, _, _>(from)
    }
}

impl TryFrom<Table> for UserCheck {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let id = table.id;
        if id.is_empty() || id.len() > 100 || id.contains(char::is_whitespace) {
            return Err("a check's `id` is 1 to 100 characters, with no spaces".into());
        }
        let url = Secret::either("url", table.url, table.url_env)?;
        if let Some(Secret::Value(url)) = &url {
            require_web_url(&format!("the `url` of check {id}"), url)?;
        }
        let target = match (table.command.as_deref(), url) {
            (None, Some(url)) => Target::Url(url),
            (Some([program, args @ ..]), None) => Target::Command(program.clone(), args.into()),
            _ => return Err(format!("check {id} needs either `command = [...]` or `url`")),
        };
        let category = table.category.map_or(Category::CONNECTIVITY, Category::new);
        let name = table.name.as_ref().filter(|name| !name.trim().is_empty());
        let info = CheckInfo::new(&id, name.unwrap_or(&id), category);
        let info = table.timeout.iter().fold(info, |info, Span(limit)| info.timeout(*limit));
        Ok(Self { info: info.severity(table.severity), target, fix_hint: table.fix_hint })
    }
}

pub(super) fn with_unique_ids<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<UserCheck>, D::Error> {
    let checks = Vec::<UserCheck>::deserialize(from)?;
    let mut ids = HashSet::new();
    match checks.iter().map(|check| &check.info.id).find(|id| !ids.insert(*id)) {
        Some(id) => Err(D::Error::custom(format!("two of the [[checks]] have the id {id}"))),
        None => Ok(checks),
    }
}

impl UserCheck {
    pub(super) fn category(&self) -> &str {
        self.info.category.as_str()
    }

    pub(super) fn apply(
        &self,
        builder: AgentHealthBuilder,
        file: &Path,
        paths: &Environment,
    ) -> AgentHealthBuilder {
        let (info, hint) = (self.info.clone().defined_in(file), self.fix_hint.iter());
        match &self.target {
            Target::Command(name, args) => {
                let check = CommandCheck::new(info, program(name, paths), args);
                let builder =
                    builder.secrets_in([name].into_iter().chain(args).map(String::as_str));
                builder.check(hint.fold(check, CommandCheck::fix))
            }
            Target::Url(secret) => match secret.resolve(paths) {
                Ok(url) => {
                    let builder = builder.secrets_in([url]);
                    let check = hint.fold(UrlCheck::new(info, url), UrlCheck::fix);
                    // Treat the whole URL as a secret if it comes from a variable.
                    let is_secret = matches!(secret, Secret::Variable(_));
                    if is_secret { builder.secret(url).check(check) } else { builder.check(check) }
                }
                Err(unset) => {
                    let outcome = Outcome::new(info.severity, format!("It has no URL: {unset}"))
                        .fix(format!("Run: export {}=<the URL>", unset.0));
                    builder.check(sync_check(info.connectivity(), move |_| outcome.clone()))
                }
            },
        }
    }
}
