//! `run --traces` and `job --traces`. The tests send the spans in their child's place.

use super::*;

/// Says where its traces go, and exits with the code that the file `exit` will hold.
const CHILD: &str = r#"
echo "$OTEL_EXPORTER_OTLP_ENDPOINT" >> ~/endpoints
until [ -s ~/exit ]; do sleep 0.05; done
cat ~/stderr >&2 2>/dev/null
exit "$(cat ~/exit)"
"#;
const RUN: &str = "run --member coder --traces";
const JOB: &str = "job nightly --traces";

impl Home {
    fn start(&self, args: &str) -> (Running, String) {
        let running = self.cli(args).args(["--", "sh", "-c", CHILD]).start();
        wait_until("the child runs", || !self.endpoints().is_empty());
        (running, self.endpoints().remove(0))
    }

    /// One for each start of the child.
    fn endpoints(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.sandbox.path("endpoints")).unwrap_or_default();
        text.split_inclusive('\n').filter_map(|it| Some(it.strip_suffix('\n')?.into())).collect()
    }

    fn issues(&self) -> Vec<Value> {
        let status = self.cli("status --json").run().json();
        status["issues"].as_array().unwrap().iter().map(|it| it["check_id"].clone()).collect()
    }
}

#[test]
fn run_shows_and_alerts_a_loop_tokens_and_a_swallowed_refusal_with_no_daemon() {
    let home = Home::new("[traces]\ntokens_per_hour = 1000");
    let (mut run, endpoint) = home.start(RUN);
    let (origin, _) = endpoint.rsplit_once('/').unwrap();
    assert!(post(&format!("{origin}/v1/traces"), JSON, b"").starts_with("HTTP/1.1 404"));

    send(&endpoint, &[chat(1, 1)]);
    home.member_becomes("healthy working");
    send(&endpoint, &same_calls(1));
    home.is_alerted("coder is stuck (looping)");
    home.member_becomes("stuck looping");
    assert_eq!(home.issues(), ["run:default:coder"]);
    send(&endpoint, &[chat(1, 20), root(1)]);
    home.member_becomes("healthy idle");
    assert!(home.cli("doctor").run().stdout.contains("coder is over the limit of 1000 tokens"));

    send(&endpoint, &[refused(2, 1)]);
    home.sandbox.write("exit", "0");
    let ended = run.wait().exits(0);
    assert!(ended.stderr.contains("a trace shows a failure"), "{ended:#?}");
    assert_eq!((home.logged("error").len(), home.alerts_with("refuses the API key")), (1, 1));
    assert_eq!(home.issues(), ["recent_errors"]);
    assert_eq!(home.alerts_with("Seen in the log of coder: "), 1);
    home.assert_nothing_private_is_kept();
}

#[test]
fn run_needs_no_member_and_takes_the_names_that_the_traces_would_have() {
    let home = Home::new("");
    let names = "echo $AGENT_HEALTH_TEAM $AGENT_HEALTH_MEMBER $OTEL_SERVICE_NAME";
    home.sandbox.write(home.sandbox.work().join("digest.sh"), names);
    let mut run = home.cli("run --traces -- sh digest.sh");
    assert_eq!(run.run().exits(0).stdout, "default digest digest\n");
    run.env("OTEL_SERVICE_NAME", "coder").env("OTEL_RESOURCE_ATTRIBUTES", "service.namespace=lab");
    assert_eq!(run.run().exits(0).stdout, "lab coder coder\n");
    assert!(home.cli("run -- sh digest.sh").run().exits(3).stderr.contains("--member"));
}

#[test]
fn a_crash_that_the_trace_shows_too_is_one_issue() {
    let home = Home::new("");
    let (mut run, endpoint) = home.start(RUN);
    send(&endpoint, &[refused(1, 1)]);
    home.sandbox.write("stderr", format!("openai.AuthenticationError: {REFUSED}\n"));
    home.sandbox.write("exit", "1");
    run.wait().exits(1);
    home.cli("doctor").run().exits(2);
    assert_eq!(home.issues(), ["run:default:coder"]);
}

#[test]
fn a_rule_restarts_a_hung_child_whose_next_life_starts_afresh() {
    let home =
        Home::new(&format!("{SHORT_THRESHOLD}[[reactions]]\non = 'stuck'\naction = 'restart'"));
    let _daemon = home.serve("127.0.0.1:0");
    let (_run, endpoint) = home.start(RUN);
    send(&endpoint, &[chat(1, 1)]);
    wait_until("it is restarted", || home.endpoints().len() == 2);
    home.member_becomes("healthy idle");
    let member = home.member();
    assert_eq!((&member["restart_count"], &member["tokens"]["total"]), (&json!(1), &json!(600)));
}

