//! Each provider's probe, against mocks of the hosted services.

#![allow(clippy::unwrap_used)]

use std::{io::Write, net::TcpListener, time::Duration};

use health_core::{ProviderKind::*, *};
use health_llm::{ClientKeys, ProviderCheck};
use health_testkit::{MockServer, Reply, Request, Sandbox, free_port};
use serde_json::{Value, json};

const KEY: &str = "good-key-123";

async fn run(check: ProviderCheck) -> CheckResult {
    let cx = Context::new(Environment::new("/"));
    check.run(&cx).await.unwrap().into_result(&check.info(), &cx)
}

fn provider(kind: ProviderKind, url: &str) -> Provider {
    Provider::new(kind).with_base_url(url).with_api_key(KEY)
}

async fn probe(kind: ProviderKind, server: &MockServer, model: &str) -> CheckResult {
    run(ProviderCheck::new(provider(kind, &server.url()).with_model(model))).await
}

/// A server that wants the key in `header` and has these pages.
fn guarded(header: &'static str, pages: Value) -> MockServer {
    MockServer::start(move |request: &Request| {
        if !request.header(header).is_some_and(|value| value.ends_with(KEY)) {
            return Reply::json(401, json!({"error": {"message": "no"}}));
        }
        pages.get(&request.path).map_or(Reply::text(404, ""), |page| Reply::json(200, page.clone()))
    })
}

#[track_caller]
fn says(result: &CheckResult, status: Status, words: &str) {
    assert!(result.status == status && result.message.contains(words), "{result:#?}");
}

#[tokio::test]
async fn error_replies_are_told_apart() {
    let error = |fields: Value| json!({ "error": fields });
    let cases = [
        (Anthropic, 401, error(json!({"type": "authentication_error"}))),
        (Anthropic, 403, error(json!({"type": "permission_error"}))),
        (Anthropic, 400, error(json!({"message": "Your credit balance is too low"}))),
        (Anthropic, 429, error(json!({"details": {"error_code": "enforced_spend_limit_reached"}}))),
        (Anthropic, 429, error(json!({"type": "rate_limit_error"}))),
        (Anthropic, 529, error(json!({"type": "overloaded_error"}))),
        (Anthropic, 400, error(json!({"message": "anthropic-workspace-id is required"}))),
        (OpenAi, 401, error(json!({"code": "invalid_api_key", "message": format!("Bad: {KEY}")}))),
        (OpenAi, 429, error(json!({"type": "insufficient_quota"}))),
        (OpenAi, 403, error(json!({"message": "Missing scopes: api.model.read"}))),
        (OpenAi, 500, json!("oops")),
        (Gemini, 400, error(json!({"details": [{"reason": "API_KEY_INVALID"}]}))),
        (Gemini, 429, error(json!({"message": "Quota exceeded; check your plan and billing"}))),
        (Gemini, 402, error(json!({"status": "RESOURCE_EXHAUSTED"}))),
        (OpenRouter, 200, json!({"data": {"limit_remaining": 0}})),
        (OpenRouter, 200, json!({"data": {"is_management_key": true}})),
        (OpenRouter, 200, json!({"data": {"expires_at": "2020-01-01T00:00:00Z"}})),
        (OpenAiCompatible, 503, error(json!({"message": "Loading model"}))),
        (OpenAiCompatible, 422, error(json!({"type": "budget_exceeded"}))),
        (OpenAiCompatible, 200, json!({"hello": "world"})),
        (Ollama, 503, json!({"error": "server busy"})),
    ];
    let mut table = String::new();
    for (kind, status, body) in cases {
        let server = MockServer::start(move |_| Reply::json(status, body.clone()));
        let result = probe(kind, &server, "m").await;
        assert!(!serde_json::to_string(&result).unwrap().contains(KEY));
        let CheckResult { status, message, fix_hint, details, .. } = result;
        let message = message.replace(&server.url(), "URL");
        table += &format!("{status} {}: {message}\n    {fix_hint}\n", details["kind"]);
    }
    insta::assert_snapshot!(table);
}

#[tokio::test]
async fn transport_failures_are_told_apart() {
    let kind_at = async |url: String, seconds| {
        let check = ProviderCheck::new(provider(OpenAi, &url));
        let result = run(check.timeout(Duration::from_secs_f32(seconds))).await;
        assert_eq!(result.status, Status::Critical);
        result.details["kind"].clone()
    };
    assert_eq!(kind_at(format!("http://127.0.0.1:{}", free_port()), 30.).await, "refused");
    // No resolver can put a label this long in a query, so nothing leaves the machine.
    assert_eq!(kind_at(format!("http://{}.invalid", "a".repeat(70)), 30.).await, "dns");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(kind_at(format!("http://{}", silent.local_addr().unwrap()), 0.1).await, "timeout");

    let plain = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", plain.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, _) = plain.accept().unwrap();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        stream
    });
    assert_eq!(kind_at(url, 30.).await, "tls");
    drop(server);
}

