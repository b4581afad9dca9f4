//! What can be done to a document, and what that does to its meaning.

use serde_json::{Map, Value};

/// One change to a document. A path holds keys, and for a list the index in digits.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Replaces the value at a path, or adds it along with any maps that lead to it.
    Set(Vec<String>, Value),
    /// Puts an item at this index of a list, which is made if it is not there.
    Insert(Vec<String>, usize, Value),
    /// Gives the last key of a path another name.
    Rename(Vec<String>, String),
    /// Removes a key or an item, and each key above it that is left with nothing, not even a comment.
    Remove(Vec<String>),
}

impl Change {
    /// Where it takes place.
    pub fn path(&self) -> &[String] {
        let (Self::Set(path, _)
        | Self::Insert(path, ..)
        | Self::Rename(path, _)
        | Self::Remove(path)) = self;
        path
    }

    /// Makes the change to a parsed document, against which the edited text is checked.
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

/// Drops the keys along `path` that hold nothing. Whether a text keeps them depends on its comments.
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
