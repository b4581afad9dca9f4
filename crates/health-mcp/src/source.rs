//! The source of MCP checks: reads the configs at each run, and makes a check of all it finds.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use health_core::{
    Category, Check, CheckInfo, CheckSource, Context, Listing, Outcome, Projects, StateError,
    async_trait, sync_check,
};
use tokio::sync::OnceCell;

use crate::{
    Change, ConfigProblem, Inventory, ListedServer, ProbeMode, ServerPolicy,
    config::{self, Found, Problem, Search, Server, Standing},
    crash_logs::{self, CrashLogs, Suspect},
    history::{self, History},
    launch::Launch,
    near_miss,
    policy::{DEFAULT_TIMEOUT, MAX_TIMEOUT, Policies},
    probe::Plan,
    schedule::Schedule,
    server_check::{Job, ServerCheck},
};

/// The most that an entry's own start-up limit stretches the default timeout.
const MAX_STATED_TIMEOUT: Duration = Duration::from_secs(120);

/// Every MCP server that the user's clients are set up with, as a [`CheckSource`].
///
/// ```
/// use health_core::{Engine, Environment, Severity};
/// use health_mcp::{McpServers, ServerPolicy};
///
/// let tasks = ServerPolicy::new().severity(Severity::Critical).require_tools(["task_add"]);
/// let servers = McpServers::new().state_dir("/home/agent/.agent-health/state").server("tasks", tasks);
/// let engine = Engine::builder(Environment::new("/home/agent")).source(servers).build();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct McpServers {
    pub(crate) search: Search,
    policies: Policies,
    probe: ProbeMode,
    timeout: Option<Duration>,
    logs: Option<Vec<String>>,
    signatures: Vec<String>,
    pub(crate) state_dir: Option<PathBuf>,
    projects: Option<Projects>,
    pub(crate) schedule: Arc<Schedule>,
}

impl Default for McpServers {
    fn default() -> Self {
        Self::new()
    }
}

impl McpServers {
    /// Reads every known client's files, and keeps no state.
    pub fn new() -> Self {
        Self {
            search: Search { discover: true, ..Search::default() },
            policies: Policies::default(),
            probe: ProbeMode::Handshake,
            timeout: None,
            logs: None,
            signatures: Vec::new(),
            state_dir: None,
            projects: None,
            schedule: Arc::default(),
        }
    }

