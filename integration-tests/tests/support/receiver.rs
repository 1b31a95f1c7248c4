//! A webhook's receiving end, and a client for soilflow's own server.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

/// Keeps the bodies that are posted to it.
pub struct Receiver {
    server: Arc<tiny_http::Server>,
    bodies: Arc<Mutex<Vec<Value>>>,
    is_down: Arc<AtomicBool>,
    /// When each request came, whatever its answer.
    arrivals: Arc<Mutex<Vec<Instant>>>,
    retry_after: Arc<Mutex<Option<u32>>>,
}

impl Receiver {
    pub fn new() -> Receiver {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let receiver = Receiver {
            server: Arc::clone(&server),
            bodies: Arc::default(),
            is_down: Arc::default(),
            arrivals: Arc::default(),
            retry_after: Arc::default(),
        };
        let (bodies, is_down) = (Arc::clone(&receiver.bodies), Arc::clone(&receiver.is_down));
        let (arrivals, retry_after) = (receiver.arrivals.clone(), receiver.retry_after.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                arrivals.lock().unwrap().push(Instant::now());
                if let Some(seconds) = retry_after.lock().unwrap().take() {
                    let header = tiny_http::Header::from_bytes("Retry-After", seconds.to_string());
                    drop(
                        request
                            .respond(tiny_http::Response::empty(429).with_header(header.unwrap())),
                    );
                    continue;
                }
                // A sender that is killed leaves half a body.
                let body = serde_json::from_reader(request.as_reader()).ok();
                let body = body.filter(|_| !is_down.load(Ordering::SeqCst));
                let status = if body.is_some() { 200 } else { 503 };
                bodies.lock().unwrap().extend(body);
                drop(request.respond(tiny_http::Response::empty(status)));
            }
        });
        receiver
    }

    /// A `[[notify.to]]` section that names it, as a `webhook` or as `slack`.
    pub fn settings(&self, kind: &str) -> String {
        format!(
            "[[notify.to]]\nname = '{kind}'\n{kind} = 'http://{}/hook/s3cret'\n",
            self.server.server_addr()
        )
    }

    /// While it is down it answers 503.
    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::SeqCst);
    }

    /// It answers the next request with 429, and asks for a pause.
    pub fn ask_to_wait(&self, seconds: u32) {
        *self.retry_after.lock().unwrap() = Some(seconds);
    }

    pub fn arrivals(&self) -> Vec<Instant> {
        self.arrivals.lock().unwrap().clone()
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.bodies.lock().unwrap().clone()
    }

    /// The `alerts` of all Alertmanager bodies.
    pub fn alerts(&self) -> Vec<Value> {
        self.bodies().iter().flat_map(|body| body["alerts"].as_array().unwrap().clone()).collect()
    }

    /// Each of those as its status, rule and subject.
    pub fn heard(&self) -> Vec<String> {
        let line = |alert: &Value| {
            let labels = &alert["labels"];
            let parts = [&alert["status"], &labels["alertname"], &labels["subject"]];
            parts.map(|part| part.as_str().unwrap()).join(" ")
        };
        self.alerts().iter().map(line).collect()
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// The status and body of a GET, or with a body of a POST.
pub fn http(url: &str, headers: &[(&str, &str)], body: Option<&str>) -> (u16, String) {
    let agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let request =
        ureq::http::Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(url);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let mut response = agent.run(request.body(body.unwrap_or_default()).unwrap()).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}
