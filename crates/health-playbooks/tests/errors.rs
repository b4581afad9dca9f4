//! Knowing an error by its text. The messages have the shapes that each SDK gives them.

#![allow(clippy::unwrap_used)]

use health_core::Severity;
use health_playbooks::{LoggedError, Playbooks};
use health_testkit::{Sandbox, seeded};
use proptest::prelude::*;
use serde_json::json;

fn kind(error: LoggedError<'_>) -> String {
    Playbooks::builtin().for_error(error).map_or("none", |found| found.kind).into()
}

const MESSAGES: &str = r#"
bad_key 401 invalid x-api-key (path: /v1/messages, type: authentication_error)
bad_key Error code: 401 - {'type': 'error', 'error': {'type': 'authentication_error'}}
bad_key Error code: 401 - User not found.
bad_key 401 Incorrect API key provided: [REDACTED].
bad_key litellm.AuthenticationError: OpenrouterException - No auth credentials found
bad_key google.genai.errors.ClientError: 400 INVALID_ARGUMENT. API key not valid.
bad_key Invalid API key · Please run /login
bad_key authentication_failed
bad_key HTTP status client error (401 Unauthorized) for url (https://api.anthropic.com/v1/messages)
no_credit 400 Your credit balance is too low to access the Anthropic API.
no_credit Error code: 429 - {'error': {'type': 'insufficient_quota'}}
no_credit Error code: 429 - You exceeded your current quota, please check your plan and billing details.
no_credit 429 You exceeded your current quota, please check your plan and billing details. For more information on this error, read the docs: https://platform.openai.com/docs
no_credit 429 {"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}
no_credit Error code: 402 - This request requires more credits
no_credit litellm.BudgetExceededError: Current cost: 10.2, Max budget: 10
no_credit billing_error
rate_limit 429 Slow down (path: /v1/messages, type: rate_limit_error)
rate_limit Error code: 429 - Too many
rate_limit google.genai.errors.ClientError: 429 RESOURCE_EXHAUSTED. You exceeded your current quota, please check your plan and billing details. For more information, head to: https://ai.google.dev/
rate_limit StopFailure: rate_limit
rate_limit The model's API failed: rate_limit
login_expired The model's API failed: authentication_failed: Not logged in
overloaded The model's API failed: HTTP 529
none The model's API failed: max_output_tokens
overloaded 529 Overloaded (path: /v1/messages, type: overloaded_error)
overloaded 503 {} (path: /v1/messages)
overloaded server busy, please try again.  maximum pending requests exceeded (status code: 503)
overloaded overloaded
context_too_long 400 prompt is too long: 210401 tokens > 200000 maximum
context_too_long Error code: 400 - This model's maximum context length is 128000 tokens.
context_too_long litellm.ContextWindowExceededError: litellm.BadRequestError
context_too_long the request exceeds the available context size, try increasing it
missing_model 404 model: claude-2 (path: /v1/messages, type: not_found_error)
missing_model Error code: 404 - The model `gpt-9` does not exist or you do not have access to it.
missing_model ollama._types.ResponseError: model 'llama9' not found (status code: 404)
missing_model model "llama9" not found, try pulling it first
missing_model model_not_found
refused Connection to 127.0.0.1:50509 failed: [Errno 111] Connection refused
refused Error: connect ECONNREFUSED 127.0.0.1:11434
missing_module ModuleNotFoundError: No module named 'mcp'
missing_module Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'zod' imported from /srv/a.js
disk_full OSError: [Errno 28] No space left on device
none 401 Client Error: Unauthorized for url: https://example.com/private
none HTTP 429 Too Many Requests from https://api.github.com/search
none GitHub API rate limit exceeded
none Stripe: Invalid API Key provided
none paramiko.AuthenticationError: bad password
none openai reply has a syntax error at line 429, column 401
none llm call used 429 tokens in 503 ms
none Error: ENOSPC: System limit for number of file watchers reached
none Django model 'Invoice' not found
"#;

#[test]
fn messages_are_told_apart() {
    let cases = MESSAGES.trim().lines().map(|line| line.split_once(' ').unwrap());
    let wrong: Vec<_> = cases
        .map(|(wanted, message)| (wanted, kind(LoggedError::new(message)), message))
        .filter(|(wanted, found, _)| wanted != found)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_traceback_counts_but_its_frames_do_not() {
    let frames = "Traceback (most recent call last):\r\n  \
        File \"/venv/openai/_client.py\", line 429, in send\r\n    \
        retry(on=RateLimitError, unless=\"insufficient_quota\")\r\n";
    let with = |end: &str| kind(LoggedError::new("Failed").traceback(&format!("{frames}{end}")));
    assert_eq!(with("KeyError: 'choices'"), "none");
    assert_eq!(with("httpx.HTTPStatusError: 401 Unauthorized"), "none");
    assert_eq!(with("openai.AuthenticationError: no"), "bad_key");

    let node = "TypeError: fetch failed\n    at rate_limit_error (/a.js:429:1) {\n  \
        [cause]: Error: connect ECONNREFUSED ::1:11434";
    assert_eq!(kind(LoggedError::new("fetch failed").traceback(node)), "refused");
}

#[test]
fn a_bare_status_counts_only_in_a_call_to_a_model() {
    let error = LoggedError::new("HTTP 401");
    assert_eq!(kind(error.source("scheduler")), "none");
    assert_eq!(kind(error.source("agent.llm_client")), "bad_key");

    let facts = json!({"provider": "openrouter", "status_code": 402});
    assert_eq!(kind(LoggedError::new("Failed").context(facts.as_object().unwrap())), "no_credit");

    let fetch = LoggedError::new("HTTP 401 from https://platform.openai.com/usage");
    assert_eq!(kind(fetch.context(json!({"tool": "WebFetch"}).as_object().unwrap())), "none");
}

#[test]
fn a_tools_failure_has_a_fix_but_makes_no_issue() {
    let (playbooks, error) = (Playbooks::builtin(), LoggedError::new("No module named 'numpy'"));
    assert_eq!(playbooks.for_error(error).unwrap().severity, Some(Severity::Warning));
    assert_eq!(playbooks.for_error(error.source("tools.shell")).unwrap().severity, None);
}

#[test]
fn a_file_adds_patterns_and_rewords_builtin_ones() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(
        "p.toml",
        "[qdrant]\nsymptom = ''\nfix_steps = ['Start Qdrant.', 'Wait.']\n\
         [qdrant.errors]\ncause = 'Qdrant is down'\nmatch = [':6333.*refused', 'größe']\n\
         [no_credit]\nsymptom = ''\nfix_steps = ['Ask finance.']",
    );
    let playbooks = Playbooks::builtin().with_file(file).unwrap();
    let found = |message| json!(playbooks.for_error(LoggedError::new(message)));
    assert_eq!(
        found("db:6333: Connection refused"),
        json!({"kind": "qdrant", "cause": "Qdrant is down", "fix": "Start Qdrant. Wait."})
    );
    assert_eq!(found("Falsche größe")["kind"], "qdrant");
    assert_eq!(found("insufficient_quota")["fix"], "Ask finance.");
}

#[test]
fn a_bad_pattern_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    for (pattern, reason) in [("(", "unclosed group"), ("a|", "empty"), ("(a{999}){999}", "size")] {
        let text = format!(
            "[a]\nsymptom = ''\nfix_steps = []\n[a.errors]\ncause = ''\nmatch = ['{pattern}']"
        );
        let error = Playbooks::builtin().with_file(sandbox.write("p.toml", text)).unwrap_err();
        let error = error.to_string();
        assert!(error.contains("line 6") && error.contains(reason), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_frame_changes_a_diagnosis(path in "[^\r\n]*", line in 0..600, code in "[^\r\n]*") {
        let traceback = format!("  File \"{path}\", line {line}\n    {code} billing_error\nOops");
        prop_assert_eq!(kind(LoggedError::new("Failed").source("llm").traceback(&traceback)), "none");
    }
}
