//! The failure that replaces a result if no newer result arrives by `time`.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::Severity;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Deadline {
    pub(crate) time: DateTime<Utc>,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) fix_hint: String,
}
