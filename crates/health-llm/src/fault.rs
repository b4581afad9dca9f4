//! The ways in which a probe fails, and which of them an error reply means.

use health_core::support::http::HttpFailure;
use serde_json::Value;

#[derive(Debug)]
pub(crate) enum Fault {
    NoAddress,
    BadAddress,
    /// The server has the API one level down, at `/v1`.
    AddressLacksV1,
    UnsendableKey,
    Transport(HttpFailure),
    /// To this origin, where the key must not go.
    Redirect(String),
    /// A success whose body is not what this API sends.
    NotThisApi,
    NotFound,
    BadKey(Reply),
    Denied(Reply),
    /// The key is known, but may not make our request. It may well work for the agent's.
    Restricted(Reply),
    ManagementKey,
    NoCredit(Reply),
    RateLimited(Reply),
    Overloaded(Reply),
    Loading(Reply),
    Unexpected(Reply),
    /// With the names that the provider does have.
    MissingModel(Vec<String>),
    RetiredModel,
}

/// An error reply.
#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    /// The provider's own words; empty if the body was not JSON.
    pub(crate) message: String,
}

impl From<HttpFailure> for Fault {
    fn from(failure: HttpFailure) -> Self {
        Self::Transport(failure)
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(error.into())
    }
}

/// Providers say "out of money" with statuses from 400 to 429, so only the body tells. The bare
/// words "quota" and "billing" do not: Gemini's ordinary rate limit has both.
const NO_CREDIT: [&str; 8] = [
    "insufficient_quota",
    "billing_error",
    "billing_not_active",
    "credit_balance_exhausted",
    "credit balance is too low",
    "spend_limit_",
    "usage limits",
    "budget_exceeded",
];

impl Fault {
    pub(crate) fn of_reply(status: u16, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let places = ["/error/message", "/error", "/message", "/detail"];
        let message = places.iter().find_map(|place| json.pointer(place)?.as_str());
        let reply = Reply { status, message: message.unwrap_or_default().into() };
        let body = body.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
        match status {
            402 => Self::NoCredit(reply),
            400..=499 if says(&NO_CREDIT) => Self::NoCredit(reply),
            400..=403 if says(&["api.model.read", "anthropic-workspace-id"]) => {
                Self::Restricted(reply)
            }
            401 => Self::BadKey(reply),
            400 if says(&["api_key_invalid", "api key not valid", "api key expired"]) => {
                Self::BadKey(reply)
            }
            403 => Self::Denied(reply),
            404 | 405 | 501 => Self::NotFound,
            429 => Self::RateLimited(reply),
            503 if reply.message.to_lowercase().contains("loading") => Self::Loading(reply),
            502 | 503 | 529 => Self::Overloaded(reply),
            _ => Self::Unexpected(reply),
        }
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::BadKey(_) | Self::Denied(_))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn a_providers_words_are_found_in_each_shape_and_in_no_part_of_one(
            words: String,
            shape in prop::sample::select(vec![r#"{"error":{"message":#}}"#, r#"{"error":#}"#, r#"{"detail":#}"#]),
        ) {
            let said = |body: &str| match Fault::of_reply(500, body) {
                Fault::Unexpected(reply) => Some(reply.message),
                _ => None,
            };
            let body = shape.replace('#', &Value::from(&*words).to_string());
            prop_assert_eq!(said(&body), Some(words));
            prop_assert_eq!(said(&body[..body.len() - 1]), Some(String::new()));
        }
    }
}
