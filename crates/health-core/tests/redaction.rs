//! Secrets go, and the words that explain a failure stay.

use health_core::{Environment, Redactor};
use health_testkit::seeded;
use proptest::prelude::*;
use serde_json::json;

/// `@@` stands for the secret.
const PLACES: [(&str, &str); 21] = [
    ("invalid x-api-key @@", "sk-ant-api03-Abc_123-xyz"),
    ("Incorrect API key provided: @@.", "sk-proj-****************Zx9Q"),
    ("key\\n@@", "sk-0123456789abcdef"),
    ("@@ is not valid", "AIzaSyA0123456789abcdefghij"),
    ("@@", "ghp_0123456789abcdefABCDEF"),
    ("jwt @@ expired", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.c2ln"),
    ("Authorization: Bearer @@", "abc"),
    ("{'authorization': 'Basic @@'}", "dXNlcjpwdw=="),
    ("sent bearer @@ to it", "t0ken.value"),
    ("postgres://app:@@@db:5432/main", "p@ss:w0rd"),
    ("https://@@@github.com/a/b", "0123456789abcdef"),
    ("https://api.telegram.org/bot@@/sendMessage", "123456:AAE-abc_def"),
    ("https://hooks.slack.com/services/@@", "T0/B0/XXXXXXXX"),
    ("https://discord.com/api/webhooks/1/@@", "abc-DEF_1"),
    ("GET /v1?page=2&key=@@&x=1", "abc"),
    ("https://h/x?access_token=@@#top", "abc%2Fdef"),
    ("DB_PASSWORD=@@ ./run", "hunter"),
    (r#"{"api_key": "@@", "n": 1}"#, "two words"),
    (r#"{\"client_secret\": \"@@\"}"#, "abcdef"),
    ("x-api-key: @@", "abc123def456"),
    ("server --api-key @@ --port 1", "abcdefghij"),
];

#[test]
fn secrets_are_found_by_pattern() {
    for (place, secret) in PLACES {
        let redacted = Redactor::new().redact(&place.replacen("@@", secret, 1)).into_owned();
        assert_eq!(redacted, place.replacen("@@", "[REDACTED]", 1));
        assert_eq!(Redactor::new().redact(&redacted), redacted, "redacting twice changes nothing");
    }
}

#[test]
fn ordinary_errors_are_left_alone() {
    for text in [
        "SyntaxError: Unexpected token: identifier",
        "prompt is too long: 210000 tokens > 200000 maximum; max_tokens=4096",
        "Bearer authentication is required",
        "task-0123456789abcdef failed on disk-0123456789abcdef",
        "KeyError: 'ANTHROPIC_API_KEY'",
        "OPENAI_API_KEY does not start with sk-ant-",
        "Run: export ANTHROPIC_API_KEY=<your key>",
        "http://127.0.0.1:8080/a?limit=1 and ssh://git@host/repo",
        "status code=401",
    ] {
        assert_eq!(Redactor::new().redact(text), text);
    }
}

#[test]
fn values_are_learnt_from_variables_named_like_secrets() {
    let env = Environment::new("/home/agent")
        .with_var("PROXY_KEY", "swordfish")
        .with_var("TOKEN_FILE", "/run/token")
        .with_var("SHORT_TOKEN", "1");
    let redactor = Redactor::for_environment(&env);
    assert_eq!(redactor.redact("swordfish 1 /run/token"), "[REDACTED] 1 /run/token");
}

#[test]
fn objects_are_redacted_at_any_depth() {
    let redactor = Redactor::new();
    redactor.learn("swordfish");
    let mut context =
        json!({"a": [{"Password": 1234, "swordfish": "a swordfish"}], "max_tokens": 5});
    redactor.redact_object(context.as_object_mut().unwrap());
    let clean = json!({"Password": "[REDACTED]", "[REDACTED]": "a [REDACTED]"});
    assert_eq!(context, json!({"a": [clean], "max_tokens": 5}));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_known_value_never_survives(
        secret in "[a-z0-9é]{6,20}",
        around in prop::collection::vec("(?s).{0,12}|token=|://|Bearer |sk-", 0..6),
    ) {
        let redactor = Redactor::new();
        redactor.learn(&secret);
        let text = around.join(&secret) + &secret;
        prop_assert!(!redactor.redact(&text).contains(&secret));
    }
}
