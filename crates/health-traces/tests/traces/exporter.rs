//! The variables for a child process.

use std::collections::BTreeMap;

use health_core::Environment;
use health_testkit::Sandbox;
use health_traces::{MemberName, exporter_variables};

fn variables(
    sandbox: &Sandbox,
    set: &[(&str, &str)],
) -> Result<BTreeMap<&'static str, String>, String> {
    let env = Environment::new(sandbox.home()).with_cwd(sandbox.work());
    let env = set.iter().fold(env, |env, (name, value)| env.with_var(*name, *value));
    let variables = exporter_variables(&env, "http://127.0.0.1:1", &MemberName::new("", "coder"));
    variables.map(BTreeMap::from_iter).map_err(|conflict| conflict.to_string())
}

#[test]
fn the_users_own_choices_stay_and_no_trace_goes_to_a_proxy() {
    let sandbox = Sandbox::new();
    let usual = variables(&sandbox, &[]).unwrap();
    assert_eq!((&*usual["OTEL_SERVICE_NAME"], usual.get("NO_PROXY")), ("coder", None));

    let set = [
        ("OTEL_BSP_SCHEDULE_DELAY", "9"),
        ("HTTP_PROXY", "http://127.0.0.1:2"),
        ("NO_PROXY", "intra"),
    ];
    let chosen = variables(&sandbox, &set).unwrap();
    assert_eq!(
        (chosen.get("OTEL_BSP_SCHEDULE_DELAY"), &*chosen["no_proxy"]),
        (None, "intra,127.0.0.1")
    );
}

#[test]
fn another_destination_is_never_replaced() {
    let sandbox = Sandbox::new();
    for name in [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
        "OTEL_TRACES_EXPORTER",
    ] {
        assert_eq!(variables(&sandbox, &[(name, "elsewhere")]), Err(format!("{name} is set")));
    }
    sandbox.write(
        sandbox.work().join(".env"),
        "\u{feff}export OTEL_EXPORTER_OTLP_ENDPOINT=elsewhere\r\n",
    );
    assert_eq!(variables(&sandbox, &[]), Err("OTEL_EXPORTER_OTLP_ENDPOINT is set in .env".into()));
}

#[test]
fn a_child_is_named_by_its_variables_or_else_by_its_script() {
    let name = |set: &[(&str, &str)], command: &str| {
        let env = set.iter().fold(Environment::new("/"), |env, it| env.with_var(it.0, it.1));
        let command: Vec<_> = command.split(' ').map(Into::into).collect();
        let member = MemberName::of_child(&env, &command);
        format!("{}/{}", member.team, member.id)
    };
    assert_eq!(name(&[], "opentelemetry-instrument python src/digest.py -v"), "default/digest");
    assert_eq!(name(&[], "node --import ./tracing.mjs digest.mjs"), "default/digest");
    assert_eq!(name(&[], "/opt/bin/digest --input notes.txt"), "default/digest");
    let resource = ("OTEL_RESOURCE_ATTRIBUTES", "service.name=coder, service.namespace = lab");
    assert_eq!(name(&[resource], "sh"), "lab/coder");
    assert_eq!(name(&[resource, ("OTEL_SERVICE_NAME", "tester")], "sh"), "lab/tester");
}

#[test]
fn a_child_is_never_named_by_its_arguments() {
    for (command, name) in [
        ("./claude|-p|Fix the leak for Jane Doe in payroll.py", "claude"),
        ("claude|payroll.py", "claude"),
        ("./agent.py|payroll.py", "agent"),
        ("/venv/bin/python3.13|-u|-X|dev|agent.py|payroll.py", "agent"),
        ("python|my agent.py|Fix payroll.py", "my agent"),
        ("python|-m|agent|payroll.py", "python"),
        ("python|-|payroll.py", "python"),
        ("bash|-lc|claude -p Fix src/payroll.py", "bash"),
        ("npx|-y|claude|-p|payroll.py", "npx"),
        ("env|A=b c|timeout|5m|uv|run|--with|httpx|agent.py|payroll.py", "agent"),
        ("opentelemetry-instrument|--logs_exporter|none|python|agent.py", "agent"),
    ] {
        let words: Vec<_> = command.split('|').map(Into::into).collect();
        assert_eq!(&*MemberName::of_child(&Environment::new("/"), &words).id, name, "{command}");
    }
}
