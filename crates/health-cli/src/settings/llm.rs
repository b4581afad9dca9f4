//! `[[llm]]`: the providers.

use agent_health::{Provider, ProviderKind};
use serde::{Deserialize, Deserializer};

use super::values::{Secret, validated};

pub(super) struct Llm(Provider);

impl Llm {
    pub(super) fn provider(&self) -> Provider {
        self.0.clone()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    provider: Option<ProviderKind>,
    name: Option<String>,
    base_url: Option<String>,
    model: Option<String>,
    api_key: Option<String>,
    api_key_env: Option<String>,
}

impl<'de> Deserialize<'de> for Llm {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        validated::<Table, _, _>(from)
    }
}

impl TryFrom<Table> for Llm {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let kind = table.provider.unwrap_or(ProviderKind::OpenAiCompatible);
        if kind == ProviderKind::OpenAiCompatible && table.base_url.is_none() {
            return Err("[[llm]] needs `base_url`, or a `provider` whose address is known".into());
        }
        let mut provider = match Secret::either("api_key", table.api_key, table.api_key_env)? {
            Some(Secret::Value(key)) if !key.is_empty() => Provider::new(kind).with_api_key(key),
            Some(Secret::Variable(name)) => Provider::new(kind).with_api_key_env(name),
            _ => Provider::new(kind),
        };
        provider = table.name.into_iter().fold(provider, Provider::with_name);
        provider = table.base_url.into_iter().fold(provider, Provider::with_base_url);
        Ok(Self(table.model.into_iter().fold(provider, Provider::with_model)))
    }
}
