//! Asks an LLM provider whether it is there, accepts the key and has the model, with requests that
//! spend no tokens unless [asked to](ProviderCheck::inference).
//! [`UrlCheck`] asks any other HTTP service whether it is up.
//!
//! ```
//! use health_core::{Engine, Environment, Provider, ProviderKind, Scope, Status};
//! use health_llm::ProviderCheck;
//!
//! # #[tokio::main] async fn main() {
//! let ollama = Provider::new(ProviderKind::Ollama).with_base_url("127.0.0.1:1");
//! let engine = Engine::builder(Environment::new("/")).check(ProviderCheck::new(ollama)).build();
//!
//! let report = engine.run(Scope::all()).await;
//! assert_eq!(report.checks()[0].status, Status::Critical);
//! assert!(report.checks()[0].fix_hint.contains("ollama serve"));
//! # }
//! ```

mod api;
mod check;
mod clients;
mod fault;
mod inference;
mod models;
mod probe;
mod url_check;
mod wording;

pub use check::{ClientKeys, ProviderCheck, checks};
pub use url_check::UrlCheck;
