//! Finds out whether a provider has a model, and for how much longer.

use chrono::{DateTime, NaiveDate, Utc};
use health_core::ProviderKind;
use serde_json::Value;

use crate::{api::Api, fault::Fault};

const MAX_PAGES: usize = 20;

pub(crate) enum Model {
    Present {
        retires: Option<DateTime<Utc>>,
    },
    /// The server has one model, and serves it under any name.
    NameIgnored,
    /// Neither found nor shown to be missing, for this reason.
    Unknown(&'static str),
}

/// `first` is the answer to the probe, which for some providers is the whole list.
pub(crate) async fn find(
    api: &Api<'_>,
    name: &str,
    first: &Value,
    now: DateTime<Utc>,
) -> Result<Model, Fault> {
    if api.is_azure {
        return Ok(Model::Unknown("Azure does not list deployments"));
    }
    let name = if api.kind == ProviderKind::Gemini { bare(name) } else { name };
    // Asking by name resolves aliases, which the lists leave out.
    let by_name = match api.kind {
        ProviderKind::Anthropic => Some("v1/models"),
        ProviderKind::Gemini => Some("v1beta/models"),
        ProviderKind::OpenAi => Some("models"),
        ProviderKind::OpenRouter => Some("model"),
        _ => None,
    };
    if let Some(path) = by_name {
        match api.get(api.url(&format!("{path}/{name}"), &[])).await {
            Ok(entry) if entry.is_object() && entries(api.kind, &entry).is_err() => {
                return lifecycle(entry.get("data").unwrap_or(&entry), now);
            }
            // A gateway may lack this route, so fall back to the model list.
            Ok(_) | Err(Fault::NotFound | Fault::NotThisApi | Fault::Unexpected(_)) => {}
            Err(fault) => return Err(fault),
        }
    }

    let (listed, complete) = match list(api, first).await {
        Err(Fault::NotFound) => (Vec::new(), true),
        other => other?,
    };
    match listed.iter().find(|entry| is_named(api.kind, id(entry), name)) {
        Some(entry) => lifecycle(entry, now),
        None if matches!(&listed[..], [only] if only["owned_by"] == "llamacpp") => {
            Ok(Model::NameIgnored)
        }
        None if !complete => Ok(Model::Unknown("its model list has too many pages")),
        None if is_ollama_cloud(api.kind, name) => Ok(Model::Unknown("cloud models need no pull")),
        None if name.contains("@preset/") => Ok(Model::Unknown("presets are not listed")),
        None => Err(Fault::MissingModel(listed.iter().map(|entry| id(entry).into()).collect())),
    }
}

pub(crate) async fn names(api: &Api<'_>, first: &Value) -> Result<Vec<String>, Fault> {
    Ok(list(api, first).await?.0.iter().map(|entry| bare(id(entry)).into()).collect())
}

/// The models, and whether that is all of them.
async fn list(api: &Api<'_>, first: &Value) -> Result<(Vec<Value>, bool), Fault> {
    let (path, size, cursor_name) = match api.kind {
        ProviderKind::Anthropic => ("v1/models", "limit", "after_id"),
        ProviderKind::Gemini => ("v1beta/models", "pageSize", "pageToken"),
        ProviderKind::OpenRouter => {
            let whole = api.get(api.url("models", &[])).await?;
            return Ok((entries(api.kind, &whole)?.to_vec(), true));
        }
        _ => return Ok((entries(api.kind, first)?.to_vec(), true)),
    };
    let mut listed = Vec::new();
    let mut cursor: Option<String> = None;
    for _ in 0..MAX_PAGES {
        let mut query = vec![(size, "1000")];
        query.extend(cursor.as_deref().map(|cursor| (cursor_name, cursor)));
        let page = api.get(api.url(path, &query)).await?;
        listed.extend_from_slice(entries(api.kind, &page)?);
        let next = if page["has_more"] == true { &page["last_id"] } else { &page["nextPageToken"] };
        cursor = next.as_str().filter(|next| !next.is_empty()).map(String::from);
        if cursor.is_none() {
            return Ok((listed, true));
        }
    }
    Ok((listed, false))
}

pub(crate) fn entries(kind: ProviderKind, page: &Value) -> Result<&[Value], Fault> {
    let is_named_models = matches!(kind, ProviderKind::Gemini | ProviderKind::Ollama);
    // Some compatible servers send the bare array.
    match page.get(if is_named_models { "models" } else { "data" }).unwrap_or(page) {
        Value::Array(entries) => Ok(entries),
        // Go writes an empty list as null.
        Value::Null if page.is_object() => Ok(&[]),
        _ => Err(Fault::NotThisApi),
    }
}

fn id(entry: &Value) -> &str {
    entry["id"].as_str().or(entry["name"].as_str()).unwrap_or_default()
}

pub(crate) fn bare(name: &str) -> &str {
    name.strip_prefix("models/").unwrap_or(name)
}

fn is_ollama_cloud(kind: ProviderKind, name: &str) -> bool {
    let tag = name.rsplit_once(':').map_or("", |(_, tag)| tag);
    kind == ProviderKind::Ollama && (tag == "cloud" || tag.ends_with("-cloud"))
}

fn is_named(kind: ProviderKind, listed: &str, wanted: &str) -> bool {
    let untagged = |name: &str| name.to_lowercase().trim_end_matches(":latest").to_owned();
    match (kind, listed.strip_suffix('*')) {
        // Ollama also serves OpenAI's API, with the same names.
        _ if kind == ProviderKind::Ollama || listed.ends_with(":latest") => {
            untagged(listed) == untagged(wanted)
        }
        // LiteLLM lists its wildcard routes.
        (_, Some(prefix)) => wanted.starts_with(prefix),
        _ => bare(listed) == bare(wanted),
    }
}

fn lifecycle(entry: &Value, now: DateTime<Utc>) -> Result<Model, Fault> {
    let retires = date(&entry["retires_at"]).or_else(|| date(&entry["shutdown_date"]));
    let retired = match entry["lifecycle"].as_str() {
        Some(stage) => stage == "retired",
        None => retires.is_some_and(|end| end <= now),
    };
    // OpenRouter's date says only from when the model may be removed.
    let retires = retires.or_else(|| date(&entry["expiration_date"]));
    if retired { Err(Fault::RetiredModel) } else { Ok(Model::Present { retires }) }
}

/// An RFC 3339 time, a plain date or Unix seconds.
pub(crate) fn date(value: &Value) -> Option<DateTime<Utc>> {
    let Some(text) = value.as_str() else { return DateTime::from_timestamp(value.as_i64()?, 0) };
    text.parse()
        .ok()
        .or_else(|| Some(text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?.and_utc()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn each_spelling_of_a_day_is_the_same_time(day in 0..100_000i64, any_number: i64) {
            let time = DateTime::from_timestamp(day * 86_400, 0).unwrap();
            let spellings: [Value; 3] =
                [time.timestamp().into(), time.to_rfc3339().into(), time.date_naive().to_string().into()];
            prop_assert_eq!(spellings.map(|it| date(&it)), [Some(time); 3]);
            prop_assert!(date(&any_number.into()).is_none_or(|it| it.timestamp() == any_number));
        }
    }
}
