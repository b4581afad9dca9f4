//! The ways in which a probe can fail, and the classification of error replies.

use health_core::{Diagnoser, Diagnosis, Evidence, Origin, support::http::HttpFailure};
use serde_json::Value;

#[derive(Debug)]
pub(crate) enum Fault {
    NoAddress,
    BadAddress,
    /// The server has the API one level down, at `/v1`.
    AddressLacksV1,
    /// The base URL ends in the API version, which the SDK adds again. Holds the correct URL.
    AddressRepeatsVersion(String),
    UnsendableKey,
    Transport(HttpFailure),
    /// A redirect to this other origin, which must not receive the key.
    Redirect(String),
    /// A success whose body is not what this API sends.
    NotThisApi,
    NotFound,
    BadKey(Reply),
    Denied(Reply),
    /// The key is valid but not allowed to make our request. It may still work for the agent.
    Restricted(Reply),
    ManagementKey,
    NoCredit(Reply),
    RateLimited(Reply),
    Overloaded(Reply),
    Loading(Reply),
    /// The provider rejected the inference request itself, for example because of the model.
    Rejected(Reply),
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
    pub(crate) diagnosis: Option<Box<Diagnosis>>,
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

impl Reply {
    /// `body` must be redacted.
    pub(crate) fn new(status: u16, body: &str, diagnoser: &dyn Diagnoser) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let places = ["/error/message", "/error", "/message", "/detail"];
        let message = places.iter().find_map(|place| json.pointer(place)?.as_str());
        let ask = |text| {
            diagnoser.diagnose(&Evidence::new(text).origin(Origin::Provider).http_status(status))
        };
        // Ignore the body of a gateway's error page: its network errors are not about our network.
        let diagnosis = ask(if json.is_object() || status < 500 { body } else { "" }).map(Box::new);
        Self { status, message: message.unwrap_or_default().into(), diagnosis }
    }

    pub(crate) fn kind(&self) -> &str {
        self.diagnosis.as_ref().map_or("", |known| &known.kind)
    }
}

impl Fault {
    /// Classifies a reply. The diagnosis outranks the status, since one status has many meanings.
    pub(crate) fn of(reply: Reply) -> Self {
        match (reply.kind(), reply.status) {
            ("no_credit", _) | (_, 402) => Self::NoCredit(reply),
            ("restricted_key", _) => Self::Restricted(reply),
            ("bad_key", _) | (_, 401) => Self::BadKey(reply),
            ("loading", _) => Self::Loading(reply),
            ("forbidden", _) | (_, 403) => Self::Denied(reply),
            (_, 404 | 405 | 501) => Self::NotFound,
            (_, 429) => Self::RateLimited(reply),
            ("overloaded", _) | (_, 502 | 503 | 529) => Self::Overloaded(reply),
            _ => Self::Unexpected(reply),
        }
    }

    /// As [`of`](Self::of), where a refusal may be about the model or the request.
    pub(crate) fn of_inference(reply: Reply) -> Self {
        if matches!(reply.kind(), "missing_model" | "model_access") {
            return Self::Rejected(reply);
        }
        match Self::of(reply) {
            Self::Unexpected(reply) if reply.status < 500 => Self::Rejected(reply),
            other => other,
        }
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::BadKey(_) | Self::Denied(_))
    }
}

#[cfg(test)]
mod tests {
    use health_playbooks::Playbooks;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn a_providers_words_are_found_in_each_shape_and_in_no_part_of_one(
            words: String,
            shape in prop::sample::select(vec![r#"{"error":{"message":#}}"#, r#"{"error":#}"#, r#"{"detail":#}"#]),
        ) {
            let said = |body: &str| Reply::new(500, body, &Playbooks::builtin()).message;
            let body = shape.replace('#', &Value::from(&*words).to_string());
            prop_assert_eq!(said(&body), words);
            prop_assert_eq!(said(&body[..body.len() - 1]), "");
        }
    }
}
