//! A report as status, JSON, prompt and saved file.

use chrono::DateTime;
use health_core::*;
use health_testkit::{Sandbox, seeded};
use proptest::prelude::*;

fn report(outcomes: Vec<(&str, Outcome)>) -> Report {
    let cx = Context::new(Environment::new("/"));
    let result = |(name, outcome): (&str, Outcome)| {
        let id = name.to_lowercase().replace(' ', "_");
        let mut result = outcome.into_result(&CheckInfo::new(id, name, Category::CONFIG), &cx);
        result.timestamp = DateTime::UNIX_EPOCH;
        result
    };
    Report::new(outcomes.into_iter().map(result).collect(), DateTime::UNIX_EPOCH)
}

fn sample() -> Report {
    report(vec![
        ("Config File", Outcome::ok("Found")),
        ("Config Permissions", Outcome::warning("Too open").fix("Run: chmod 600 config.json")),
        ("Backend Dependencies", Outcome::skipped("Unknown interpreter")),
        (
            "LLM Reachable",
            Outcome::critical("Not running").fix("Start it").detail("kind", "refused"),
        ),
    ])
}

#[test]
fn the_prompt_lists_criticals_first() {
    insta::assert_snapshot!(sample().prompt_block());
}

#[test]
fn json_is_the_summary_plus_the_checks() {
    insta::assert_snapshot!(serde_json::to_string_pretty(&sample()).unwrap());
    assert_eq!(
        serde_json::to_string(&Report::default().summary()).unwrap(),
        r#"{"status":"healthy","check_count":0,"verified":0,"issues":[],"last_check":""}"#
    );
}

#[test]
fn a_saved_report_opens_whole_and_a_bad_one_says_why() {
    let sandbox = Sandbox::new();
    let file = ReportFile::in_dir(sandbox.path("state"));
    assert_eq!(file.load().unwrap(), None);
    file.save(&sample()).unwrap();
    assert_eq!(file.load().unwrap(), Some(sample()));

    sandbox.write("state/report.json", r#"{"version":1,"da"#);
    assert!(matches!(file.load(), Err(StateError::Damaged { .. })));
    sandbox.write("state/report.json", r#"{"version":2,"data":7}"#);
    assert!(matches!(file.load(), Err(StateError::UnknownVersion { version: 2, .. })));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_prompt_is_bounded_and_accounts_for_every_issue(
        found in prop::collection::vec((0..4_usize, "(?s).{0,400}", "(?s).{0,400}"), 0..30),
    ) {
        let statuses = [Status::Ok, Status::Skipped, Status::Warning, Status::Critical];
        let outcomes = found.iter().map(|(status, message, fix)| {
            ("Check", Outcome::new(statuses[*status], format!("{message}\n- [CRITICAL] x")).fix(fix))
        });
        let report = report(outcomes.collect());
        let block = report.prompt_block();

        let worst = found.iter().map(|found| found.0.saturating_sub(1)).max().unwrap_or(0);
        let overall = [HealthStatus::Healthy, HealthStatus::Degraded, HealthStatus::Unhealthy];
        prop_assert_eq!(report.status(), overall[worst]);
        prop_assert_eq!(block.is_empty(), worst == 0);
        prop_assert!(block.chars().count() <= 2_000);
        let shown = block.lines().filter(|line| line.starts_with("- [")).count();
        let left_out = block.lines().find_map(|line| line.strip_prefix('(')?.split(' ').next()?.parse().ok());
        prop_assert_eq!(shown + left_out.unwrap_or(0), report.issues().len());
        prop_assert!(shown > 0 || worst == 0);
    }
}
