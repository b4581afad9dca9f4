//! The import probe: loads a Python server's script in its own interpreter, without its main.

use std::{io::Read, time::Duration};

use health_core::support::files;
use tokio::time::Instant;

use super::{
    Evidence, Fault, Stage,
    message::{Connection, Message},
    stdio::Process,
    within,
};
use crate::launch::{Local, file_name};

const LOADER: &str = include_str!("import_probe.py");

/// `None` if the server is not a script with a module-level `list_tools`.
pub(super) async fn probe(local: &Local, limit: Duration) -> Option<Evidence> {
    let mut process = Process::spawn(&with_loader(local)?).ok()?;
    let mut evidence = Evidence { stage: Stage::Import, ..Evidence::default() };
    let started = Instant::now();
    match within(limit, process.receive()).await.and_then(Message::into_answer) {
        Ok(page) => {
            evidence.start = Some(started.elapsed());
            evidence.fault = evidence.tools.add_page(&page).err();
        }
        Err(fault) => evidence.fault = Some(fault),
    }
    process.end(&mut evidence).await;
    (!matches!(evidence.fault, Some(Fault::Refused(_)))).then_some(evidence)
}

/// The same launch, with the loader put before the script.
fn with_loader(local: &Local) -> Option<Local> {
    let mut words: Vec<String> = local.words().cloned().collect();
    if local.program.ends_with(".py") {
        let script = local.executable()?;
        words.splice(..1, interpreter_of(&script)?.into_iter().chain([script.to_str()?.into()]));
    }
    let is_python =
        |word: &String| ["python", "pypy"].iter().any(|p| file_name(word).starts_with(p));
    let mut at = words.iter().position(is_python)? + 1;
    loop {
        match words.get(at)?.as_str() {
            "-W" | "-X" => at += 2,
            flag if flag.starts_with("-W") || flag.starts_with("-X") => at += 1,
            flag if flag.starts_with('-') && flag.contains(['m', 'c']) => return None,
            flag if flag.starts_with('-') => at += 1,
            script if script.ends_with(".py") && local.cwd.join(script).is_file() => break,
            _ => return None,
        }
    }
    words.splice(at..at, ["-c".into(), LOADER.into()]);
    Some(Local { program: words.remove(0), args: words, ..local.clone() })
}

/// The words after a script's `#!`.
fn interpreter_of(script: &std::path::Path) -> Option<Vec<String>> {
    let mut start = Vec::new();
    let file = files::open(script, std::fs::File::options().read(true)).ok()?;
    file.take(512).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    Some(start.lines().next()?.strip_prefix("#!")?.split_whitespace().map(Into::into).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn the_loader_goes_right_before_the_script_or_nowhere(
            before in prop::collection::vec("-u|-W|-Xdev|-m|-Ic|ignore|-|", 0..4),
            after in prop::collection::vec("-c|s.py|python", 0..3),
        ) {
            let sandbox = health_testkit::Sandbox::new();
            sandbox.write("s.py", "");
            let args = [before.clone(), vec!["s.py".into()], after].concat();
            let (env, cwd) = (Default::default(), sandbox.home().into());
            let local = Local { program: "python3".into(), args: args.clone(), env, cwd };
            let Some(Local { args: mut changed, .. }) = with_loader(&local) else {
                prop_assert!(before.iter().any(|word| !["-u", "-Xdev"].contains(&word.as_str())));
                return Ok(());
            };
            let at = changed.iter().position(|word| word == LOADER).unwrap();
            prop_assert_eq!((&*changed[at - 1], &*changed[at + 1]), ("-c", "s.py"));
            changed.drain(at - 1..=at);
            prop_assert_eq!(changed, args);
        }
    }
}
