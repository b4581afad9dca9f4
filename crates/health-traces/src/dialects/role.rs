//! What a dialect says about one span.

use std::borrow::Cow;

/// The part that a span plays in an agent's work.
pub(crate) enum Role<'a> {
    Model(ModelCall<'a>),
    Tool(ToolCall<'a>),
    /// A run of an agent, or a part of one. Its token totals repeat those of its model calls.
    Run,
}

pub(crate) struct ModelCall<'a> {
    pub(crate) provider: Option<&'a str>,
    pub(crate) model: Option<&'a str>,
    /// Input and output together.
    pub(crate) tokens: u64,
    pub(crate) is_embedding: bool,
}

/// The arguments and the result are `None` if the sender does not record them.
pub(crate) struct ToolCall<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) arguments: Option<Cow<'a, str>>,
    pub(crate) result: Option<Cow<'a, str>>,
}
