//! This machine's name.

use std::{path::Path, process::Command};

/// This machine's name. On macOS the kernel's changes with the network, so the one from the system
/// settings is used.
pub fn host_name() -> String {
    let steady = cfg!(target_os = "macos").then(|| from_scutil(Path::new("/usr/sbin/scutil")));
    let kernels = || rustix::system::uname().nodename().to_string_lossy().into_owned();
    steady.flatten().unwrap_or_else(kernels)
}

/// `HostName` is set only by an administrator. Every Mac has a `LocalHostName`.
fn from_scutil(scutil: &Path) -> Option<String> {
    ["HostName", "LocalHostName"].into_iter().find_map(|key| {
        let output = Command::new(scutil).args(["--get", key]).output().ok()?;
        let name = String::from_utf8(output.stdout).ok()?.trim().to_owned();
        (output.status.success() && !name.is_empty()).then_some(name)
    })
}

#[cfg(test)]
#[test]
fn a_mac_is_named_by_its_settings() {
    let sandbox = health_testkit::Sandbox::new();
    let unset = r#"[ "$2" = LocalHostName ] && echo Studio || { echo "$2: not set"; exit 1; }"#;
    assert_eq!(from_scutil(&sandbox.script("unset", unset)).unwrap(), "Studio");
    assert_eq!(from_scutil(&sandbox.script("set", r#"echo "$2""#)).unwrap(), "HostName");
    assert_eq!(from_scutil(&sandbox.path("missing")), None);
}
