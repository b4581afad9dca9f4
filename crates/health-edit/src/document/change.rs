//! The changes that can be made to a document.

use serde_json::{Map, Value};

/// One change to a document. A path is a list of keys, with list indices written as digits.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Replaces the value at a path, or adds it along with any maps that lead to it.
    Set(Vec<String>, Value),
    /// Inserts an item at this index of a list. The list is created if it is missing.
    Insert(Vec<String>, usize, Value),
    /// Renames the last key of a path.
    Rename(Vec<String>, String),
    /// Removes a key or an item, and any parent that is left with no content and no comment.
    Remove(Vec<String>),
}

impl Change {
    /// The path that the change applies to.
    pub fn path(&self) -> &[String] {
        let (Self::Set(path, _)
        | Self::Insert(path, ..)
        | Self::Rename(path, _)
        | Self::Remove(path)) = self;
        path
    }

    /// Applies the change to a parsed value, which the edited text is then compared against.
    pub(super) fn apply(&self, root: &mut Value) -> Option<()> {
        match self {
            Self::Set(path, value) => *reach(root, path)? = value.clone(),
            Self::Insert(path, index, item) => {
                let list = reach(root, path)?;
                if list.is_null() {
                    *list = Value::Array(Vec::new());
                }
                let items = list.as_array_mut().filter(|items| *index <= items.len())?;
                items.insert(*index, item.clone());
            }
            Self::Rename(path, name) => {
                let (key, above) = path.split_last()?;
                let map = reach(root, above)?.as_object_mut()?;
                let value = map.shift_remove(key)?;
                map.insert(name.clone(), value).is_none().then_some(())?;
            }
            Self::Remove(path) => {
                let (key, above) = path.split_last()?;
                match reach(root, above)? {
                    Value::Array(items) => {
                        items.remove(key.parse().ok().filter(|index| *index < items.len())?)
                    }
                    other => other.as_object_mut()?.shift_remove(key)?,
                };
            }
        }
        Some(())
    }
}

fn reach<'a>(root: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |value, key| {
        if value.is_null() {
            *value = Map::new().into();
        }
        match value {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            Value::Object(fields) => Some(fields.entry(key).or_insert(Value::Null)),
            _ => None,
        }
    })
}

/// Removes empty keys along `path` before comparing, since the text keeps those that have comments.
pub(super) fn prune(value: &mut Value, path: &[String]) {
    let (Value::Object(fields), [key, rest @ ..]) = (value, path) else { return };
    let Some(inner) = fields.get_mut(key) else { return };
    prune(inner, rest);
    let is_empty = inner.is_null()
        || inner.as_object().is_some_and(Map::is_empty)
        || inner.as_array().is_some_and(Vec::is_empty);
    if is_empty {
        fields.shift_remove(key);
    }
}

/// `value` under each of `keys` in turn.
pub(super) fn nested(keys: &[String], value: Value) -> Value {
    keys.iter().rev().fold(value, |inner, key| Map::from_iter([(key.clone(), inner)]).into())
}
