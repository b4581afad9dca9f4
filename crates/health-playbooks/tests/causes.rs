//! Every cause against its fixtures.
//!
//! `fixtures/KIND.txt` holds texts that must get that kind. Each starts with `=== name`, which may
//! end in `[hung]`, `[killed]`, `[server]` or a `[command line]` to say what else was seen.

#![allow(clippy::unwrap_used)]

use std::{collections::BTreeSet, fs, path::Path};

use health_core::{Diagnoser, Diagnosis, Evidence, Exit, Origin};
use health_playbooks::{LoggedError, Playbooks};
use health_testkit::{Sandbox, seeded};
use proptest::prelude::*;

#[derive(Clone, Debug)]
struct Fixture {
    kind: String,
    name: String,
    text: String,
}

impl Fixture {
    fn all() -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        let files: BTreeSet<_> =
            fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
        let mut all = Vec::new();
        for file in files {
            let kind = file.file_stem().unwrap().to_str().unwrap();
            for case in format!("\n{}", fs::read_to_string(&file).unwrap()).split("\n=== ").skip(1)
            {
                let (name, text) = case.split_once('\n').unwrap();
                all.push(Self { kind: kind.into(), name: name.into(), text: text.into() });
            }
        }
        all
    }

    fn seen(&self) -> Option<&str> {
        Some(self.name.strip_suffix(']')?.rsplit_once('[')?.1)
    }

    fn diagnose(&self, text: &str) -> Option<Diagnosis> {
        let words: Vec<_> = self.seen().unwrap_or_default().split(' ').map(String::from).collect();
        let (agent, server) = (Evidence::new(text), Evidence::new(text).origin(Origin::Server));
        Playbooks::builtin().diagnose(&match self.seen() {
            None => agent,
            Some("hung") => server.exit(Exit::Hung),
            Some("killed") => agent.exit(Exit::Signal(9)),
            Some("server") => server.exit(Exit::Code(1)),
            Some(_) => server.launch(&words[0], &words[1..]),
        })
    }
}

fn kind(diagnosis: Option<Diagnosis>) -> String {
    diagnosis.map_or("none".into(), |known| known.kind)
}

#[test]
fn every_cause_has_a_fixture() {
    let (all, playbooks) = (Fixture::all(), Playbooks::builtin());
    let tested: BTreeSet<_> = all.iter().map(|it| &*it.kind).filter(|it| *it != "none").collect();
    assert_eq!(BTreeSet::from_iter(playbooks.kinds()), tested);
}

#[test]
fn each_fixture_gets_its_kind_however_it_is_saved_or_logged() {
    let playbooks = Playbooks::builtin();
    let mut wrong = Vec::new();
    for fixture in Fixture::all() {
        let text = &fixture.text;
        let coloured = format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\x1b[0m\r\n\x1b[31m"));
        let mut found = vec![
            fixture.diagnose(text),
            fixture.diagnose(&coloured),
            fixture.diagnose(&text.replace(' ', "\u{a0}")),
        ];
        if fixture.seen().is_none() {
            found.push(playbooks.explain(LoggedError::new(text)));
            found.push(playbooks.explain(LoggedError::new("The job failed").traceback(text)));
        }
        let found: Vec<_> = found.into_iter().map(kind).collect();
        if found.iter().any(|kind| *kind != fixture.kind) {
            wrong.push(format!("{} ({}): {found:?}", fixture.kind, fixture.name));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn causes_and_fixes_are_filled_in() {
    let mut seen = BTreeSet::new();
    let told = Fixture::all().into_iter().filter_map(|fixture| {
        let known = fixture.diagnose(&fixture.text)?;
        let advice = format!("    {}\n    {}\n", known.cause, known.fix_hint());
        seen.insert(advice.clone()).then(|| format!("{} ({})\n{advice}", known.kind, fixture.name))
    });
    insta::assert_snapshot!(told.collect::<String>());
}

#[test]
fn ones_own_captures_fill_the_words_and_stay_one_word_in_a_command() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(
        "p.toml",
        "[queue]\nsymptom = ''\nfix_steps = ['Look at {name}, {json} and {}.']\n\
         [queue.errors]\ncause = 'The queue {name} is full'\nmatch = ['queue (?<name>.+) is full']\n\
         [[queue.errors.cases]]\nwhen = ['stuck']\nfix = 'Drain it.'\ncommand = 'drain {name}'",
    );
    let playbooks = Playbooks::builtin().with_file(file).unwrap();
    let known = playbooks.diagnose(&Evidence::new("stuck: queue a; rm b is full")).unwrap();
    assert_eq!(known.cause, "The queue a; rm b is full");
    assert_eq!(known.fix_hint(), "Drain it. Run: drain 'a; rm b'");
    let known = playbooks.diagnose(&Evidence::new("queue a is full")).unwrap();
    assert_eq!(known.fix_hint(), "Look at a, {json} and {}.");
}

#[test]
fn no_earlier_error_is_the_cause_of_an_ordinary_crash() {
    let mut blamed = Vec::new();
    for earlier in Fixture::all() {
        for crash in [
            "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    f()\nRuntimeError: no owner",
            "/a.js:1\nf()\n^\n\nError: no owner\n    at f (/a.js:1:1)\n\nNode.js v22.1.0",
            "thread 'main' panicked at src/main.rs:2:5:\nno owner",
            "panic: no owner\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:4\nexit status 2",
        ] {
            let text = format!("{}\n{crash}\n", earlier.text.trim_end());
            blamed.extend(Playbooks::builtin().diagnose(&Evidence::new(&text)).map(|_| text));
        }
    }
    assert!(blamed.is_empty(), "{}", blamed.join("=====\n"));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_text_is_read_without_a_panic(
        text in r#"(Traceback|  File "|    at |\n|\n|\^|Error: |é| \| |:1|During handling of the above exception|401|\r)*"#,
    ) {
        let known = Playbooks::builtin().diagnose(&Evidence::new(&text).origin(Origin::Provider));
        prop_assert!(known.is_none_or(|known| known.kind == "bad_key"));
    }
}

#[test]
fn a_logged_alert_is_not_diagnosed_a_second_time() {
    let error = LoggedError::new("[WARNING] MCP notes: Command not found: node notes.js");
    assert!(Playbooks::builtin().explain(error).is_some());
    assert_eq!(Playbooks::builtin().explain(error.source(health_core::alert::LOG_SOURCE)), None);
}
