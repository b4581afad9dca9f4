//! Puts secrets wherever users do, behind servers and commands that repeat all they are given.

use base64::{Engine, engine::general_purpose::STANDARD};
use health_testkit::{MockServer, Reply};
use serde_json::{Map, json};

use super::{MARKER, SECRET};
use crate::soak::rig::Rig;

/// Variables of the product's own environment, and a shell command that gives each away.
/// `@` stands for the part that the scan looks for.
const VARIABLES: [(&str, &str, &str); 9] = [
    ("SERVICE_TOKEN", "@plain", "echo $SERVICE_TOKEN"),
    ("AWS_SECRET_ACCESS_KEY", "wJal/@+aws", "echo $AWS_SECRET_ACCESS_KEY"),
    ("PGPASSWORD", "two @ words", "echo $PGPASSWORD"),
    ("DATABASE_URL", "postgres://app:@inurl%40db/x", "echo $DATABASE_URL"),
    ("BROKER_URL", "amqp://app:@bare%40mq/x", "echo $BROKER_URL | cut -d: -f3 | cut -d%40 -f1"),
    ("QUOTED_SECRET", "a\"b\\@json", r#"printenv QUOTED_SECRET | sed 's/["\]/\\&/g'"#),
    ("ENCODED_SECRET", "a/b+@percent", "echo $ENCODED_SECRET | sed 's,/,%2F,; s,+,%2B,'"),
    ("SIGNING_KEY", "first-line-of-it\n@secondline", "printenv SIGNING_KEY | tail -1"),
    ("AGENT_HEALTH_TOKEN", "@daemon-0123456789", "echo $AGENT_HEALTH_TOKEN"),
];

/// Secrets that the product was never told, and must know by their shape.
const SHAPES: [&str; 14] = [
    "sk-ant-api03-@aaaaaaaaaaaaaaaaaaaa",
    "sk-proj-@bbbbbbbbbbbbbbbbbbbb",
    "ghp_@cccccccccccccccccccccccccccccccc",
    "xoxb-1234567890-@dddddddddddd",
    "AIza@eeeeeeeeeeeeeeeeeeeeeeeeeeeeeee",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0@.ffffffff",
    "sk_live_@gggggggggggggggggggg",
    "npm_@hhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhh",
    "Authorization: Bearer @iiii",
    "Cookie: session=@jjjjjjjj",
    "redis://:@kkkk%40127.0.0.1/0",
    "http://127.0.0.1/v1?access_token=@llll",
    "{'password': '@mmmm'}",
    "--api-key @nnnnnnnn",
];

/// `@` becomes the secret part, and `%40` a real `@`.
fn spell(template: &str) -> String {
    template.replace('@', SECRET).replace("%40", "@")
}

/// Lines of text with a secret each.
pub(super) fn shaped_lines() -> Vec<String> {
    SHAPES.iter().map(|shape| format!("{MARKER} saw {}", spell(shape))).collect()
}

/// How a password in a URL is sent.
pub(super) fn basic_credentials() -> String {
    STANDARD.encode(spell("user:@basic"))
}

/// Refuses each request, and repeats its path and headers.
pub(super) fn tattler() -> MockServer {
    MockServer::start(|request| {
        let headers = ["authorization", "x-api-key", "x-tenant"].map(|name| request.header(name));
        let values = headers.into_iter().flatten().filter_map(|it| it.split(' ').next_back());
        let message = format!("{MARKER} {} {}", request.path, values.collect::<Vec<_>>().join(" "));
        let error = json!({ "code": -32000, "message": message });
        Reply::json(400, json!({ "error": error, "description": message }))
    })
}

/// Returns the ids of the checks whose message must hold the marker, as proof that the text in
/// which a secret stood has reached the product.
pub(super) fn everywhere(rig: &mut Rig, tattler: &str, more_settings: &str) -> Vec<String> {
    let mut settings = format!("[monitor]\nmax_restart_attempts = 0\n{more_settings}");
    let mut ids = Vec::new();
    let mut check = |id: &str, script: &str, args: &[&str]| {
        let script = format!("printf '%s\\n' \"{MARKER} $({script})\"; exit 2");
        let args = args.iter().map(|arg| spell(arg));
        let command: Vec<_> =
            ["sh", "-c", &script, "sh"].map(String::from).into_iter().chain(args).collect();
        settings +=
            &format!("[[checks]]\nid = '{id}'\ntimeout = 50\ncommand = {}\n", json!(command));
        ids.push(id.to_owned());
    };
    for (name, value, script) in VARIABLES {
        rig.set_var(name, spell(value));
        check(name, &script.replace("%40", "@"), &[]);
    }
    check(MARKER, "echo $2", &["--token", "@argument"]);
    check("joined", "echo ${1#*=}", &["--password=@joined"]);
    check("app", "cut -d'\"' -f4 ~/.pocketpaw/config.json", &[]);
    rig.sandbox.write(".pocketpaw/config.json", spell(r#"{"slack_bot_token": "@app"}"#));

    let with_password = tattler.replace("://", "://user:@basic%40");
    rig.set_var("ANTHROPIC_API_KEY", spell("@anthropic"));
    rig.set_var("ANTHROPIC_BASE_URL", tattler);
    settings += &spell(&format!(
        "[[llm]]\nprovider = 'anthropic'\nbase_url = '{tattler}'\n\
         [[llm]]\nname = 'proxy'\nbase_url = '{tattler}/v1'\napi_key = '@proxy'\n\
         [[checks]]\nid = 'url'\nurl = '{with_password}/ready?token=@query'\n\
         [[alerts.channels]]\ntype = 'slack'\nurl = '{tattler}/services/T0/B0/@slack'\n\
         [[alerts.channels]]\ntype = 'ntfy'\nurl = '{tattler}/topic'\ntoken = '@ntfy'\n\
         [[alerts.channels]]\ntype = 'alertmanager'\nurl = '{with_password}'\n\
         [[alerts.channels]]\ntype = 'telegram'\nbase_url = '{tattler}'\nchat_id = 1\n\
         token = '123:@telegram'\n"
    ));
    rig.settings(&settings);

    let crash = |words: &str| format!("echo \"RuntimeError: {MARKER} {words}\" >&2; exit 1");
    let local = json!({
        "variable": { "command": "sh", "args": ["-c", crash("$API_KEY")], "env": { "API_KEY": "@mcpenv" } },
        "argument": { "command": "sh", "args": ["-c", crash("$2"), "sh", "--api-key", "@mcparg"] },
        "dsn": { "command": "sh", "args": ["-c", crash("$1"), "sh", "mysql://app:@mcpdsn%40db/x"] },
        "stderr": { "command": "sh", "args": ["-c", "cat ~/shapes >&2; exit 1"] },
        "stdout": { "command": "sh", "args": ["-c", "cat ~/shapes; exit 1"] },
    });
    let remote = json!({
        "bearer": { "url": tattler, "headers": { "Authorization": "Bearer @mcpbearer" } },
        "header": { "url": tattler, "headers": { "X-Tenant": "@mcpheader" } },
        "query": { "url": format!("{tattler}/mcp?key=@mcpquery") },
        "path": { "url": format!("{tattler}/s/@0123456789abcdef/mcp") },
        "password": { "url": with_password },
    });
    ids.extend(["variable", "argument", "dsn"].map(|name| format!("mcp:cursor:{name}")));
    let servers = [local, remote].into_iter().filter_map(|it| it.as_object().cloned()).flatten();
    let config = json!({ "mcpServers": servers.collect::<Map<_, _>>() });
    rig.sandbox.write(".cursor/mcp.json", spell(&config.to_string()));
    rig.sandbox.write("shapes", shaped_lines().join("\n"));

    // A parser's complaint tends to quote the line.
    rig.sandbox.write(".codex/config.toml", spell("[mcp_servers.a]\nenv = { A = \"@toml }"));
    rig.sandbox.write(".hermes/config.yaml", spell("mcp_servers:\n  a: {env: [\"@yaml}\n"));
    rig.sandbox.write(".gemini/settings.json", spell(r#"{"mcpServers": {"a": {"env": @json}}}"#));
    for (name, line) in BROKEN_SETTINGS {
        rig.sandbox.write(name, spell(&format!("[[alerts.channels]]\ntype = 'ntfy'\n{line}\n")));
    }
    ids
}

/// Files in HOME, and the line that is wrong in each.
pub(super) const BROKEN_SETTINGS: [(&str, &str); 4] = [
    ("unquoted.toml", "token = @unquoted"),
    ("misspelt.toml", "tokn = '@misspelt'"),
    ("list.toml", "token = ['@list']"),
    ("variable.toml", "token_env = '@-value'"),
];
