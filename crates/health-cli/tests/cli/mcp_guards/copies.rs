//! Probes of a server whose client already runs a copy of it.

mod needs_mcp_python2 {
    use std::fs;

    use health_testkit::{Run, Sandbox, free_port, wait_until};

    use crate::mcp_guards::{configure, doctor, entry, health, python, sandbox, text};

    fn clients_copy(sandbox: &Sandbox, mode: &str) -> health_testkit::Running {
        let _ = fs::remove_file(sandbox.path("pid"));
        let mut copy = sandbox.command(python());
        let copy = copy.arg(sandbox.path("notes.py")).arg(mode).env("clients-copy", "1").start();
        wait_until("the copy runs", || {
            fs::read(sandbox.path("pid")).is_ok_and(|it| !it.is_empty())
        });
        copy
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_port_is_a_failure_unless_the_servers_own_copy_holds_it() {
        let (sandbox, port) = (sandbox(), free_port());
        sandbox.write("port", port.to_string());
        configure(&sandbox, ".cursor/mcp.json", entry(&sandbox, "port"));
        let stranger = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
        assert_eq!(doctor(&sandbox, 1)["diagnosis"]["kind"], "port_in_use");
        drop(stranger);

        let _copy = clients_copy(&sandbox, "port");
        let result = doctor(&sandbox, 0);
        assert!(text(&result["message"]).starts_with("Running, not probed"), "{result:#}");
        assert_eq!(result["status"], "skipped");
        health(&sandbox, &["status"]).run().exits(0);
    }

    #[test]
    #[ignore = "needs mcp_python2"]
    fn a_probe_ends_a_running_copy_only_once() {
        let sandbox = sandbox();
        configure(&sandbox, ".cursor/mcp.json", entry(&sandbox, "evicts"));
        let mut first = clients_copy(&sandbox, "evicts");
        assert_eq!(doctor(&sandbox, 1)["details"]["kind"], "ended_copy");
        assert!(first.has_ended());

        let mut second = clients_copy(&sandbox, "evicts");
        assert_eq!(doctor(&sandbox, 0)["details"]["kind"], "running");
        assert!(!second.has_ended());
        health(&sandbox, &["status"]).run().exits(0);
        drop(second);
        fs::remove_file(sandbox.path("pid")).unwrap();
        assert_eq!(doctor(&sandbox, 0)["status"], "ok");
    }
}
