//! What the facade adds to its parts.

use agent_health::*;
use health_testkit::Sandbox;

#[tokio::test]
async fn a_broken_setup_gives_findings_that_have_playbooks() {
    let sandbox = Sandbox::new();
    sandbox.write(".agent-health/playbooks.toml", "not toml");
    sandbox.write(".agent-health/state", "not a folder");
    let nowhere = || Provider::new(ProviderKind::Ollama).with_base_url("127.0.0.1:1");
    let health = AgentHealth::builder(Environment::new(sandbox.home()))
        .app(App::at(sandbox.path("app")))
        .provider(nowhere())
        .provider(nowhere())
        .build();

    let report = health.check(Scope::all()).await;

    for id in ["llm_reachable", "llm:ollama", "playbooks_valid", "state_writable"] {
        assert!(report.get(id).is_some_and(CheckResult::is_issue), "{id}: {report:#?}");
    }
    assert_eq!(report.checks().len(), 14);
    for CheckResult { check_id, .. } in report.checks() {
        assert!(health.playbooks().for_check(check_id).is_some(), "{check_id} has no playbook");
    }
}

#[tokio::test]
async fn a_report_that_cannot_be_saved_is_a_finding_until_it_can() {
    let sandbox = Sandbox::new();
    let obstacle = sandbox.write(".agent-health/state", "");
    let health = AgentHealth::builder(Environment::new(sandbox.home())).build();
    for _ in 0..2 {
        assert_eq!(health.check(Scope::all()).await.status(), HealthStatus::Degraded);
    }
    std::fs::remove_file(obstacle).unwrap();
    assert_eq!(health.check(Scope::all()).await.status(), HealthStatus::Healthy);
    assert!(health.home().report_file().load().unwrap().unwrap().checks().is_empty());
}

#[test]
fn the_log_lies_with_an_app_that_was_set_but_not_with_one_that_was_found() {
    let sandbox = Sandbox::new();
    sandbox.write(".pocketpaw/config.json", r#"{"openai_api_key": "swordfish"}"#);
    let builder = || AgentHealth::builder(Environment::new(sandbox.home()));
    let app = App::at(sandbox.path(".pocketpaw"));
    for (health, dir) in
        [(builder().build(), ".agent-health"), (builder().app(app).build(), ".pocketpaw")]
    {
        health.engine().record_error(NewError::new("refused swordfish")).unwrap();
        assert!(sandbox.read(format!("{dir}/health/errors.jsonl")).contains("refused [REDACTED]"));
    }
}

#[tokio::test]
async fn an_error_log_that_cannot_be_written_is_a_finding_until_it_can() {
    let sandbox = Sandbox::new();
    let obstacle = sandbox.write(".agent-health/health", "not a folder");
    let health = AgentHealth::builder(Environment::new(sandbox.home())).build();

    let report = health.check(Scope::all()).await;
    let finding = report.get("error_log_writable").unwrap();
    assert!(finding.is_issue() && finding.message.contains("errors.jsonl"), "{finding:#?}");
    assert!(health.playbooks().for_result(finding).is_some());

    std::fs::remove_file(&obstacle).unwrap();
    assert!(health.check(Scope::all()).await.get("error_log_writable").is_none());
    assert!(!obstacle.exists(), "the check creates nothing");
}

#[tokio::test]
async fn a_link_that_leads_nowhere_is_a_finding_and_not_an_absence() {
    let sandbox = Sandbox::new();
    sandbox.settings("");
    for link in [".agent-health/playbooks.toml", ".pocketpaw"].map(|it| sandbox.path(it)) {
        std::os::unix::fs::symlink(&link, &link).unwrap();
    }
    let health = AgentHealth::builder(Environment::new(sandbox.home())).build();
    let report = health.check(Scope::startup()).await;
    for id in ["playbooks_valid", "config_exists"] {
        assert!(report.get(id).is_some_and(CheckResult::is_issue), "{id}: {report:#?}");
    }
}

#[tokio::test]
async fn a_run_keeps_the_saved_results_outside_its_scope_that_it_does_not_know() {
    let sandbox = Sandbox::new();
    let builder = || AgentHealth::builder(Environment::new(sandbox.home()));
    let info = CheckInfo::new("db", "Database", Category::CONNECTIVITY).connectivity();
    builder()
        .check(sync_check(info, |_| Outcome::critical("Down")))
        .build()
        .check(Scope::all())
        .await;

    let saved_after = async |scope| {
        let health = builder().build();
        health.check(scope).await;
        health.home().report_file().load().unwrap().unwrap().status()
    };
    assert_eq!(saved_after(Scope::startup()).await, HealthStatus::Unhealthy);
    assert_eq!(saved_after(Scope::all().section("mcp")).await, HealthStatus::Unhealthy);
    assert_eq!(saved_after(Scope::all()).await, HealthStatus::Healthy);
}

#[tokio::test]
async fn a_run_is_completed_with_the_failures_in_its_scope_that_only_others_see() {
    let sandbox = Sandbox::new();
    let builder = || AgentHealth::builder(Environment::new(sandbox.home()));
    let info = CheckInfo::new("team:crew", "Team crew", Category::TEAM);
    let other = builder().observer("other").check(sync_check(info, |_| Outcome::critical("Dead")));
    other.build().check(Scope::all()).await;

    let health = builder().build();
    let (own, now) = (health.check(Scope::all()).await, health.engine().context().now());
    let count = |scope| health.engine().results().complete(&own, &scope, now).issues().len();
    assert_eq!((own.issues().len(), count(Scope::all())), (0, 1));
    assert_eq!((count(Scope::all().section("team")), count(Scope::all().section("mcp"))), (1, 0));
}
