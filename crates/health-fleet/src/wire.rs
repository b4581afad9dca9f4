//! Encodes and decodes versioned messages, and sanitises their text.

use health_core::{
    Category, Redactor,
    alert::Alert,
    support::{
        envelope::{self, Unopened},
        text,
    },
};
use serde::{Serialize, de::DeserializeOwned};

const VERSION: u32 = 1;
pub(crate) const LABEL_CHARS: usize = 200;
pub(crate) const MESSAGE_CHARS: usize = 1_000;

/// Why a message is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    Damaged,
    UnknownVersion,
}

pub(crate) fn encode(data: &impl Serialize) -> Vec<u8> {
    // Our types have string keys only, so this cannot fail.
    envelope::seal(VERSION, data).unwrap_or_default()
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], limit: usize) -> Result<T, Unreadable> {
    if bytes.len() > limit {
        return Err(Unreadable::Damaged);
    }
    envelope::open(VERSION, bytes).map_err(|unopened| match unopened {
        Unopened::Damaged(_) => Unreadable::Damaged,
        Unopened::OtherVersion(_) => Unreadable::UnknownVersion,
    })
}

/// Makes text from the bus fit to show: redacted, on one line and of at most `max` characters.
pub(crate) fn clean(raw: &mut String, max: usize, redactor: &Redactor) {
    *raw = text::safe_line(raw, max, redactor);
}

pub(crate) fn clean_category(category: &mut Category, redactor: &Redactor) {
    let mut name = category.to_string();
    clean(&mut name, LABEL_CHARS, redactor);
    *category = Category::new(name);
}

pub(crate) fn clean_alert(alert: &mut Alert, message_chars: usize, redactor: &Redactor) {
    // Adding nothing still truncates the list.
    alert.add_newly_failing(&[]);
    let labels = [&mut alert.check_id, &mut alert.name].into_iter();
    let labels = labels.chain(&mut alert.headline).chain(&mut alert.caused_by);
    let labels =
        labels.chain(&mut alert.project).chain(&mut alert.cause).chain(&mut alert.newly_failing);
    labels.for_each(|label| clean(label, LABEL_CHARS, redactor));
    clean(&mut alert.message, message_chars, redactor);
    clean(&mut alert.fix_hint, MESSAGE_CHARS, redactor);
    clean_category(&mut alert.category, redactor);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(64))]

        #[test]
        fn a_message_is_read_whole_and_never_in_part(data: Vec<String>, cut: prop::sample::Index) {
            let bytes = encode(&data);
            let read = decode::<Vec<String>>;
            prop_assert_eq!(read(&bytes, bytes.len()), Ok(data));
            prop_assert_eq!(read(&bytes, bytes.len() - 1), Err(Unreadable::Damaged));
            prop_assert_eq!(read(&bytes[..cut.index(bytes.len())], usize::MAX), Err(Unreadable::Damaged));
        }
    }
}

#[cfg(test)]
#[test]
fn what_a_release_put_on_the_bus_opens_whole() {
    use crate::{
        report::HostReport,
        rules::{lease::Claim, ledger::Ledger},
    };

    fn opens<T: Serialize + DeserializeOwned>(name: &str) {
        health_testkit::assert_opens_whole(&format!("v1/bus/{name}.json"), |path| {
            decode::<T>(&std::fs::read(path).unwrap(), usize::MAX).unwrap()
        });
    }
    opens::<HostReport>("report");
    opens::<Claim>("lease");
    opens::<Ledger>("ledger");
    opens::<health_store::ErrorEntry>("error");
}
