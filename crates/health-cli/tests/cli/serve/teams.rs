//! Members that beat through the command line.

use health_testkit::{Run, Sandbox, Signal, free_port, wait_until};

use super::{Served, cli};

fn make_loop(sandbox: &Sandbox) -> String {
    let beat = || cli(sandbox, "beat --team crew --member coder --action test --result red").run();
    (0..5).map(|_| beat().exits(0).stderr).collect()
}

#[test]
fn beat_finds_the_daemon_and_team_shows_the_members() {
    let sandbox = Sandbox::new();
    let served = Served::start(&sandbox);
    assert!(cli(&sandbox, "team").run().exits(0).stdout.starts_with("No team has members"));
    cli(&sandbox, "beat --team crew --member reviewer --activity idle").run().exits(0);
    assert_eq!(make_loop(&sandbox), "agent-health: coder is stuck (looping)\n");
    served.becomes("degraded");

    let table = cli(&sandbox, "team").run().exits(0).stdout;
    let ageless = table.lines().map(|line| line.get(..52).unwrap_or(line).trim_end());
    insta::assert_snapshot!(ageless.collect::<Vec<_>>().join("\n"), @r"
    Team crew: 2 members
      MEMBER    STATE                 ACTIVITY  RESTARTS
      coder     stuck (looping)       working   0
      reviewer  healthy               idle      0
    ");
    assert_eq!(cli(&sandbox, "team crew --json").run().json()["members"][0]["reason"], "looping");
    assert!(cli(&sandbox, "team other").run().exits(3).stderr.contains("no team is called"));

    cli(&sandbox, "beat --team crew --member coder --leave").run().exits(0);
    served.becomes("healthy");
}

#[test]
fn doctor_shows_the_teams_of_a_daemon_and_leaves_them_in_the_report() {
    let sandbox = Sandbox::new();
    let _served = Served::start(&sandbox);
    make_loop(&sandbox);
    let is_told = || cli(&sandbox, "prompt").run().stdout.contains("coder is stuck (looping)");
    wait_until("the prompt tells", is_told);
    assert!(cli(&sandbox, "doctor").run().exits(1).stdout.contains("[WARN] Team crew"));
    assert!(is_told());
    std::fs::remove_file(sandbox.path(".agent-health/state/report.json")).unwrap();
    wait_until("the prompt tells again", is_told);
}

#[test]
fn members_and_restart_budgets_survive_a_kill_with_time_to_beat() {
    let sandbox = Sandbox::new();
    let file = ".agent-health/state/teams.json";
    let veteran = r#"{"member_id": "veteran", "restart_count": 2, "silent_ms": 86400000}"#;
    sandbox.write(
        file,
        format!(r#"{{"version":1,"data":{{"teams":{{"a":{{"members":[{veteran}]}}}}}}}}"#),
    );
    let mut served = Served::start(&sandbox);
    cli(&sandbox, "beat --team a --member newcomer").run().exits(0);
    wait_until("it is saved", || sandbox.read(file).contains("newcomer"));
    served.process.signal(Signal::KILL);
    served.process.wait();

    let served = Served::start(&sandbox);
    served.becomes("healthy");
    let members = &served.json("GET /api/teams/a")["members"];
    assert_eq!([&members[0]["member_id"], &members[1]["state"]], ["newcomer", "healthy"]);
    assert_eq!(members[1]["restart_count"], 2);
}

#[test]
fn beat_sends_the_token_and_names_what_is_wrong() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let token = ("AGENT_HEALTH_TOKEN", "a-long-enough-token");
    let served = Served::with(&sandbox, &[token]);
    assert!(cli(&sandbox, "beat --member a").run().exits(3).stderr.contains(token.0));
    let vars = [token, ("AGENT_HEALTH_URL", &served.url)];
    let reply = cli(&elsewhere, "beat --member a --json").envs(vars).run().exits(0).json();
    assert_eq!(reply["state"], "healthy");

    elsewhere.settings(format!("[server]\nlisten = '127.0.0.1:{}'", free_port()));
    let said = cli(&elsewhere, "beat --member a").run().exits(3).stderr;
    assert!(said.contains("refused. Start one with: agent-health serve"), "{said}");
}
