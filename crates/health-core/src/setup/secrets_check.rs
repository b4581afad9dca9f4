//! Checks that the app's secrets are encrypted, by their shape alone. Nothing is decrypted.

use base64::{Engine, engine::general_purpose::URL_SAFE};

use super::app::App;
use crate::{Context, Outcome, support::files};

const MAX_BYTES: u64 = 16 << 20;
const POCKETPAW_HEADER: &[u8] = b"PAW\x02";
const SAVE_AGAIN: &str = "Save the API keys again in the app's settings";

pub(super) fn encrypted(app: &App, cx: &Context) -> Outcome {
    let path = cx.env().show(&app.secrets_file);
    let bytes = match files::optional(files::read(&app.secrets_file, MAX_BYTES)) {
        Ok(Some(bytes)) => bytes,
        Ok(None) => return without_file(app, cx),
        Err(error) => {
            return Outcome::warning(format!("Cannot read {path}: {error}"))
                .fix(format!("Run: ls -l {path}"));
        }
    };
    if bytes.starts_with(POCKETPAW_HEADER) {
        return Outcome::ok("Secrets file is encrypted (PocketPaw format 2)");
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if is_fernet_token(text.trim()) {
        return Outcome::ok("Secrets file is encrypted (Fernet)");
    }
    let fault = if text.trim().is_empty() {
        "is empty"
    } else if serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok() {
        "holds plain JSON: the secrets are not encrypted"
    } else {
        "is not a well-formed Fernet token; it may be cut short or damaged"
    };
    Outcome::warning(format!("{path} {fault}")).fix(SAVE_AGAIN)
}

/// An app with a local model, or with keys in its environment, has nothing to encrypt.
fn without_file(app: &App, cx: &Context) -> Outcome {
    let config = app.config(cx.env());
    let names = config.iter().flat_map(|config| config.strings()).map(|(name, _)| name);
    let plain: Vec<_> = names.filter(|name| name.ends_with("_api_key")).collect();
    if plain.is_empty() {
        return Outcome::skipped(
            "There is no secrets file, and no key in the config to put in one",
        )
        .clears_failure();
    }
    let (file, keys) = (cx.env().show(&app.secrets_file), plain.join(", "));
    Outcome::warning(format!("There is no {file}, and the config holds {keys} in plain text"))
        .fix(SAVE_AGAIN)
}

fn is_fernet_token(text: &str) -> bool {
    // Version, time, IV and HMAC surround one or more AES blocks.
    const FRAME: usize = 1 + 8 + 16 + 32;
    URL_SAFE.decode(text).is_ok_and(|token| {
        token.len() > FRAME && token[0] == 0x80 && (token.len() - FRAME).is_multiple_of(16)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(health_testkit::seeded(256))]

        #[test]
        fn a_token_passes_whole_and_not_cut_within_a_block(blocks in 1..9usize, fill: u8, cut in 1..16usize) {
            let token = [vec![0x80], vec![fill; 56 + 16 * blocks]].concat();
            prop_assert!(is_fernet_token(&URL_SAFE.encode(&token)));
            prop_assert!(!is_fernet_token(&URL_SAFE.encode(&token[..token.len() - cut])));
        }
    }
}
