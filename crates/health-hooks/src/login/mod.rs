//! The checks `login:<client>`: whether a client's own file shows that its login has expired.
//!
//! Only expiry and state are read. No token is kept, sent or refreshed, and no keychain is opened.

mod files;

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use health_core::{
    Category, Check, CheckInfo, CheckSource, Context, Diagnosis, Fix, Listing, Outcome, Severity,
    Success, async_trait, sync_check,
};

use self::files::{Login, State};
use crate::Client;

/// How long before expiry to warn. Claude Code uses the same period.
const NOTICE: TimeDelta = TimeDelta::days(3);
/// A client that has not been run for this long after its login expired counts as unused.
const UNUSED: TimeDelta = TimeDelta::days(14);

/// The subscription login of each client that uses one, as a [`CheckSource`].
///
/// ```
/// use health_core::{Engine, Environment};
///
/// let engine = Engine::builder(Environment::new("/home/agent")).source(health_hooks::Logins::new());
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Logins {}

impl Logins {
    /// Reads the files of every [`Client`].
    pub fn new() -> Self {
        Self::default()
    }
}

#[async_trait]
impl CheckSource for Logins {
    fn category(&self) -> Category {
        Category::CONFIG
    }

    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>> {
        current(cx)
    }

    async fn list(&self, cx: &Context) -> Listing {
        // A logout clears a failure for every observer. A key clears it only for those that have
        // the key.
        let files = Client::ALL.iter().flat_map(|&client| files::places(client, cx.env()));
        Listing::new(current(cx)).read(files.filter(|file| !file.exists()))
    }
}

fn current(cx: &Context) -> Vec<Arc<dyn Check>> {
    let logins = Client::ALL.iter().flat_map(|&client| files::logins(client, cx.env()));
    let check = |login: Login| -> Arc<dyn Check> {
        let info = CheckInfo::new(login.id(), format!("{} Login", login.owner()), Category::CONFIG);
        let info = info.section("api_keys").defined_in(&login.file);
        Arc::new(sync_check(info, move |cx| judge(&login, cx)))
    };
    logins.map(check).collect()
}

fn judge(login: &Login, cx: &Context) -> Outcome {
    let (file, owner, now) = (cx.env().show(&login.file), login.owner(), cx.now());
    let time = |at: DateTime<Utc>| at.format("%Y-%m-%d %H:%M UTC");
    let (severity, cause) = match login.state {
        State::Unknown(ref why) => return Outcome::skipped(format!("{file} {why}")),
        State::Renews => return lasting("It renews itself"),
        State::Until(end) if end - now > NOTICE => {
            return lasting(&format!("It lasts until {}", time(end)));
        }
        State::Until(end) if end > now => (Severity::Warning, format!("ends at {}", time(end))),
        State::Until(end) if now - end > UNUSED => {
            (Severity::Warning, format!("ended at {}, and it has not been used since", time(end)))
        }
        State::Until(end) => (Severity::Critical, format!("ended at {}", time(end))),
        State::Refused => (Severity::Critical, "has ended: it could not be renewed".into()),
    };
    let cause = format!("The login of {owner} {cause}");
    let again = match &login.command {
        Some(command) => Fix::manual("Log in again.").command(command),
        None => Fix::manual("Log in again: start gemini, and type /auth."),
    };
    Outcome::new(severity, format!("{cause} ({file})"))
        .diagnosis(Diagnosis::new("login_expired", cause).fix(again))
        .detail("kind", "login_expired")
        .until_success(Success::Access)
        .confirmed()
}

fn lasting(how: &str) -> Outcome {
    Outcome::ok(format!("Logged in. {how}; its file would not show a revocation"))
        .saw(Success::Access)
}
