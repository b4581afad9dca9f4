//! A real `nats-server` on loopback, alone or as a cluster.

use std::{net::TcpStream, path::PathBuf};

use crate::{Run, Running, Sandbox, Signal, free_port, tool, wait_until};

/// One server. It keeps its port and its storage across restarts, and ends when dropped.
#[derive(Debug)]
pub struct Nats {
    process: Option<Running>,
    sandbox: Sandbox,
    port: u16,
}

impl Nats {
    /// Starts one with JetStream.
    pub fn start() -> Self {
        Self::with("jetstream {}")
    }

    /// Starts one with these lines of configuration. Relative paths start in a scratch folder.
    pub fn with(config: &str) -> Self {
        let mut nats = Self { process: None, sandbox: Sandbox::new(), port: free_port() };
        nats.configure(config);
        nats.restart();
        nats
    }

    /// Starts three that form a JetStream cluster.
    pub fn cluster() -> [Self; 3] {
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(", ");
        ports.map(|port| {
            Self::with(&format!(
                "server_name: n{port}\njetstream {{}}\n\
                 cluster {{ name: test, listen: \"127.0.0.1:{port}\", routes: [{routes}] }}"
            ))
        })
    }

    /// Replaces the configuration for the next start.
    pub fn configure(&self, config: &str) {
        let store = format!("jetstream {{ store_dir: {:?} }}", self.storage());
        let config = config.replace("jetstream {}", &store);
        self.sandbox.write("nats.conf", format!("listen: \"127.0.0.1:{}\"\n{config}\n", self.port));
    }

    /// Where JetStream keeps its files.
    pub fn storage(&self) -> PathBuf {
        self.sandbox.path("store")
    }

    /// Its address for clients.
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Ends it with this signal, and waits for that.
    pub fn stop(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take() {
            process.signal(signal);
            process.wait();
        }
    }

    /// Signals it, as to freeze or thaw it.
    pub fn signal(&self, signal: Signal) {
        self.process.iter().for_each(|process| process.signal(signal));
    }

    /// Stops it if it runs, and starts it again.
    pub fn restart(&mut self) {
        self.stop(Signal::INT);
        let mut command = self.sandbox.command(tool("nats", "bin/nats-server"));
        let mut process = command.arg("-c").arg(self.sandbox.path("nats.conf")).start();
        wait_until("nats-server listens", || {
            assert!(!process.has_ended(), "nats-server ended: {}", process.stderr());
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
        self.process = Some(process);
    }

    /// Its process id, while it runs.
    pub fn id(&self) -> u32 {
        self.process.as_ref().expect("nats-server runs").id()
    }

    /// What it has logged since its last start.
    pub fn log(&self) -> String {
        self.process.as_ref().map(Running::stderr).unwrap_or_default()
    }
}
