//! Each dialect's keys. The command's tests run the real SDKs that send them.

use serde_json::json;

use super::{failures::issue, *};

type Pairs = &'static [(&'static str, &'static str)];

/// A model call of 110 tokens, a tool call, and a root that repeats the tokens.
const DIALECTS: [[Pairs; 3]; 3] = [
    [
        &[
            ("openinference.span.kind", "LLM"),
            ("llm.token_count.prompt", "100"),
            ("llm.token_count.completion", "10"),
            ("input.value", "PRIVATE"),
            ("output.value", "PRIVATE"),
        ],
        &[
            ("openinference.span.kind", "TOOL"),
            ("tool.name", "look_up"),
            ("input.value", "PRIVATE"),
            ("output.value", "PRIVATE"),
        ],
        &[("openinference.span.kind", "AGENT"), ("llm.token_count.total", "550")],
    ],
    [
        &[
            ("ai.operationId", "ai.streamText.doStream"),
            ("ai.usage.inputTokens", "100"),
            ("ai.usage.outputTokens", "10"),
            ("gen_ai.usage.input_tokens", "100"),
        ],
        &[
            ("ai.operationId", "ai.toolCall"),
            ("ai.toolCall.name", "look_up"),
            ("ai.toolCall.args", "PRIVATE"),
            ("ai.toolCall.result", "PRIVATE"),
        ],
        &[("ai.operationId", "ai.streamText"), ("ai.usage.inputTokens", "500")],
    ],
    // The older `gen_ai` names. The other tests use today's.
    [
        &[
            ("gen_ai.request.model", "mock"),
            ("gen_ai.usage.prompt_tokens", "100"),
            ("gen_ai.usage.completion_tokens", "10"),
        ],
        &[
            ("gen_ai.tool.name", "look_up"),
            ("tool_arguments", "PRIVATE"),
            ("tool_response", "PRIVATE"),
        ],
        &[("gen_ai.agent.name", "agent"), ("gen_ai.usage.input_tokens", "500")],
    ],
];

#[test]
fn each_shows_a_loop_a_refusal_and_its_tokens_and_keeps_no_content() {
    for [model, tool, run] in DIALECTS {
        let turns = || (1..6).flat_map(|n| [span(1, n * 2, model), span(1, n * 2 + 1, tool)]);
        let body = export(&[], turns()).encode_to_vec();
        let batch = Batch::decode(Signal::Traces, Encoding::Protobuf, &body).unwrap();
        assert!(!format!("{batch:?}").contains("PRIVATE"));

        let mut watch = Watch::new();
        watch.send(turns());
        assert_eq!(watch.state(), LOOPING, "{model:?}");
        assert!(watch.log()[0].contains("look_up"));
        let root = Span { attributes: attributes(run), ..root(1) };
        watch.send([span(1, 20, &model[..1]).failed(REFUSED), root]);
        assert_eq!((watch.state(), watch.summary().tokens.total), (IDLE, 550));
        let issues: Vec<_> = watch.errors().iter().map(issue).collect();
        assert_eq!(issues, [Some("bad_key".into())]);
    }
}

fn send_event(watch: &mut Watch, n: u64, name: &str, pairs: &[(&str, &str)]) {
    let record = json!({
        "timeUnixNano": n * SECOND,
        "body": {"stringValue": format!("claude_code.{name}")},
        "attributes": attributes(&[&[("prompt.id", "p1")], pairs].concat()),
    });
    let body = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record, {}]}]}]}).to_string();
    for _ in 0..2 {
        assert_eq!(
            watch.send_body(Signal::Logs, Encoding::Json, body.as_bytes()),
            Receipt::default()
        );
    }
}

#[test]
fn claude_codes_events_show_its_tokens_and_errors() {
    let mut watch = Watch::new();
    send_event(&mut watch, 1, "user_prompt", &[]);
    assert_eq!(watch.state(), WORKING);
    let tokens = [("input_tokens", "100"), ("cache_read_tokens", "7"), ("output_tokens", "10")];
    send_event(&mut watch, 2, "api_request", &tokens);
    let failed = [("tool_name", "Bash"), ("success", "false"), ("error_type", "ShellError")];
    send_event(&mut watch, 3, "tool_result", &failed);
    send_event(
        &mut watch,
        4,
        "api_error",
        &[("error", "Not found"), ("query_source", "generate_title")],
    );
    send_event(
        &mut watch,
        5,
        "api_error",
        &[("error", "invalid x-api-key"), ("status_code", "401")],
    );
    let expected = [
        "warning traces.tool: The tool Bash of unknown_service failed: ShellError",
        "error traces.llm: A model call of unknown_service failed: HTTP 401: invalid x-api-key",
    ];
    assert_eq!(watch.log(), expected);
    assert_eq!((watch.state(), watch.summary().tokens.total), (IDLE, 117));
}

#[test]
fn claude_code_is_never_stuck_since_it_may_wait_for_a_person_and_reports_no_results() {
    let mut watch = Watch::new();
    for n in 1..9 {
        send_event(&mut watch, n, "tool_result", &[("tool_name", "Bash"), ("tool_input", "ls")]);
    }
    watch.send([Span { name: "claude_code.llm_request".into(), ..chat(1, 1) }]);
    assert_eq!(watch.state(), WORKING);
    watch.wait(700);
    assert_eq!((watch.state(), watch.summary().tokens.total, watch.log()), (IDLE, 0, vec![]));
}
