//! What is refused, and what still works beside it.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use health_traces::{DecodeError, MAX_BODY_BYTES, gunzip};

use super::*;

#[test]
fn a_body_is_limited_once_unpacked_too() {
    let gzip = |size| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(&vec![0; size]).unwrap();
        packer.finish().unwrap()
    };
    let mebibyte = gzip(1 << 20);
    let full = mebibyte.repeat(MAX_BODY_BYTES >> 20);
    assert_eq!(gunzip(&full).map(|it| it.len()), Ok(MAX_BODY_BYTES));
    assert_eq!(gunzip(&[full, gzip(1)].concat()), Err(DecodeError::TooLarge));
    assert_eq!(gunzip(&mebibyte[..100]), Err(DecodeError::NotGzip));
}

#[test]
fn a_flood_of_empty_spans_is_refused() {
    let body = export(&[], vec![Span::default(); 50_000]).encode_to_vec();
    let error = Batch::decode(Signal::Traces, Encoding::Protobuf, &body).unwrap_err();
    assert_eq!(error, DecodeError::TooManyRecords);
}

#[test]
fn a_span_with_a_huge_prompt_and_a_huge_event_keeps_its_meaning() {
    let mut call = chat(1, 1).raised("APIError", REFUSED);
    let prompt = attributes(&[("gen_ai.input.messages", &"image".repeat(1 << 20))]);
    call.attributes.splice(..0, prompt.clone());
    call.events.insert(0, Event { attributes: prompt, ..Event::default() });
    let mut watch = Watch::new();
    assert_eq!(watch.send([call, root(1)]), Receipt::default());
    assert_eq!(watch.summary().tokens.total, 110);
    assert!(watch.log().concat().ends_with(REFUSED));
}

#[test]
fn traces_that_never_end_are_refused_and_those_that_end_still_count() {
    let mut watch = Watch::new();
    let open = |traces: std::ops::Range<u128>| traces.map(|trace| span(trace, 1, &[]));
    let receipt = watch.send(open(1..5_101));
    assert_eq!((receipt.rejected, receipt.reason.contains("5000 for a member")), (100, true));
    assert_eq!(watch.send([chat(9_000, 1).failed(REFUSED), root(9_000)]).rejected, 0);
    assert_eq!(watch.errors().len(), 1);

    let mut rejected =
        |name, count: u128| watch.send_as(&[("service.name", name)], open(1..count + 1)).rejected;
    assert_eq!([rejected("b", 5_000), rejected("c", 5_000), rejected("d", 5_000)], [0; 3]);
    assert_eq!(rejected("e", 10), 10);
    watch.tracker.forget(&health_traces::MemberName::new("default", "b"));
    assert_eq!(watch.send_as(&[("service.name", "f")], open(1..11)).rejected, 0);
}
