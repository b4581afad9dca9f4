//! Names of fleets and hosts, as they are spelled in subjects and keys.

use health_core::support::{digest::Digest, text};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The id of the check that a host has stopped reporting.
pub(crate) const SILENT: &str = "fleet_silent";
pub(crate) const LEASE: &str = "leader";
pub(crate) const LEDGER: &str = "alerts";
pub(crate) const ALL_HOSTS: &str = "host.*";

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

pub(crate) fn is_fleet(name: &str) -> bool {
    (1..=32).contains(&name.len()) && name.bytes().all(is_plain)
}

pub(crate) fn is_host(name: &str) -> bool {
    (1..=100).contains(&name.len()) && text::one_line(name) == name
}

/// The fallback name that a daemon uses when another daemon has its name. `place` distinguishes the
/// two, and stays the same across restarts.
pub(crate) fn fallback_name(host: &str, place: &[&str]) -> String {
    format!("{}~{:04x}", &host[..host.floor_char_boundary(95)], digest(place) >> 48)
}

/// One token of a subject. Dots, wildcards and the like become `=` and two hex digits.
pub(crate) fn token(host: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    // NATS allows `=` in a key, but not `%`.
    utf8_percent_encode(host, ESCAPED).to_string().replace('%', "=")
}

pub(crate) fn host_key(host: &str) -> String {
    format!("host.{}", token(host))
}

/// The host whose [`token`] ends this subject.
pub(crate) fn host_of(subject: &str) -> Option<String> {
    let spelled = subject.rsplit('.').next()?;
    let host = percent_decode_str(&spelled.replace('=', "%")).decode_utf8().ok()?.into_owned();
    (is_host(&host) && token(&host) == spelled).then_some(host)
}

/// Hashes `parts`, separated by a byte that cannot occur in UTF-8.
pub(crate) fn digest(parts: &[&str]) -> u64 {
    parts.iter().fold(Digest::EMPTY, |hash, part| hash.with(part).with([0xff])).0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn any_host_is_one_token_and_comes_back(host in "[a-z.*> =$é]{1,20}") {
            prop_assert!(token(&host).bytes().all(|byte| is_plain(byte) || byte == b'='));
            prop_assert_eq!(host_of(&host_key(&host)), is_host(&host).then_some(host));
        }

        #[test]
        fn only_one_spelling_names_a_host(spelled in "[a=2Ee0é+]{0,8}") {
            prop_assert!(host_of(&spelled).is_none_or(|host| token(&host) == spelled));
        }
    }
}
