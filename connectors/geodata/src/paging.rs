//! The pages of a STAC API's answer, with retries.

use std::time::Duration;

use serde_json::Value;
use ureq::Body;
use ureq::http::Response;
use url::Url;

use crate::error::{Result, SceneError, reject};
use crate::remote::{HTTP, header, refused, unreachable};
use crate::roots::{MAX_TEXT_BYTES, shown};

const MAX_PAGES: usize = 500;
const RETRIES: u32 = 3;
/// Doubled at each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// A POST if it has a body, else a GET.
#[derive(Clone, PartialEq)]
pub(crate) struct Request {
    pub url: Url,
    pub body: Option<Value>,
}

impl Request {
    /// The same search with its terms in the URL.
    fn as_get(&self) -> Request {
        let text = |term: &Value| term.as_str().map_or_else(|| term.to_string(), str::to_owned);
        let mut url = self.url.clone();
        for (key, term) in self.body.iter().filter_map(Value::as_object).flatten() {
            let list = term.as_array().map(|terms| terms.iter().map(text).collect::<Vec<_>>());
            url.query_pairs_mut()
                .append_pair(key, &list.map_or_else(|| text(term), |it| it.join(",")));
        }
        Request { url, body: None }
    }

    fn send(&self) -> Result<Response<Body>> {
        let response = match &self.body {
            Some(body) => HTTP.post(self.url.as_str()).send_json(body),
            None => HTTP.get(self.url.as_str()).call(),
        };
        response.map_err(|error| unreachable(&self.url, &error))
    }

    /// The request that a page's `next` link asks for.
    fn next(&self, page: &Value) -> Result<Option<Request>> {
        let mut links = page["links"].as_array().into_iter().flatten();
        let Some(link) = links.find(|link| link["rel"] == "next") else { return Ok(None) };
        let Some(url) = link["href"].as_str().and_then(|href| self.url.join(href).ok()) else {
            reject!("{} gives a `next` link that is not a URL", shown(&self.url));
        };
        if url.origin() != self.url.origin() {
            reject!(
                "{} links to another server, {}, for its next page",
                shown(&self.url),
                shown(&url)
            );
        }
        let is_post = link["method"].as_str().is_some_and(|it| it.eq_ignore_ascii_case("POST"));
        let body = is_post.then(|| {
            let earlier =
                self.body.iter().filter(|_| link["merge"] == true || link["body"].is_null());
            let terms = earlier.chain([&link["body"]]).filter_map(Value::as_object).flatten();
            Value::Object(terms.map(|(key, term)| (key.clone(), term.clone())).collect())
        });
        Ok(Some(Request { url, body }))
    }
}

/// Calls `visit` on each item of each page.
pub(crate) fn for_each_item(mut request: Request, mut visit: impl FnMut(&Value)) -> Result<()> {
    let mut asked = Vec::new();
    while asked.len() < MAX_PAGES {
        let page = fetch(&mut request, asked.is_empty())?;
        let Some(items) = page["features"].as_array() else {
            reject!("{} does not answer with a STAC ItemCollection", shown(&request.url));
        };
        items.iter().for_each(&mut visit);
        let Some(next) = request.next(&page)? else { return Ok(()) };
        asked.push(std::mem::replace(&mut request, next));
        if asked.contains(&request) {
            reject!("the pages of {} go round in a circle", shown(&request.url));
        }
    }
    reject!("{} has more than {MAX_PAGES} pages; set a later `since`", shown(&request.url))
}

fn fetch(request: &mut Request, is_first: bool) -> Result<Value> {
    let mut retries = 0;
    loop {
        let mut pause = FIRST_PAUSE * 2_u32.pow(retries);
        let mut attempt = || {
            let mut response = request.send()?;
            // The STAC API requires search by GET, and only recommends POST.
            if is_first
                && request.body.is_some()
                && [404, 405, 501].contains(&response.status().as_u16())
            {
                *request = request.as_get();
                response = request.send()?;
            }
            if let Some(seconds) = header(&response, "Retry-After").and_then(|it| it.parse().ok()) {
                pause = Duration::from_secs(seconds).min(MAX_PAUSE);
            }
            parse(&request.url, response)
        };
        match attempt() {
            Err(error) if error.is_transient() && retries < RETRIES => std::thread::sleep(pause),
            result => return result,
        }
        retries += 1;
    }
}

fn parse(url: &Url, mut response: Response<Body>) -> Result<Value> {
    if !response.status().is_success() {
        return Err(refused(url, response.status()));
    }
    let bytes = match response.body_mut().with_config().limit(MAX_TEXT_BYTES).read_to_vec() {
        Err(ureq::Error::BodyExceedsLimit(_)) => {
            reject!("{} answers with more than {} MiB", shown(url), MAX_TEXT_BYTES >> 20)
        }
        bytes => bytes.map_err(|error| unreachable(url, &error))?,
    };
    serde_json::from_slice(&bytes).map_err(|error| {
        SceneError::invalid(format!("{} does not answer with JSON: {error}", shown(url)))
    })
}
