//! The bodies of the replies that the specification asks for.

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceResponse,
};
use prost::Message;
use serde_json::json;

use super::format::{Encoding, Signal};

/// What became of an export that could be read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    /// How many of its spans or log records were not taken.
    pub rejected: u64,
    /// Why not. With none rejected, it is a warning.
    pub reason: String,
}

impl Receipt {
    pub(crate) fn reject(&mut self, count: u64, reason: impl FnOnce() -> String) {
        self.rejected += count;
        if count > 0 && self.reason.is_empty() {
            self.reason = reason();
        }
    }

    /// The body of the reply, whose status is 200.
    pub fn encode(&self, signal: Signal, encoding: Encoding) -> Vec<u8> {
        let is_partial = !self.reason.is_empty();
        match encoding {
            // The replies for logs and metrics have the same field numbers.
            Encoding::Protobuf => ExportTraceServiceResponse {
                partial_success: is_partial.then(|| ExportTracePartialSuccess {
                    rejected_spans: self.rejected.try_into().unwrap_or(i64::MAX),
                    error_message: self.reason.clone(),
                }),
            }
            .encode_to_vec(),
            Encoding::Json if is_partial => {
                let key =
                    if signal == Signal::Logs { "rejectedLogRecords" } else { "rejectedSpans" };
                let partial = json!({key: self.rejected.to_string(), "errorMessage": self.reason});
                json!({ "partialSuccess": partial }).to_string().into()
            }
            Encoding::Json => b"{}".into(),
        }
    }
}

/// `google.rpc.Status`, of which OTLP uses only the message.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

impl Encoding {
    /// The body of a reply whose status is 400 or more.
    pub fn encode_error(self, message: &str) -> Vec<u8> {
        match self {
            Self::Protobuf => Status { message: message.into() }.encode_to_vec(),
            Self::Json => json!({ "message": message }).to_string().into(),
        }
    }
}
