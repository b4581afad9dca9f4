//! Probes a single server that is given directly, rather than found in a config file.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use health_core::{
    BoxError, Category, Check, CheckInfo, CheckResult, Context, Outcome, Severity, async_trait,
    support::http::parse_url,
};

use crate::{
    ServerPolicy,
    config::ClientView,
    launch::{Launch, Local, Remote, Transport, file_name},
    policy::{DEFAULT_TIMEOUT, MAX_TIMEOUT},
    probe::Plan,
    schedule::Schedule,
    secrets,
    verdict::Subject,
};

/// A probe of one server. Ask for its [`result`](Self::result), or give it to an engine.
#[derive(Clone)]
#[must_use]
pub struct Probe {
    name: String,
    target: Target,
    headers: BTreeMap<String, String>,
    policy: ServerPolicy,
    import: bool,
    state_dir: Option<PathBuf>,
}

#[derive(Clone)]
enum Target {
    Command(String, Vec<String>),
    Url(String),
}

impl Probe {
    /// A server on stdio, started with the context's variables and working folder.
    pub fn command(
        program: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let (program, args): (String, Vec<String>) =
            (program.into(), args.into_iter().map(Into::into).collect());
        let script = args.iter().find(|arg| crate::launch::is_script(arg));
        Self::new(file_name(script.unwrap_or(&program)).into(), Target::Command(program, args))
    }

    /// A server on Streamable HTTP, or failing that on HTTP+SSE.
    pub fn url(url: impl Into<String>) -> Self {
        let url = url.into();
        let host = parse_url(&url).and_then(|url| url.host_str().map(Into::into));
        Self::new(host.unwrap_or_else(|| "server".into()), Target::Url(url))
    }

    fn new(name: String, target: Target) -> Self {
        let policy = ServerPolicy::new().severity(Severity::Critical);
        Self { name, target, headers: BTreeMap::new(), policy, import: false, state_dir: None }
    }

    /// Names the server. The default is the name of its script, program or host.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Adds a header to each request to a [`url`](Self::url).
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Adds tools that must be listed.
    pub fn require_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy = self.policy.require_tools(names);
        self
    }

    /// Sets the severity of a failure. The default is critical.
    pub fn severity(mut self, severity: Severity) -> Self {
        self.policy.severity = severity;
        self
    }

    /// Sets how long the server may take to list its tools. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.policy.timeout = Some(timeout);
        self
    }

    /// Uses the [import probe](crate::ProbeMode::Import) if the server is a script that has one.
    pub fn import(mut self, import: bool) -> Self {
        self.import = import;
        self
    }

    /// Coordinates with other processes that use this [state folder](crate::McpServers::state_dir),
    /// so that the server is never probed twice at once.
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(dir.into().join("mcp"));
        self
    }

    /// Probes the server. Dropping the future kills whatever it started.
    pub async fn result(&self, cx: &Context) -> CheckResult {
        self.outcome(cx).await.into_result(&self.info(), cx)
    }

    async fn outcome(&self, cx: &Context) -> Outcome {
        let outcome = match self.launch(cx) {
            Some(launch) => {
                secrets::learn_launch(&launch, cx.redactor());
                let plan = Plan { launch, import: self.import, call: None, timeout: self.limit() };
                let evidence = Schedule::new(1).run(&plan, self.state_dir.as_deref()).await;
                let (policy, view) = (&self.policy, &ClientView::default());
                let entry = "the command line".into();
                let subject = Subject { plan: &plan, policy, view, client: "the probe", entry, cx };
                subject.outcome(subject.judge(&evidence), &evidence)
            }
            None => {
                let failure = self.policy.failure("The address is not an http:// or https:// URL");
                failure
                    .fix("Correct the address")
                    .detail("kind", "config")
                    .detail("stage", "config")
            }
        };
        outcome.detail("client", "file").detail("server", self.name.as_str())
    }

    fn launch(&self, cx: &Context) -> Option<Launch> {
        Some(match self.target.clone() {
            Target::Command(program, args) => {
                let vars = cx.env().vars().chain([("BROWSER", "true")]);
                let env = vars.map(|(name, value)| (name.into(), value.into())).collect();
                Launch::Local(Local { program, args, env, cwd: cx.env().cwd().into() })
            }
            Target::Url(url) => {
                let url = parse_url(&url)?;
                Launch::Remote(Remote {
                    url,
                    headers: self.headers.clone(),
                    transport: Transport::HttpThenSse,
                })
            }
        })
    }

    fn limit(&self) -> Duration {
        self.policy.timeout.unwrap_or(DEFAULT_TIMEOUT).min(MAX_TIMEOUT)
    }
}

#[async_trait]
impl Check for Probe {
    fn info(&self) -> CheckInfo {
        let (id, name) = (format!("mcp:file:{}", self.name), format!("MCP {}", self.name));
        let info = CheckInfo::new(id, name, Category::MCP).connectivity();
        info.timeout(Schedule::longest_turn(self.limit())).severity(self.policy.severity)
    }

    async fn run(&self, cx: &Context) -> Result<Outcome, BoxError> {
        Ok(self.outcome(cx).await)
    }
}

impl std::fmt::Debug for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Arguments, address and headers may hold secrets.
        f.debug_struct("Probe").field("name", &self.name).finish_non_exhaustive()
    }
}
