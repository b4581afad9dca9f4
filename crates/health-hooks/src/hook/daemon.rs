//! Sends a session's heartbeats. It makes one blocking request by hand, since starting an HTTP
//! stack takes longer than a whole hook may.

use std::{
    fmt,
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::event::{Event, Kind, fingerprint};
use crate::Client;

/// For the whole exchange.
const TIMEOUT: Duration = Duration::from_millis(250);
const MAX_REPLY_BYTES: usize = 16 << 10;
const MAX_MEMBER_BYTES: usize = 64;

#[derive(Clone)]
pub(super) struct Daemon {
    pub(super) address: SocketAddr,
    pub(super) token: Option<String>,
}

impl Daemon {
    /// Forwards an event to the daemon, and does not wait for its reply yet.
    pub(super) fn tell(&self, client: Client, event: &Event, now: DateTime<Utc>) -> Option<Sent> {
        if event.session.is_empty() {
            return None;
        }
        let member = format!("/api/teams/{client}/members/{}", member_id(&event.session));
        let sent = match event.kind {
            Kind::Ended => self.request("DELETE", &member, ""),
            _ => self.request("POST", &(member + "/heartbeat"), &beat(event, now)?.to_string()),
        };
        sent.inspect_err(|error| tracing::debug!("no beat: {error}")).ok()
    }

    fn request(&self, method: &str, path: &str, body: &str) -> io::Result<Sent> {
        let Self { address, token } = self;
        let token = token.as_deref().map(str::trim).filter(|it| !it.contains(char::is_control));
        let authorization = token.map(|token| format!("Authorization: Bearer {token}\r\n"));
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{}\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            authorization.unwrap_or_default(),
            body.len(),
        );
        let start = Instant::now();
        let mut stream = TcpStream::connect_timeout(address, TIMEOUT)?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        stream.write_all(request.as_bytes())?;
        Ok(Sent { stream, patience: TIMEOUT.saturating_sub(start.elapsed()) })
    }
}

/// A request that the daemon works on while the hook reads its files.
#[must_use = "the daemon may drop a request whose connection has closed"]
pub(super) struct Sent {
    stream: TcpStream,
    patience: Duration,
}

impl Sent {
    /// Waits for the reply, which says whether the session is looping.
    pub(super) fn reports_loop(self) -> Option<bool> {
        let reply = self.reply().inspect_err(|error| tracing::debug!("no beat: {error}")).ok()?;
        Some(serde_json::from_slice::<Value>(&reply).ok()?["reason"] == "looping")
    }

    fn reply(self) -> io::Result<Vec<u8>> {
        let (Self { mut stream, patience }, start) = (self, Instant::now());
        let (mut reply, mut chunk) = (Vec::new(), [0; 2048]);
        while reply.len() < MAX_REPLY_BYTES {
            let left = patience.checked_sub(start.elapsed()).ok_or(io::ErrorKind::TimedOut)?;
            stream.set_read_timeout(Some(left))?;
            match stream.read(&mut chunk)? {
                0 => break,
                count => reply.extend(&chunk[..count]),
            }
            if let Some(body) = whole_body(&reply)? {
                return Ok(body.into());
            }
        }
        Err(io::Error::other("the reply is incomplete"))
    }
}

/// `None` until all of the reply has come.
fn whole_body(reply: &[u8]) -> io::Result<Option<&[u8]>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut head = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = head.parse(reply).map_err(io::Error::other)? else {
        return Ok(None);
    };
    if let Some(status @ 300..) = head.code {
        return Err(io::Error::other(format!("the daemon answered {status}")));
    }
    let length = head.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    Ok(reply[start..].get(..length.unwrap_or(0)))
}

fn beat(event: &Event, now: DateTime<Utc>) -> Option<Value> {
    let mut beat = match &event.kind {
        Kind::Started | Kind::TurnEnded => json!({ "activity": "idle" }),
        Kind::WaitsForUser => json!({ "activity": "waiting" }),
        // Each turn is a new incarnation, which resets a loop that the user has interrupted.
        Kind::Prompted => json!({ "activity": "working", "incarnation": now.timestamp_millis() }),
        Kind::Acted { action, result } => {
            json!({ "activity": "working", "action": action, "result": result })
        }
        Kind::Compacted | Kind::Ended | Kind::Other => return None,
    };
    // Clients send no periodic events, and do not report every way that a user can interrupt them.
    beat["only_while_working"] = true.into();
    beat["interruptible"] = true.into();
    Some(beat)
}

/// The session's id if it is URL-safe, so that users can look it up in their client. Otherwise a
/// hash of it.
fn member_id(session: &str) -> String {
    let is_plain =
        session.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain && session.len() <= MAX_MEMBER_BYTES {
        session.into()
    } else {
        fingerprint(session)
    }
}

impl fmt::Debug for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Daemon").field("address", &self.address).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn a_reply_is_read_whole_and_never_in_part(body: Vec<u8>, cut: prop::sample::Index) {
            let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
            let reply = [head.as_bytes(), &body].concat();
            prop_assert_eq!(whole_body(&reply).unwrap(), Some(&body[..]));
            prop_assert_eq!(whole_body(&reply[..cut.index(reply.len())]).unwrap(), None);
        }
    }
}
