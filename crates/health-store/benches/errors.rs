//! Our side of `cargo xtask bench errors`. It does what `xtask/src/bench/errors.py` does.

#![allow(clippy::print_stdout)]

use std::{error::Error, time::Instant};

use health_core::Redactor;
use health_store::{ErrorStore, NewError, Query};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [job, path, count, samples] = args.as_slice() else {
        println!("Run `cargo xtask bench errors`.");
        return Ok(());
    };
    let count: usize = count.parse()?;
    let samples: Vec<[String; 3]> = serde_json::from_str(samples)?;
    let redactor = Redactor::new();
    for known in ["sk-ant-api03-0123456789abcdef", "123456:telegram-token", "correct-horse"] {
        redactor.learn(known);
    }
    let store = ErrorStore::builder(path).redactor(redactor).build();

    let start = Instant::now();
    if job == "append" {
        for (n, [source, message, traceback]) in samples.iter().cycle().take(count).enumerate() {
            let error = NewError::new(format!("Job {n}: {message}")).source(source);
            store.record(error.traceback(traceback).context("job", n))?;
        }
        println!("{}", count as f64 / start.elapsed().as_secs_f64());
    } else {
        for _ in 0..count {
            assert_eq!(store.read(&Query::new().limit(20))?.entries.len(), 20);
        }
        println!("{}", start.elapsed().as_secs_f64() * 1e3 / count as f64);
    }
    Ok(())
}
