//! `explain`: names the cause of any error text.

use std::{
    fs::File,
    io::{self, IsTerminal},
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
        || stderr::telling_line(&output).map(|it| text::safe_line(it, MAX_LINE_CHARS, redactor));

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
            .and_then(|file| stderr::read_end(file, MAX_EVIDENCE_BYTES))
            .with_context(|| format!("cannot read {}", path.display())),
        None => {
            if io::stdin().is_terminal() {
                output::note("Paste the error, then press Ctrl-D on an empty line.");
            }
            stderr::read_end(io::stdin(), MAX_EVIDENCE_BYTES).context("cannot read stdin")
        }
    }
}

fn known_text(Diagnosis { kind, cause, evidence, fixes, .. }: &Diagnosis) -> String {
    let fixes: Vec<_> = fixes.iter().map(ToString::to_string).collect();
    let fixes = fixes.join("\n       ");
    format!("Cause: {BAD}{cause}{BAD:#} {DIM}({kind}){DIM:#}\nLine:  {evidence}\nFix:   {fixes}\n")
}
