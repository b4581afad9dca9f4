//! A provider's key that is refused, in this shell or where it is saved.

use super::*;

const GOOD: &str = "sk-ant-api03-plum";
const BAD: &str = "sk-ant-api03-pear";
const ADVICE: &str = "To save this shell's, run: agent-health setup";

fn provider() -> MockServer {
    MockServer::start(|request| match request.header("x-api-key") {
        Some(GOOD) => Reply::json(200, json!({"data": []})),
        _ => Reply::json(401, json!({"error": {"type": "authentication_error"}})),
    })
}

fn run(mut command: Command, provider: &MockServer, key: &str) -> Finished {
    command.env("ANTHROPIC_BASE_URL", provider.url()).env("ANTHROPIC_API_KEY", key).run()
}

#[test]
fn a_refused_key_does_not_replace_the_saved_one_and_nor_does_its_address() {
    let (machine, usual, gateway) = (Machine::new(), provider(), provider());
    run(machine.setup("--yes"), &usual, GOOD).exits(0);
    let saved = machine.sandbox.read(".agent-health/env");
    for provider in [&usual, &gateway] {
        let doctor = run(machine.cli("doctor"), provider, BAD).exits(2);
        says(&doctor, "This shell has another ANTHROPIC_API_KEY");
        assert!(!doctor.stdout.contains("run: agent-health setup"), "{doctor:#?}");

        let setup = run(machine.cli("setup --yes"), provider, BAD).exits(1);
        says(&setup, "~/.agent-health/env keeps what it has for ANTHROPIC_API_KEY");
        says(&setup, "0 failed, 0 skipped. The scheduler sees the same");
        assert_eq!(machine.sandbox.read(".agent-health/env"), saved);
    }
}

#[test]
fn a_saved_key_that_is_refused_is_traced_to_its_file_and_replaced() {
    let (machine, provider) = (Machine::new(), provider());
    run(machine.setup("--yes"), &provider, GOOD).exits(0);
    let revoked = machine.sandbox.read(".agent-health/env").replace(GOOD, BAD);
    machine.sandbox.write(".agent-health/env", revoked);
    machine.cron_round();
    machine.cron_round();
    let alert = machine.messages().pop().unwrap();
    let fix =
        "saved in ~/.agent-health/env. To save a new one, export it and run: agent-health setup";
    assert!(alert.contains(fix), "{alert}");

    says(&run(machine.cli("doctor"), &provider, GOOD), ADVICE);
    machine.cron_round();
    says(&run(machine.cli("doctor"), &provider, GOOD), ADVICE);
    let setup = run(machine.cli("setup --yes"), &provider, GOOD).exits(0);
    says(&setup, "Replace ANTHROPIC_API_KEY in ~/.agent-health/env");
    says(&setup, "LLM Reachable passes now, but status shows its failure until the next");
    machine.cli("status").run().exits(2);
    machine.cron_round();
    machine.cli("status").run().exits(0);
    assert!(!run(machine.cli("setup --yes"), &provider, GOOD).stdout.contains("passes now"));
}
