//! The error log of agent-health: append-only JSONL that many processes share.
//!
//! An [`ErrorStore`] records errors without their secrets, rotates its file by size, and reads
//! newest first. A [`Cursor`] follows the log forwards, and a [`Grouper`] folds repeats together.
//!
//! ```
//! use health_store::{ErrorStore, NewError, Query};
//!
//! # let scratch = health_testkit::Sandbox::new();
//! # let path = scratch.path("errors.jsonl");
//! let store = ErrorStore::builder(path).build();
//! let id = store.record(NewError::new("Refused: sk-ant-api03-abcdefgh").source("llm"))?;
//!
//! let found = store.read(&Query::new().search("refused"))?.entries;
//! assert_eq!(found[0].id, id);
//! assert_eq!(found[0].message, "Refused: [REDACTED]");
//! # Ok::<(), health_store::StoreError>(())
//! ```

mod cursor;
mod decode;
mod entry;
mod error;
mod fingerprint;
mod group;
mod limits;
mod lines;
mod query;
mod search;
mod segments;
mod store;
mod writer;

pub use health_core::{ErrorSeverity, NewError};

pub use cursor::{Batch, Cursor};
pub use entry::ErrorEntry;
pub use error::StoreError;
pub use group::{ErrorGroup, Grouper, Groups};
pub use query::{Page, Query};
#[doc(hidden)]
pub use query::{parse_severity, parse_time_or_age};
pub use store::{ErrorStore, ErrorStoreBuilder};
