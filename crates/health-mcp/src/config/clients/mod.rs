//! One module per client: where its configs are, how it starts a server, and where it logs.

mod claude_code;
mod claude_desktop;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod goose;
mod hermes;
mod openclaw;
mod opencode;
mod unknown;
mod vscode;
mod windsurf;
mod zed;

pub(super) use self::unknown::CLIENT as UNKNOWN;
use super::client::Client;

pub(super) static CLIENTS: &[&Client] = &[
    &hermes::CLIENT,
    &claude_code::CLIENT,
    &claude_desktop::CLIENT,
    &cursor::CLIENT,
    &vscode::CLIENT,
    &copilot::CLIENT,
    &codex::CLIENT,
    &gemini::CLIENT,
    &windsurf::CLIENT,
    &zed::CLIENT,
    &opencode::CLIENT,
    &goose::CLIENT,
    &openclaw::CLIENT,
    &cline::CLIENT,
];

/// The clients to try, in order, when a file's client must be guessed from its keys.
pub(super) static BY_KEYS: [&Client; 8] = [
    &UNKNOWN,
    &codex::CLIENT,
    &hermes::CLIENT,
    &vscode::CLIENT,
    &zed::CLIENT,
    &openclaw::CLIENT,
    &opencode::CLIENT,
    &goose::CLIENT,
];