#[tokio::test]
async fn anthropic_models_are_asked_for_by_name() {
    let server = guarded(
        "x-api-key",
        json!({
            "/v1/models?limit=1": {"data": [{"id": "new"}]},
            "/v1/models/alias": {"id": "new", "lifecycle": "active"},
            "/v1/models/old": {"id": "old", "lifecycle": "retired"},
            "/v1/models/soon": {"lifecycle": "deprecated", "retires_at": "2020-02-01T00:00:00Z"},
            "/v1/models?limit=1000": {"data": [{"id": "new"}], "has_more": true, "last_id": "new"},
            "/v1/models?limit=1000&after_id=new": {"data": [{"id": "paged"}], "has_more": false},
        }),
    );
    says(&probe(Anthropic, &server, "alias").await, Status::Ok, "accepts the key; model alias");
    says(&probe(Anthropic, &server, "paged").await, Status::Ok, "model paged is available");
    says(&probe(Anthropic, &server, "old").await, Status::Critical, "has retired model old");
    says(&probe(Anthropic, &server, "soon").await, Status::Warning, "on 2020-02-01");
    says(&probe(Anthropic, &server, "typo").await, Status::Critical, "has no model typo");
    let is_free = |it: &Request| it.method == "GET" && it.header("anthropic-version").is_some();
    assert!(server.requests().iter().all(is_free));
}

#[tokio::test]
async fn the_other_hosted_providers_use_their_own_routes() {
    let pages = json!({
        "/v1beta/models?pageSize=1": {"models": [{"name": "models/a"}]},
        "/v1beta/models/flash": {"name": "models/flash"},
    });
    let gemini = guarded("x-goog-api-key", pages);
    says(&probe(Gemini, &gemini, "models/flash").await, Status::Ok, "accepts the key");

    let pages =
        json!({"/key": {"data": {"limit_remaining": null}}, "/model/a/b:free": {"data": {}}});
    let openrouter = guarded("authorization", pages);
    says(&probe(OpenRouter, &openrouter, "a/b:free").await, Status::Ok, "accepts the key");

    let pages = json!({"/models": {"data": [{"id": "old", "shutdown_date": "2020-01-01"}]}});
    let openai = guarded("authorization", pages);
    says(&probe(OpenAi, &openai, "old").await, Status::Critical, "has retired model old");
}

#[tokio::test]
async fn a_public_model_list_proves_nothing_about_the_key() {
    let list = json!({"data": [{"id": "fast"}, {"id": "openai/*"}]});
    let server = MockServer::start(move |_| Reply::json(200, list.clone()));
    let result = probe(OpenAiCompatible, &server, "openai/gpt").await;
    says(&result, Status::Ok, "the key is not verified");
    assert_eq!(result.details["key_verified"], false);
}

#[tokio::test]
async fn llama_cpp_has_its_key_tried_on_a_guarded_page() {
    let server =
        MockServer::start(|request| match (&*request.path, request.header("authorization")) {
            ("/models", _) => {
                Reply::json(200, json!({"data": [{"id": "a", "owned_by": "llamacpp"}]}))
            }
            (_, Some("Bearer good-key-123")) => Reply::json(200, json!({})),
            _ => Reply::text(401, ""),
        });
    says(&probe(OpenAiCompatible, &server, "any").await, Status::Ok, "accepts the key");
    let wrong = provider(OpenAiCompatible, &server.url()).with_api_key("wrong-key");
    says(&run(ProviderCheck::new(wrong)).await, Status::Critical, "refuses the key");
}

#[tokio::test]
async fn a_base_url_without_v1_is_named() {
    let server = guarded("authorization", json!({"/v1/models": {"data": []}}));
    says(&probe(OpenAiCompatible, &server, "m").await, Status::Critical, "under /v1");
}

#[tokio::test]
async fn ollama_names_match_without_case_or_latest() {
    let tags = json!({"models": [{"name": "Llama3.2:latest"}, {"name": "qwen:7b"}]});
    let server = MockServer::start(move |_| Reply::json(200, tags.clone()));
    says(&probe(Ollama, &server, "llama3.2").await, Status::Ok, "is available");
    let missing = probe(Ollama, &server, "qwen").await;
    says(&missing, Status::Critical, "not pulled (it has Llama3.2:latest, qwen:7b)");
    assert_eq!(missing.fix_hint, "Run: ollama pull qwen");
    says(&probe(Ollama, &server, "qwen:480b-cloud").await, Status::Skipped, "need no pull");
}

