//! Reads what a request brings, within limits.

use std::{collections::VecDeque, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::rejection::{PathRejection, QueryRejection},
    http::StatusCode,
};
use chrono::{DateTime, Utc};
use futures_util::StreamExt;
use health_store::parse_time_or_age;
use serde::de::DeserializeOwned;

use super::Refusal;

pub(super) const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// Extractors whose failure the handler turns into a [`Refusal`].
pub(super) type Path<T> = Result<axum::extract::Path<T>, PathRejection>;
pub(super) type Query<T> = Result<axum::extract::Query<T>, QueryRejection>;

/// A JSON object, or `None` for no body. The content type is not looked at, since `curl -d` and
/// many a small client send the wrong one.
pub(super) async fn json<T: DeserializeOwned>(
    body: Body,
    max_bytes: usize,
) -> Result<Option<T>, Refusal> {
    if body.is_end_stream() {
        return Ok(None);
    }
    let too_large = |_| {
        let reason = format!("the body is cut short, or over the limit of {max_bytes} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
    };
    let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to come");
    let read = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, max_bytes));
    let bytes = read.await.map_err(too_slow)?.map_err(too_large)?;
    match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
        b"" | b"null" => Ok(None),
        text @ [b'{', ..] => serde_json::from_slice(text)
            .map_err(|error| Refusal::bad_request(format!("the body is not valid: {error}"))),
        _ => Err(Refusal::bad_request("the body must be a JSON object")),
    }
}

/// The last `kept_bytes` of a body. One that is over `max_bytes`, slow or broken off is cut there,
/// as the request means something without it.
pub(super) async fn end_of(body: Body, kept_bytes: usize, max_bytes: usize) -> Vec<u8> {
    let (mut pieces, mut end, mut size) = (body.into_data_stream(), VecDeque::new(), 0);
    let read = async {
        while size <= max_bytes
            && let Some(Ok(piece)) = pieces.next().await
        {
            size += piece.len();
            end.extend(&piece[..]);
            end.drain(..end.len().saturating_sub(kept_bytes));
        }
    };
    let _ = tokio::time::timeout(BODY_TIMEOUT, read).await;
    end.into()
}

pub(super) fn limit(asked: Option<usize>, default: usize, max: usize) -> Result<usize, Refusal> {
    let limit = Some(asked.unwrap_or(default)).filter(|&limit| limit <= max);
    limit.ok_or_else(|| Refusal::bad_request(format!("limit must be from 0 to {max}")))
}

/// The parameter `name`, which holds an age or a time. A blank one counts as none.
pub(super) fn time(
    name: &str,
    text: Option<String>,
    now: DateTime<Utc>,
) -> Result<Option<DateTime<Utc>>, Refusal> {
    let time = text.filter(|text| !text.is_empty()).map(|text| parse_time_or_age(&text, now));
    time.transpose().map_err(|why| Refusal::bad_request(format!("{name}: {why}")))
}
