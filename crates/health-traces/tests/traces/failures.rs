//! Which failed spans reach the error log, and how they are diagnosed.

use health_playbooks::{LoggedError, Playbooks};

use super::*;

const LOGGED: &str =
    "error traces.llm: A model call of worker failed: Error code: 401 - Incorrect API key provided";

/// The kind of the issue that an entry makes.
pub(super) fn issue(error: &NewError) -> Option<String> {
    let NewError { message, source, traceback, context, .. } = error;
    let error = LoggedError::new(message).source(source).traceback(traceback).context(context);
    let playbooks = Playbooks::builtin();
    playbooks.for_error(error).filter(|it| it.severity.is_some()).map(|it| it.kind.into())
}

fn step(n: u64) -> Span {
    span(1, n, &[("gen_ai.operation.name", "agent_step")])
}

#[test]
fn a_failure_is_logged_once_however_many_ancestors_repeat_it() {
    let mut watch = Watch::new();
    watch.send([chat(1, 1).under(2).failed(REFUSED)]);
    watch.send([step(2).seconds(0, 3).failed(REFUSED)]);
    assert_eq!(watch.log(), [""; 0], "a retry may follow");
    watch.send([root(1).failed(REFUSED)]);
    watch.send([chat(1, 4).failed(REFUSED)]);
    watch.wait(700);
    assert_eq!(watch.log(), [LOGGED]);
}

#[test]
fn a_swallowed_failure_is_logged_with_its_facts() {
    let mut watch = Watch::new();
    watch.send([chat(0xabc, 1).failed(REFUSED), root(0xabc)]);
    let [error] = &watch.errors()[..] else { panic!() };
    assert_eq!(issue(error).as_deref(), Some("bad_key"));
    let facts = serde_json::json!({"member_id": "worker", "team": "default", "trace_id": format!("{:032x}", 0xabc)});
    assert_eq!(Some(&error.context), facts.as_object());
}

#[test]
fn a_retry_overcomes_a_failure_in_either_order_of_arrival() {
    for order in [[0, 1], [1, 0]] {
        let mut watch = Watch::new();
        let spans = [chat(1, 1).failed("Overloaded"), chat(1, 2)];
        order.into_iter().for_each(|index| drop(watch.send([spans[index].clone()])));
        watch.wait(300);
        watch.send([root(1)]);
        assert_eq!(watch.log(), [""; 0]);
    }
}

#[test]
fn other_successes_overcome_nothing() {
    let embedding = span(1, 2, &[("gen_ai.operation.name", "embeddings")]);
    let (beside, elsewhere) = (chat(1, 2).seconds(1, 9), chat(2, 2));
    for other in [embedding, beside, elsewhere, step(2), tool(1, 2, "{}", "ok")] {
        let mut watch = Watch::new();
        watch.send([chat(1, 1).failed(REFUSED), other, root(1)]);
        assert_eq!(watch.log(), [LOGGED]);
    }
}

#[test]
fn an_agent_that_retries_for_ever_is_logged_once_after_two_minutes() {
    let mut watch = Watch::new();
    for n in 1..30 {
        watch.send([chat(1, n).failed(REFUSED)]);
        watch.wait(10);
        assert_eq!(watch.log(), if n == 12 { vec![LOGGED] } else { vec![] }, "{n}");
    }
}

#[test]
fn an_exit_logs_what_was_waiting() {
    let mut watch = Watch::new();
    watch.send([chat(1, 1).failed(REFUSED)]);
    watch.tracker.end_all();
    assert_eq!((watch.log(), watch.state()), (vec![LOGGED.to_owned()], IDLE));
}

#[test]
fn a_run_can_fail_by_itself() {
    let mut watch = Watch::new();
    let out_of_turns = root(1).raised("agents.MaxTurnsExceeded", "Max turns (10) exceeded");
    watch.send([chat(1, 1).failed("Overloaded"), chat(1, 2), out_of_turns]);
    let message = "A run of worker failed: MaxTurnsExceeded: Max turns (10) exceeded";
    assert_eq!(watch.log(), [format!("error traces.run: {message}")]);
}

#[test]
fn a_tools_failure_is_a_tools_and_makes_no_issue_even_if_it_ends_the_run() {
    let broken = |trace| tool(trace, 1, "{}", "").raised("HTTPError", REFUSED);
    let mut watch = Watch::new();
    watch.send([broken(1), chat(1, 2), root(1)]);
    watch.send([broken(2), root(2).raised("HTTPError", REFUSED)]);
    let errors = watch.errors();
    let lines = errors.iter().map(|it| (it.severity.to_string(), &*it.source, issue(it)));
    let expected = ["warning", "error"].map(|severity| (severity.to_owned(), "traces.tool", None));
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}