    /// Keeps state in `mcp/` under this folder. Without one, no crash log is watched, a failure
    /// cannot say what changed, other processes are not waited for, and no project is watched
    /// but the working folder's.
    pub fn state_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        (self.projects, self.state_dir) = (Some(Projects::in_dir(&dir)), Some(dir.join("mcp")));
        self
    }

    /// Whether to look in the clients' usual places. The default is to.
    pub fn discover(mut self, discover: bool) -> Self {
        self.search.discover = discover;
        self
    }

    /// Also reads this file, of any client's shape, and trusts its commands.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.search.named.push(path.into());
        self
    }

    /// Reads these files and no others. With none, nothing changes.
    pub fn only_configs(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let named: Vec<_> = paths.into_iter().map(Into::into).collect();
        if !named.is_empty() {
            self.search = Search { discover: false, named, ..self.search };
        }
        self
    }

    /// Starts the servers in the working folder's project even if no client has approved them.
    pub fn trust_project(mut self, trust: bool) -> Self {
        self.search.trust_project = trust;
        self
    }

    /// Says what is expected of the servers of this name.
    pub fn server(mut self, name: impl Into<String>, policy: ServerPolicy) -> Self {
        self.policies.0.push((name.into(), policy));
        self
    }

    /// Sets how servers are tried whose policy does not say. Containers and login bridges stay
    /// manual.
    pub fn probe(mut self, mode: ProbeMode) -> Self {
        self.probe = mode;
        self
    }

    /// Sets how long a server may take to list its tools. The default is 30 s, or as long as its
    /// entry tells its client to wait, up to two minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Sets how many servers are probed at once. The default is 8, and on Linux up to 64 while the
    /// machine has CPU and memory to spare.
    pub fn concurrency(mut self, at_once: usize) -> Self {
        self.schedule = Arc::new(Schedule::new(at_once));
        self
    }

    /// Watches the logs that match these patterns, in place of those of Hermes' profiles. `~` and
    /// `*` are expanded.
    pub fn logs(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.logs = Some(patterns.into_iter().map(Into::into).collect());
        self
    }

    /// Adds texts that mark a line of a log as a crash.
    pub fn crash_signatures(mut self, texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.signatures.extend(texts.into_iter().map(Into::into));
        self
    }

    /// Reads the configs and says what is in them. Starts nothing and writes nothing.
    pub fn inventory(&self, cx: &Context) -> Inventory {
        let Found { servers, problems, .. } =
            config::discover(&self.search, cx.env(), cx.redactor());
        let list =
            |it: &Server| ListedServer::new(it, self.mode(it, &self.policies.of(&it.name)), cx);
        Inventory {
            servers: servers.iter().map(list).collect(),
            problems: problems.iter().map(|problem| ConfigProblem::new(problem, cx)).collect(),
        }
    }

    /// Takes the tools that a server has at its next pass as all that it should have. `name` is a
    /// server's name, or the id of its check. Returns the ids of the servers that it fits.
    pub fn accept(&self, name: &str, cx: &Context) -> Result<BTreeSet<String>, StateError> {
        let fits = |it: &Server| {
            it.name == name || it.id == name || self.policies.name_for(&it.name) == Some(name)
        };
        let mut servers = config::discover(&self.search(true, cx), cx.env(), cx.redactor()).servers;
        servers.retain(fits);
        for (server, dir) in servers.iter().zip(self.state_dir.iter().cycle()) {
            History::of(server, dir).forget_tools(None)?;
        }
        Ok(servers.into_iter().map(|server| server.id).collect())
    }

    /// Call this before undoing a change, so that the tools it added are not reported as lost.
    pub fn forget_gains(&self, changes: &[Change], cx: &Context) -> Result<(), StateError> {
        let gainers = changes.iter().filter(|it| !it.tools_gained.is_empty());
        let gainers: Vec<_> = gainers.collect();
        let Some(dir) = self.state_dir.as_ref().filter(|_| !gainers.is_empty()) else {
            return Ok(());
        };
        for server in config::discover(&self.search, cx.env(), cx.redactor()).servers {
            let project = server.project.as_ref().map(|top| top.to_string_lossy());
            let is_its = |it: &&&Change| {
                it.result.check_id == server.id
                    && it.result.project.as_deref() == project.as_deref()
            };
            if let Some(change) = gainers.iter().find(is_its) {
                History::of(&server, dir).forget_tools(Some(&change.tools_gained))?;
            }
        }
        Ok(())
    }

    /// The variables on which it depends which servers are found, and how they are started.
    #[doc(hidden)]
    pub fn variables(&self, cx: &Context) -> BTreeSet<String> {
        let Found { servers, .. } =
            config::discover(&self.search(true, cx), cx.env(), cx.redactor());
        let running = servers.into_iter().filter(|server| server.standing == Standing::Enabled);
        running.flat_map(|server| server.view.referred).chain(config::place_variables()).collect()
    }

    /// Teaches the redactor the secrets in the configs, those of every project in use included.
    #[doc(hidden)]
    pub fn teach(&self, cx: &Context) {
        self.policies.teach(cx.redactor());
        let search = Search { all_secrets: true, ..self.search(true, cx) };
        config::discover(&search, cx.env(), cx.redactor());
    }

    fn search(&self, all_projects: bool, cx: &Context) -> Search {
        let in_use =
            self.projects.iter().filter(|_| all_projects).flat_map(|it| it.recent(cx.now()));
        Search { projects: in_use.collect(), ..self.search.clone() }
    }

    /// A test call may hold what is meant for the user's own server of that name, and no other.
    pub(crate) fn policy(
        &self,
        server: &Server,
        users_own: &LazyCell<Found, impl FnOnce() -> Found>,
    ) -> ServerPolicy {
        let mut policy = self.policies.of(&server.name);
        let name = self.policies.name_for(&server.name);
        policy.call.take_if(|_| {
            server.is_projects()
                && (users_own.problems.iter().any(|it| it.project.is_none() && it.fix.is_none())
                    || users_own.servers.iter().any(|it| self.policies.name_for(&it.name) == name))
        });
        policy
    }

    /// Looks in the usual places too, even if this run does not.
    pub(crate) fn users_own(&self, cx: &Context) -> Found {
        let search = Search { discover: true, ..self.search.clone() };
        let mut found = config::discover(&search, cx.env(), cx.redactor());
        found.servers.retain(|server| !server.is_projects());
        found
    }

    pub(crate) fn mode(&self, server: &Server, policy: &ServerPolicy) -> ProbeMode {
        let local = server.launch.as_ref().ok().and_then(Launch::local);
        let disturbs = local.is_some_and(|local| local.is_container() || local.is_login_bridge());
        let usual =
            if disturbs && self.probe != ProbeMode::Off { ProbeMode::Manual } else { self.probe };
        policy.probe.unwrap_or(usual)
    }

    pub(crate) fn plan(
        &self,
        server: &Server,
        policy: &ServerPolicy,
        mode: ProbeMode,
    ) -> Option<Plan> {
        let may_start = server.standing == Standing::Enabled && mode != ProbeMode::Off;
        let launch = server.launch.as_ref().ok().filter(|_| may_start)?.clone();
        let stated = server.view.stated_start_limit.unwrap_or_default();
        let usual = stated.clamp(DEFAULT_TIMEOUT, MAX_STATED_TIMEOUT);
        let timeout = policy.timeout.or(self.timeout).unwrap_or(usual).min(MAX_TIMEOUT);
        let call = policy.call.as_ref().map(|test| test.call.clone());
        Some(Plan { launch, import: mode == ProbeMode::Import, call, timeout })
    }

    fn listing(&self, cx: &Context) -> Listing {
        self.policies.teach(cx.redactor());
        let search = self.search(cx.takes_all_projects(), cx);
        let Found { servers, problems, read, unreadable, projects, .. } =
            config::discover(&search, cx.env(), cx.redactor());
        // The user's own server runs in every folder but those that have one of its name.
        let shadowed =
            servers.iter().filter(|it| it.standing == Standing::Shadowed && it.project.is_none());
        let shadowed: Vec<_> =
            shadowed.map(|it| CheckInfo::new(&it.id, &it.name, Category::MCP)).collect();
        let mut checks: Vec<_> = problems.iter().map(|it| self.problem_check(it, cx)).collect();
        let running = servers.iter().filter(|server| server.standing == Standing::Enabled);
        let logs = self.crash_logs(running, cx);
        checks.extend(near_miss::find(&self.policies, &servers).into_iter().map(near_miss::check));
        checks.extend(self.server_checks(servers, cx));
        checks.extend(logs);
        Listing::new(checks).read(read).unreadable(unreadable).projects(projects).unseen(shadowed)
    }

    fn server_checks(
        &self,
        servers: Vec<Server>,
        cx: &Context,
    ) -> impl Iterator<Item = Arc<dyn Check>> {
        let in_projects = servers.iter().filter(|server| server.project.is_some());
        let in_projects: HashSet<_> =
            in_projects.map(|it| (it.client.id, it.name.clone())).collect();
        let users_own = LazyCell::new(|| self.users_own(cx));
        let mut jobs = HashMap::<Plan, Arc<Job>>::new();
        let mut checks = Vec::new();
        for server in servers.into_iter().filter(|server| server.standing != Standing::Shadowed) {
            let policy = self.policy(&server, &users_own);
            let mode = self.mode(&server, &policy);
            let job = self.plan(&server, &policy, mode).map(|plan| {
                let schedule = Arc::clone(&self.schedule);
                let job = Job { plan: plan.clone(), schedule, evidence: OnceCell::new() };
                Arc::clone(jobs.entry(plan).or_insert_with(|| Arc::new(job)))
            });
            let state_dir = self.state_dir.clone();
            checks.push(ServerCheck {
                has_namesake: in_projects.contains(&(server.client.id, server.name.clone())),
                server,
                policy,
                mode,
                job,
                state_dir,
                backstop: Duration::ZERO,
            });
        }
        let turns = jobs.keys().map(|plan| Schedule::longest_turn(plan.timeout));
        let backstop = DEFAULT_TIMEOUT + turns.sum::<Duration>();
        checks.into_iter().map(move |check| Arc::new(ServerCheck { backstop, ..check }) as _)
    }

    fn problem_check(&self, problem: &Problem, cx: &Context) -> Arc<dyn Check> {
        let ConfigProblem { client, file, line, message, .. } = ConfigProblem::new(problem, cx);
        // With its file, a critical server that used to pass is gone for its client too.
        let lost = self.policies.critical().find(|(name, _)| {
            let record = self.state_dir.as_ref().map(|dir| history::file(dir, &problem.file, name));
            problem.fix.is_none() && record.is_some_and(|record| record.path().exists())
        });
        let outcome = match lost {
            Some((name, policy)) => policy.failure(format!("{message}. It held the server {name}")),
            None => Outcome::warning(message),
        };
        let correct = || format!("Correct {}", config::place(cx.env(), &problem.file, line));
        let outcome = outcome.fix(problem.fix.clone().unwrap_or_else(correct));
        let outcome =
            outcome.detail("kind", "config").detail("stage", "config").detail("line", line);
        let outcome = outcome.detail("client", client).detail("file", file.as_str());
        let info = CheckInfo::new(format!("mcp_config:{file}"), "MCP Config", Category::MCP);
        let info = problem.project.iter().fold(info.defined_in(&problem.file), CheckInfo::project);
        Arc::new(sync_check(info, move |_| outcome.clone()))
    }

    fn crash_logs<'a>(
        &self,
        running: impl Iterator<Item = &'a Server>,
        cx: &Context,
    ) -> Option<Arc<dyn Check>> {
        let state_dir = self.state_dir.as_ref()?;
        let files = crash_logs::find(self.logs.as_deref(), cx.env());
        if files.is_empty() {
            return None;
        }
        let servers = running.map(|server| {
            let script = server.launch.as_ref().ok().and_then(|launch| launch.local()?.script());
            let script = script.map(|path| path.to_string_lossy().into_owned());
            Suspect { name: server.name.clone(), script, policy: self.policies.of(&server.name) }
        });
        let logs = CrashLogs::new(files, &self.signatures, servers.collect(), state_dir);
        let info = CheckInfo::new("mcp_crash_logs", "MCP Crash Logs", Category::MCP);
        Some(Arc::new(sync_check(info.timeout(DEFAULT_TIMEOUT), move |cx| logs.look(cx))))
    }
}

#[async_trait]
impl CheckSource for McpServers {
    fn category(&self) -> Category {
        Category::MCP
    }

    async fn checks(&self, cx: &Context) -> Vec<Arc<dyn Check>> {
        self.list(cx).await.into_checks()
    }

    async fn list(&self, cx: &Context) -> Listing {
        let (source, cx) = (self.clone(), cx.clone());
        match tokio::task::spawn_blocking(move || source.listing(&cx)).await {
            Ok(listing) => listing,
            // Pass the panic on for the engine to report, since an empty list would look healthy.
            Err(error) => {
                std::panic::resume_unwind(error.try_into_panic().unwrap_or(Box::new("cancelled")))
            }
        }
    }
}
