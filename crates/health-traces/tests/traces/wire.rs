//! Bodies as senders really write them, and the replies.

use health_traces::DecodeError;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use proptest::prelude::*;

use super::*;

#[test]
fn json_gives_what_protobuf_does() {
    let export =
        export(&[], [chat(1, 1), tool(1, 2, "{}", "ok"), chat(1, 3).failed(REFUSED), root(1)]);
    let decoded = |encoding, body: &[u8]| {
        format!("{:?}", Batch::decode(Signal::Traces, encoding, body).unwrap())
    };
    let json = serde_json::to_string_pretty(&export).unwrap().replace('\n', "\r\n");
    assert_eq!(
        decoded(Encoding::Json, format!("\u{feff}{json}").as_bytes()),
        decoded(Encoding::Protobuf, &export.encode_to_vec())
    );
}

#[test]
fn a_prompt_that_was_cut_inside_a_character_spoils_nothing() {
    let mut call = chat(1, 1);
    call.attributes.extend(attributes(&[("gen_ai.input.messages", "café")]));
    let mut body = export(&[], [call]).encode_to_vec();
    *body.last_mut().unwrap() = 0xc3;
    assert!(ExportTraceServiceRequest::decode(&body[..]).is_err());
    let mut watch = Watch::new();
    watch.send_body(Signal::Traces, Encoding::Protobuf, &body);
    assert_eq!(watch.summary().tokens.total, 110);
}

#[test]
fn json_may_have_capitals_numbers_structured_values_and_unknown_fields() {
    let span = |n| {
        format!(
            r#"{{"traceId": "5B8EFFF798038103D269B633813FC60C", "spanId": "EEE19B7EC3C1B17{n}",
                "parentSpanId": "EEE19B7EC3C1B170", "endTimeUnixNano": {n}, "new": [1], "status": {{}},
                "attributes": [
                  {{"key": "gen_ai.tool.name", "value": {{"stringValue": "look_up"}}}},
                  {{"key": "empty", "value": {{}}}},
                  {{"key": "gen_ai.tool.call.result", "value": {{"intValue": 0}}}},
                  {{"key": "gen_ai.tool.call.arguments", "value": {{"kvlistValue": {{"values": [
                    {{"key": "attempt", "value": {{"intValue": "{n}"}}}}]}}}}}}]}}"#
        )
    };
    let spans = (1..6).map(span).collect::<Vec<_>>().join(",");
    let body = format!(
        r#"{{"resourceSpans": [{{"resource": null, "scopeSpans": [{{"spans": [{spans}]}}]}}]}}"#
    );
    let mut watch = Watch::new();
    assert_eq!(
        watch.send_body(Signal::Traces, Encoding::Json, body.as_bytes()),
        Receipt::default()
    );
    assert_eq!(watch.state(), LOOPING);
}

#[test]
fn an_empty_export_succeeds_and_a_bad_one_is_not_quoted() {
    for (encoding, body) in [(Encoding::Protobuf, ""), (Encoding::Json, ""), (Encoding::Json, "{}")]
    {
        let receipt = Watch::new().send_body(Signal::Traces, encoding, body.as_bytes());
        let reply = if encoding == Encoding::Json { "{}" } else { "" };
        assert_eq!(receipt.encode(Signal::Traces, encoding), reply.as_bytes());
    }
    for body in [
        "PRIVATE",
        "[]",
        "{",
        r#"{"resourceSpans": "PRIVATE"}"#,
        r#"{"resourceSpans": ["PRIVATE"]}"#,
    ] {
        for encoding in [Encoding::Json, Encoding::Protobuf] {
            let error = Batch::decode(Signal::Traces, encoding, body.as_bytes()).unwrap_err();
            assert!(
                matches!(&error, DecodeError::Invalid(why) if !why.contains("PRIVATE")),
                "{error}"
            );
        }
    }
}

#[test]
fn a_span_without_valid_ids_is_rejected_alone() {
    let mut watch = Watch::new();
    let receipt = watch.send([Span::default(), chat(0, 1), chat(1, 1)]);
    assert_eq!(watch.summary().tokens.total, 110);
    let reply = receipt.encode(Signal::Traces, Encoding::Protobuf);
    let partial = ExportTraceServiceResponse::decode(&reply[..]).unwrap().partial_success.unwrap();
    assert_eq!((partial.rejected_spans, partial.error_message.contains("ids")), (2, true));
    let json = String::from_utf8(receipt.encode(Signal::Traces, Encoding::Json)).unwrap();
    assert!(json.starts_with(r#"{"partialSuccess":{"rejectedSpans":"2","errorMessage""#), "{json}");
}

proptest! {
    #![proptest_config(health_testkit::seeded(500))]

    #[test]
    fn a_damaged_export_is_refused_or_read_and_never_panics(
        is_json: bool,
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let export = export(&[], [chat(1, 1).raised("E", "é"), tool(1, 2, "é", "é").failed("é"), root(1)]);
        let (encoding, mut body) = match is_json {
            true => (Encoding::Json, serde_json::to_vec(&export).unwrap()),
            false => (Encoding::Protobuf, export.encode_to_vec()),
        };
        damage.into_iter().for_each(|(index, byte)| *index.get_mut(&mut body) = byte);
        if let Ok(batch) = Batch::decode(Signal::Traces, encoding, &body) {
            let mut watch = Watch::new();
            prop_assert!(watch.tracker.ingest(batch, watch.now).rejected <= 3);
            watch.tracker.end_all();
            prop_assert!(watch.errors().len() <= 3);
        }
    }
}
