//! A running `serve`, and a client for it.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
};

use anyhow::{Context, Result, anyhow, ensure};
use health_testkit::{Finished, Run, Running, Signal};
use serde_json::{Value, json};
use tungstenite::{WebSocket, client::IntoClientRequest};

use super::rig::{PATIENCE, Rig};

pub(super) struct Daemon {
    pub(super) process: Running,
    pub(super) api: Api,
}

impl Daemon {
    pub(super) fn start(rig: &Rig) -> Result<Self> {
        Self::try_start(rig)?.map_err(|end| anyhow!("the daemon did not start: {}", end.stderr))
    }

    /// The inner error is a daemon that ended instead of listening.
    pub(super) fn try_start(rig: &Rig) -> Result<Result<Self, Finished>> {
        let mut process = rig.command(["serve", "--listen", "127.0.0.1:0"]).start();
        let has_decided = || Ok(process.has_ended() || Api::of(&process, rig).is_some());
        rig.wait_for("the daemon listens", has_decided)?;
        Ok(match Api::of(&process, rig) {
            Some(api) => Ok(Self { process, api }),
            None => Err(rig.finish(process)?),
        })
    }

    /// It must still be running, and must end well.
    pub(super) fn stop(mut self, rig: &Rig) -> Result<Finished> {
        ensure!(!self.process.has_ended(), "the daemon died: {}", self.process.stderr());
        self.process.signal(Signal::TERM);
        let end = rig.finish(self.process).context("the daemon, after SIGTERM")?;
        ensure!(end.code == Some(0), "the daemon ended badly: {end:?}");
        Ok(end)
    }
}

pub(super) struct Api {
    address: SocketAddr,
    authorization: Option<String>,
}

impl Api {
    /// `None` until the daemon has said where it listens.
    pub(super) fn of(process: &Running, rig: &Rig) -> Option<Self> {
        let log = process.stderr();
        let (address, _) = log.split_once("Listening on http://")?.1.split_once('\n')?;
        let token = rig.vars.iter().find(|(name, _)| name == "AGENT_HEALTH_TOKEN");
        let authorization = token.map(|(_, token)| format!("Bearer {token}"));
        Some(Self { address: address.parse().ok()?, authorization })
    }

    pub(super) fn connect(&self) -> Result<TcpStream> {
        let stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(stream)
    }

    /// Sends a request such as `GET /livez`, and returns the status and the body.
    pub(super) fn send(&self, request: &str, body: &str) -> Result<(u16, String)> {
        let mut head = format!("{request} HTTP/1.0\r\nHost: {}\r\n", self.address);
        head.extend(self.authorization.iter().map(|it| format!("Authorization: {it}\r\n")));
        head += &format!("Content-Type: application/json\r\nContent-Length: {}\r\n", body.len());
        let (mut stream, mut reply) = (self.connect()?, String::new());
        stream.write_all(format!("{head}\r\n{body}").as_bytes())?;
        stream.read_to_string(&mut reply).with_context(|| format!("no answer to {request}"))?;
        let (head, body) = reply.split_once("\r\n\r\n").context("the answer was cut short")?;
        Ok((head.split(' ').nth(1).unwrap_or_default().parse()?, body.into()))
    }

    /// The body of a request that must succeed.
    pub(super) fn call(&self, request: &str, body: &str) -> Result<String> {
        let (status, body) = self.send(request, body)?;
        ensure!((200..300).contains(&status), "{request} gave {status}: {body}");
        Ok(body)
    }

    pub(super) fn get(&self, path: &str) -> Result<String> {
        self.call(&format!("GET {path}"), "")
    }

    /// Records an error, and returns the id that acknowledges it.
    pub(super) fn record(&self, error: &Value) -> Result<String> {
        let answer = self.call("POST /api/health/errors", &error.to_string())?;
        Ok(serde_json::from_str::<Value>(&answer)?["id"].as_str().context("no id")?.into())
    }

    pub(super) fn beat(&self, member: &str) -> Result<()> {
        let request = format!("POST /api/teams/crew/members/{member}/heartbeat");
        self.call(&request, r#"{"progress": true}"#).map(drop)
    }

    /// Sends one whole trace: a call to a model that failed. `id` must not be 0.
    pub(super) fn send_failed_trace(&self, id: usize, error: &str) -> Result<String> {
        let attribute = |key, value| json!([{ "key": key, "value": { "stringValue": value } }]);
        let span = json!({
            "traceId": format!("{id:032x}"), "spanId": format!("{id:016x}"), "name": "chat",
            "startTimeUnixNano": "1", "endTimeUnixNano": "2",
            "attributes": attribute("gen_ai.operation.name", "chat"),
            "status": { "code": 2, "message": error },
        });
        let resource = json!({ "attributes": attribute("service.name", "worker") });
        let spans = json!({ "resource": resource, "scopeSpans": [{ "spans": [span] }] });
        self.call("POST /v1/traces", &json!({ "resourceSpans": [spans] }).to_string())
    }

    pub(super) fn socket(&self) -> Result<WebSocket<TcpStream>> {
        let mut request = format!("ws://{}/ws", self.address).into_client_request()?;
        if let Some(authorization) = &self.authorization {
            request.headers_mut().insert("authorization", authorization.parse()?);
        }
        let opened = tungstenite::client(request, self.connect()?);
        Ok(opened.map_err(|error| anyhow!("no WebSocket: {error}"))?.0)
    }
}
