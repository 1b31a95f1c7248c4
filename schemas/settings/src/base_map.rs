//! The `[base_map]` section.

use serde::{Deserialize, Serialize};

/// Pictures or roads under the dashboard's maps. Each viewer's browser fetches them from the tile
/// server, which so learns where the farm is. Without this section there are none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BaseMap {
    /// The tiles' address, with `{z}`, `{x}` and `{y}`. Viewers can read it, and any key in it.
    pub url: String,
    /// The credit that the tiles' owner asks for, as plain text.
    pub attribution: String,
    /// The deepest zoom that has tiles. Beyond it they are enlarged. Default: `19`.
    #[serde(default = "default_max_zoom")]
    pub max_zoom: u8,
}

fn default_max_zoom() -> u8 {
    19
}

impl BaseMap {
    /// The tile server as a source in a content security policy, such as `https://*.example.org`.
    pub fn origin(&self) -> String {
        self.checked_origin().unwrap_or_default()
    }

    /// `None` unless the host is so plain that it means the same in a header as in an address.
    fn checked_origin(&self) -> Option<String> {
        let (scheme, rest) = self.url.split_once("://")?;
        let server = rest.split_once('/')?.0;
        let (wildcard, server) =
            server.strip_prefix("{s}.").map_or(("", server), |own| ("*.", own));
        let (host, port) = server.split_once(':').unwrap_or((server, "80"));
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
        let is_server =
            !host.is_empty() && host.bytes().all(is_plain) && port.parse::<u16>().is_ok();
        (is_server && ["http", "https"].contains(&scheme))
            .then(|| format!("{scheme}://{wildcard}{server}"))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let url = self.url.replace("{-y}", "{y}");
        let rest = ["{z}", "{x}", "{y}", "{s}", "{r}"]
            .iter()
            .fold(url.clone(), |rest, name| rest.replace(name, ""));
        let fault = if self.checked_origin().is_none()
            || !["{z}", "{x}", "{y}"].iter().all(|name| url.contains(name))
            || rest.contains(['{', '}'])
        {
            "url must be like \"https://tiles.example.org/{z}/{x}/{y}.png\""
        } else if self.attribution.trim().is_empty() {
            "attribution must credit the tiles' owner"
        } else if !(1..=22).contains(&self.max_zoom) {
            "max_zoom must be from 1 to 22"
        } else {
            return Ok(());
        };
        Err(format!("[base_map]: {fault}"))
    }
}

#[cfg(test)]
mod tests {
    use crate::Settings;

    fn origin(url: &str) -> Option<String> {
        let settings = Settings::parse(&format!("[base_map]\nurl = \"{url}\"\nattribution = 'us'"));
        Some(settings.ok()?.base_map?.origin())
    }

    #[test]
    fn only_a_plain_server_reaches_the_policy() {
        assert_eq!(origin("http://localhost:81/{z}/{x}/{-y}").unwrap(), "http://localhost:81");
        assert_eq!(origin("https://{s}.t.example/{z}/{x}/{y}").unwrap(), "https://*.t.example");
        for server in
            ["https://a; script-src *", "https://*", "https://u:p@a", "data://a", "https://"]
        {
            assert_eq!(origin(&format!("{server}/{{z}}/{{x}}/{{y}}")), None, "{server}");
        }
        assert_eq!(origin("https://a/{z}/{x}/{y}?key={key}"), None);
        assert_eq!(origin("https://a/1/2/3.png"), None);
    }
}
