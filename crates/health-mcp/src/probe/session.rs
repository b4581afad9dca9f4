//! The protocol exchange over any transport: a handshake (`server/discover`, or the older
//! `initialize`), the tool list, and the test call if there is one.

use std::time::Duration;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};
use tokio::time::{Instant, timeout};

use super::{
    Evidence, Fault, Stage,
    call::{Call, Called},
    message::{Connection, METHOD_NOT_FOUND, Message, UNSUPPORTED_VERSION},
};

pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const MODERN: &str = "2026-07-28";
const LEGACY: [&str; 5] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HandshakeMode {
    /// Try `server/discover`, and fall back to `initialize`.
    DiscoverFirst,
    Legacy,
}

/// The answer to `server/discover` or `initialize`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HandshakeResult {
    supported_versions: Option<Vec<String>>,
    protocol_version: Option<String>,
    capabilities: Option<Capabilities>,
    server_info: Option<Info>,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Capabilities {
    tools: Option<IgnoredAny>,
    resources: Option<IgnoredAny>,
    prompts: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server_info: Option<Info>,
}

#[derive(Deserialize)]
struct Info {
    version: Option<Box<RawValue>>,
}

type Answer = Result<Box<RawValue>, Fault>;

pub(super) struct Session<'a> {
    wire: &'a mut dyn Connection,
    evidence: &'a mut Evidence,
    last_id: u64,
    is_modern: bool,
}

impl<'a> Session<'a> {
    pub(super) fn new(wire: &'a mut dyn Connection, evidence: &'a mut Evidence) -> Self {
        Self { wire, evidence, last_id: 0, is_modern: false }
    }

    pub(super) async fn run(
        mut self,
        opening: HandshakeMode,
        call: Option<&Call>,
    ) -> Result<(), Fault> {
        let started = Instant::now();
        self.evidence.stage = Stage::Handshake;
        let handshake = self.open(opening).await?;
        self.evidence.start = Some(started.elapsed());
        let info = handshake.server_info.or(handshake.meta.and_then(|meta| meta.server_info));
        let version = info.and_then(|info| info.version);
        self.evidence.server_version = version.map(|raw| raw.get().trim_matches('"').into());

        let started = Instant::now();
        self.evidence.stage = Stage::Tools;
        self.list(handshake.capabilities.unwrap_or_default()).await?;
        self.evidence.listing = Some(started.elapsed());

        if let Some(Call { tool, arguments }) = call {
            let result =
                self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await?;
            self.evidence.called = Some(Called::read(&result));
        }
        Ok(())
    }

    async fn open(&mut self, opening: HandshakeMode) -> Result<HandshakeResult, Fault> {
        // The id of a `server/discover` that a slow server may still answer.
        let mut unanswered = None;
        if opening == HandshakeMode::DiscoverFirst {
            match timeout(self.wire.discover_timeout(), self.discover()).await {
                Ok(answer) => {
                    if let Some(handshake) = self.as_modern(answer)? {
                        return Ok(handshake);
                    }
                }
                Err(_) => unanswered = Some(self.last_id),
            }
        }
        let params =
            json!({"protocolVersion": LEGACY[0], "capabilities": {}, "clientInfo": client_info()});
        let answer = match self.request("initialize", params).await {
            Ok(id) => loop {
                let reply = match self.reply(&[Some(id), unanswered]).await {
                    Ok(reply) => reply,
                    Err(fault) => break Err(fault),
                };
                // An error without an id belongs to the oldest open request.
                if unanswered.is_none() || reply.number() == Some(id) {
                    break reply.into_answer();
                }
                unanswered = None;
                if let Some(handshake) = self.as_modern(reply.into_answer())? {
                    return Ok(handshake);
                }
            },
            Err(fault) => Err(fault),
        };
        match answer {
            Ok(result) => self.as_legacy(&result).await,
            Err(fault @ (Fault::Refused(_) | Fault::Status { .. })) if unanswered.is_some() => {
                let answer = self.discover().await;
                self.as_modern(answer)?.ok_or(fault)
            }
            Err(Fault::Refused(error)) if error.code == UNSUPPORTED_VERSION => {
                let supported = error.supported().unwrap_or_else(|| vec![MODERN.into()]);
                self.choose(&supported, HandshakeResult::default())?.ok_or(Fault::Refused(error))
            }
            Err(fault) => Err(fault),
        }
    }

    async fn discover(&mut self) -> Answer {
        self.ask("server/discover", json!({"_meta": meta()})).await
    }

