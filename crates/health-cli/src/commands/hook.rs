//! `hook`: handles one event of an agent client.
//!
//! A hook runs after every tool call, and any exit code but 0 can block the user's prompt. So
//! `main` comes here before it parses arguments, and nothing here fails or starts a runtime.

use std::{
    ffi::OsString,
    io,
    net::SocketAddr,
    panic,
    process::{self, ExitCode},
    time::{Duration, Instant},
};

use agent_health::{
    Environment, Redactor, api,
    hooks::{Client, Hook, MAX_EVENT_BYTES},
};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rustix::event::{PollFd, PollFlags, poll};

use crate::{
    invocation::{GlobalArgs, Invocation},
    output,
    settings::{Listen, Settings, Span},
};

/// Well under the timeout that `install` gives the clients.
const STDIN_PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Whose event it is
    #[arg(value_parser = client_parser())]
    client: Client,
    /// agent-health's own folder, in place of $AGENT_HEALTH_HOME
    #[arg(long, value_name = "DIR")]
    home: Option<String>,
}

pub(super) fn client_parser() -> impl TypedValueParser<Value = Client> {
    let names = Client::ALL.iter().map(|client| client.as_str());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Client>())
}

/// Runs the hook if `words` are a plain call of one. Anything else is left to clap.
pub(crate) fn run_at_once(words: &[OsString]) -> Option<ExitCode> {
    let [command, client, flags @ ..] = words else { return None };
    let client = client.to_str().filter(|_| command == "hook")?.parse().ok()?;
    let (mut args, mut global) = (Args { client, home: None }, GlobalArgs::default());
    for flag in flags.chunks(2) {
        let [name, value] = flag else { return None };
        match name.to_str()? {
            "--home" => args.home = Some(value.to_str()?.into()),
            "--config" => global.config = Some(value.into()),
            "--app-dir" => global.app_dir = Some(value.into()),
            _ => return None,
        }
    }
    Some(run(&args, Environment::from_process(), global))
}

/// Whether `words`, which `cli` has refused, were meant to call a hook.
pub(crate) fn is_meant(words: &[OsString], cli: &clap::Command) -> bool {
    words.iter().find(|word| cli.find_subcommand(word).is_some()).is_some_and(|word| word == "hook")
}

pub(crate) fn run(args: &Args, real: Environment, global: GlobalArgs) -> ExitCode {
    panic::set_hook(Box::new(|_| process::exit(0)));
    let real = args.home.iter().fold(real, |env, home| env.with_var("AGENT_HEALTH_HOME", home));
    let invocation = Invocation::new(real, global);
    output::start_logging_if_asked(&invocation.env);
    // Gemini CLI would show stderr to its user at each event.
    if let Err(error) = handle(args.client, &invocation) {
        tracing::debug!("{error:#}");
    }
    ExitCode::SUCCESS
}

fn handle(client: Client, invocation: &Invocation) -> Result<()> {
    let event = read_event()?;
    // The saved report is of use even when the settings are not.
    let whole = || invocation.settings().inspect_err(|error| tracing::debug!("{error}")).ok();
    let settings = Settings::load_without_lists(&invocation.settings_path()).or_else(whole);
    let results_ttl = settings.as_ref().map(Settings::results_ttl);
    let settings = settings.unwrap_or_default();

    let hook = results_ttl.into_iter().fold(hook(client, invocation, &settings), Hook::results_ttl);
    let mut response = hook.handle(&event)?;
    if !response.output.is_empty() {
        // A secret may have been saved since the results were.
        Redactor::for_environment(&invocation.env).hide_known(&mut response.output);
    }
    let printed = output::print(response.output);
    let refreshed = if response.refresh { super::refresh::start(invocation) } else { Ok(()) };
    if let Some(failure) = response.failure {
        // The checks hold secrets too, which must not reach the log.
        let whole =
            whole().unwrap_or_else(|| settings.with_secrets_of(&invocation.settings_path()));
        invocation.builder(&whole).error_log().record(failure)?;
    }
    Ok(printed.and(refreshed)?)
}

/// What comes on stdin until it is closed, too large or too late. A timer on a second thread would
/// do the same, but on a busy machine the exit then waits for that thread's turn.
fn read_event() -> Result<Vec<u8>> {
    let (stdin, start, mut event) = (io::stdin(), Instant::now(), Vec::new());
    while event.len() <= MAX_EVENT_BYTES {
        let Some(left) = STDIN_PATIENCE.checked_sub(start.elapsed()) else { break };
        event.reserve(64 << 10);
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&left.try_into()?))? == 0
            || rustix::io::read(&stdin, rustix::buffer::spare_capacity(&mut event))? == 0
        {
            break;
        }
    }
    Ok(event)
}

fn hook(client: Client, invocation: &Invocation, settings: &Settings) -> Hook {
    let (env, state_dir) = (&invocation.env, invocation.home().state_dir());
    let url = api::Client::locate(env, &state_dir);
    let mut hook = Hook::new(client, state_dir).folder(env.cwd());
    if let Some(Span(interval)) = settings.interval {
        hook = hook.interval(interval);
    }
    match url.as_deref().and_then(address) {
        Some(address) => hook.daemon(address, settings.server.token(env).ok().flatten()),
        None => hook,
    }
}

/// There is no time for DNS or TLS.
fn address(url: &str) -> Option<SocketAddr> {
    let Listen(address) = url.strip_prefix("http://")?.trim_end_matches('/').parse().ok()?;
    Some(address)
}
