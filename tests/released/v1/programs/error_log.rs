//! Records a few errors in a scratch folder, groups the repeats, and follows the log.

#![allow(clippy::print_stdout)]

use health_store::{ErrorStore, NewError, Query};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = std::env::temp_dir().join(format!("health-store-{}", std::process::id()));
    let store = ErrorStore::builder(dir.join("errors.jsonl")).build();

    for job in 1..=3 {
        store.record(NewError::new(format!("Job {job} failed: HTTP 429")).source("worker"))?;
    }
    for group in store.group(&Query::new())?.groups {
        println!("{} times: {}", group.count, group.latest.message);
    }

    let (_, cursor) = store.tail(&Query::new().limit(0))?;
    store.record(NewError::new("The key sk-ant-api03-abcdefgh was refused").source("llm"))?;
    for entry in store.read_after(&cursor, &Query::new())?.entries {
        println!("new: {}", entry.message);
    }

    Ok(std::fs::remove_dir_all(dir)?)
}