    /// `None` when the answer to `server/discover` is that of a legacy server.
    fn as_modern(&mut self, answer: Answer) -> Result<Option<HandshakeResult>, Fault> {
        match answer {
            Ok(result) => {
                let mut handshake: HandshakeResult =
                    serde_json::from_str(result.get()).unwrap_or_default();
                let supported = handshake.supported_versions.take();
                if supported.is_none() && handshake.protocol_version.is_some() {
                    return Err(Fault::Protocol("took `server/discover` for `initialize`".into()));
                }
                supported.map_or(Ok(None), |supported| self.choose(&supported, handshake))
            }
            Err(Fault::Refused(error)) if error.is_modern() => {
                let supported = error.supported().unwrap_or_else(|| vec![MODERN.into()]);
                self.choose(&supported, HandshakeResult::default())
            }
            Err(Fault::Refused(_) | Fault::Protocol(_)) => Ok(None),
            Err(Fault::Status { status, .. }) if status != 401 => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    fn choose(
        &mut self,
        supported: &[String],
        handshake: HandshakeResult,
    ) -> Result<Option<HandshakeResult>, Fault> {
        if supported.iter().any(|version| version == MODERN) {
            self.is_modern = true;
            self.evidence.protocol_version = Some(MODERN.into());
            Ok(Some(handshake))
        } else if supported.iter().any(|version| LEGACY.contains(&version.as_str())) {
            Ok(None)
        } else {
            Err(unknown_version(&supported.join(", ")))
        }
    }

    async fn as_legacy(&mut self, result: &RawValue) -> Result<HandshakeResult, Fault> {
        let malformed =
            |why| Fault::Protocol(format!("gave a malformed `initialize` result: {why}"));
        let handshake: HandshakeResult =
            serde_json::from_str(result.get()).map_err(|error| malformed(error.to_string()))?;
        let version = handshake.protocol_version.clone();
        let version = version.ok_or_else(|| malformed("no `protocolVersion`".into()))?;
        if !LEGACY.contains(&version.as_str()) && version != MODERN {
            return Err(unknown_version(&version));
        }
        self.wire.agreed(&version);
        self.evidence.protocol_version = Some(version);
        self.wire.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
        Ok(handshake)
    }

    async fn list(&mut self, offers: Capabilities) -> Result<(), Fault> {
        let has_tools = offers.tools.is_some();
        let has_others = offers.resources.is_some() || offers.prompts.is_some();
        let mut params = json!({});
        loop {
            let is_first = params.get("cursor").is_none();
            let page = match self.ask("tools/list", params).await {
                Err(Fault::Refused(error)) if is_first => {
                    let is_unknown = error.code == METHOD_NOT_FOUND;
                    self.evidence.needs_no_tools =
                        if has_tools { is_unknown && has_others } else { is_unknown || has_others };
                    return if self.evidence.needs_no_tools {
                        Ok(())
                    } else {
                        Err(Fault::Refused(error))
                    };
                }
                page => page?,
            };
            match self.evidence.tools.add_page(&page)? {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => break,
            }
        }
        if self.evidence.tools.names.is_empty() && has_others {
            self.evidence.needs_no_tools = !has_tools || self.lists_anything_else().await;
        }
        Ok(())
    }

    /// The SDKs declare tools for every server, even one that has only resources or prompts.
    async fn lists_anything_else(&mut self) -> bool {
        #[derive(Deserialize)]
        struct Page {
            #[serde(alias = "resourceTemplates", alias = "prompts")]
            resources: Vec<IgnoredAny>,
        }
        for method in ["resources/list", "prompts/list", "resources/templates/list"] {
            let answer = timeout(Duration::from_secs(3), self.ask(method, json!({})));
            if let Ok(Ok(page)) = answer.await
                && serde_json::from_str(page.get())
                    .is_ok_and(|page: Page| !page.resources.is_empty())
            {
                return true;
            }
        }
        false
    }

    async fn ask(&mut self, method: &str, params: Value) -> Answer {
        let id = self.request(method, params).await?;
        self.reply(&[Some(id)]).await?.into_answer()
    }

    async fn request(&mut self, method: &str, mut params: Value) -> Result<u64, Fault> {
        if self.is_modern {
            params["_meta"] = meta();
        }
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.wire.send(&request).await.map(|()| self.last_id)
    }

    /// The next reply to one of `ids`. Meanwhile the server's own requests are answered.
    async fn reply(&mut self, ids: &[Option<u64>]) -> Result<Message, Fault> {
        loop {
            let message = self.wire.receive().await?;
            match (&message.method, &message.id, message.number()) {
                (Some(method), Some(id), _) => {
                    let id: Value = serde_json::from_str(id.get()).unwrap_or_default();
                    let unknown = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                    let (key, value) =
                        if method == "ping" { ("result", json!({})) } else { ("error", unknown) };
                    self.wire.send(&json!({"jsonrpc": "2.0", "id": id, key: value})).await?;
                }
                (None, _, number @ Some(_)) if ids.contains(&number) => return Ok(message),
                (None, _, None) if message.error.is_some() => return Ok(message),
                _ => {}
            }
        }
    }
}

fn client_info() -> Value {
    json!({"name": "agent-health", "version": env!("CARGO_PKG_VERSION")})
}

fn meta() -> Value {
    json!({
        VERSION_KEY: MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": client_info(),
    })
}

fn unknown_version(theirs: &str) -> Fault {
    Fault::Protocol(format!("speaks no protocol version that we know, only {theirs}"))
}
