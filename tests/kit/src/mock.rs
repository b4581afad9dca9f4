//! An HTTP server on loopback that stands in for a hosted service.

use std::{
    sync::{Arc, Mutex},
    thread,
};

use serde_json::Value;
use tiny_http::{Header, Response, Server};

/// A request that the mock received.
#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// The path, with its query.
    pub path: String,
    /// The body as text.
    pub body: String,
    headers: Vec<Header>,
}

impl Request {
    /// A header's value, by a name in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let named = |header: &&Header| header.field.as_str().as_str().eq_ignore_ascii_case(name);
        self.headers.iter().find(named).map(|header| header.value.as_str())
    }

    /// The body as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {}", self.body))
    }
}

/// The mock's answer.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    status: u16,
    body: String,
    headers: Vec<Header>,
}

impl Reply {
    /// A body with no content type.
    pub fn text(status: u16, body: impl Into<String>) -> Self {
        Self { status, body: body.into(), headers: Vec::new() }
    }

    /// A JSON body.
    pub fn json(status: u16, body: Value) -> Self {
        Self::text(status, body.to_string()).header("Content-Type", "application/json")
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push(Header::from_bytes(name, value).expect("an ASCII header"));
        self
    }
}

/// Answers each request, on a thread of its own, until dropped.
pub struct MockServer {
    server: Arc<Server>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl MockServer {
    /// Starts one on a free port.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").expect("bind to loopback"));
        let mock = Self { server: Arc::clone(&server), requests: Arc::default() };
        let (requests, answer) = (Arc::clone(&mock.requests), Arc::new(answer));
        thread::spawn(move || {
            for incoming in server.incoming_requests() {
                let (requests, answer) = (Arc::clone(&requests), Arc::clone(&answer));
                thread::spawn(move || serve(incoming, &requests, &*answer));
            }
        });
        mock
    }

    /// Its address, with no slash at the end.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().expect("no holder panics").clone()
    }
}

impl Drop for MockServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(
    mut incoming: tiny_http::Request,
    requests: &Mutex<Vec<Request>>,
    answer: &dyn Fn(&Request) -> Reply,
) {
    let mut body = String::new();
    if incoming.as_reader().read_to_string(&mut body).is_err() {
        return;
    }
    let (method, path) = (incoming.method().to_string(), incoming.url().into());
    let request = Request { method, path, body, headers: incoming.headers().to_vec() };
    requests.lock().expect("no holder panics").push(request.clone());
    let Reply { status, body, headers } = answer(&request);
    // The client may have given up.
    let _ = incoming.respond(Response::new(
        status.into(),
        headers,
        body.as_bytes(),
        Some(body.len()),
        None,
    ));
}
