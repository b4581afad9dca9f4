//! The dashboard in real browsers. Each scenario, in `browser/`, starts its own daemon.

use health_testkit::{Run, Sandbox, browser_scenario};

const DESKTOP: &[&str] = &["desktop"];
/// A desktop is used by keyboard alone, and a phone by touch.
const BOTH: &[&str] = &["desktop", "phone"];

fn play(scenario: &str, devices: &[&str]) {
    for device in devices {
        let (sandbox, binary) = (Sandbox::new(), env!("CARGO_BIN_EXE_agent-health"));
        browser_scenario(scenario, binary.as_ref(), &sandbox).arg(device).run().exits(0);
    }
}

mod needs_browser {
    use super::*;

    mod needs_axe {
        use super::*;

        #[test]
        #[ignore = "needs browser and axe"]
        fn issues_are_fixed_acknowledged_and_muted() {
            play("checks", BOTH);
        }

        #[test]
        #[ignore = "needs browser and axe"]
        fn the_timeline_tells_when_and_why() {
            play("timeline", BOTH);
        }

        #[test]
        #[ignore = "needs browser and axe"]
        fn errors_are_found_read_in_peace_and_cleared() {
            play("errors", BOTH);
        }

        #[test]
        #[ignore = "needs browser and axe"]
        fn members_are_shown_and_a_dead_one_is_removed() {
            play("teams", BOTH);
        }

        #[test]
        #[ignore = "needs browser and axe"]
        fn a_job_shows_its_runs_and_their_output() {
            play("jobs", BOTH);
        }

        #[test]
        #[ignore = "needs browser and axe"]
        fn a_broken_server_shows_its_stderr_config_and_edit() {
            play("servers", BOTH);
        }

        #[test]
        #[ignore = "needs browser and axe"]
        fn it_asks_for_the_token_and_reconnects() {
            play("connection", BOTH);
        }

        #[test]
        #[ignore = "needs browser and axe"]
        fn the_dot_embeds_in_another_site() {
            play("embed", BOTH);
        }

        #[cfg(feature = "fleet")]
        mod needs_nats {
            use super::*;

            #[test]
            #[ignore = "needs browser, axe and nats"]
            fn a_fleet_of_three_is_followed() {
                play("fleet", BOTH);
            }
        }
    }

    mod needs_mcp_python2 {
        use super::*;

        #[test]
        #[ignore = "needs browser and mcp_python2"]
        fn the_dot_follows_a_real_server_that_is_broken_and_mended() {
            play("live", DESKTOP);
        }
    }

    mod needs_nginx {
        use super::*;

        #[test]
        #[ignore = "needs browser and nginx"]
        fn it_works_behind_a_tls_proxy_under_a_prefix() {
            play("proxy", DESKTOP);
        }
    }

    mod needs_firefox {
        use super::*;

        #[test]
        #[ignore = "needs browser and firefox"]
        fn every_view_works_in_firefox() {
            play("firefox", DESKTOP);
        }
    }
}
