//! The manual says what the binary does. Its Rust examples are run from `tests/docs`.

use std::{fs, path::PathBuf, process::Command};

use health_testkit::{Run, Sandbox, workspace_root};

fn cli(sandbox: &Sandbox) -> Command {
    sandbox.command(env!("CARGO_BIN_EXE_agent-health"))
}

pub(crate) struct Page {
    path: PathBuf,
    prose: String,
    /// Each with the language on its fence.
    blocks: Vec<(String, String)>,
}

impl Page {
    pub(crate) fn read(path: PathBuf) -> Self {
        let mut page = Self { prose: String::new(), blocks: Vec::new(), path };
        for (index, part) in fs::read_to_string(&page.path).unwrap().split("\n```").enumerate() {
            match part.split_once('\n').filter(|_| index % 2 == 1) {
                Some((language, code)) => page.blocks.push((language.into(), code.into())),
                None => page.prose += part,
            }
        }
        page
    }

    fn all() -> Vec<Self> {
        let top = ["README.md", "CONTRIBUTING.md"].map(|name| workspace_root().join(name));
        let docs =
            fs::read_dir(workspace_root().join("docs")).unwrap().map(|it| it.unwrap().path());
        top.into_iter().chain(docs.filter(|path| path.is_file())).map(Self::read).collect()
    }

    pub(crate) fn code(&self, language: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |(it, _)| it == language).map(|(_, code)| code.as_str())
    }

    /// The anchors that GitHub gives its headings.
    fn anchors(&self) -> impl Iterator<Item = String> {
        let headings = self.prose.lines().filter(|line| line.starts_with('#'));
        headings.map(|line| {
            let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
        })
    }
}

#[test]
fn every_settings_and_playbook_example_loads() {
    let sandbox = Sandbox::new();
    let (pages, mut seen) = (Page::all(), 0);
    let examples = |language| pages.iter().flat_map(move |page| page.code(language));
    for settings in examples("toml") {
        sandbox.settings(settings);
        // It loads all the settings, and calls none of the addresses in them.
        cli(&sandbox).arg("errors").run().exits(0);
        seen += 1;
    }
    sandbox.settings("");
    for playbooks in examples("toml playbooks") {
        sandbox.write(".agent-health/playbooks.toml", playbooks);
        cli(&sandbox).args(["doctor", "--offline"]).run().exits(0);
        seen += 1;
    }
    assert!(seen > 8, "only {seen} examples were found");
}

#[test]
fn every_command_has_the_flags_that_it_is_shown_with() {
    let (sandbox, mut seen) = (Sandbox::new(), 0);
    for page in Page::all() {
        let blocks = page.code("sh").chain(page.code("console")).flat_map(str::lines);
        let spans = page.prose.split('`').skip(1).step_by(2);
        for line in blocks.chain(spans).map(|line| line.trim_start_matches("$ ")) {
            let Some(rest) = line.strip_prefix("agent-health ") else { continue };
            let words = rest.split_whitespace().take_while(|it| !["--", "#", "|"].contains(it));
            let (flags, others): (Vec<_>, Vec<_>) = words.partition(|it| it.starts_with("--"));
            // The longest start of it that names a command.
            let help = (1..=others.len().min(2)).rev().find_map(|count| {
                let run = cli(&sandbox).arg("help").args(&others[..count]).run();
                (run.code == Some(0)).then_some(run.stdout)
            });
            let is_known = |help: String| flags.iter().all(|flag| help.contains(flag));
            assert!(help.is_some_and(is_known), "{}: {line}", page.path.display());
            seen += 1;
        }
    }
    assert!(seen > 30, "only {seen} commands were found");
}

#[test]
fn every_link_leads_somewhere() {
    for page in Page::all() {
        let links = page.prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_there = target.exists()
                && (anchor.is_empty() || Page::read(target).anchors().any(|it| it == anchor));
            assert!(is_there, "{}: {link}", page.path.display());
        }
    }
}

#[test]
fn every_block_names_its_language_and_rust_ones_are_doc_tests() {
    let doc_tests = fs::read_to_string(workspace_root().join("tests/docs/src/lib.rs")).unwrap();
    for page in Page::all() {
        let name = page.path.file_name().unwrap().to_str().unwrap();
        assert_eq!(page.code("").next(), None, "{name}");
        assert!(page.code("rust").next().is_none() || doc_tests.contains(name), "{name}");
    }
}
