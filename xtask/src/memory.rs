//! A running process's memory, as Linux counts it.

use std::fs;

use anyhow::{Context, Result};

/// A figure of `/proc/PID/status`, such as `VmHWM`, in MiB.
pub(crate) fn mib(pid: u32, figure: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(figure)?.strip_prefix(':'));
    let kib = line.with_context(|| format!("process {pid} has no {figure}"))?;
    Ok(kib.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
