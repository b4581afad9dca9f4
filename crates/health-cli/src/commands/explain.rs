//! `explain`: names the cause of any error text.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::PathBuf,
    process::ExitCode,
};

use agent_health::{Diagnoser, Diagnosis, Evidence, playbooks::MAX_EVIDENCE_BYTES};
use anyhow::{Context, Result};
use health_core::support::{stderr, text};
use serde_json::json;

use crate::{
    invocation::Invocation,
    output::{self, BAD, DIM},
};

const MAX_LINE_CHARS: usize = 1_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An agent's output, or any error text [default: stdin]
    file: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, invocation: &Invocation) -> Result<ExitCode> {
    let health = invocation.health()?;
    let redactor = health.engine().context().redactor();
    let output = text::safe_text(&read(args)?, redactor);
    let known = health.playbooks().diagnose(&Evidence::new(&output));
    let known = known.map(|known| known.cleaned(redactor));
    let line =
        || stderr::main_error_line(&output).map(|it| text::safe_line(it, MAX_LINE_CHARS, redactor));

    match (&known, invocation.global.json) {
        (Some(known), true) => output::print_json(known)?,
        (Some(known), false) => output::print(known_text(known))?,
        (None, true) => output::print_json(
            &json!({"kind": null, "cause": null, "evidence": line(), "fixes": []}),
        )?,
        (None, false) => output::print(match line() {
            Some(line) => format!("Cause: not known\nLine:  {line}\n"),
            None => "Cause: not known, as there is no text\n".into(),
        })?,
    }
    Ok(if known.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(Args { file }: &Args) -> Result<String> {
    match file.as_deref().filter(|path| path.as_os_str() != "-") {
        Some(path) => File::open(path)
            .and_then(|file| read_end(file, MAX_EVIDENCE_BYTES))
            .with_context(|| format!("cannot read {}", path.display())),
        None => {
            if io::stdin().is_terminal() {
                output::note("Paste the error, then press Ctrl-D on an empty line.");
            }
            read_end(io::stdin(), MAX_EVIDENCE_BYTES).context("cannot read stdin")
        }
    }
}

/// Reads to the end in bounded memory, and returns at least the last `max` bytes as text.
fn read_end(mut output: impl Read, max: usize) -> io::Result<String> {
    let mut kept = Vec::new();
    let mut read_piece = |kept: &mut Vec<u8>| (&mut output).take(max as u64).read_to_end(kept);
    let mut size = read_piece(&mut kept)?;
    let encoding = encoding_rs::Encoding::for_bom(&kept).map_or(encoding_rs::UTF_8, |it| it.0);
    while size == max {
        // Drop an even number of bytes, to keep UTF-16 aligned.
        kept.drain(..kept.len().saturating_sub(max) & !1);
        size = read_piece(&mut kept)?;
    }
    Ok(encoding.decode_with_bom_removal(&kept).0.into_owned())
}

fn known_text(Diagnosis { kind, cause, evidence, fixes, .. }: &Diagnosis) -> String {
    let fixes: Vec<_> = fixes.iter().map(ToString::to_string).collect();
    let fixes = fixes.join("\n       ");
    format!("Cause: {BAD}{cause}{BAD:#} {DIM}({kind}){DIM:#}\nLine:  {evidence}\nFix:   {fixes}\n")
}
