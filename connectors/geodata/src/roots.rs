//! Which files and URLs a scene may draw on.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use url::Url;

use crate::Access;
use crate::error::{Result, SceneError, reject};

/// The most that is read of a header, sidecar or STAC document.
pub(crate) const MAX_TEXT_BYTES: u64 = 64 << 20;

/// The allowed folders, with links resolved, and URL prefixes.
pub(crate) struct Roots {
    folders: Vec<PathBuf>,
    prefixes: Vec<Url>,
}

impl Roots {
    pub(crate) fn new(access: &Access, inbox: Option<&Path>) -> Roots {
        let roots = access.settings.roots.iter();
        let (urls, folders): (Vec<_>, Vec<_>) = roots.partition(|root| root.contains("://"));
        let folders =
            folders.iter().map(|root| access.farm.join(root)).chain(inbox.map(Into::into));
        Roots {
            folders: folders.filter_map(|folder| folder.canonicalize().ok()).collect(),
            prefixes: urls.iter().filter_map(|root| Url::parse(root).ok()).collect(),
        }
    }

    /// Opens a regular file that lies under a root once all links are followed.
    pub(crate) fn open(&self, path: &Path) -> Result<File> {
        // A missing file is judged by its nearest folder, so that the answer
        // does not tell which files exist outside the roots.
        let real = path.ancestors().find_map(|part| part.canonicalize().ok());
        let allowed = |real: &PathBuf| self.folders.iter().any(|root| real.starts_with(root));
        let Some(real) = real.filter(allowed) else { return Err(outside(path.display())) };
        if !path.exists() {
            reject!("the file {} is missing", path.display());
        }
        if !real.is_file() {
            reject!("{} is not a regular file", path.display());
        }
        File::open(real).map_err(|error| unreadable(path, &error))
    }

    /// The whole of a small file under a root.
    pub(crate) fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.open(path)?.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes);
        if read.map_err(|error| unreadable(path, &error))? as u64 > MAX_TEXT_BYTES {
            reject!("{} is larger than {} MiB", path.display(), MAX_TEXT_BYTES >> 20);
        }
        Ok(bytes)
    }

    pub(crate) fn read_text(&self, path: &Path) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read(path)?).into_owned())
    }

    /// Checks that a URL has a root's scheme, host and port, and lies below it by whole segments.
    pub(crate) fn allow(&self, url: &Url) -> Result<()> {
        // Parsing has resolved plain dot segments. Servers differ on what these others mean.
        let path = url.path().to_ascii_lowercase().replace("%2e", ".");
        let ambiguous = ["%2f", "%5c", "%25", "\\", "/.."].iter().any(|part| path.contains(part));
        let below = |root: &Url| {
            let rest = url.path().strip_prefix(root.path().trim_end_matches('/'));
            (root.scheme(), root.host(), root.port()) == (url.scheme(), url.host(), url.port())
                && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let anonymous = url.username().is_empty() && url.password().is_none();
        if anonymous && !ambiguous && self.prefixes.iter().any(below) {
            Ok(())
        } else {
            Err(outside(shown(url)))
        }
    }
}

fn outside(place: impl std::fmt::Display) -> SceneError {
    SceneError::invalid(format!(
        "{place} is outside the allowed roots; to allow it, add its folder to `roots` under \
         [scenes] in farm.toml"
    ))
}

fn unreadable(path: &Path, error: &std::io::Error) -> SceneError {
    SceneError::invalid(format!("{} cannot be read: {error}", path.display()))
}

/// A URL for messages, without the parts that may hold a secret.
pub(crate) fn shown(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

/// An absolute path with `.` and `..` resolved by name alone, as a URL's are.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}
