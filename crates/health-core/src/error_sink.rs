//! The trait for logging errors, and the error type that it takes.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::BoxError;

/// Somewhere to keep errors. `health-store` has one that writes JSONL.
pub trait ErrorSink: Send + Sync {
    /// Redacts and keeps an error, and returns its id.
    fn record(&self, error: NewError) -> Result<String, BoxError>;
}

impl<S: ErrorSink + ?Sized> ErrorSink for Arc<S> {
    fn record(&self, error: NewError) -> Result<String, BoxError> {
        S::record(self, error)
    }
}

/// How bad a logged error is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ErrorSeverity {
    /// Something failed.
    #[default]
    Error,
    /// Something may fail.
    Warning,
    /// Nothing is wrong, as when a failure has ended.
    Info,
}

impl fmt::Display for ErrorSeverity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Info => "info",
        })
    }
}

/// An error that has no id or time yet.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct NewError {
    /// What went wrong.
    pub message: String,
    /// The part of the program that it came from.
    pub source: String,
    /// How bad it is.
    pub severity: ErrorSeverity,
    /// A traceback or the end of stderr; may be empty.
    pub traceback: String,
    /// Any other facts.
    pub context: Map<String, Value>,
}

impl NewError {
    /// An error from the source `unknown`.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            source: "unknown".into(),
            severity: ErrorSeverity::Error,
            traceback: String::new(),
            context: Map::new(),
        }
    }

    /// Names the part of the program that it came from.
    pub fn source(mut self, source: impl Into<String>) -> Self {
        self.source = source.into();
        self
    }

    /// Sets how bad it is.
    pub fn severity(mut self, severity: ErrorSeverity) -> Self {
        self.severity = severity;
        self
    }

    /// Adds a traceback.
    pub fn traceback(mut self, traceback: impl Into<String>) -> Self {
        self.traceback = traceback.into();
        self
    }

    /// Adds a fact.
    pub fn context(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.context.insert(key.into(), value.into());
        self
    }
}
