//! As much of S3 as soilflow uses, with a mishap at the first try to create each file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

const BUCKET: &str = "/soil";

#[derive(Default)]
struct Store {
    files: BTreeMap<String, Vec<u8>>,
    troubled: BTreeSet<String>,
}

pub struct Bucket {
    pub url: String,
    store: Arc<Mutex<Store>>,
}

struct Request {
    method: String,
    key: String,
    query: HashMap<String, String>,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

/// A status, more headers and a body. `None` hangs up.
type Response = Option<(u16, String, Vec<u8>)>;

impl Bucket {
    pub fn start() -> Bucket {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let store = Arc::<Mutex<Store>>::default();
        let shared = store.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let store = shared.clone();
                std::thread::spawn(move || serve(socket, &store));
            }
        });
        Bucket { url, store }
    }

    pub fn mishaps(&self) -> usize {
        self.store.lock().unwrap().troubled.len()
    }
}

fn serve(mut socket: TcpStream, store: &Mutex<Store>) -> Option<()> {
    let mut reader = BufReader::new(socket.try_clone().ok()?);
    loop {
        let request = read(&mut reader)?;
        let is_head = request.method == "HEAD";
        let (status, headers, body) = store.lock().unwrap().answer(request)?;
        let head = format!(
            "HTTP/1.1 {status} -\r\nETag: \"1\"\r\nContent-Length: {}\r\n{headers}\r\n",
            body.len()
        );
        socket
            .write_all(&[head.as_bytes(), if is_head { &body[..0] } else { &body[..] }].concat())
            .ok()?;
    }
}

fn read(reader: &mut BufReader<TcpStream>) -> Option<Request> {
    let head: Vec<_> =
        reader.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let mut words = head.first()?.split(' ');
    let (method, target) = (words.next()?.to_string(), words.next()?);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    let query = pairs.map(|(name, value)| (name.into(), value.replace("%2F", "/"))).collect();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, String> =
        headers.map(|(name, is)| (name.to_lowercase(), is.into())).collect();
    let mut body =
        vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let key = path.strip_prefix(BUCKET)?.trim_start_matches('/').into();
    Some(Request { method, key, query, headers, body })
}

impl Store {
    fn answer(&mut self, Request { method, key, query, headers, body }: Request) -> Response {
        let plain = |status, body: String| Some((status, String::new(), body.into_bytes()));
        let is_exclusive = headers.contains_key("if-none-match");
        match method.as_str() {
            "PUT" if is_exclusive && self.files.contains_key(&key) => plain(412, String::new()),
            "PUT" if is_exclusive && self.troubled.insert(key.clone()) => {
                let turn = self.troubled.len() % 3;
                if turn == 0 {
                    return plain(
                        409,
                        "<Error><Code>ConditionalRequestConflict</Code></Error>".into(),
                    );
                }
                self.files.insert(key, body);
                plain(500, "<Error><Code>InternalError</Code></Error>".into()).filter(|_| turn == 1)
            }
            "PUT" => {
                self.files.insert(key, body);
                plain(200, String::new())
            }
            "POST" => {
                let body = String::from_utf8(body).unwrap();
                let keys = body.split("<Key>").skip(1).map(|rest| rest.split_once('<').unwrap().0);
                let deleted = keys.map(|key| {
                    self.files.remove(key);
                    format!("<Deleted><Key>{key}</Key></Deleted>")
                });
                plain(200, format!("<DeleteResult>{}</DeleteResult>", deleted.collect::<String>()))
            }
            _ if key.is_empty() => plain(200, self.list(&query)),
            _ => {
                let Some(file) = self.files.get(&key) else { return plain(404, String::new()) };
                let Some(range) = headers.get("range") else {
                    return Some((200, String::new(), file.clone()));
                };
                let (first, last) = range.trim_start_matches("bytes=").split_once('-').unwrap();
                let (first, last): (usize, usize) = (first.parse().unwrap(), last.parse().unwrap());
                let header = format!("Content-Range: bytes {first}-{last}/{}\r\n", file.len());
                Some((206, header, file[first..=last].to_vec()))
            }
        }
    }

    fn list(&self, query: &HashMap<String, String>) -> String {
        let [prefix, after] =
            ["prefix", "start-after"].map(|name| query.get(name).map_or("", |it| it));
        let (mut files, mut folders) = (String::new(), BTreeSet::new());
        for (key, file) in self.files.iter().filter(|(key, _)| key.as_str() > after) {
            let Some(rest) = key.strip_prefix(prefix) else { continue };
            match rest.split_once('/').filter(|_| query.contains_key("delimiter")) {
                Some((folder, _)) => {
                    folders.insert(format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"));
                }
                None => files.push_str(&format!(
                    "<Contents><Key>{key}</Key><Size>{}</Size><LastModified>{}</LastModified></Contents>",
                    file.len(),
                    chrono::Utc::now().to_rfc3339()
                )),
            }
        }
        format!("<ListBucketResult>{files}{}</ListBucketResult>", String::from_iter(folders))
    }
}