#[test]
fn a_child_that_loops_again_after_its_last_restart_needs_a_person() {
    let rule = "[[reactions]]\non = 'looping'\naction = 'restart'";
    let home = Home::new(&format!("[monitor]\nmax_restart_attempts = 1\n{rule}"));
    let _daemon = home.serve("127.0.0.1:0");
    let (_run, endpoint) = home.start(RUN);
    send(&endpoint, &same_calls(1));
    wait_until("it is restarted", || home.endpoints().len() == 2);
    home.member_becomes("healthy idle");
    send(&home.endpoints()[1], &same_calls(2));
    home.is_alerted("a person is needed");
    home.cli("status").run().exits(2);
}

#[test]
fn a_restarted_child_that_exports_to_the_daemon_is_not_stuck_on_its_old_trace() {
    let settings = format!("{SHORT_THRESHOLD}[[reactions]]\non = 'stuck'\naction = 'restart'\n");
    let home = Home::new(&settings);
    let (_daemon, url) = home.serve("127.0.0.1:0");
    let _run = home.start("run --member worker");
    wait_until("the daemon knows it", || home.member()["run"]["phase"] == "running");
    send(&url, &[chat(1, 1)]);
    wait_until("it is restarted", || home.member()["restart_count"] == 1);
    home.member_becomes("healthy idle");

    // Any change in its tokens has the daemon report on its traces again.
    home.sandbox.settings(settings + "[traces]\ntokens_per_hour = 5000");
    wait_until("the limit holds", || home.member()["tokens"]["limit_per_hour"] == 5_000);
    let member = home.member();
    assert_eq!((&member["state"], &member["restart_count"]), (&json!("healthy"), &json!(1)));
}

#[test]
fn a_job_that_swallows_a_refusal_has_failed_and_one_that_retries_has_not() {
    let home = Home::new("");
    let run_job = |spans: &[Value]| {
        let (mut job, endpoint) = home.start(JOB);
        send(&endpoint, spans);
        home.sandbox.write("exit", "0");
        assert_eq!(job.wait().exits(0).stderr, "");
        for name in ["exit", "endpoints"] {
            std::fs::remove_file(home.sandbox.path(name)).unwrap();
        }
    };
    run_job(&[refused(1, 1), root(1)]);
    assert_eq!(home.alerts_with("refuses the API key"), 1);
    home.cli("doctor").run();
    assert_eq!(home.issues(), ["job:nightly"]);
    let errors = home.cli("errors --json --search job:nightly").run().json();
    let errors =
        errors.as_array().unwrap().iter().filter(|it| it["source"] != "agent-health.alert");
    assert_eq!(errors.map(|it| &it["source"]).collect::<Vec<_>>(), ["job:nightly/traces.llm"]);

    run_job(&[refused(1, 1), chat(1, 2), root(1)]);
    assert_eq!((home.issues().len(), home.logged("error").len()), (0, 1));
}

#[test]
fn a_job_that_loops_is_an_issue_until_the_loop_or_the_run_ends() {
    let home = Home::new("");
    let (mut job, endpoint) = home.start(JOB);
    send(&endpoint, &same_calls(1));
    home.is_alerted("This run is stuck (looping)");
    home.cli("doctor").run().exits(1);
    assert_eq!(home.issues(), ["job:nightly"]);
    send(&endpoint, &[root(1)]);
    wait_until("the loop is over", || home.issues().is_empty());

    send(&endpoint, &same_calls(2));
    wait_until("it loops again", || home.issues() == ["job:nightly"]);
    home.sandbox.write("exit", "0");
    job.wait().exits(0);
    assert_eq!(home.issues(), [""; 0]);
}

#[test]
fn a_child_that_sends_nothing_or_has_its_own_endpoint_gets_a_note() {
    let home = Home::new("");
    for args in [RUN, JOB] {
        let mut command = home.cli(args);
        command.args(["--", "sh", "-c", "echo $OTEL_SERVICE_NAME $OTEL_EXPORTER_OTLP_ENDPOINT"]);
        let silent = command.run().exits(0);
        assert!(silent.stderr.contains("sent no traces"), "{silent:#?}");
        assert!(silent.stdout.contains(" http://127.0.0.1:"), "{silent:#?}");

        let own = command.env("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1").run().exits(0);
        assert_eq!(own.stdout, "http://127.0.0.1:1\n");
        assert!(own.stderr.contains("OTEL_EXPORTER_OTLP_ENDPOINT is set"), "{own:#?}");
        assert!(own.stderr.contains("Sending traces to two places"), "{own:#?}");
    }
}
