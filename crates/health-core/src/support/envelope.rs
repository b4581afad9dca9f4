//! Wraps saved or transmitted data with its format version: `{"version": N, "data": ...}`.

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, Error, IgnoredAny},
};

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    data: T,
}

/// Why an envelope could not be decoded.
#[derive(Debug)]
pub enum Unopened {
    /// The content is not in the expected format.
    Damaged(serde_json::Error),
    /// It states this version, and not the one that was asked for.
    OtherVersion(u32),
}

/// The JSON of `data`, in format `version`.
pub fn seal(version: u32, data: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&Envelope { version, data })
}

/// Decodes an envelope of format `version`. Valid input is parsed only once.
pub fn open<T: DeserializeOwned>(version: u32, bytes: &[u8]) -> Result<T, Unopened> {
    // Checking the encoding once is quicker than checking each string's.
    let text = str::from_utf8(bytes).map_err(serde_json::Error::custom);
    match text.and_then(serde_json::from_str::<Envelope<T>>) {
        Ok(found) if found.version == version => Ok(found.data),
        Ok(found) => Err(Unopened::OtherVersion(found.version)),
        Err(error) => Err(match serde_json::from_slice::<Envelope<IgnoredAny>>(bytes) {
            Ok(found) if found.version != version => Unopened::OtherVersion(found.version),
            _ => Unopened::Damaged(error),
        }),
    }
}

#[cfg(test)]
#[test]
fn another_version_is_no_damage_whatever_its_data() {
    let opened = |text: &str| open::<u8>(1, text.as_bytes());
    assert!(matches!(opened(r#"{"data": 7, "version": 1}"#), Ok(7)));
    assert!(matches!(opened(r#"{"version": 2, "data": 7}"#), Err(Unopened::OtherVersion(2))));
    assert!(matches!(opened(r#"{"version": 2, "data": {}}"#), Err(Unopened::OtherVersion(2))));
    assert!(matches!(opened(r#"{"version": 1, "data": {}}"#), Err(Unopened::Damaged(_))));
}
