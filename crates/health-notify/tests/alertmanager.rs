//! An incident's life in the real Alertmanager.

#![allow(clippy::unwrap_used)]

mod needs_alertmanager {
    use std::{net::TcpStream, time::Duration};

    use health_core::{
        Category, CheckInfo, Context, Environment, Outcome, Report,
        alert::{Alerter, Round},
        support::http,
    };
    use health_notify::Alertmanager;
    use health_testkit::{Run, Running, Sandbox, free_port, tool, wait_until};
    use serde_json::Value;

    fn start(sandbox: &Sandbox, port: u16) -> Running {
        let config = "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n";
        let server = (sandbox.command(tool("alertmanager", "bin/prometheus-alertmanager")))
            .arg(format!("--config.file={}", sandbox.write("am.yml", config).display()))
            .arg(format!("--storage.path={}", sandbox.path("data").display()))
            .arg(format!("--web.listen-address=127.0.0.1:{port}"))
            .arg("--cluster.listen-address=")
            .start();
        wait_until("Alertmanager listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    /// The check and severity of each active alert.
    async fn active(base: &str) -> Vec<String> {
        let url = format!("{base}/api/v2/alerts").parse().unwrap();
        let client = http::client(&url, Duration::from_secs(30)).unwrap();
        let alerts: Vec<Value> = client.get(url).send().await.unwrap().json().await.unwrap();
        let label = |alert: &Value, name: &str| alert["labels"][name].as_str().unwrap().to_owned();
        alerts
            .iter()
            .map(|a| format!("{} {}", label(a, "check_id"), label(a, "severity")))
            .collect()
    }

    #[tokio::test]
    #[ignore = "needs alertmanager"]
    async fn an_incident_fires_worsens_outlives_a_restart_and_resolves() {
        let (sandbox, port) = (Sandbox::new(), free_port());
        let server = start(&sandbox, port);
        let base = format!("http://127.0.0.1:{port}");
        let cx = Context::new(Environment::new(sandbox.home()));
        let alerter = Alerter::builder(cx.env().clone(), sandbox.path("state"))
            .channel(Alertmanager::new(&base))
            .build();
        let round = async |outcome: Outcome| {
            let result = outcome.into_result(&CheckInfo::new("db", "Db", Category::STORAGE), &cx);
            let report = Report::new(vec![result], cx.now());
            let sent = alerter.observe(Round::whole("cron", report)).await;
            assert!(sent.deliveries.iter().all(|delivery| delivery.error.is_none()), "{sent:?}");
            active(&base).await
        };

        assert!(round(Outcome::warning("slow")).await.is_empty());
        assert_eq!(round(Outcome::warning("slow")).await, ["db warning"]);
        assert_eq!(round(Outcome::critical("down")).await, ["db critical"]);

        drop(server);
        let _server = start(&sandbox, port);
        assert!(active(&base).await.is_empty());
        assert_eq!(round(Outcome::critical("down")).await, ["db critical"]);
        assert!(round(Outcome::ok("up")).await.is_empty());

        assert_eq!(alerter.test().await[0].error, None);
        assert_eq!(active(&base).await, ["alert_test info"]);
    }
}
