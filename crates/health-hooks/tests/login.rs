//! The checks of the clients' logins, on files as the clients write them.

#![allow(clippy::unwrap_used)]

use chrono::DateTime;
use health_core::{Engine, Environment, ManualClock, Report, Scope, Status};
use health_hooks::Logins;
use health_testkit::Sandbox;
use serde_json::{Value, json};

const CLAUDE: &str = ".claude/.credentials.json";
const CODEX: &str = ".codex/auth.json";
const GEMINI: &str = ".gemini/oauth_creds.json";
const HERMES: &str = ".hermes/auth.json";
const NOW: i64 = 1_800_000_000;
const TOKEN: &str = "plum";
/// Its claims are `{"exp":1799999000}`.
const OLD_JWT: &str = "e30.eyJleHAiOjE3OTk5OTkwMDB9.plum";

fn in_hours(hours: i64) -> i64 {
    (NOW + hours * 3_600) * 1_000
}

fn claude(access_hours: i64, refresh_hours: Option<i64>) -> Value {
    json!({"claudeAiOauth": {"accessToken": TOKEN, "refreshToken": TOKEN,
        "expiresAt": in_hours(access_hours), "refreshTokenExpiresAt": refresh_hours.map(in_hours)}})
}

fn blanked() -> Value {
    json!({"claudeAiOauth": {"accessToken": "", "refreshToken": "", "expiresAt": 0,
        "refreshTokenExpiresAt": in_hours(500)}})
}

fn quarantined(tokens: Value) -> Value {
    json!({"active_provider": "openai-codex", "providers": {"openai-codex": {
        "tokens": tokens, "last_auth_error": {"relogin_required": true, "message": TOKEN}}}})
}

fn pool(statuses: &[&str]) -> Value {
    let entries = statuses.iter().map(|it| json!({"auth_type": "oauth", "last_status": it}));
    json!({"active_provider": "nous", "credential_pool": {"nous": entries.collect::<Vec<_>>()}})
}

async fn report(files: &[(&str, String)], vars: &[(&str, &str)]) -> Report {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(file, text)| drop(sandbox.write(file, text)));
    let env = Environment::new(sandbox.home());
    let env = vars.iter().fold(env, |env, (name, value)| env.with_var(*name, *value));
    let clock = ManualClock::new(DateTime::from_timestamp(NOW, 0).unwrap());
    let engine = Engine::builder(env).clock(clock).source(Logins::new()).build();
    Report::clone(&*engine.run(Scope::startup()).await)
}

#[tokio::test]
#[cfg(not(target_os = "macos"))]
async fn a_file_shows_what_it_can() {
    let codex =
        |refresh: &str| json!({"tokens": {"access_token": OLD_JWT, "refresh_token": refresh}});
    let cases = [
        ("an old access token", CLAUDE, claude(-99, None)),
        ("over three days left", CLAUDE, claude(-1, Some(73))),
        ("under three days left", CLAUDE, claude(-1, Some(71))),
        ("only the access token is left", CLAUDE, claude(2, Some(-1))),
        ("both have ended", CLAUDE, claude(-2, Some(-1))),
        ("long ago", CLAUDE, claude(-999, Some(-900))),
        ("a refused refresh", CLAUDE, blanked()),
        ("only other secrets", CLAUDE, json!({"mcpOAuth": {}})),
        ("no map", CLAUDE, json!(TOKEN)),
        ("an old access token", CODEX, codex(TOKEN)),
        ("and no refresh token", CODEX, codex("")),
        ("a key", CODEX, json!({"OPENAI_API_KEY": TOKEN, "tokens": codex("")["tokens"]})),
        (
            "an old access token",
            GEMINI,
            json!({"refresh_token": TOKEN, "expiry_date": in_hours(-9)}),
        ),
        (
            "and no refresh token",
            GEMINI,
            json!({"access_token": TOKEN, "expiry_date": in_hours(-9)}),
        ),
        ("a refused refresh", HERMES, quarantined(json!({}))),
        ("and a new login", HERMES, quarantined(json!({"refresh_token": TOKEN}))),
        ("one of a pool is left", HERMES, pool(&["dead", "exhausted"])),
        ("none is", ".hermes/profiles/work/auth.json", pool(&["dead", "dead"])),
    ];
    let mut lines = Vec::new();
    for (case, file, saved) in cases {
        let clean = report(&[(file, saved.to_string())], &[]).await;
        let windows = format!("\u{feff}{saved:#}").replace('\n', "\r\n");
        assert_eq!(report(&[(file, windows)], &[]).await, clean);
        assert!(!serde_json::to_string(&clean).unwrap().contains(TOKEN));
        let shown = clean
            .checks()
            .iter()
            .map(|it| format!("{} [{}] {} | {}", it.check_id, it.status, it.message, it.fix_hint));
        lines.push(
            format!("{case}: {}", shown.collect::<String>())
                .trim_end_matches([' ', '|'])
                .to_owned(),
        );
    }
    insta::assert_snapshot!(lines.join("\n"));
}

#[tokio::test]
#[cfg(not(target_os = "macos"))]
async fn a_login_that_its_client_does_not_use_is_not_checked() {
    let claude = (CLAUDE, blanked());
    let gemini = (GEMINI, json!({"expiry_date": in_hours(-9)}));
    let hermes = (HERMES, quarantined(json!({})));
    let key = [("ANTHROPIC_API_KEY", "pear-orchard"), ("GEMINI_API_KEY", "pear")];
    let chosen =
        |kind| format!(r#"{{"security": {{"auth": {{"selectedType": "{kind}"}}}}}} // mine"#);
    let refused = r#"{"cut": "\ud83d", "customApiKeyResponses": {"rejected": ["orchard"]}}"#;
    for (login, file, text, vars, is_used) in [
        (&claude, "other", "", &key[..], false),
        (&claude, ".claude.json", refused, &key, true),
        (&claude, ".claude/settings.json", r#"{"env": {"ANTHROPIC_API_KEY": ""}}"#, &key, true),
        (
            &claude,
            ".claude/settings.json",
            r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#,
            &[],
            false,
        ),
        (&claude, ".claude/settings.json", r#"{"apiKeyHelper": "pass key"}"#, &[], false),
        (&gemini, "other", "", &key, false),
        (&gemini, ".gemini/settings.json", &chosen("oauth-personal"), &key, true),
        (&gemini, ".gemini/settings.json", &chosen("vertex-ai"), &[], false),
        (&hermes, ".hermes/.env", "OPENROUTER_API_KEY=pear\n", &[], false),
        (&hermes, ".hermes/config.yaml", "model: {provider: openrouter}", &[], false),
        (
            &hermes,
            ".hermes/config.yaml",
            "model: {provider: openai-codex}",
            &[("OPENAI_API_KEY", "pear")],
            true,
        ),
    ] {
        let report = report(&[(login.0, login.1.to_string()), (file, text.into())], vars).await;
        let statuses: Vec<_> = report.checks().iter().map(|it| it.status).collect();
        assert_eq!(statuses, [Status::Critical][..usize::from(is_used)], "{file}: {text}");
    }
}
