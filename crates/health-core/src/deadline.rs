//! What a result turns into by itself, if no newer one comes in time.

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
