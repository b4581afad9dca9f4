//! Secrets go, and the words that explain a failure stay.

use health_core::{Environment, Redactor};
use health_testkit::seeded;
use proptest::prelude::*;
use serde_json::json;

/// `@@` stands for the secret.
const PLACES: [(&str, &str); 45] = [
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
    ("Command '['server', '--api-key', '@@']' failed", "abcdefghij"),
    ("@@", "sk_live_0123456789abcdefghijklmn"),
    ("@@", "npm_0123456789abcdefghijklmn"),
    ("@@", "ya29.0123456789abcdefgh"),
    ("@@", "tvly-dev-0123456789abcdefgh"),
    ("bot @@ is blocked", "123456789:AA0123456789abcdefghijklmnopqrstuvw"),
    ("Authorization: @@", "0123456789abcdef"),
    ("x-api-key: @@", "abcdefghijklmnop"),
    ("Cookie: @@\nHost: h", "session=abc; theme=dark"),
    ("[(b'x-api-key', b'@@'), (b'accept', b'*/*')]", "abc"),
    ("{'api_key': b'@@'}", "abcdef"),
    ("ENCRYPTION_KEY=@@ ./run", "abcdefgh"),
    ("SECRET_KEY_BASE=@@", "abcdefgh"),
    ("Server=db;Pwd=@@;Uid=app", "hunter"),
    ("password: @@", "tr0ub!e&more"),
    ("curl -s -u bob:@@ https://h", "hunter"),
    ("postgres://app:@@@db:5432/main", "ab/cd+ef"),
    ("https://app:@@@h/x", "/abc"),
    ("dial app:@@@tcp(db:3306)/main failed", "p@ss/w:rd"),
    ("mysql -u app -p @@ main", "abc"),
    ("mysqldump -h db -p@@ main", "12x"),
    ("Command '['mysql', '-u', 'app', '-p@@']' failed", "abc"),
    ("['sshpass', '-p', '@@', 'ssh']", "abc"),
    ("redis-cli -h db -a @@ ping", "abc"),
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
        "GET https://registry:8443/@scope/name@1.2 and http://[::1]:80/@a/b",
        "docker run --name mysql -p 3306:3306 mysql; mkdir -p /var/lib/x; mysql -p -h db",
        "missing fields ['api_key', 'model_name']; sort_key=created_at",
        "npm_config_registry is not set; SSH_KEY=/home/a/.ssh/id",
        "invalid x-api-key: authentication_error",
        "Enter password: timed out; cookie: expired",
        "\x1b[31mno secret\x1b[0m",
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

#[test]
fn numbered_names_are_secrets_and_paths_are_not() {
    let env = Environment::new("/home/agent")
        .with_var("OPENAI_API_KEY_2", "swordfish")
        .with_var("MYSQL_PWD", "/swordtail")
        .with_var("PWD", "/srv/agent")
        .with_var("GOOGLE_APPLICATION_CREDENTIALS", "/etc/sa.json");
    let redactor = Redactor::for_environment(&env);
    let said = redactor.redact("swordfish /swordtail /srv/agent /etc/sa.json");
    assert_eq!(said, "[REDACTED] [REDACTED] /srv/agent /etc/sa.json");
}

#[test]
fn values_are_learnt_from_arguments() {
    let redactor = Redactor::new();
    let args = "--token|first-1|public|DB_PASS=second|-H|X-Api-Key: third-3|--model|fourth";
    redactor.learn_arguments(args.split('|'));
    let said = redactor.redact("first-1 second third-3 public fourth");
    assert_eq!(said, "[REDACTED] [REDACTED] [REDACTED] public fourth");
}

#[test]
fn a_colour_does_not_shield_a_secret() {
    let redactor = Redactor::new();
    redactor.learn("swordfish");
    for (text, clean) in [
        ("\x1b[31msk-ant-0123456789\x1b[0m", "[REDACTED]"),
        ("sk-ant-01234\x1b[1m56789", "[REDACTED]"),
        ("\x1b[36mtoken\x1b[0m=\x1b[35mabc\x1b[0m", "token=[REDACTED]"),
        ("sword\x1b[0mfish", "[REDACTED]"),
    ] {
        assert_eq!(redactor.redact(text), clean);
    }
}

#[test]
fn a_flag_or_header_in_a_list_hides_the_item_after_it() {
    let with = |secret| {
        json!({
            "argv": ["--token", secret, "--port", "1"],
            "headers": [["Authorization", secret], ["Accept", "*/*"]],
            "tools": ["get_token", "search"],
        })
    };
    let mut context = with("abc");
    Redactor::new().redact_object(context.as_object_mut().unwrap());
    assert_eq!(context, with("[REDACTED]"));
}

#[test]
fn a_known_value_is_hidden_however_a_program_spells_it() {
    for (name, value, printed) in [
        ("A_SECRET", r#"say "hi"\now"#, r#"say \"hi\"\\now"#),
        ("A_SECRET", "wJal/rX+Ut", "wJal%2FrX%2BUt"),
        ("SIGNING_KEY", "MIIEvQIBADANBg\nkqhkiG9w0BAQEF", "kqhkiG9w0BAQEF"),
        ("DATABASE_URL", "postgres://app:s3cr%40t!@db/main", "s3cr@t!"),
        ("PROXY", "http://bob:hunter@proxy:3128", "Ym9iOmh1bnRlcg"),
    ] {
        let redactor = Redactor::new();
        redactor.learn_if_secret(name, value);
        assert_eq!(redactor.redact(&format!("saw {printed}")), "saw [REDACTED]");
    }
    let redactor = Redactor::new();
    redactor.learn_if_secret("DATABASE_URL", "postgres://postgres:postgres@db/main");
    assert_eq!(redactor.redact("postgres is down"), "postgres is down");
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_secret_among_any_arguments_is_learnt(
        noise in prop::collection::vec("(--|=|:|://|@|%|%4|/|é|key| ){0,6}", 0..4),
        secret in "[A-Z][a-z0-9]{7}",
        place in prop::sample::select(vec!["--token\n#", "--api-key=#", "A_TOKEN=#", "x://a:#@h"]),
    ) {
        let (redactor, planted) = (Redactor::new(), place.replace('#', &secret));
        redactor.learn_arguments(noise.iter().map(String::as_str).chain(planted.lines()));
        prop_assert_eq!(redactor.redact(&secret), "[REDACTED]");
    }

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
