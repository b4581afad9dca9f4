//! Serves the tools over MCP, with either the `initialize` or the `server/discover` handshake.

use std::io;

use health_core::{BoxError, support::text::error_chain};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
        ToolAnnotations,
    },
    service::{RequestContext, ServerInitializeError},
};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Mutex,
};

use crate::{Answer, Tool, Tools, tools::no_such_tool};

const INSTRUCTIONS: &str = "These tools diagnose the system that this agent runs on. When the user \
    says that something failed, call error_log and then health_check before you guess.";

/// Serves the tools over newline-delimited JSON, as on stdio, until `input` ends. Calls under way
/// then have five seconds to finish.
///
/// `tools` is called for each tool call, and never during the handshake. A probe of this server
/// therefore cannot recurse, and each call sees the latest settings. If it fails, the model gets
/// the error.
pub async fn serve_mcp(
    tools: impl Fn() -> Result<Tools, BoxError> + Send + Sync + 'static,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> io::Result<()> {
    let server = Server { tools: Box::new(tools), checking: Mutex::new(()) };
    match server.serve((input, output)).await {
        Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

struct Server {
    tools: Box<dyn Fn() -> Result<Tools, BoxError> + Send + Sync>,
    /// Held while checks run, so that a burst of calls does not start each server many times over.
    checking: Mutex<()>,
}

impl Server {
    async fn answer(&self, tool: Tool, arguments: &Value) -> Answer {
        let _turn = if tool == Tool::ErrorLog { None } else { Some(self.checking.lock().await) };
        match (self.tools)() {
            Ok(tools) => tools.call(tool.name(), arguments).await,
            Err(error) => Answer::failure(&error_chain(&*error)),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("agent-health", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |&tool: &Tool| {
            let hints = ToolAnnotations::new().read_only(true).destructive(false);
            model::Tool::new(tool.name(), tool.description(), tool.schema())
                .annotate(hints.open_world(tool != Tool::ErrorLog))
        };
        Ok(ListToolsResult::with_all_items(Tool::ALL.iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Tool::named(&request.name)
            .ok_or_else(|| ErrorData::invalid_params(no_such_tool(), None))?;
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let answer = tokio::select! {
            answer = self.answer(tool, &arguments) => answer,
            () = context.ct.cancelled() => Answer::failure("The call was cancelled."),
        };
        let result = if answer.is_error { CallToolResult::error } else { CallToolResult::success };
        Ok(result(vec![ContentBlock::text(answer.text)]).into())
    }
}
