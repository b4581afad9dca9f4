//! Tokens, passwords, credentials files and TLS.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use health_core::{Redactor, Status};
use health_fleet::{FleetConfig, FleetConfigBuilder, FleetError, Reader};
use health_testkit::{Nats, Run, Sandbox, tool};
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::host::{Host, config};

async fn connect(config: FleetConfigBuilder) -> Result<(), FleetError> {
    Reader::connect(config.build()?, &Redactor::new()).await.map(drop)
}

#[tokio::test]
#[ignore = "needs nats"]
async fn a_token_or_a_password_lets_a_host_in() {
    let mut nats = Nats::with("jetstream {}\nauthorization { token: \"the-other-token\" }");
    let host = Host::start(config(&nats, "a").token("the-fleet-token\n"), None).await;
    host.finds("fleet_connection", Status::Warning, "refused this host's credentials").await;
    nats.configure("jetstream {}\nauthorization { token: \"the-fleet-token\" }");
    nats.restart();
    host.joins().await;
    assert_eq!(connect(config(&nats, "b")).await, Err(FleetError::Refused));

    let nats = Nats::with("authorization { user: agent, password: \"p@ss/word-1\" }");
    let url = nats.url().replace("://", "://agent:p%40ss%2Fword-1@");
    assert_eq!(connect(FleetConfig::builder(url)).await, Ok(()));
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, kind: &str, mut nats: Value) -> String {
    (nats["type"], nats["version"]) = (kind.into(), 2.into());
    let claims = json!({
        "iat": 1_700_000_000, "iss": issuer.public_key(), "sub": subject.public_key(),
        "name": kind, "nats": nats,
    });
    let header = json!({ "typ": "JWT", "alg": "ed25519-nkey" });
    let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

fn credentials(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let token = jwt(account, &user, "user", json!({ "subs": -1, "data": -1, "payload": -1 }));
    format!(
        "-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n\
         -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n",
        user.seed().unwrap()
    )
}

#[tokio::test]
#[ignore = "needs nats"]
async fn a_credentials_file_is_read_again_until_it_is_right() {
    let (operator, sandbox) = (KeyPair::new_operator(), Sandbox::new());
    let (system, account) = (KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({ "limits": {
        "subs": -1, "data": -1, "payload": -1, "conn": -1, "wildcards": true,
        "disk_storage": -1, "mem_storage": -1, "streams": -1, "consumer": -1,
    }});
    let nats = Nats::with(&format!(
        "jetstream {{}}\noperator: \"{}\"\nsystem_account: {system_key}\nresolver: MEMORY\n\
         resolver_preload {{ {system_key}: \"{}\", {}: \"{}\" }}",
        jwt(&operator, &operator, "operator", json!({})),
        jwt(&operator, &system, "account", json!({})),
        account.public_key(),
        jwt(&operator, &account, "account", limits),
        system_key = system.public_key(),
    ));

    let host = Host::start(config(&nats, "a").credentials(sandbox.path("a.creds")), None).await;
    host.finds("fleet_connection", Status::Warning, "a.creds: No such file").await;
    sandbox.write("a.creds", credentials(&KeyPair::new_account()));
    host.finds("fleet_connection", Status::Warning, "refused this host's credentials").await;
    sandbox.write("a.creds", format!("\u{feff}{}", credentials(&account).replace('\n', "\r\n")));
    host.joins().await;
    host.sees("a", health_fleet::HostStatus::Healthy).await;
}

#[tokio::test]
#[ignore = "needs nats"]
async fn tls_checks_the_server_and_shows_a_client_certificate() {
    let sandbox = Sandbox::new();
    let file = |name: &str| sandbox.work().join(name);
    let make = |name: &str, more: &str| {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        );
        let mut openssl = sandbox.command(tool("nats", "bin/openssl"));
        openssl.args(arguments.split_whitespace()).run().exits(0);
    };
    let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
                -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("ca", ""), ("other", ""), ("server", leaf), ("client", leaf)] {
        make(name, more);
    }
    let nats = Nats::with(&format!(
        "jetstream {{}}\ntls {{ cert_file: {:?}, key_file: {:?}, ca_file: {:?}, verify: true, timeout: 20 }}",
        file("server.pem"),
        file("server.key"),
        file("ca.pem"),
    ));
    let known = || config(&nats, "a").client_certificate(file("client.pem"), file("client.key"));
    Host::start(known().ca(file("ca.pem")), None).await.joins().await;

    let anonymous = config(&nats, "a").ca(file("ca.pem"));
    for wrong in [known().ca(file("other.pem")), known(), known().ca(file("no.pem")), anonymous] {
        let refusal = connect(wrong).await;
        assert!(matches!(refusal, Err(FleetError::Tls(_))), "{refusal:?}");
    }
    let plain = Nats::start();
    let url = plain.url().replace("nats:", "tls:");
    let refusal = connect(FleetConfig::builder(url)).await;
    assert!(matches!(refusal, Err(FleetError::Tls(_))), "{refusal:?}");
}
