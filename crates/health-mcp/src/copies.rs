//! Finds the copies of a server that are running already, such as its client's.

use std::{path::Path, process::Command};

use crate::launch::{Local, file_name};

/// Interpreters and launchers that can precede a script in its process's command line.
const RUNNERS: [&str; 10] =
    ["python", "node", "bun", "deno", "ruby", "perl", "sh", "bash", "zsh", "uv"];
/// Marks the command line of the guard shell that each probe starts. The group's id follows it.
const GUARD: &str = " agent-health-guard ";

#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub(crate) pid: u32,
    parent: u32,
}

impl Running {
    pub(crate) fn has_ended(self) -> bool {
        parent_and_group(self.pid).is_none()
    }

    /// Whether the parent still runs. If not, the client quit, and the probe did not end this copy.
    pub(crate) fn parent_lives(self) -> bool {
        // In a container, a parent outside of it has the id 0.
        self.parent == 0 || parent_and_group(self.parent).is_some()
    }
}

/// The processes that have this launch's command line, other than probes.
pub(crate) fn find(local: &Local) -> Vec<Running> {
    let all = command_lines();
    let alike: Vec<_> =
        all.iter().filter(|(_, line)| is_copy(local, line)).map(|it| it.0).collect();
    let guarded = all.iter().filter_map(|(_, line)| line.rsplit_once(GUARD)?.1.parse().ok());
    let probes: Vec<u32> = guarded.filter(|leader| alike.contains(leader)).collect();
    let copies = alike.into_iter().filter(|pid| has_same_script(local, *pid)).filter_map(|pid| {
        let (parent, group) = parent_and_group(pid)?;
        // One of our own probes may have started so recently that its guard is not visible yet.
        let is_ours =
            parent_and_group(group).is_some_and(|(starter, _)| starter == std::process::id());
        (!is_ours && !probes.contains(&group)).then_some(Running { pid, parent })
    });
    copies.collect()
}

fn is_copy(local: &Local, line: &str) -> bool {
    let before = |args: &[String]| match args {
        [] => Some(line),
        _ => line.strip_suffix(args.join(" ").trim_end())?.strip_suffix(' '),
    };
    // npx renames its process, and leaves its own flags out.
    let own_flags = local.args.iter().take_while(|arg| arg.starts_with('-')).count();
    if file_name(&local.program) == "npx" && before(&local.args[own_flags..]) == Some("npm exec") {
        return true;
    }
    let Some(start) = before(&local.args) else { return false };
    let runner = if local.program.contains('/') {
        start.strip_suffix(&local.program).filter(|rest| rest.is_empty() || rest.ends_with(' '))
    } else {
        let (rest, program) = start.rsplit_once(' ').unwrap_or(("", start));
        (stem(program) == stem(&local.program)).then_some(rest)
    };
    runner.is_some_and(|it| {
        it.split_whitespace().next().is_none_or(|it| RUNNERS.contains(&&*stem(it)))
    })
}

/// `/usr/bin/python3.12` and `Python` are one program.
fn stem(program: &str) -> String {
    file_name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_lowercase()
}

/// `node index.js` in another folder is another server.
fn has_same_script(local: &Local, pid: u32) -> bool {
    let is_relative = |word: &&String| !word.starts_with('/') && crate::launch::is_script(word);
    let folder = Path::new("/proc").join(pid.to_string()).join("cwd").read_link().ok();
    local.words().find(is_relative).zip(folder).is_none_or(|(script, folder)| {
        folder.join(script).canonicalize().ok() == local.cwd.join(script).canonicalize().ok()
    })
}

fn command_lines() -> Vec<(u32, String)> {
    if !cfg!(target_os = "linux") {
        let split = |row: &str| {
            let (pid, line) = row.trim().split_once(' ')?;
            Some((pid.parse().ok()?, line.trim().into()))
        };
        return ps(&["-axww", "-o", "pid=,args="]).lines().filter_map(split).collect();
    }
    let processes = Path::new("/proc").read_dir().into_iter().flatten().flatten();
    let read = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let line = std::fs::read(entry.path().join("cmdline")).ok()?;
        Some((pid, String::from_utf8_lossy(&line).replace('\0', " ").trim_end().into()))
    };
    processes.filter_map(read).collect()
}

/// The parent and the group of a process that has not ended.
fn parent_and_group(pid: u32) -> Option<(u32, u32)> {
    let row = if cfg!(target_os = "linux") {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(')')?.1.into()
    } else {
        ps(&["-o", "state=,ppid=,pgid=", "-p", &pid.to_string()])
    };
    let mut fields = row.split_whitespace();
    fields.next().filter(|state| !state.starts_with(['Z', 'X']))?;
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

fn ps(args: &[&str]) -> String {
    let output = Command::new("/bin/ps").args(args).env_clear().output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into()).unwrap_or_default()
}

#[cfg(test)]
#[test]
fn a_copy_is_known_by_the_command_line_that_its_launcher_leaves() {
    for (launch, line, is_it) in [
        ("python3 /s/bot.py -v", "/usr/bin/python3.12 /s/bot.py -v", true),
        ("/v/bin/bot", "/v/bin/python /v/bin/bot", true),
        ("bot --stdio", "node /usr/local/bin/bot --stdio", true),
        ("npx -y bot@1 /data", "npm exec bot@1 /data", true),
        ("uvx bot", "/u/bin/uv tool uvx bot", true),
        ("python3 /s/bot.py", "python3 /s/bot.py --other", false),
        ("python3 /s/bot.py", "vim /s/bot.py", false),
        ("/v/bin/bot", "less /v/bin/bot", false),
        ("/v/bin/python /s/bot.py", "/other/v/bin/python /s/bot.py", false),
    ] {
        let mut args: Vec<_> = launch.split(' ').map(String::from).collect();
        let local = Local { program: args.remove(0), args, env: [].into(), cwd: "/".into() };
        assert_eq!(is_copy(&local, line), is_it, "{launch} as {line}");
    }
}
