//! An error reply: a status and `{"error": "..."}`.

use std::fmt::Display;

use axum::{
    Json,
    extract::rejection::{PathRejection, QueryRejection},
    http::{
        StatusCode,
        header::{CONTENT_TYPE, HeaderName, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use health_core::{MuteError, Redactor, support::text};
use health_monitor::{MonitorError, jobs::JobError};
use health_store::StoreError;
use health_traces::{DecodeError, Encoding};
use serde_json::json;

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub(crate) reason: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, reason: impl Display) -> Self {
        // A parser's error may quote the request, which may contain a secret.
        let reason = text::truncate(&Redactor::new().redact(&reason.to_string()), 500).into_owned();
        Self { status, reason }
    }

    pub(crate) fn bad_request(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub(crate) fn too_many(reason: impl Display) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, reason)
    }

    pub(crate) fn internal(reason: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, reason)
    }

    pub(crate) fn unavailable(reason: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    }

    /// The daemon was built without this part.
    pub(crate) fn lacks(part: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("this daemon has no {part}"))
    }

    /// The reply in the form that OTLP asks for.
    pub(crate) fn into_otlp_response(self, encoding: Encoding) -> Response {
        let content_type = [(CONTENT_TYPE, encoding.content_type())];
        (self.status, self.header(), content_type, encoding.encode_error(&self.reason))
            .into_response()
    }

    fn header(&self) -> Option<[(HeaderName, &'static str); 1]> {
        match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some([(RETRY_AFTER, "2")])
            }
            _ => None,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, self.header(), Json(json!({ "error": self.reason }))).into_response()
    }
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::TooLarge | DecodeError::TooManyRecords => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, error)
            }
            _ => Self::bad_request(error),
        }
    }
}

impl From<MonitorError> for Refusal {
    fn from(error: MonitorError) -> Self {
        use MonitorError::{TooManyMembers, TooManyTeams, UnknownMember, UnknownTeam};
        match error {
            UnknownMember(_) | UnknownTeam(_) => Self::new(StatusCode::NOT_FOUND, error),
            TooManyMembers(_) | TooManyTeams(_) => Self::too_many(error),
            _ => Self::bad_request(error),
        }
    }
}

impl From<JobError> for Refusal {
    fn from(error: JobError) -> Self {
        match error {
            JobError::InvalidName(_) => Self::bad_request(error),
            JobError::TooMany(_) => Self::too_many(error),
            _ => Self::internal(error),
        }
    }
}

impl From<MuteError> for Refusal {
    fn from(error: MuteError) -> Self {
        match error {
            MuteError::Invalid(_) => Self::bad_request(error),
            MuteError::TooMany => Self::too_many(error),
            _ => Self::internal(error),
        }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::SearchTooLong => Self::bad_request(error),
            _ => Self::internal(error),
        }
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}
