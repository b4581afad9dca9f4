//! OpenClaw's `$include`, which merges other files into any object of the config.

use std::path::PathBuf;

use serde_json::Value;

use crate::config::{
    document::Format,
    entry::{Entry, fill_in, strings},
    files::{FileError, Files, Owner, identity},
    table::Table,
};

const KEY: &str = "$include";
const MAX_DEPTH: usize = 10;
const MAX_INCLUDES: usize = 200;
const MAX_BYTES: u64 = 2 << 20;

/// A config with all its includes merged in.
pub(super) struct Whole {
    pub(super) root: Value,
    /// Each file and the key path where it was included, highest precedence first.
    parts: Vec<(Table, Vec<String>)>,
    /// The folders that included files must be in.
    allowed: Vec<PathBuf>,
}

impl Whole {
    pub(super) fn read(files: &mut Files, main: &Table) -> Self {
        let more = files.site.env.var("OPENCLAW_INCLUDE_ROOTS").unwrap_or_default().split(':');
        let more = more.filter(|it| !it.is_empty()).map(|it| files.site.env.resolve(it));
        let allowed = main.file.parent().map(PathBuf::from).into_iter().chain(more);
        let allowed = allowed.map(|folder| identity(&folder)).collect();
        let mut whole = Self { root: Value::Null, parts: Vec::new(), allowed };
        whole.root = whole.part(files, main, &mut Vec::new(), 0);
        whole
    }

    /// One table for each server under `keys`, placed in the file that has its entry.
    pub(super) fn tables(&self, main: &Table, keys: &[&str]) -> Vec<Table> {
        let servers = keys.iter().fold(&self.root, |value, key| &value[key]).as_object();
        let Some(servers) =
            servers.filter(|_| self.parts.len() > 1 || self.root != main.document.root)
        else {
            return vec![main.clone()];
        };
        let tables = servers.iter().map(|(name, entry)| {
            let placed = self.parts.iter().find_map(|(part, mount)| {
                let (above, within) = keys.split_at_checked(mount.len())?;
                part.document.get(within)?.get(name).filter(|_| above == mount)?;
                Some(part.at(within))
            });
            let entries = Entry::from_iter([(name.clone(), entry.clone())]);
            placed.as_ref().unwrap_or(main).with_entries(entries)
        });
        tables.collect()
    }

    fn part(
        &mut self,
        files: &mut Files,
        part: &Table,
        at: &mut Vec<String>,
        depth: usize,
    ) -> Value {
        self.parts.push((part.clone(), at.clone()));
        let mut value = part.document.root.clone();
        self.fill(files, part, &mut value, at, depth);
        value
    }

    fn fill(
        &mut self,
        files: &mut Files,
        part: &Table,
        value: &mut Value,
        at: &mut Vec<String>,
        depth: usize,
    ) {
        let Value::Object(fields) = value else { return };
        let included = fields.shift_remove(KEY);
        for (key, field) in fields {
            at.push(key.clone());
            self.fill(files, part, field, at, depth);
            at.pop();
        }
        for name in strings(included.as_ref()).collect::<Vec<_>>().into_iter().rev() {
            match self.open(files, part, name, depth) {
                Ok(Some(inner)) => fill_in(value, self.part(files, &inner, at, depth + 1)),
                Ok(None) => {}
                Err(why) => {
                    let flaw = FileError::new(&part.file, None, format!("includes {name}, {why}"));
                    return files.flaws.push((flaw, Owner::User));
                }
            }
        }
    }

    /// Opens an included file. Returns `None` if it is invalid, which is reported against that
    /// file.
    fn open(
        &self,
        files: &mut Files,
        from: &Table,
        name: &str,
        depth: usize,
    ) -> Result<Option<Table>, &'static str> {
        let path: PathBuf = from.file.with_file_name("").join(name).components().collect();
        let size = path.metadata().map_err(|_| "which does not exist")?.len();
        if !self.allowed.iter().any(|folder| identity(&path).starts_with(folder)) {
            return Err("which is outside the config's folder and OPENCLAW_INCLUDE_ROOTS");
        }
        if depth >= MAX_DEPTH || self.parts.len() > MAX_INCLUDES || size > MAX_BYTES {
            return Err("which is past a limit: 10 levels, 200 files or 2 MiB a file");
        }
        let document = files.open(&path, Format::Json5, Owner::User);
        Ok(document.map(|document| Table::new(path, document, &[], None)))
    }
}
