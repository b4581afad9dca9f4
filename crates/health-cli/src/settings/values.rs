//! Kinds of value that several sections and flags share.

use std::{fmt, marker::PhantomData, str::FromStr, time::Duration};

use agent_health::Environment;
use health_core::support::{http::parse_url, time};
use serde::{Deserialize, Deserializer, de};

/// A duration above zero: `"90s"`, `"5m"` or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span(pub(crate) Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        time::parse_span(text).map(Self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(from)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(de::Error::custom)
    }
}

/// Reads a table as `Raw` and validates it into `T`. Unlike `#[serde(try_from)]`, this fails while
/// the parser is still at that table, so the error has its line and not that of the whole array.
pub(crate) fn validated<'de, Raw, T, D>(from: D) -> Result<T, D::Error>
where
    Raw: Deserialize<'de>,
    T: TryFrom<Raw, Error: fmt::Display>,
    D: Deserializer<'de>,
{
    struct Validate<Raw, T>(PhantomData<(Raw, T)>);

    impl<'de, Raw, T> de::Visitor<'de> for Validate<Raw, T>
    where
        Raw: Deserialize<'de>,
        T: TryFrom<Raw, Error: fmt::Display>,
    {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a table")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
            let raw = Raw::deserialize(de::value::MapAccessDeserializer::new(table))?;
            T::try_from(raw).map_err(de::Error::custom)
        }
    }

    from.deserialize_map(Validate(PhantomData))
}

/// Rejects a URL that is not HTTP or HTTPS. The error omits the URL, as it may be a secret.
pub(crate) fn require_web_url(what: &str, url: &str) -> Result<(), String> {
    let refusal = || format!("{what} must be a URL that starts with http:// or https://");
    parse_url(url).map(drop).ok_or_else(refusal)
}

/// A program as the settings give it: a path, or a bare name that is looked up on `PATH`.
pub(crate) fn program(name: &str, paths: &Environment) -> String {
    if name.contains('/') {
        paths.resolve(name).to_string_lossy().into_owned()
    } else {
        name.into()
    }
}

/// A secret as the settings give it: `key = "value"` or `key_env = "VARIABLE"`.
#[derive(Clone)]
pub(crate) enum Secret {
    Value(String),
    Variable(String),
}

impl Secret {
    /// Whichever of `key` and `key_env` is set. Both at once is an error.
    pub(crate) fn either(
        key: &str,
        value: Option<String>,
        variable: Option<String>,
    ) -> Result<Option<Self>, String> {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_reference = |value: &str| value.starts_with("${") && value.ends_with('}');
        match (value, variable) {
            (Some(_), Some(_)) => Err(format!("give `{key}` or `{key}_env`, not both")),
            // The error omits the value, which is probably the secret itself.
            (_, Some(name)) if name.is_empty() || !is_name(&name) => Err(format!(
                "`{key}_env` takes the name of a variable, with no `$`; a value goes in `{key}`"
            )),
            (Some(value), _) if is_reference(&value) => {
                Err(format!("variables are not expanded in `{key}`; give the name in `{key}_env`"))
            }
            (value, variable) => Ok(value.map(Self::Value).or(variable.map(Self::Variable))),
        }
    }

    pub(crate) fn resolve<'a>(&'a self, env: &'a Environment) -> Result<&'a str, Unset> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Variable(name) => env.var(name).ok_or_else(|| Unset(name.clone())),
        }
    }
}

/// The variable that should hold a secret has no value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0} is not set")]
pub(crate) struct Unset(pub(crate) String);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn a_duration_is_read_as_written_and_never_out_of_range(
            seconds in 1..LONGEST.as_secs(),
            noise in r"([0-9]{1,12}|[-.e ]|ns|s|m|h|y|inf|é){0,6}",
        ) {
            let duration = Duration::from_secs(seconds);
            for text in [seconds.to_string(), humantime::format_duration(duration).to_string()] {
                prop_assert_eq!(text.parse(), Ok(Span(duration)));
            }
            prop_assert!(noise.parse().ok().is_none_or(|Span(it)| !it.is_zero() && it <= LONGEST));
        }
    }

    #[test]
    fn durations_are_seconds_or_have_units() {
        for (text, millis) in [("90", 90_000), ("0.5", 500), ("5m", 300_000), ("1h 30m", 5_400_000)]
        {
            assert_eq!(text.parse(), Ok(Span(Duration::from_millis(millis))));
        }
        for text in ["0", "-1", "nan", "inf", "1e300", "soon", "", "9999y"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
