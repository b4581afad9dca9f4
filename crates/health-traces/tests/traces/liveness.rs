//! Working, idle, looping and stuck; and tokens.

use health_traces::MemberName;
use proptest::prelude::*;

use super::*;

fn same_calls(trace: u128, ids: std::ops::Range<u64>) -> impl Iterator<Item = Span> {
    ids.map(move |n| tool(trace, n, "{}", "nothing"))
}

#[test]
fn an_open_trace_is_at_work_and_then_stuck_and_its_root_makes_the_member_idle() {
    let mut watch = Watch::new();
    watch.send([chat(1, 1)]);
    watch.wait(599);
    assert_eq!(watch.state(), WORKING);
    watch.wait(1);
    assert_eq!(watch.state(), HUNG);
    watch.wait(7_200);
    assert_eq!(watch.state(), HUNG, "silence is no recovery");
    watch.send([chat(1, 2)]);
    assert_eq!(watch.state(), WORKING);
    watch.send([root(1)]);
    watch.wait(7_200);
    assert_eq!((watch.state(), watch.log()), (IDLE, vec![]));
}

#[test]
fn a_sleep_or_a_clock_that_jumps_makes_nobody_stuck() {
    let mut watch = Watch::new();
    watch.send([chat(1, 1)]);
    for hours in [8, -24, 1_000] {
        watch.now += TimeDelta::hours(hours);
        watch.wait(1);
        assert_eq!(watch.state(), WORKING);
    }
}

#[test]
fn the_fifth_equal_call_is_a_loop_and_another_call_ends_it() {
    let mut watch = Watch::new();
    watch.send(same_calls(1, 1..5));
    assert_eq!(watch.state(), WORKING);
    watch.send(same_calls(1, 5..9).chain([chat(1, 9)]));
    assert_eq!(watch.state(), LOOPING);
    let warning = "worker keeps calling the tool look_up and getting the same result";
    assert_eq!(watch.log(), [format!("warning traces.tool: {warning}")]);
    watch.send([tool(1, 10, "{}", "found it")]);
    assert_eq!(watch.state(), WORKING);
}

#[test]
fn parallel_conversations_neither_make_a_loop_nor_hide_one_or_a_hang() {
    let mut watch = Watch::new();
    watch.send((1..20).map(|n| tool(n.into(), n, "{}", "nothing")));
    assert_eq!(watch.state(), WORKING);

    let mut watch = Watch::new();
    for n in 1..6 {
        watch.send([tool(1, n, "{}", "nothing"), tool(2, n, "{}", &format!("{n}0% done"))]);
    }
    assert_eq!(watch.state(), LOOPING);

    let mut watch = Watch::new();
    watch.send([chat(1, 1)]);
    for trace in 2..13 {
        watch.wait(60);
        watch.send([chat(trace, 1), root(trace)]);
    }
    assert_eq!(watch.state(), HUNG);
    watch.wait(3_600);
    assert_eq!(watch.state(), IDLE, "the member has worked on without it");
    assert_eq!(watch.log(), ["warning traces.run: worker left 1 trace unfinished"]);
}

