//! Each channel against a mock of its service.

#![allow(clippy::unwrap_used)]

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use health_core::{
    Category, CheckInfo, Context, Environment, Outcome, Redactor,
    alert::{Alert, Channel, Message},
};
use health_notify::{Alertmanager, Discord, Ntfy, Slack, Telegram, Webhook};
use health_testkit::{MockServer, Reply, Request, free_port};
use serde_json::json;

const SECRET: &str = "s3cr3t-0123456789-abcdef";
const AWKWARD: &str = "<!channel> @everyone & __init__ ````` *x* 😀";

fn now() -> DateTime<Utc> {
    "2026-03-15T10:00:00Z".parse().unwrap()
}

fn message_of(texts: impl IntoIterator<Item = String>) -> Message {
    let alert = |(n, text)| {
        let info = CheckInfo::new(format!("mcp:hermes:s{n}"), "MCP tasks", Category::MCP);
        let outcome = Outcome::critical(text).headline("TASKS OFFLINE — *now*").fix("Mend it");
        let mut result = outcome.into_result(&info, &Context::new(Environment::new("/home/a")));
        result.timestamp = now();
        Alert::one_off(&result)
    };
    Message::new("worker-1", texts.into_iter().enumerate().map(alert).collect(), now())
}

fn message() -> Message {
    message_of([AWKWARD.to_owned()])
}

fn telegram(base: &str) -> Telegram {
    Telegram::new(format!("123:{SECRET}\n"), "-100123").base_url(format!("{base}/"))
}

fn every_channel(base: &str) -> [Box<dyn Channel>; 6] {
    let url = format!("{base}/{SECRET}");
    [
        Box::new(telegram(base)),
        Box::new(Slack::new(&url)),
        Box::new(Discord::new(&url)),
        Box::new(Ntfy::new(&url)),
        Box::new(Alertmanager::new(&url)),
        Box::new(Webhook::new(&url)),
    ]
}

async fn sent<C: Channel>(make: impl Fn(&str) -> C, message: &Message) -> Request {
    let mock = MockServer::start(|_| Reply::json(200, json!({"ok": true})));
    make(&mock.url()).send(message).await.unwrap();
    mock.requests().remove(0)
}

fn shown(request: &Request) -> String {
    format!("{} {}\n{:#}", request.method, request.path, request.json())
}

#[tokio::test]
async fn requests_have_each_service_s_shape_and_keep_text_as_text() {
    let message = message();
    let webhook = sent(|base| Webhook::new(format!("{base}/hook")).token(SECRET), &message).await;
    assert_eq!(webhook.header("authorization").unwrap(), format!("Bearer {SECRET}"));
    let requests = [
        sent(telegram, &message).await,
        sent(|base| Slack::new(format!("{base}/services/x")), &message).await,
        sent(|base| Discord::new(format!("{base}/api/webhooks/1/x?thread_id=7")), &message).await,
        sent(|base| Alertmanager::new(format!("{base}/am/api/v2/alerts/")), &message).await,
        webhook,
    ];
    insta::assert_snapshot!("requests", requests.each_ref().map(shown).join("\n\n"));
}

#[tokio::test]
async fn ntfy_gets_plain_text_and_an_encoded_title() {
    let request = sent(|base| Ntfy::new(format!("{base}/agents/")), &message()).await;
    assert_eq!((request.path.as_str(), request.header("priority")), ("/agents", Some("5")));
    assert_eq!(request.body, message().text());
    let title = BASE64_STANDARD.encode("TASKS OFFLINE — *now*");
    assert_eq!(request.header("title").unwrap(), format!("=?UTF-8?B?{title}?="));
}

#[tokio::test]
async fn a_flood_stays_within_each_limit_once_escaped() {
    for filler in ["😀", "&", "`", "a"] {
        let flood = message_of(vec![filler.repeat(1_000); 200]);
        let field = |request: Request, key: &str| request.json()[key].as_str().unwrap().to_owned();
        let discord = field(sent(|base| Discord::new(base), &flood).await, "content");
        assert_eq!(discord.matches("```").count(), 2);
        let ntfy = sent(|base| Ntfy::new(format!("{base}/t")), &flood).await.body;
        assert!(ntfy.len() < 4_096);
        for (text, limit) in [
            (field(sent(telegram, &flood).await, "text"), 4_096),
            (field(sent(|base| Slack::new(base), &flood).await, "text"), 4_000),
            (discord, 2_000),
            (ntfy, 4_096),
        ] {
            assert!(text.encode_utf16().count() <= limit, "{text}");
            assert!(text.starts_with("TASKS OFFLINE") && text.contains(" more. Run:"), "{text}");
        }
    }
}

