//! Turns one entry of a config file into the launch that its client would make.

use std::{io, path::Path, time::Duration};

use health_core::support::files;
use reqwest::Url;
use serde_json::Value;

use super::{
    dotenv::{self, Dialect},
    entry::{Entry, EntryResult, Unlaunchable, Variables, broken, scalar, strings, unverifiable},
    expand::{Reference, expand},
    plugin::Plugin,
    records::Records,
    rules::{Rules, Tilde},
    site::Site,
    typos,
    view::ClientView,
};
use crate::{
    launch::{self, Launch, Local, Remote, Transport},
    secrets,
};

const MAX_SIDE_FILE_BYTES: u64 = 1 << 20;

/// Rejects the entries that the client would not start.
pub(super) type Validate = fn(&Entry) -> EntryResult;
/// Fills in the variables of an address.
pub(super) type Address = fn(&mut Reader, &str) -> Result<String, Unlaunchable>;
/// Applies the client's behaviour that [`Rules`] cannot express.
pub(super) type Adjust = fn(&mut Reader, &mut Launch) -> EntryResult;

pub(super) struct Reader<'a> {
    pub(super) site: &'a Site<'a>,
    /// The client's name.
    pub(super) client: &'static str,
    pub(super) rules: &'static Rules,
    pub(super) name: &'a str,
    pub(super) entry: &'a Entry,
    pub(super) file: &'a Path,
    /// The folder of the project that the entry belongs to, if it is not the user's own.
    pub(super) folder: Option<&'a Path>,
    /// Files that an entry refers to are read only if it is trusted.
    pub(super) trusted: bool,
    pub(super) records: &'a Records,
    pub(super) plugin: Option<&'a Plugin>,
    pub(super) view: ClientView,
    /// The first reference that could not be filled in, and that stops the launch.
    pub(super) blocker: Option<Unlaunchable>,
}

