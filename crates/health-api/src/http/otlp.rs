//! The OTLP/HTTP routes, through which agents send their traces.

use axum::{
    body::{BodyDataStream, HttpBody},
    extract::{Request, State},
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_ENCODING, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::{MethodRouter, post},
};
use futures_util::StreamExt;
use health_traces::{Batch, DecodeError, Encoding, MAX_BODY_BYTES, Receipt, Signal, gunzip};
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use super::input::BODY_TIMEOUT;
use crate::{Daemon, quotas::Quotas, refusal::Refusal};

const SIGNALS: [(&str, Signal); 3] =
    [("/v1/traces", Signal::Traces), ("/v1/logs", Signal::Logs), ("/v1/metrics", Signal::Metrics)];

/// Where exports go.
pub(crate) trait Destination: Clone + Send + Sync + 'static {
    fn quotas(&self) -> &Quotas;

    /// It may block.
    fn ingest(&self, batch: Batch) -> Result<Receipt, Refusal>;
}

impl Destination for Daemon {
    fn quotas(&self) -> &Quotas {
        &self.0.quotas
    }

    fn ingest(&self, batch: Batch) -> Result<Receipt, Refusal> {
        self.ingest_traces(batch)
    }
}

pub(crate) fn routes<D: Destination>() -> [(&'static str, MethodRouter<D>); 3] {
    SIGNALS.map(|(path, signal)| {
        (path, post(move |State(to): State<D>, request: Request| export(to, signal, request)))
    })
}

/// Refuses a request in the form that its route has: OTLP has one of its own.
pub(super) fn refuse(request: &Request, refusal: Refusal) -> Response {
    match SIGNALS.iter().any(|(path, _)| request.uri().path() == *path) {
        true => {
            refusal.into_otlp_response(encoding_of(request.headers()).unwrap_or(Encoding::Json))
        }
        false => refusal.into_response(),
    }
}

async fn export(to: impl Destination, signal: Signal, request: Request) -> Response {
    let Some(encoding) = encoding_of(request.headers()) else {
        let reason = "the content type must be application/x-protobuf or application/json";
        return refuse(&request, Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason));
    };
    match receive(to, signal, encoding, request).await {
        Ok(receipt) => {
            let content_type = [(CONTENT_TYPE, encoding.content_type())];
            (content_type, receipt.encode(signal, encoding)).into_response()
        }
        Err(refusal) => refusal.into_otlp_response(encoding),
    }
}

async fn receive(
    to: impl Destination,
    signal: Signal,
    encoding: Encoding,
    request: Request,
) -> Result<Receipt, Refusal> {
    let is_gzipped = is_gzipped(request.headers())?;
    let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to come");
    let turn = to.quotas().export_turn().await;
    let mut pieces = request.into_body().into_data_stream();
    let read = timeout(BODY_TIMEOUT, read(&mut pieces, to.quotas())).await.map_err(too_slow)?;
    let (body, room) = read.inspect_err(|_| discard(pieces))?;
    if signal == Signal::Metrics {
        return Ok(Receipt::default());
    }
    let destination = to.clone();
    let work = move || {
        let body = if is_gzipped { gunzip(&body)? } else { body };
        let batch = Batch::decode(signal, encoding, &body)?;
        drop((body, room, turn));
        destination.ingest(batch)
    };
    to.quotas().export(work).await
}

/// The body, and the room that it takes of all that exports may hold.
async fn read(
    pieces: &mut BodyDataStream,
    quotas: &Quotas,
) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
    let announced = usize::try_from(HttpBody::size_hint(pieces).lower()).unwrap_or(usize::MAX);
    if announced > MAX_BODY_BYTES {
        return Err(DecodeError::TooLarge.into());
    }
    // Room is taken as bytes arrive, so that an announcement alone holds none.
    let (mut bytes, mut room) =
        (Vec::with_capacity(announced.min(1 << 20)), quotas.export_room(0)?);
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|_| Refusal::bad_request("the body is cut short"))?;
        if bytes.len() + piece.len() > MAX_BODY_BYTES {
            return Err(DecodeError::TooLarge.into());
        }
        room.merge(quotas.export_room(piece.len())?);
        bytes.extend_from_slice(&piece);
    }
    Ok((bytes, room))
}

/// Drops the rest of a refused body as it arrives. An exporter whose connection was closed in the
/// middle of a request would not read the refusal, and would send the same export again.
fn discard(mut pieces: BodyDataStream) {
    tokio::spawn(timeout(
        BODY_TIMEOUT,
        async move { while let Some(Ok(_)) = pieces.next().await {} },
    ));
}

fn encoding_of(headers: &HeaderMap) -> Option<Encoding> {
    Encoding::from_content_type(headers.get(CONTENT_TYPE)?.to_str().ok()?)
}

fn is_gzipped(headers: &HeaderMap) -> Result<bool, Refusal> {
    let name = headers.get(CONTENT_ENCODING).map(|it| it.as_bytes().to_ascii_lowercase());
    match name.as_deref() {
        None | Some(b"" | b"identity") => Ok(false),
        Some(b"gzip") => Ok(true),
        Some(_) => {
            let reason = "the only compression that is understood is gzip";
            Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason))
        }
    }
}
