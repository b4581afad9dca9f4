//! The WebSocket and the server's own limits, on loopback.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use health_api::{Access, Client, ClientError, Daemon, Heartbeat, Server};
use health_core::{Scope, Status};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async,
    tungstenite::{Error, Message, client::IntoClientRequest},
};

use crate::{Rig, call};

const PATIENCE: Duration = Duration::from_secs(60);

/// Returns its host and port.
async fn serve(daemon: &Daemon, max_connections: usize) -> String {
    let server = Server::bind(daemon, "127.0.0.1:0".parse().unwrap()).await.unwrap();
    let server = server.max_connections(max_connections);
    let address = server.url().replace("http://", "");
    tokio::spawn(async move { server.run().await });
    address
}

struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    /// A socket that has had its greeting, or the status of the refusal.
    async fn open(address: &str, header: Option<(&'static str, &str)>) -> Result<Self, u16> {
        let mut request = format!("ws://{address}/ws").into_client_request().unwrap();
        if let Some((name, value)) = header {
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let mut socket = match connect_async(request).await {
            Err(Error::Http(refusal)) => return Err(refusal.status().as_u16()),
            other => Self(other.unwrap().0),
        };
        assert_eq!(socket.next().await["type"], "health_update");
        Ok(socket)
    }

    /// `null` once it is closed.
    async fn next(&mut self) -> Value {
        loop {
            match timeout(PATIENCE, self.0.next()).await.unwrap() {
                Some(Ok(Message::Text(text))) => return serde_json::from_str(&text).unwrap(),
                Some(Ok(Message::Ping(_))) => {}
                _ => return Value::Null,
            }
        }
    }

    async fn ask(&mut self, message: Value) -> Value {
        self.0.send(Message::text(message.to_string())).await.unwrap();
        self.next().await
    }
}

#[tokio::test]
async fn it_pushes_changes_and_nothing_else_and_answers_actions() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    let mut socket = Socket::open(&serve(&daemon, 9).await, None).await.unwrap();
    assert_eq!(socket.ask(json!({"action": "run_health_check"})).await["data"]["check_count"], 1);

    daemon.check(Scope::all()).await;
    call(&daemon, "POST /api/health/errors", r#"{"message": "Boom"}"#).await;
    daemon.set_fleet(&json!({"hosts": []})).unwrap();
    let errors = socket.ask(json!({"action": "get_health_errors", "search": "boo"})).await;
    assert_eq!([&errors["type"], &errors["errors"][0]["message"]], ["health_errors", "Boom"]);

    rig.probe.set(Status::Critical, 0);
    daemon.check(Scope::all()).await;
    assert_eq!(socket.next().await["data"]["status"], "unhealthy");
    for wrong in [json!({"action": "dance"}), json!({"action": "get_health_errors", "limit": 5000})]
    {
        assert_eq!(socket.ask(wrong).await["type"], "error");
    }
    assert_eq!(socket.ask(json!({"action": "get_health"})).await["data"]["status"], "unhealthy");

    daemon.stop().await;
    assert_eq!(socket.next().await, Value::Null);
}

#[tokio::test]
async fn a_subscriber_also_hears_of_errors_and_the_fleet() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    let mut socket = Socket::open(&serve(&daemon, 9).await, None).await.unwrap();
    assert_eq!(socket.ask(json!({"action": "subscribe"})).await["type"], "changed");
    call(&daemon, "DELETE /api/health/errors", "").await;
    assert_eq!(socket.next().await, json!({"type": "changed", "topics": ["errors"]}));

    let fleet = json!({"hosts": [{"host": "a", "status": "silent"}]});
    daemon.set_fleet(&fleet).unwrap();
    assert_eq!(socket.next().await, json!({"type": "fleet_update", "data": fleet}));
    assert_eq!(call(&daemon, "GET /api/fleet", "").await.json(), fleet);
}

#[tokio::test]
async fn a_socket_outlasts_a_reload_unless_the_token_changes() {
    let rig = Rig::new();
    let with = |token| rig.parts().access(Access::new().token(token));
    let daemon = with("first").build();
    let address = serve(&daemon, 9).await;
    assert_eq!(Socket::open(&address, None).await.err(), Some(401));
    let offer = ("sec-websocket-protocol", "agent-health, token.Zmlyc3Q");
    let mut socket = Socket::open(&address, Some(offer)).await.unwrap();

    daemon.reload(with("first")).await;
    assert_eq!(socket.ask(json!({"action": "get_health"})).await["type"], "health_update");
    daemon.reload(with("second")).await;
    assert_eq!(socket.next().await, Value::Null);
}

#[tokio::test]
async fn sockets_and_their_messages_have_limits() {
    let rig = Rig::new();
    let address = serve(&rig.parts().build(), 9).await;
    let mut sockets = Vec::new();
    for _ in 0..128 {
        sockets.push(Socket::open(&address, None).await.unwrap());
    }
    assert_eq!(Socket::open(&address, None).await.err(), Some(429));
    assert_eq!(sockets[0].ask(json!("x".repeat(20_000))).await, Value::Null);
}

#[tokio::test]
async fn a_client_that_does_not_read_delays_nobody_and_is_dropped() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    let address = serve(&daemon, 9).await;
    let mut deaf = Socket::open(&address, None).await.unwrap();
    deaf.ask(json!({"action": "subscribe"})).await;
    let mut lively = Socket::open(&address, None).await.unwrap();
    // More than the system buffers.
    daemon.set_fleet(&"x".repeat(16 << 20)).unwrap();

    let sockets = async |n: usize| {
        let metrics = call(&daemon, "GET /metrics", "").await.text;
        metrics.contains(&format!("agent_health_websockets {n}\n"))
    };
    assert_eq!(lively.ask(json!({"action": "run_health_check"})).await["type"], "health_update");
    assert!(sockets(2).await);
    tokio::time::pause();
    crate::pass(25).await;
    assert!(sockets(1).await);
}

#[tokio::test]
async fn connections_past_the_limit_are_told_so_until_a_stalled_one_is_dropped() {
    let rig = Rig::new();
    let address = serve(&rig.parts().build(), 1).await;
    let mut stalled = TcpStream::connect(&address).await.unwrap();
    stalled.write_all(b"GET /api/hea").await.unwrap();

    let client = Client::new(&format!("http://{address}")).unwrap();
    let refused = client.beat("crew", "coder", &Heartbeat::default()).await.unwrap_err();
    assert!(matches!(refused, ClientError::Refused { status: 429, .. }), "{refused}");
    tokio::time::pause();
    crate::pass(80).await;
    tokio::time::resume();
    client.beat("crew", "coder", &Heartbeat::default()).await.unwrap();
}
