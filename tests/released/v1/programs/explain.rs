//! Prints what to do when the disk check fails.

#![allow(clippy::print_stdout)]

fn main() {
    if let Some(playbook) = health_playbooks::Playbooks::builtin().for_check("disk_space") {
        println!("{playbook}");
    }
}