#[test]
fn changing_ids_hide_no_loop_and_a_poll_that_gets_on_is_none() {
    let mut watch = Watch::new();
    let poll = |trace, n, percent| {
        let result = format!(r#"{{"percent": {percent}, "attempt": {n}, "at": "10:30:0{n}"}}"#);
        tool(trace, n, &format!(r#"{{"request_id": "r{n}"}}"#), &result)
    };
    watch.send((1..9).map(|n| poll(1, n, n * 10)));
    assert_eq!(watch.state(), WORKING);
    watch.send((1..9).map(|n| poll(2, n, 10)));
    assert_eq!(watch.state(), LOOPING);
}

#[test]
fn calls_whose_content_is_not_recorded_are_no_loop() {
    let mut watch = Watch::new();
    let bare = [("gen_ai.operation.name", "execute_tool"), ("gen_ai.tool.name", "look_up")];
    let hidden = [
        ("openinference.span.kind", "TOOL"),
        ("input.value", "__REDACTED__"),
        ("output.value", "__REDACTED__"),
    ];
    watch.send((1..20).flat_map(|n| [span(1, n, &bare), span(2, n, &hidden)]));
    assert_eq!(watch.state(), WORKING);
}

#[test]
fn a_long_cycle_is_no_progress() {
    let mut watch = Watch::new();
    for n in 1..16 {
        assert_ne!(watch.state(), LOOPING);
        watch.send([tool(1, n, "{}", ["a", "b", "c"][n as usize % 3])]);
        watch.wait(60);
    }
    assert_eq!(watch.state(), HUNG);
}

#[test]
fn a_root_in_another_process_is_not_waited_for() {
    let mut watch = Watch::new();
    let (remote, server) =
        (Span { flags: 0x300, ..chat(1, 1) }, Span { kind: 2, ..span(2, 1, &[]) });
    watch.send([remote, server]);
    assert_eq!(watch.state(), IDLE);
}

#[test]
fn spans_that_follow_their_root_leave_nobody_stuck() {
    let mut watch = Watch::new();
    watch.send([root(1)]);
    watch.send([chat(1, 1)]);
    assert_eq!(watch.state(), IDLE, "a late one");
    watch.send([chat(1, ROOT + 5)]);
    assert_eq!(watch.state(), WORKING, "a background task");
    watch.wait(600);
    assert_eq!((watch.state(), watch.summary().tokens.total), (IDLE, 220));
}

#[test]
fn a_new_process_is_not_stuck_on_the_trace_that_the_last_one_left() {
    let mut watch = Watch::new();
    let process = |id| [("service.name", "worker"), ("service.instance.id", id)];
    watch.send_as(&process("first"), [chat(1, 1)]);
    watch.wait(600);
    assert_eq!(watch.state(), HUNG);
    watch.send_as(&process("second"), [chat(2, 1), root(2)]);
    watch.wait(1);
    assert_eq!(watch.state(), IDLE);
}

#[test]
fn a_resumed_member_keeps_its_tokens_and_stays_stuck_until_it_is_heard() {
    let mut before = Watch::new();
    before.send([chat(1, 1)]);
    before.wait(600);
    let mut watch = Watch::new();
    watch.tracker.resume(MemberName::new("default", "worker"), before.summary());
    watch.wait(5);
    assert_eq!(watch.summary(), before.summary());
    watch.send([chat(1, 2)]);
    assert_eq!((watch.state(), watch.summary().tokens.last_hour), (WORKING, 220));
}

#[test]
fn members_are_named_by_their_resource() {
    let mut watch = Watch::new();
    let long = "é".repeat(100);
    watch.send_as(&[("service.namespace", "lab"), ("service.name", "a\n\x1b[31mb")], [root(1)]);
    watch.send_as(&[("service.name", &long)], [root(1)]);
    watch.send_as(&[], [root(1)]);
    let names = watch.tracker.take_summaries().into_iter();
    let mut names: Vec<_> = names.map(|(it, _)| format!("{}/{}", it.team, it.id)).collect();
    names.sort();
    assert_eq!(names, ["default/unknown_service", &format!("default/{}", &long[..128]), "lab/a b"]);
}

#[test]
fn tokens_are_counted_once_whatever_the_parents_repeat() {
    let mut watch = Watch::new();
    let mut root = root(1);
    root.attributes.extend(attributes(&[("gen_ai.usage.input_tokens", "200")]));
    // A second library has wrapped the first call in a span of its own.
    watch.send([chat(1, 1).under(2), chat(1, 2).seconds(0, 2)]);
    watch.send([chat(1, 3), root]);
    assert_eq!(watch.summary().tokens.total, 220);
}

#[test]
fn token_counts_that_the_sdk_dropped_are_one_warning() {
    let mut watch = Watch::new();
    let uncounted = |n| span(1, n, &[("openinference.span.kind", "LLM")]);
    let cut = |span| Span { dropped_attributes_count: 9, ..span };
    watch.send([uncounted(1), cut(chat(1, 2)), cut(uncounted(3).failed("Overloaded"))]);
    assert_eq!(watch.log(), [""; 0]);
    watch.send([cut(uncounted(4)), cut(uncounted(5))]);
    let expected = "warning traces.run: Not all tokens of worker are counted, because its SDK \
        drops attributes from long spans. Start it with OTEL_ATTRIBUTE_COUNT_LIMIT=100000";
    assert_eq!(watch.log(), [expected]);
}

#[test]
fn a_member_is_over_its_limit_for_an_hour() {
    let mut watch = Watch::with(TrackerConfig::default().tokens_per_hour(220));
    watch.send([chat(1, 1), chat(1, 2)]);
    assert_eq!(watch.summary().tokens.exceeded_limit(), None);
    watch.wait(1_800);
    watch.send([chat(1, 3), root(1)]);
    watch.wait(1_799);
    assert_eq!(watch.summary().tokens.exceeded_limit(), Some(220));
    watch.wait(1);
    let tokens = watch.summary().tokens;
    assert_eq!((tokens.exceeded_limit(), tokens.last_hour, tokens.total), (None, 110, 330));
}

proptest! {
    #![proptest_config(health_testkit::seeded(100))]

    #[test]
    fn neither_batching_nor_resending_changes_the_verdict(
        kinds in prop::collection::vec(0..5_u8, 1..30),
        size in 1..10_usize,
        ends: bool,
    ) {
        let of_kind = |(kind, n)| match kind {
            0 => chat(1, n),
            1 => chat(1, n).failed(REFUSED),
            2 => tool(1, n, "{}", "up"),
            _ => tool(1, n, "{}", "down"),
        };
        let spans: Vec<_> = kinds.into_iter().zip(1..).map(of_kind).chain(ends.then(|| root(1))).collect();
        let (mut whole, mut pieces) = (Watch::new(), Watch::new());
        whole.send(spans.iter().rev().cloned());
        for piece in spans.chunks(size) {
            pieces.send(piece.to_vec());
            pieces.send(piece.to_vec());
        }
        pieces.send(spans);
        prop_assert_eq!(whole.summary(), pieces.summary());
        prop_assert_eq!(whole.log(), pieces.log());
    }
}