impl Reader<'_> {
    pub(super) fn launch(
        &mut self,
        validate: Validate,
        address: Address,
        adjust: Adjust,
    ) -> Result<Launch, Unlaunchable> {
        let keys = &self.rules.keys;
        self.read_limits();
        let own_env = self.table(self.env_key());
        own_env.iter().flatten().for_each(|(name, value)| self.learn(name, value));
        // Register these secrets even if the entry is invalid, since a diff of its file may show
        // them.
        let headers = self.field(keys.headers).and_then(Value::as_object).into_iter().flatten();
        headers.for_each(|(name, value)| self.learn(name, value.as_str().unwrap_or_default()));
        self.view.own = own_env.iter().flatten().map(|(name, _)| name.clone()).collect();
        validate(self.entry).map_err(|refusal| self.blocker.take().unwrap_or(refusal))?;

        let url = keys.url.iter().find(|(key, _)| self.field(key).is_some());
        let has_command = self.field(keys.command).is_some();
        let launch = match url {
            Some(&(key, usual)) if !has_command || self.kind() != Some("stdio") => {
                self.remote(key, usual, address).map(Launch::Remote)
            }
            _ if has_command => own_env.and_then(|own| self.local(own)).map(Launch::Local),
            _ => {
                let url = keys.url.first().map_or("url", |(key, _)| key);
                broken(format!("it has neither `{}` nor `{url}`", keys.command))
            }
        };
        let launch = launch.and_then(|mut launch| {
            self.view.slip = typos::find(self.entry, keys, self.env_key(), &launch);
            let adjusted = adjust(self, &mut launch);
            launch.local().into_iter().for_each(|local| self.forget_shell_variables(local));
            secrets::learn_launch(&launch, self.site.redactor);
            adjusted.map(|()| launch)
        });
        self.blocker.take().map_or(launch, Err)
    }

    /// Does not report unset variables that appear only in a `sh -c` script, since the shell
    /// expands those.
    fn forget_shell_variables(&mut self, local: &Local) {
        let is_flag = |arg: &String| arg.starts_with('-') && arg.ends_with('c');
        let Some(script) = local.args.iter().skip_while(|arg| !is_flag(arg)).nth(1) else { return };
        let elsewhere = self.field(self.env_key()).map(Value::to_string).unwrap_or_default();
        self.view.unfilled.retain(|name| {
            let is_in = |text: &str| {
                [format!("${name}"), format!("${{{name}}}")].iter().any(|it| text.contains(it))
            };
            !is_in(script) || is_in(&elsewhere)
        });
    }

    fn read_limits(&mut self) {
        let keys = &self.rules.keys;
        let stated = keys.start_limit.iter().find_map(|(key, unit)| {
            Duration::try_from_secs_f64(self.field(key)?.as_f64()? * unit).ok()
        });
        self.view.stated_start_limit =
            stated.filter(|limit| !limit.is_zero()).or(self.records.start_limit);
        self.view.start_limit = self.view.stated_start_limit.or(self.rules.start_limit);
        if let Some((include, exclude)) = keys.tool_filter {
            let entry = Value::Object(self.entry.clone());
            let names = |pointer| strings(entry.pointer(pointer)).map(Into::into).collect();
            (self.view.included_tools, self.view.excluded_tools) = (names(include), names(exclude));
        }
    }

    fn local(&mut self, own_env: Variables) -> Result<Local, Unlaunchable> {
        let Rules { keys, tilde, .. } = self.rules;
        let mut words = match self.field(keys.command) {
            Some(Value::String(command)) => vec![command.clone()],
            Some(Value::Array(_)) if keys.command_is_list => self.list(keys.command)?,
            _ => return broken(format!("`{}` must be a string", keys.command)),
        };
        words.extend(self.list("args")?);
        for (index, word) in words.iter_mut().enumerate() {
            let is_code = index == 0 || launch::is_script(word);
            self.view.runs_project_code |= is_code && word.contains("${workspace");
            *word = self.expand(word);
            if *tilde >= if index == 0 { Tilde::InCommand } else { Tilde::Everywhere } {
                *word = self.with_home(word);
            }
        }
        if words.first().is_none_or(|program| program.trim().is_empty()) {
            let unset = self.view.unset.first().cloned();
            return Err(unset
                .map_or(Unlaunchable::Broken("its command is empty".into()), Unlaunchable::Unset));
        }

        let base = self.folder.unwrap_or(self.site.env.home());
        let cwd = match keys.cwd.iter().find_map(|key| self.entry.get(*key)?.as_str()) {
            Some(cwd) => {
                self.view.runs_project_code |= cwd.contains("${workspace");
                let cwd = self.expand(cwd);
                base.join(self.with_home(&cwd))
            }
            None => base.into(),
        };
        let env = self.environment(own_env)?;
        Ok(Local { program: words.remove(0), args: words, env, cwd })
    }

    fn environment(&mut self, own: Variables) -> Result<Variables, Unlaunchable> {
        let Rules { keys, inherits, .. } = self.rules;
        let mut env = Variables::new();
        let Records { variables, overrides, .. } = self.records;
        let below = variables.iter().map(|(name, value)| (&**name, &**value));
        let above = overrides.iter().map(|(name, value)| (&**name, &**value));
        for (name, value) in below.chain(self.site.env.vars()).chain(above) {
            if inherits.passes(name) {
                env.insert(name.into(), value.into());
            } else {
                self.view.withheld.insert(name.into());
            }
        }
        env.insert("HOME".into(), self.site.env.home().to_string_lossy().into());
        if let Some(path) = keys.env_file.and_then(|key| self.entry.get(key)?.as_str()) {
            let path = self.expand(path);
            let base = self.folder.unwrap_or(self.site.env.home());
            let read = |path: &Path| dotenv::read(self.site, path, Dialect::Node);
            env.extend(self.side_file(&base.join(self.with_home(&path)), read)?);
        }
        let stated = self.field(self.env_key()).and_then(Value::as_object).into_iter().flatten();
        stated.filter(|(_, value)| value.is_null()).for_each(|(name, _)| drop(env.remove(name)));
        env.extend(self.plugin.into_iter().flat_map(|plugin| plugin.exported.clone()));
        env.extend(own);
        // Stop a server from opening the user's browser to log in. An entry's own `BROWSER` is
        // kept, since some servers use it to choose a browser to automate.
        if self.field(self.env_key()).and_then(|env| env.get("BROWSER")).is_none() {
            env.insert("BROWSER".into(), "true".into());
        }
        Ok(env)
    }

    fn remote(
        &mut self,
        key: &str,
        usual: Transport,
        fill_in: Address,
    ) -> Result<Remote, Unlaunchable> {
        let transport = match self.kind().map(str::to_lowercase).as_deref() {
            None | Some("remote") => usual,
            Some("sse") => Transport::Sse,
            Some("http" | "streamable-http" | "streamable_http" | "streamablehttp") => {
                if usual == Transport::HttpThenSse { usual } else { Transport::Http }
            }
            Some("ws" | "websocket") => return unverifiable("WebSocket servers are not probed"),
            Some(other) => {
                return broken(format!("`{other}` is not a valid transport for a `{key}`"));
            }
        };
        let Some(address) = self.entry.get(key).and_then(Value::as_str) else {
            return broken(format!("`{key}` must be a string"));
        };
        let unset_before = self.view.unset.clone();
        let address = fill_in(self, address)?;
        let unset = self.view.unset.difference(&unset_before).next().cloned();
        let url = match (Url::parse(address.trim()), unset) {
            (Err(_), Some(name)) => return Err(Unlaunchable::Unset(name)),
            (_, Some(name)) if address.contains("${") => return Err(Unlaunchable::Unset(name)),
            (Err(error), _) => return broken(format!("`{key}` is not a URL: {error}")),
            (Ok(url), _) => url,
        };
        match url.scheme() {
            "http" | "https" => {}
            "ws" | "wss" | "unix" | "pipe" => {
                return unverifiable(format!("{}:// addresses are not probed", url.scheme()));
            }
            _ => return broken(format!("`{key}` must start with http:// or https://")),
        }
        Ok(Remote { url, headers: self.table(self.rules.keys.headers)?, transport })
    }

    fn field(&self, key: &str) -> Option<&Value> {
        self.entry.get(key).filter(|value| !value.is_null())
    }

    /// The key under which this entry has its variables, or would have them.
    pub(super) fn env_key(&self) -> &'static str {
        let keys = &self.rules.keys;
        let takes_alias = self.field(keys.command).is_some() && self.field(keys.env).is_none();
        keys.env_alias
            .filter(|alias| takes_alias && self.field(alias).is_some())
            .unwrap_or(keys.env)
    }

    fn kind(&self) -> Option<&str> {
        ["transport", "type"].iter().find_map(|key| self.field(key)?.as_str())
    }

    fn list(&self, key: &str) -> Result<Vec<String>, Unlaunchable> {
        let Some(value) = self.field(key) else { return Ok(Vec::new()) };
        let items = value.as_array().and_then(|items| items.iter().map(scalar).collect());
        items.map_or_else(|| broken(format!("`{key}` must be a list of strings")), Ok)
    }

    /// A table of strings, expanded.
    pub(super) fn table(&mut self, key: &str) -> Result<Variables, Unlaunchable> {
        let fields = match self.entry.get(key) {
            None | Some(Value::Null) => return Ok(Variables::new()),
            Some(Value::Object(fields)) => fields,
            Some(_) => return broken(format!("`{key}` must map names to strings")),
        };
        let set = fields.iter().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| match scalar(value) {
            Some(text) => Ok((name.clone(), self.expand(&text))),
            None => broken(format!("`{key}.{name}` must be a string")),
        })
        .collect()
    }

    pub(super) fn expand(&mut self, text: &str) -> String {
        expand(text, self.rules.syntax, |reference| self.resolve(reference))
    }

    fn resolve(&mut self, reference: Reference) -> Option<String> {
        let text = |path: &Path| Some(path.to_string_lossy().into_owned());
        match reference {
            Reference::Variable { name, default } => {
                let own = self.plugin.and_then(|it| it.words.get(name).or(it.exported.get(name)));
                let set = own.cloned().or_else(|| self.variable(name));
                let is_empty = self.site.env.vars().any(|(known, _)| known == name);
                set.or(default.map(Into::into)).or_else(|| {
                    self.view.unset.insert(name.into());
                    self.view.unfilled.extend((!is_empty).then(|| name.into()));
                    (is_empty || self.rules.unset_is_empty).then(String::new)
                })
            }
            Reference::File(path) => {
                let path = self.file.parent()?.join(self.with_home(path));
                let read = self.side_file(&path, |at| files::read_text(at, MAX_SIDE_FILE_BYTES));
                let content = read.map_err(|why| self.blocker = Some(why)).ok()?;
                self.site.redactor.learn(&content);
                Some(content.trim().into())
            }
            Reference::Home => text(self.site.env.home()),
            Reference::Workspace => text(self.workspace()),
            Reference::WorkspaceName => text(self.workspace().file_name()?.as_ref()),
            Reference::Text(text) => Some(text.into()),
            Reference::Private(what) => {
                let reason = format!("It needs ${{{what}}}, which only {} has", self.client);
                self.blocker = Some(Unlaunchable::Unverifiable(reason));
                None
            }
        }
    }

    pub(super) fn variable(&mut self, name: &str) -> Option<String> {
        self.view.referred.insert(name.into());
        let value = self.records.private.get(name).or(self.records.overrides.get(name));
        let value = value.map(String::as_str).or(self.site.env.var(name));
        let value = value.or(self.records.variables.get(name).map(String::as_str))?;
        self.learn(name, value);
        Some(value.into())
    }

    pub(super) fn workspace(&self) -> &Path {
        self.folder.unwrap_or(self.site.root())
    }

    pub(super) fn with_home(&self, word: &str) -> String {
        match word.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                format!("{}{rest}", self.site.env.home().display())
            }
            _ => word.into(),
        }
    }

    /// Discards the entry's values for variables that the client does not let an entry set.
    pub(super) fn restore(
        &mut self,
        local: &mut Local,
        is_blocked: impl Fn(&str) -> bool,
    ) -> EntryResult {
        let own = self.table(self.env_key())?;
        self.view.ignored.extend(own.into_keys().filter(|name| is_blocked(name)));
        local.env.retain(|name, _| !is_blocked(name));
        let passes = |name| is_blocked(name) && self.rules.inherits.passes(name);
        let inherited = self.site.env.vars().filter(|(name, _)| passes(name));
        local.env.extend(inherited.map(|(name, value)| (name.into(), value.into())));
        Ok(())
    }

    fn side_file<T: Default>(
        &self,
        path: &Path,
        read: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T, Unlaunchable> {
        if !self.trusted {
            return Ok(T::default());
        }
        read(path)
            .or_else(|error| broken(format!("cannot read {}: {error}", self.site.env.show(path))))
    }

    fn learn(&self, name: &str, value: &str) {
        secrets::learn(name, value, self.site.redactor);
    }
}
