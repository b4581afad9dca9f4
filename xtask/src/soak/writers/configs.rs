//! Clients' configs that a command edits. Each must at all times be as it was before or after.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::soak::{
    must_notice,
    rig::{Rig, scripted},
};

/// The commands that edit, and the files of each.
pub(super) const EDITORS: [(&str, &[&str]); 2] = [
    ("fix notes --yes", &[".cursor/mcp.json"]),
    ("install claude-code", &[".claude.json", ".claude/settings.json"]),
];

pub(super) struct Configs<'a> {
    rig: &'a Rig<'a>,
    files: &'static [&'static str],
    before: Vec<String>,
    after: Vec<String>,
}

impl<'a> Configs<'a> {
    /// Writes the files, and runs the command and its undo once to learn what it makes of them.
    pub(super) fn new(
        rig: &'a Rig<'a>,
        (command, files): (&str, &'static [&'static str]),
    ) -> Result<Self> {
        // Several pages long, so that a disk can have room for a part of it.
        let mut config = json!({ "notes": "n".repeat(20_000) });
        if command.starts_with("fix") {
            // `arg` is the mistake that `fix` corrects.
            let [program, args @ ..] = scripted("paged");
            let script = format!("[ $# != 0 ] && exec {program} \"$@\"");
            let server = rig.sandbox.script("server", &script);
            config["mcpServers"] = json!({ "notes": { "command": server, "arg": args } });
        }
        files.iter().for_each(|file| drop(rig.sandbox.write(file, format!("{config:#}\n"))));
        let mut configs = Self { rig, files, before: Vec::new(), after: Vec::new() };
        configs.before = configs.read()?;
        let end = rig.run(command)?;
        configs.after = configs.read()?;
        let all_differ = configs.before.iter().zip(&configs.after).all(|(old, new)| old != new);
        ensure!(all_differ, "`{command}` did not edit each of {files:?}: {end:?}");

        rig.sandbox.write(files[0], &configs.after[0][..4096]);
        must_notice("half a config", configs.are_whole())?;
        rig.sandbox.write(files[0], &configs.after[0]);
        configs.undo()?;
        Ok(configs)
    }

    fn read(&self) -> Result<Vec<String>> {
        self.files.iter().map(|it| Ok(fs::read_to_string(self.rig.sandbox.path(it))?)).collect()
    }

    pub(super) fn are_whole(&self) -> Result<()> {
        for (index, text) in self.read()?.iter().enumerate() {
            let is_whole = [&self.before[index], &self.after[index]].contains(&text);
            ensure!(is_whole, "{} is half written, at {} bytes", self.files[index], text.len());
        }
        Ok(())
    }

    pub(super) fn are_edited(&self) -> Result<bool> {
        Ok(self.read()? == self.after)
    }

    pub(super) fn are_restored(&self) -> Result<bool> {
        Ok(self.read()? == self.before)
    }

    /// However far an edit or its undo had come, one `fix --undo` must restore the files.
    pub(super) fn undo(&self) -> Result<()> {
        let end = self.rig.run("fix --undo")?;
        ensure!(end.code == Some(0) && self.are_restored()?, "the undo failed: {end:?}");
        Ok(())
    }
}
