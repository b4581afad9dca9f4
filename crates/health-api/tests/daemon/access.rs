//! Who is let in. These requests go straight to the router, and touch no network.

use health_api::{Access, Daemon, ServeError, Server};

use crate::{Rig, send};

const LOCAL: (&str, &str) = ("host", "127.0.0.1:8877");
const TOKEN: &str = "correct-horse-battery";
const BEARER: (&str, &str) = ("authorization", "Bearer correct-horse-battery");

async fn status(daemon: &Daemon, line: &str, headers: &[(&str, &str)]) -> u16 {
    send(daemon.router(), line, headers, "").await.status
}

#[tokio::test]
async fn a_page_of_another_site_can_neither_read_nor_clear() {
    let rig = Rig::new();
    let daemon = rig.parts().build();
    let rebound = [("host", "site.test:8877"), ("origin", "http://site.test:8877")];
    for line in ["GET /api/health/errors", "DELETE /api/health/errors", "GET /ws", "GET /"] {
        for origin in ["https://site.test", "null", "http://127.0.0.1:3000"] {
            assert_eq!(status(&daemon, line, &[LOCAL, ("origin", origin)]).await, 403, "{origin}");
        }
        assert_eq!(status(&daemon, line, &rebound).await, 403);
        assert_eq!(status(&daemon, line, &rebound[..1]).await, 403);
    }
    assert_eq!(status(&daemon, "GET http://site.test/api/health", &[]).await, 403);
    for host in ["127.0.0.1:8877", "LOCALHOST", "[::1]:8877"] {
        let own = [("host", host), ("origin", &format!("http://{host}"))];
        assert_eq!(status(&daemon, "DELETE /api/health/errors", &own).await, 200, "{host}");
    }
}

#[tokio::test]
async fn an_allowed_origin_gets_cors_and_still_needs_the_token() {
    let rig = Rig::new();
    let access = Access::new().token(TOKEN).allow_origin("https://App.test:443/").unwrap();
    let daemon = rig.parts().access(access).build();
    let from = [LOCAL, ("origin", "https://app.test"), BEARER];
    for (line, headers, code) in [
        ("OPTIONS /api/health/errors", &from[..2], 204),
        ("GET /api/health/errors", &from[..2], 401),
        ("GET /api/health/errors", &from[..], 200),
    ] {
        let reply = send(daemon.router(), line, headers, "").await;
        assert_eq!(reply.status, code, "{line}");
        assert_eq!(reply.headers["access-control-allow-origin"], "https://app.test");
    }
    for text in ["*", "null", "app.test", "https://app.test/path"] {
        assert!(Access::new().allow_origin(text).is_err(), "{text}");
    }
}

#[tokio::test]
async fn a_token_guards_all_but_the_page_and_the_probes() {
    let rig = Rig::new();
    let daemon = rig.parts().access(Access::new().token(TOKEN)).build();
    for line in ["GET /api/health", "GET /metrics", "POST /api/teams/a/members/b/heartbeat"] {
        for wrong in ["", "Bearer ", "Bearer correct", "Bearer correct-horse-battery1", TOKEN] {
            assert_eq!(status(&daemon, line, &[LOCAL, ("authorization", wrong)]).await, 401);
        }
        assert_eq!(status(&daemon, line, &[("host", "health.test"), BEARER]).await, 200);
    }
    for line in ["GET /", "GET /livez", "GET /readyz", "GET /agent-health.js"] {
        assert_eq!(status(&daemon, line, &[LOCAL]).await, 200, "{line}");
    }
}

#[tokio::test]
async fn a_list_of_hosts_holds_with_a_token_too() {
    let rig = Rig::new();
    let daemon = rig.parts().access(Access::new().token(TOKEN).allow_host("health.test")).build();
    for (host, code) in [("health.test:80", 200), ("localhost", 200), ("other.test", 403)] {
        assert_eq!(status(&daemon, "GET /api/health", &[("host", host), BEARER]).await, code);
    }
}

#[tokio::test]
async fn only_loopback_is_served_without_a_token() {
    let (rig, everywhere) = (Rig::new(), "0.0.0.0:0".parse().unwrap());
    let daemon = rig.parts().access(Access::new().token(" ")).build();
    assert!(matches!(Server::bind(&daemon, everywhere).await, Err(ServeError::NeedsToken(_))));
    assert!(Access::new().token(TOKEN).permits(everywhere).is_ok());
}