fn slow_down(seconds: u32) -> [Reply; 3] {
    [
        Reply::text(429, "rate_limited").header("Retry-After", &seconds.to_string()),
        Reply::json(429, json!({"ok": false, "parameters": {"retry_after": seconds}})),
        Reply::json(429, json!({"message": "Slow down", "retry_after": f64::from(seconds)})),
    ]
}

#[tokio::test]
async fn a_short_retry_after_is_waited_out() {
    for (index, refusal) in slow_down(1).into_iter().enumerate() {
        let refused = AtomicBool::new(false);
        let mock = MockServer::start(move |_| match refused.swap(true, Ordering::SeqCst) {
            false => refusal.clone(),
            true => Reply::text(200, "ok"),
        });
        let start = Instant::now();
        every_channel(&mock.url())[index].send(&message()).await.unwrap();
        assert!(start.elapsed() >= Duration::from_secs(1));
        assert_eq!(mock.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_long_retry_after_is_passed_on() {
    let dated = Reply::text(503, "").header("Retry-After", "Sun, 15 Mar 2026 10:05:00 GMT");
    for refusal in slow_down(300).into_iter().chain([dated]) {
        let mock = MockServer::start(move |_| refusal.clone());
        for channel in every_channel(&mock.url()) {
            let error = channel.send(&message()).await.unwrap_err();
            assert_eq!(error.retry_after, Some(Duration::from_secs(300)));
        }
        assert_eq!(mock.requests().len(), every_channel("").len());
    }
}

#[tokio::test]
async fn a_failure_names_its_cause_and_never_the_secret() {
    let echo = MockServer::start(|request| Reply::text(404, format!("no {}", request.path)));
    let moved = MockServer::start(|request| match request.method.as_str() {
        "POST" => Reply::text(302, "").header("Location", "/login"),
        _ => Reply::text(200, "Please log in"),
    });
    for (base, cause) in [
        (echo.url(), "HTTP 404: no /"),
        (moved.url(), "HTTP 302"),
        (format!("http://127.0.0.1:{}", free_port()), "the connection was refused"),
        ("no-scheme".into(), "the URL is not valid"),
    ] {
        for channel in every_channel(&base) {
            let error = channel.send(&message()).await.unwrap_err();
            assert!(error.cause.starts_with(cause) && !error.fix_hint.is_empty(), "{error:?}");
            assert!(!format!("{error:?}").contains(SECRET), "{error:?}");
        }
    }
}

#[tokio::test]
async fn telegram_s_refusals_are_read() {
    let refusal = async |status, body: serde_json::Value| {
        let mock = MockServer::start(move |_| Reply::json(status, body.clone()));
        telegram(&mock.url()).send(&message()).await.unwrap_err()
    };
    let unknown = refusal(200, json!({"ok": false, "description": "chat not found"})).await;
    assert_eq!(unknown.cause, "HTTP 200: chat not found");
    let moved = json!({"ok": false, "parameters": {"migrate_to_chat_id": -100_456}});
    assert_eq!(refusal(400, moved).await.fix_hint, "Set chat_id = \"-100456\"");
}

#[test]
fn secrets_are_taught_and_plain_words_are_not() {
    for channel in every_channel("http://127.0.0.1:1") {
        let redactor = Redactor::new();
        channel.teach(&redactor);
        assert!(!redactor.redact(&format!("saw 123:{SECRET}")).contains(SECRET));
    }
    let redactor = Redactor::new();
    Ntfy::new("http://127.0.0.1:1/alerts").teach(&redactor);
    assert_eq!(redactor.redact("alerts at http://127.0.0.1:1/alerts"), "alerts at [REDACTED]");
    assert!(!format!("{:?}", telegram("http://127.0.0.1:1")).contains(SECRET));
}

#[test]
fn bad_settings_show_before_anything_is_sent() {
    let local = "http://127.0.0.1:1";
    assert!(Ntfy::new(local).ready().unwrap_err().cause.contains("topic"));
    assert!(Webhook::new(local).token("two\nlines").ready().unwrap_err().cause.contains("token"));
    assert!(Telegram::new("1:a/../b", "1").base_url(local).ready().is_err());
    assert!(Slack::new("ftp://127.0.0.1/x").ready().is_err());
}

#[tokio::test]
async fn a_login_page_is_no_delivery() {
    let mock = MockServer::start(|_| Reply::text(200, "\n<!DOCTYPE html><title>Sign in</title>"));
    for channel in every_channel(&mock.url()) {
        let sent = channel.send(&message()).await;
        // A webhook of one's own may answer with anything.
        assert_eq!(sent.is_ok(), channel.kind() == "webhook", "{}: {sent:?}", channel.kind());
    }
}
