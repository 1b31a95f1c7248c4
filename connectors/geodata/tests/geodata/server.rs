//! A web server on loopback that records what it is asked.

use std::io::Cursor;
use std::sync::{Arc, Mutex};

use tiny_http::{Header, Response};

pub type Reply = Response<Cursor<Vec<u8>>>;

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    pub url: String,
    pub body: String,
    pub range: Option<(usize, usize)>,
    pub signed: bool,
}

pub struct Server {
    pub address: String,
    server: Arc<tiny_http::Server>,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Server {
    pub fn new(mut answer: impl FnMut(&Asked) -> Reply + Send + 'static) -> Server {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let asked = Arc::new(Mutex::new(Vec::new()));
        let (listener, log) = (Arc::clone(&server), Arc::clone(&asked));
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let body = std::io::read_to_string(request.as_reader()).unwrap();
                let header = |name: &'static str| {
                    let found = request.headers().iter().find(|it| it.field.equiv(name));
                    found.map(|it| it.value.to_string())
                };
                let range = header("Range").map(|range| {
                    let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
                    (first.parse().unwrap(), last.parse().unwrap())
                });
                let (method, url) = (request.method().to_string(), request.url().to_owned());
                let asked =
                    Asked { method, url, body, range, signed: header("Authorization").is_some() };
                log.lock().unwrap().push(asked.clone());
                // A client may hang up once it has the headers.
                let _ = request.respond(answer(&asked).with_chunked_threshold(usize::MAX));
            }
        });
        Server { address: server.server_addr().to_string(), server, asked }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

pub fn status(code: u16) -> Reply {
    Response::from_data(Vec::new()).with_status_code(code)
}

pub fn with_header(reply: Reply, name: &str, value: &str) -> Reply {
    reply.with_header(Header::from_bytes(name, value).unwrap())
}

pub fn json(value: &serde_json::Value) -> Reply {
    Response::from_data(value.to_string())
}

/// The part of a file that is asked for.
pub fn file(asked: &Asked, bytes: &[u8]) -> Reply {
    let Some((first, last)) = asked.range else { return Response::from_data(bytes) };
    let last = last.min(bytes.len() - 1);
    let Some(part) = bytes.get(first..=last) else { return status(416) };
    let range = format!("bytes {first}-{last}/{}", bytes.len());
    with_header(Response::from_data(part).with_status_code(206), "Content-Range", &range)
}
