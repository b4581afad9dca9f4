//! Whether the machine has the CPU and the memory to start one more server.

use std::{fs, num::NonZeroUsize, path::Path, thread::available_parallelism};

/// Enough for the servers that have been started and have yet to grow to their size.
const SPARE_BYTES: u64 = 1 << 30;

/// Only Linux's `/proc` is read. Without it, the answer is no.
pub(crate) fn has_spare_capacity() -> bool {
    let cores = available_parallelism().map_or(1, NonZeroUsize::get);
    // The count includes this thread, which is about to wait.
    runnable_threads(Path::new("/")).is_some_and(|threads| threads <= cores)
        && available_memory(Path::new("/")).is_some_and(|bytes| bytes >= SPARE_BYTES)
}

fn runnable_threads(root: &Path) -> Option<usize> {
    let load = fs::read_to_string(root.join("proc/loadavg")).ok()?;
    load.split(' ').nth(3)?.split_once('/')?.0.parse().ok()
}

/// The machine's, or what is left under a container's or a service's limit if that is less.
fn available_memory(root: &Path) -> Option<u64> {
    let meminfo = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let kib = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let machine = kib.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10;

    let cgroups = root.join("sys/fs/cgroup");
    let left = |folder: &Path, limit: &str, used: &str| {
        let read = |name| fs::read_to_string(cgroups.join(folder).join(name)).ok();
        let bytes = |name| read(name)?.trim().parse::<u64>().ok();
        Some(bytes(limit)?.saturating_sub(bytes(used)?))
    };
    let own = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let own = Path::new(own.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or(""));
    let v2 = own.ancestors().filter_map(|folder| left(folder, "memory.max", "memory.current"));
    let v1 = left(Path::new("memory"), "memory.limit_in_bytes", "memory.usage_in_bytes");
    Some(v2.chain(v1).fold(machine, u64::min))
}

#[cfg(test)]
#[test]
fn the_tightest_limit_on_memory_counts() {
    let root = health_testkit::Sandbox::new();
    let found = || (runnable_threads(&root.path("")), available_memory(&root.path("")));
    assert_eq!(found(), (None, None));

    root.write("proc/loadavg", "0.52 0.58 0.59 3/466 12345\n");
    root.write("proc/meminfo", "MemTotal:  9000 kB\nMemAvailable:    8000 kB\n");
    assert_eq!(found(), (Some(3), Some(8000 << 10)));

    root.write("proc/self/cgroup", "0::/user.slice/app.service\n");
    for (folder, limit) in [("user.slice", "5000\n"), ("user.slice/app.service", "max\n")] {
        root.write(format!("sys/fs/cgroup/{folder}/memory.max"), limit);
        root.write(format!("sys/fs/cgroup/{folder}/memory.current"), "1000\n");
    }
    assert_eq!(found().1, Some(4000));

    root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
    root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
    assert_eq!(found().1, Some(0));
}
