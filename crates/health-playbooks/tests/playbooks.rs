//! Finding playbooks, and adding one's own.

use health_core::{Category, CheckInfo, Context, Environment, Outcome};
use health_playbooks::Playbooks;
use health_testkit::Sandbox;
use proptest::prelude::*;

#[test]
fn the_kind_of_failure_picks_the_playbook() {
    let playbooks = Playbooks::builtin();
    let for_kind = |kind| {
        let info = CheckInfo::new("llm:backup", "LLM", Category::CONNECTIVITY);
        let outcome = Outcome::critical("").detail("kind", kind);
        playbooks.for_result(&outcome.into_result(&info, &Context::new(Environment::new("/"))))
    };
    assert!(for_kind("no_credit").unwrap().fix_steps[0].starts_with("Add credit"));
    assert_eq!(for_kind("novel"), playbooks.for_check("llm_reachable"));
    assert_eq!(playbooks.for_check("unheard_of"), None);
}

#[test]
fn a_file_adds_and_overrides() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(
        "playbooks.toml",
        "\u{feff}[vector_db]\r\nsymptom = 'No recall'\r\nfix_steps = ['Start it']\r\n\
         [disk_space]\r\nsymptom = 'Ours'\r\ncauses = ['Video']\r\nfix_steps = ['Ask ops']\r\n",
    );
    let playbooks = Playbooks::builtin().with_file(file).unwrap();
    assert_eq!(playbooks.for_check("vector_db").unwrap().symptom, "No recall");
    assert_eq!(
        playbooks.for_check("disk_space").unwrap().to_string(),
        "Symptom: Ours\nLikely causes:\n  - Video\nSteps:\n  1. Ask ops"
    );
    assert!(playbooks.for_check("config_exists").is_some());
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    for (last_line, reason) in [("steps = []", "unknown field"), ("auto_fixable = true", "only")] {
        let file =
            sandbox.write("p.toml", format!("[a]\nsymptom = ''\nfix_steps = []\n{last_line}"));
        let error = Playbooks::builtin().with_file(file).unwrap_err().to_string();
        assert!(error.contains(&format!("p.toml, line 4: {reason}")), "{error}");
    }
}

proptest! {
    #![proptest_config(health_testkit::seeded(64))]

    #[test]
    fn any_file_is_taken_or_refused_with_one_of_its_lines(
        rest in r"((\[a\.errors\]|\[b\]|cause = 'é'|match = \['(\(|a\*|)'\]|after = (0|-1)|checks = \[\]|é|)\n){0,4}",
    ) {
        let sandbox = Sandbox::new();
        let file = sandbox.write("p.toml", format!("[a]\nsymptom = 's'\nfix_steps = []\n{rest}"));
        match Playbooks::builtin().with_file(file) {
            Ok(all) => prop_assert!(all.for_check("a").is_some() || rest.contains("checks")),
            Err(error) => {
                let mut lines = 4..4 + rest.lines().count();
                prop_assert!(lines.any(|n| error.to_string().contains(&format!("line {n}:"))), "{error}");
            }
        }
    }
}

#[test]
fn only_our_own_jobs_are_told_to_forget() {
    let playbooks = Playbooks::builtin();
    let forgets = |id| playbooks.for_check(id).unwrap().fix_steps.concat().contains("jobs forget");
    assert_eq!(["job:a", "job:hermes:a", "job:openclaw:a"].map(forgets), [true, false, false]);
}
