//! Reads saved variables beneath those that a scheduler gives.

#![allow(clippy::print_stdout)]

use health_core::{BoxError, Environment};
use health_setup::SavedEnv;

fn main() -> Result<(), BoxError> {
    let home = tempfile::tempdir()?;
    std::fs::write(home.path().join("env"), "PATH=/opt/node/bin:/usr/bin\nTEAM=night shift\n")?;

    let under_cron = Environment::new(home.path()).with_var("PATH", "/usr/bin:/bin");
    let env = SavedEnv::in_dir(home.path()).beneath(&under_cron);
    println!("{:?} {:?}", env.var("PATH"), env.var("TEAM"));
    Ok(())
}
