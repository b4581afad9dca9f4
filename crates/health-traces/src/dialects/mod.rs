//! The conventions by which agent SDKs describe their work. Each dialect is one file.

pub(crate) mod claude_code;
mod gen_ai;
mod open_inference;
mod role;
mod vercel;

pub(crate) use self::role::Role;
use crate::attributes::Attributes;

/// Gives a span's role, or `None` if the span is not in this dialect.
type Dialect = for<'a> fn(Attributes<'a>) -> Option<Role<'a>>;

/// The first that knows a span decides. `gen_ai` is last, since the others use its keys too.
const DIALECTS: [Dialect; 3] = [open_inference::role, vercel::role, gen_ai::role];

pub(crate) fn role_of(span: Attributes<'_>) -> Option<Role<'_>> {
    DIALECTS.iter().find_map(|dialect| dialect(span))
}