#[test]
fn a_tools_error_does_not_quote_its_arguments() {
    let mut watch = Watch::new();
    let call = tool(1, 1, r#"{"to": ["a private name"]}"#, "");
    let raised = |span: Span| span.raised("KeyError", "no contact 'a private name'");
    watch.send([raised(call), raised(root(1))]);
    let message = "The tool look_up in a run of worker failed: KeyError: no contact '…'";
    assert_eq!(watch.log(), [format!("error traces.tool: {message}")]);
}

/// What the log has of a tool's error.
fn kept(arguments: &str, error: &str) -> String {
    let mut watch = Watch::new();
    watch.send([tool(1, 1, arguments, "").failed(error), root(1)]);
    watch.errors()[0].message.split_once("failed: ").unwrap().1.into()
}

#[test]
fn an_argument_is_hidden_however_the_error_spells_it() {
    let diary =
        r#"{"note": "my long diary entry about what happened on Monday afternoon in town"}"#;
    for (arguments, error, expected) in [
        (
            r#"["Jane is ill\nand earns 90k"]"#,
            r"bad int: 'Jane is ill\nand earns 90k'",
            "bad int: '…'",
        ),
        (r#"["it's \"C:\\new\""]"#, r#"no 'it\'s "C:\\new"'"#, "no '…'"),
        (r#"["Zoë 😀 Li"]"#, r#"no "Zo\u00eb \ud83d\ude00 Li""#, r#"no "…""#),
        (r#"["Jane\nDoe"]"#, r#"no '"Jane\\nDoe"'"#, r#"no '"…"'"#),
        (r#"{"card": 4111111111111111, "n": 402}"#, "402 for 4111111111111111", "402 for …"),
        (r#"["Zoë Li & co"]"#, "404 /Zo%C3%AB%20Li%20%26%20co?q=Zo%c3%ab+Li+%26+co", "404 /…?q=…"),
        (
            diary,
            "input_value='my long diary entry abou...onday afternoon in town'",
            "input_value='…...…'",
        ),
        (diary, "input_value={'note': 'my lo...in town'}", "input_value={'note': '…...…'}"),
        (diary, "bad int: 'my long diary entry ab", "bad int: '…"),
        ("{'to': 'Jane Doe'}", "no contact Jane Doe", "no contact …"),
        (r#"["connection test"]"#, "connection refused...", "connection refused..."),
    ] {
        assert_eq!(kept(arguments, error), expected);
    }
    let many = |count| serde_json::json!(Vec::from_iter(100_000..100_000 + count)).to_string();
    assert_eq!(kept(&many(256), "KeyError: 100000, 100255"), "KeyError: …, …");
    assert_eq!(kept(&many(257), "KeyError: 100000"), "KeyError");
}

#[test]
fn a_cancelled_call_and_the_programs_own_requests_are_no_failures() {
    let mut watch = Watch::new();
    let cancel = |span: Span| span.raised("asyncio.exceptions.CancelledError", "");
    watch.send([cancel(chat(1, 1)), cancel(root(1))]);
    let request = |trace| span(trace, 1, &[("http.response.status_code", "404")]).failed("");
    watch.send([request(2), chat(2, 2), root(2), request(3).under(0)]);
    assert_eq!(watch.log(), [""; 0]);
}

#[test]
fn a_model_call_takes_the_status_of_its_request_and_the_causes_in_its_stack() {
    let mut watch = Watch::new();
    watch.send([span(1, 1, &[("http.response.status_code", "429")]).under(2).failed("")]);
    watch.send([chat(1, 2).raised("AI_APICallError", "Slow down"), root(1)]);
    assert_eq!(issue(&watch.errors()[0]).as_deref(), Some("rate_limit"));

    let stack = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    ask(PROMPT)\n\
        httpx.ConnectError: [Errno -2] Name or service not known\n\n\
        The above exception was the direct cause of the following exception:\n\n\
        Traceback (most recent call last):\n  File \"a.py\", line 2, in g\n\
        openai.APIConnectionError: Connection error.";
    let mut call = chat(2, 1).raised("openai.APIConnectionError", "Connection error.");
    call.events[0].attributes.extend(attributes(&[("exception.stacktrace", stack)]));
    watch.send([call, root(2)]);
    let [error] = &watch.errors()[..] else { panic!() };
    assert_eq!((issue(error).as_deref(), error.traceback.contains("PROMPT")), (Some("dns"), false));
}
