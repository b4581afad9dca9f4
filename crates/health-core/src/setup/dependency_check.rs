//! Checks that the backend's programs and Python modules are installed.

use std::{fs, path::Path};

use async_trait::async_trait;

use super::{
    app::{App, Dependency},
    backend,
};
use crate::{BoxError, Check, CheckInfo, Context, Environment, Outcome, support::process};

/// Prints whether the interpreter can find each module, without importing it. It first removes the
/// working folder from the path, or a folder there named `agents` would count as that module.
const FIND_MODULES: &str = "\
import sys
sys.path = [entry for entry in sys.path if entry]
from importlib.util import find_spec
for name in sys.argv[1:]:
    try:
        found = find_spec(name) is not None
    except ImportError:
        found = False
    print('found' if found else 'missing', name)
";

pub(super) struct DependencyCheck {
    pub(super) info: CheckInfo,
    pub(super) app: App,
}

enum Finding {
    Found(String),
    Missing { what: String, fix: String },
    Unseen(String),
}

#[async_trait]
impl Check for DependencyCheck {
    fn info(&self) -> CheckInfo {
        self.info.clone()
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        let (owner, dependencies) = match backend::dependencies(&self.app, cx.env()) {
            Ok(known) => known,
            Err(reason) => return Ok(Outcome::skipped(reason)),
        };
        let (mut found, mut missing, mut fixes, mut unseen) = (vec![], vec![], vec![], vec![]);
        for dependency in &dependencies {
            match self.look_for(dependency, cx.env()).await {
                Finding::Found(what) => found.push(what),
                Finding::Unseen(what) => unseen.push(what),
                Finding::Missing { what, fix } => {
                    missing.push(what);
                    fixes.push(fix);
                }
            }
        }
        fixes.dedup();
        Ok(if !missing.is_empty() {
            Outcome::critical(format!("Missing for {owner}: {}", missing.join("; ")))
                .fix(fixes.join("; "))
        } else if !unseen.is_empty() {
            Outcome::skipped(format!(
                "The app's interpreter is not known, so {} was not looked for; set `python` \
                 under [app]",
                unseen.join(", "),
            ))
        } else {
            Outcome::ok(format!("Found for {owner}: {}", found.join(", ")))
        })
    }
}

impl DependencyCheck {
    async fn look_for(&self, dependency: &Dependency, env: &Environment) -> Finding {
        match (dependency, &self.app.python) {
            (Dependency::Program { name, .. }, _) if env.which(name).is_some() => {
                Finding::Found(format!("program {name}"))
            }
            (Dependency::Program { name, install }, _) => Finding::Missing {
                what: format!("program {name} is not on PATH"),
                fix: install.map_or(format!("Install {name}"), |how| format!("Run: {how}")),
            },
            (Dependency::Module { name, .. }, None) => Finding::Unseen(format!("module {name}")),
            (Dependency::Module { name, package }, Some(python)) => {
                let shown = env.show(python);
                match has_module(python, name, env).await {
                    Ok(true) => Finding::Found(format!("module {name}")),
                    Ok(false) => Finding::Missing {
                        what: format!("module {name} is not found by {shown}"),
                        fix: format!("Run: {shown} -m pip install {package}"),
                    },
                    Err(why) => Finding::Missing {
                        what: format!("the interpreter {shown} {why}"),
                        fix: "Set `python` under [app] to the interpreter that runs the app".into(),
                    },
                }
            }
        }
    }
}

async fn has_module(python: &Path, module: &str, env: &Environment) -> Result<bool, String> {
    let python = env.which(python).ok_or("is not there, or not executable")?;
    if is_in_virtualenv(&python, module) {
        return Ok(true);
    }
    // -B: a check writes nothing, not even bytecode.
    let args = ["-B", "-c", FIND_MODULES, module].map(String::from);
    let output = process::output(&python, &args, env).await;
    let output = output.map_err(|error| format!("cannot be started: {error}"))?;
    match output.stdout.lines().last().and_then(|line| line.split_once(' ')) {
        Some(("found", _)) => Ok(true),
        Some(("missing", _)) => Ok(false),
        _ => Err(format!(
            "gave no answer and {} {}",
            process::describe_exit(output.status),
            output.stderr.lines().last().unwrap_or_default(),
        )),
    }
}

/// Starting Python costs more than all the other startup checks together, so a package that lies
/// plainly in its virtualenv is taken as found. Only the interpreter can say that one is missing.
fn is_in_virtualenv(python: &Path, module: &str) -> bool {
    let root = python.ancestors().nth(2).filter(|root| root.join("pyvenv.cfg").is_file());
    // `lib/python3.11` counts only while the interpreter is still that version.
    let version = fs::canonicalize(python).ok().and_then(|real| Some(real.file_name()?.to_owned()));
    root.zip(version).is_some_and(|(root, version)| {
        let packages = root.join("lib").join(version).join("site-packages");
        packages.join(module.replace('.', "/")).join("__init__.py").is_file()
    })
}
