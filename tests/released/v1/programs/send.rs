//! Sends one alert to the webhook whose URL is given, or shows it when none is.

#![allow(clippy::print_stdout)]

use health_core::{
    BoxError, Category, CheckInfo, Context, Environment, Outcome,
    alert::{Alert, Channel, Message},
};
use health_notify::Webhook;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let cx = Context::new(Environment::from_process());
    let backup = CheckInfo::new("backup", "Nightly Backup", Category::STORAGE);
    let result = Outcome::warning("The volume is full").fix("Prune it").into_result(&backup, &cx);
    let message = Message::new("worker-1", vec![Alert::one_off(&result)], cx.now());

    match std::env::args().nth(1) {
        Some(url) => Webhook::new(url).send(&message).await?,
        None => println!("{}", message.text()),
    }
    Ok(())
}