#[tokio::test]
async fn an_openrouter_preset_is_no_missing_model_and_an_expiry_date_no_retirement() {
    let models = json!({"data": [{"id": "old/m", "expiration_date": "2020-01-01"}]});
    let server = MockServer::start(move |request: &Request| {
        Reply::json(200, if request.path == "/key" { json!({"data": {}}) } else { models.clone() })
    });
    says(&probe(OpenRouter, &server, "@preset/mine").await, Status::Skipped, "presets");
    says(&probe(OpenRouter, &server, "old/m").await, Status::Warning, "2020-01-01");
}

#[tokio::test]
async fn a_key_never_follows_a_redirect_to_another_host() {
    let other = MockServer::start(|_| Reply::json(200, json!({"data": []})));
    let target = other.url();
    let server = MockServer::start(move |_| Reply::text(307, "").header("Location", &target));
    says(&probe(Anthropic, &server, "m").await, Status::Critical, "redirects to");
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_subscription_token_is_never_sent() {
    let server = MockServer::start(|_| Reply::text(200, ""));
    let login = provider(Anthropic, &server.url()).with_api_key("sk-ant-oat01-abcdef");
    says(&run(ProviderCheck::new(login)).await, Status::Skipped, "subscription");
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_login_in_the_base_url_is_not_echoed() {
    let server = MockServer::start(|request: &Request| {
        let sent = request.header("authorization").unwrap_or_default();
        Reply::json(401, json!({"error": format!("{sent} (swordfish) is wrong")}))
    });
    let url = server.url().replace("://", "://bob:swordfish@");
    let result = run(ProviderCheck::new(Provider::new(Ollama).with_base_url(url))).await;
    assert_eq!(result.details["reply"], "Basic [REDACTED] ([REDACTED]) is wrong");
}

#[tokio::test]
async fn the_custom_headers_of_an_sdk_are_sent_and_kept_secret() {
    let server = MockServer::start(|request| {
        let seen = ["x-team", "x-gateway-token"].map(|name| request.header(name).unwrap_or("-"));
        Reply::json(401, json!({"error": {"message": format!("saw {}", seen.join(" "))}}))
    });
    for (kind, name) in [(Anthropic, "ANTHROPIC_CUSTOM_HEADERS"), (OpenAi, "OPENAI_CUSTOM_HEADERS")]
    {
        let lines = "X-Team: blue\nnoise\nX-Gateway-Token: planted-4711";
        let cx = Context::new(Environment::new("/").with_var(name, lines));
        let check = ProviderCheck::new(provider(kind, &server.url()));
        let result = check.run(&cx).await.unwrap().into_result(&check.info(), &cx);
        assert_eq!(result.details["reply"], "saw blue [REDACTED]");
    }
}

async fn run_in(env: Environment, check: &dyn Check) -> CheckResult {
    let cx = Context::new(env);
    check.run(&cx).await.unwrap().into_result(&check.info(), &cx)
}

fn env_of(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Environment {
    let env = Environment::new(sandbox.home());
    variables.iter().fold(env, |env, (name, value)| env.with_var(*name, *value))
}

/// The results of all that these variables name.
async fn named_by(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Vec<CheckResult> {
    let env = env_of(sandbox, variables);
    let mut results = Vec::new();
    for check in health_llm::checks(&Setup::new(), &env) {
        results.push(run_in(env.clone(), &check).await);
    }
    for check in ClientKeys::new().checks(&Context::new(env.clone())).await {
        results.push(run_in(env.clone(), &*check).await);
    }
    results
}

/// Lists a model for [`KEY`], in whichever header that comes.
fn any_api() -> MockServer {
    MockServer::start(|request: &Request| {
        let headers = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
        match headers.iter().any(|it| request.header(it).is_some_and(|it| it.ends_with(KEY))) {
            true if request.path.ends_with("/key") => Reply::text(404, ""),
            true => Reply::json(200, json!({"data": [{"id": "m"}], "models": []})),
            false => Reply::json(401, json!({"error": {"message": "no"}})),
        }
    })
}

#[tokio::test]
async fn a_doubled_version_is_named_with_the_address_that_works() {
    let pages = json!({"/v1/models?limit=1": {"data": []}, "/v1/models": {"data": []}});
    for (kind, header, suffix, right) in
        [(Anthropic, "x-api-key", "/v1/", ""), (OpenAi, "authorization", "/v1/v1", "/v1")]
    {
        let server = guarded(header, pages.clone());
        let result = run(ProviderCheck::new(provider(kind, &(server.url() + suffix)))).await;
        says(&result, Status::Critical, "adds itself");
        assert_eq!(result.fix_hint, format!("Set the base URL to {}{right}", server.url()));
    }
}

#[tokio::test]
async fn of_two_keys_each_is_tried_alone_and_one_refused_is_a_warning() {
    let (sandbox, server) = (Sandbox::new(), any_api());
    for (first, second, base) in [
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
    ] {
        for (one, other, status, words) in [
            ("stale-1", KEY, Status::Warning, format!("refuses the key in {first}")),
            (KEY, "stale-2", Status::Warning, format!("refuses the key in {second}")),
            ("stale-1", "stale-2", Status::Critical, format!("refuses the key in {first}")),
        ] {
            let variables = [(first, one), (second, other), (base, &server.url())];
            says(&named_by(&sandbox, &variables).await[0], status, &words);
        }
    }
    let has_both = |it: &Request| it.header("x-api-key").and(it.header("authorization")).is_some();
    assert!(!server.requests().iter().any(has_both));
}

#[tokio::test]
async fn a_vertex_key_is_not_sent_to_the_gemini_api() {
    let (sandbox, server) = (Sandbox::new(), any_api());
    let url = server.url();
    let mut variables = vec![
        ("GOOGLE_API_KEY", KEY),
        ("GOOGLE_GEMINI_BASE_URL", &url),
        ("GOOGLE_GENAI_USE_VERTEXAI", "True"),
    ];
    says(&named_by(&sandbox, &variables).await[0], Status::Skipped, "Vertex");
    assert!(server.requests().is_empty());
    variables.push(("GOOGLE_GENAI_USE_ENTERPRISE", "false"));
    says(&named_by(&sandbox, &variables).await[0], Status::Ok, "accepts the key");
}

#[tokio::test]
async fn azure_is_found_and_a_deployment_is_not_looked_for_in_its_catalogue() {
    let sandbox = Sandbox::new();
    let server = guarded("api-key", json!({"/openai/v1/models": {"data": [{"id": "gpt-4o"}]}}));
    let variables = [("AZURE_OPENAI_ENDPOINT", &*server.url()), ("AZURE_OPENAI_API_KEY", KEY)];
    says(&named_by(&sandbox, &variables).await[0], Status::Ok, "accepts the key");

    let server = any_api();
    let variables = [("AZURE_OPENAI_ENDPOINT", &*server.url()), ("OPENAI_API_KEY", KEY)];
    let [only] = named_by(&sandbox, &variables).await.try_into().unwrap();
    says(&only, Status::Ok, "/openai/v1 answers");
    let deployed = provider(OpenAi, &format!("{}/openai/v1", server.url())).with_model("prod");
    says(&run(ProviderCheck::new(deployed)).await, Status::Skipped, "does not list deployments");
}

#[tokio::test]
async fn openrouter_is_asked_at_its_own_base_url_which_may_lack_the_key_page() {
    let (sandbox, server) = (Sandbox::new(), any_api());
    let variables = [("OPENROUTER_BASE_URL", &*server.url()), ("OPENROUTER_API_KEY", KEY)];
    says(&named_by(&sandbox, &variables).await[0], Status::Ok, "accepts the key");
}

#[tokio::test]
async fn a_clients_own_keys_go_to_its_own_addresses() {
    let sandbox = Sandbox::new();
    let (ours, hermes, claude) = (any_api(), any_api(), any_api());
    let dotenv = format!(
        "\u{feff}# keys\r\nexport ANTHROPIC_API_KEY='{KEY}'\r\nANTHROPIC_BASE_URL={0}/v1\r\n\
         OPENROUTER_API_KEY=hermes-stale\r\nOPENROUTER_BASE_URL={0}\r\nGEMINI_API_KEY=\r\n\
         OPENAI_API_KEY=sk-or-v1-for-openrouter\r\n",
        hermes.url()
    );
    sandbox.write(".hermes/.env", dotenv);
    let env = json!({"ANTHROPIC_AUTH_TOKEN": "claude-stale", "ANTHROPIC_BASE_URL": claude.url()});
    sandbox.write(".claude/settings.json", json!({ "env": env }).to_string());

    let variables = [("ANTHROPIC_API_KEY", KEY), ("ANTHROPIC_BASE_URL", &ours.url())];
    let results = named_by(&sandbox, &variables).await;
    let found: Vec<_> = results.iter().map(|it| (&*it.check_id, it.status)).collect();
    let wanted = [
        ("llm_reachable", Status::Ok),
        ("llm:claude-code:anthropic", Status::Critical),
        ("llm:hermes:anthropic", Status::Ok),
        ("llm:hermes:openai", Status::Skipped),
        ("llm:hermes:openrouter", Status::Critical),
    ];
    assert_eq!(found, wanted);
    says(&results[1], Status::Critical, "ANTHROPIC_AUTH_TOKEN in ~/.claude/settings.json");
    says(&results[4], Status::Critical, "OPENROUTER_API_KEY in ~/.hermes/.env");
    assert!(!format!("{:?}", ours.requests()).contains("stale"));
    assert!(!format!("{:?}", claude.requests()).contains(KEY));

    // The same key at the same address is one check.
    let variables = [("ANTHROPIC_API_KEY", KEY), ("ANTHROPIC_BASE_URL", &hermes.url())];
    assert_eq!(named_by(&sandbox, &variables).await.len(), wanted.len() - 1);
}

#[tokio::test]
async fn a_clients_file_that_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", "{\"env\": {},}");
    let [only] = named_by(&sandbox, &[]).await.try_into().unwrap();
    says(&only, Status::Skipped, "~/.claude/settings.json is tried: trailing comma");
}

#[tokio::test]
async fn a_refused_key_that_overrides_a_login_is_traced_to_where_it_is_set() {
    let (sandbox, server) = (Sandbox::new(), any_api());
    let variables = [("ANTHROPIC_API_KEY", "stale-1"), ("ANTHROPIC_BASE_URL", &server.url())];
    sandbox.write(".zshrc", "# export ANTHROPIC_API_KEY=old\nexport ANTHROPIC_API_KEY=stale-1\n");
    assert!(named_by(&sandbox, &variables).await[0].fix_hint.starts_with("Create a new key"));
    sandbox.write(".claude/.credentials.json", r#"{"claudeAiOauth": {}}"#);
    let fix = &named_by(&sandbox, &variables).await[0].fix_hint;
    assert!(fix.contains("set in ~/.zshrc:2") && fix.contains("bring the login back"), "{fix}");
}

#[tokio::test]
async fn inference_is_one_small_request_that_is_made_only_when_asked() {
    let mut table = String::new();
    for kind in [Anthropic, OpenAi, Gemini, OpenRouter, Ollama, OpenAiCompatible] {
        let server = MockServer::start(|request: &Request| {
            let models = ["embed-mini", "large", "small-mini"].map(|id| json!({"id": id}));
            let data = if request.path == "/key" { json!({}) } else { json!(models) };
            Reply::json(200, json!({"data": data, "models": models}))
        });
        let posts = || server.requests().into_iter().filter(|it| it.method == "POST");
        let check = ProviderCheck::new(provider(kind, &server.url()));
        says(&run(check.clone()).await, Status::Ok, "inference was not tried");
        assert_eq!(posts().count(), 0);
        says(&run(check.inference(true)).await, Status::Ok, "inference works, with small-mini");
        table.extend(posts().map(|post| format!("{kind} {} {}\n", post.path, post.json())));
    }
    insta::assert_snapshot!(table);
}

#[tokio::test]
async fn only_inference_ends_a_failure_that_inference_found() {
    let answering = |status: u16, body: Value| {
        MockServer::start(move |request: &Request| match &*request.method {
            "POST" => Reply::json(status, body.clone()),
            _ => Reply::json(200, json!({"data": [{"id": "m"}]})),
        })
    };
    let check = |server: &MockServer| ProviderCheck::new(provider(OpenAi, &server.url()));
    let spent = answering(429, json!({"error": {"type": "insufficient_quota"}}));
    let failure = run(check(&spent).inference(true)).await;
    says(&failure, Status::Critical, "out of credit");
    assert_eq!(failure.diagnosis.unwrap().kind, "no_credit");
    assert!(!run(check(&spent)).await.shows_recovery(failure.until_success));
    let thinking = answering(400, json!({"error": {"message": "Could not finish the message"}}));
    assert!(run(check(&thinking).inference(true)).await.shows_recovery(failure.until_success));

    let late = answering(200, json!({"error": {"code": 402, "message": "Insufficient credits"}}));
    says(&run(check(&late).inference(true)).await, Status::Critical, "out of credit");
    let gone = answering(404, json!({"error": {"code": "DeploymentNotFound"}}));
    says(&run(check(&gone).inference(true)).await, Status::Skipped, "was a guess");
    let named = ProviderCheck::new(provider(OpenAi, &gone.url()).with_model("m"));
    says(&run(named.inference(true)).await, Status::Critical, "no deployment of that name");
}
