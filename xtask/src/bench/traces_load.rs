//! OTLP exports in protobuf, shaped like those of a real agent on the `gen_ai` conventions.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// On average: half of a whole trace's ten spans are model calls of 110 tokens.
pub(super) const TOKENS_OF_A_SPAN: u64 = 55;

/// Stands where a trace's id goes.
const ID_MARK: &[u8; 16] = b"\xff-trace-id-mark\xff";
const ROOT: u64 = 100;
const MESSAGE: &str = r#"{"role":"user","parts":[{"type":"text","content":"Find the three most recent reports on the outage, compare what each says about its cause, and list whatever is still unexplained. Quote the sources, and say how sure you are of each point."}]},"#;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// One body, which can be sent again and again as other traces.
pub(super) struct Export {
    body: Vec<u8>,
    /// Where each span has its trace's id.
    ids: Vec<usize>,
    spans_in_a_trace: usize,
}

impl Export {
    /// Each has five model calls that repeat the conversation so far, four tool calls and a root.
    pub(super) fn whole_traces(member: &str, traces: usize) -> Self {
        let turns = (1..10).map(|n| if n % 2 == 1 { model_call(n) } else { tool_call(n) });
        let root =
            span(ROOT, "invoke_agent", &[text("pydantic_ai.all_messages", &MESSAGE.repeat(10))]);
        Self::new(member, &turns.chain([root]).collect::<Vec<_>>(), traces)
    }

    /// Each has one tool call, and no root.
    pub(super) fn open_traces(member: &str, traces: usize) -> Self {
        Self::new(member, &[tool_call(1)], traces)
    }

    fn new(member: &str, trace: &[Vec<u8>], traces: usize) -> Self {
        let resource = field(1, &field(1, &text("service.name", member)));
        let body = field(1, &[resource, field(2, &trace.concat().repeat(traces))].concat());
        let ids = body.windows(ID_MARK.len()).enumerate().filter(|(_, bytes)| bytes == ID_MARK);
        Self { ids: ids.map(|(at, _)| at).collect(), body, spans_in_a_trace: trace.len() }
    }

    pub(super) fn spans(&self) -> usize {
        self.ids.len()
    }

    pub(super) fn with_new_ids(&mut self) -> &[u8] {
        for trace in self.ids.chunks(self.spans_in_a_trace) {
            let id = u128::from(NEXT_ID.fetch_add(1, Relaxed)).to_be_bytes();
            trace.iter().for_each(|&at| self.body[at..][..id.len()].copy_from_slice(&id));
        }
        &self.body
    }
}

fn model_call(n: u64) -> Vec<u8> {
    let attributes = [
        text("gen_ai.provider.name", "openai"),
        text("gen_ai.request.model", "gpt-5"),
        text("gen_ai.response.model", "gpt-5-2025-08-07"),
        text("gen_ai.response.id", "chatcmpl-9Zx1Qe7TbVw3Lk0PaYc5Rn2Hd"),
        text("server.address", "api.openai.com"),
        text("gen_ai.tool.definitions", MESSAGE),
        text("gen_ai.input.messages", &MESSAGE.repeat(n as usize)),
        text("gen_ai.output.messages", MESSAGE),
        number("gen_ai.usage.input_tokens", 100),
        number("gen_ai.usage.output_tokens", 10),
    ];
    span(n, "chat", &attributes)
}

fn tool_call(n: u64) -> Vec<u8> {
    let attributes = [
        text("gen_ai.tool.name", "look_up"),
        text("gen_ai.tool.call.id", "call_Qe7TbVw3Lk0PaYc5"),
        text("gen_ai.tool.call.arguments", &format!(r#"{{"query":"outage reports","page":{n}}}"#)),
        text("gen_ai.tool.call.result", &format!("Page {n} of 9 at 10:30:00: {MESSAGE}")),
    ];
    span(n, "execute_tool", &attributes)
}

/// The `n`th span of a trace, as a field of its scope.
fn span(n: u64, operation: &str, attributes: &[Vec<u8>]) -> Vec<u8> {
    let time = |number: u8, second: u64| {
        [&[number << 3 | 1][..], &((1_800_000_000 + second) * 1_000_000_000).to_le_bytes()].concat()
    };
    let mut fields = vec![field(1, ID_MARK), field(2, &n.to_be_bytes())];
    fields.extend((n != ROOT).then(|| field(4, &ROOT.to_be_bytes())));
    fields.extend([field(5, operation.as_bytes()), time(7, n % ROOT), time(8, n + 1)]);
    let common = [
        text("gen_ai.operation.name", operation),
        text("gen_ai.agent.name", "researcher"),
        text("gen_ai.conversation.id", "01a2b7c0-d3b4-7286-88f2-4c6bb0b115f4"),
    ];
    fields.extend(common.iter().chain(attributes).map(|attribute| field(9, attribute)));
    field(2, &fields.concat())
}

fn text(key: &str, value: &str) -> Vec<u8> {
    [field(1, key.as_bytes()), field(2, &field(1, value.as_bytes()))].concat()
}

/// For a value under 128, which takes one byte.
fn number(key: &str, value: u8) -> Vec<u8> {
    [field(1, key.as_bytes()), field(2, &[3 << 3, value])].concat()
}

/// A field that has a length.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    let (mut bytes, mut length) = (vec![number << 3 | 2], content.len());
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes.extend(content);
    bytes
}
