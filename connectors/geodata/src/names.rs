//! What the names of files say.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

pub(crate) const SIDECAR_SUFFIX: &str = ".soilflow.toml";
pub(crate) const WORLD_FILE_SUFFIXES: [&str; 4] = [".tfw", ".tifw", ".j2w", ".wld"];
/// What follows a raster's name, with or without its extension, in the names of its sidecars.
const OTHER_SUFFIXES: [&str; 8] =
    [SIDECAR_SUFFIX, ".hdr", ".aux.xml", ".prj", ".ovr", ".sta", ".enp", ".xml"];

/// A Landsat product's id, in the present form or the one before 2017.
pub(crate) static LANDSAT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(L[COTEM]0\d_L[12][A-Z]{2}_\d{6}_\d{8}_\d{8}_\d\d_\w\w|L[COTEM]\d{14}[A-Z]{3}\d\d)[_.]",
    )
});
/// A PlanetScope acquisition's id: date, time, perhaps a fraction, and the satellite.
pub(crate) static PLANETSCOPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(\d{8}_\d{6}(?:_\d{1,2})?_[0-9a-f]{4})(?:_[13][AaBb]_|_metadata|\.json$)")
});
/// A Sentinel-2 product: satellite, level, sensing time, baseline and tile.
pub(crate) static SENTINEL2_PRODUCT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(S2[A-Z])_MSIL(1C|2A)_(\d{8}T\d{6})_N(\d{4})_R\d{3}_(T\d\d[A-Z]{3})")
});
/// An image in a Sentinel-2 product: tile with time, band, and perhaps its resolution.
pub(crate) static SENTINEL2_IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:L2A_)?(T\d\d[A-Z]{3}_\d{8}T\d{6})_(B\d[\dA]|SCL|AOT|WVP|TCI)(?:_(\d\d)m)?(?:\.|$)",
    )
});

/// Compiles a regular expression that is written in this crate.
pub(crate) fn pattern(expression: &str) -> Regex {
    Regex::new(expression).expect("the expression is valid")
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// In lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether the name is that of a raster which needs no header.
pub(crate) fn is_image(path: &Path) -> bool {
    matches!(extension(path).as_str(), "tif" | "tiff" | "gtiff" | "jp2" | "j2k")
}

/// The names that a file's sidecar of one type may have, best first.
pub(crate) fn sidecar_names(path: &Path, suffix: &str) -> [PathBuf; 4] {
    let (whole, stem, upper) = (path.to_owned(), path.with_extension(""), suffix.to_uppercase());
    [(&whole, suffix), (&stem, suffix), (&whole, &upper), (&stem, &upper)].map(|(base, suffix)| {
        let mut name = base.clone().into_os_string();
        name.push(suffix);
        name.into()
    })
}

/// A file's sidecar of one type, if it has one.
pub(crate) fn sidecar(path: &Path, suffix: &str) -> Option<PathBuf> {
    sidecar_names(path, suffix).into_iter().find(|name| name.is_symlink() || name.exists())
}

pub(crate) fn sidecar_suffixes() -> impl Iterator<Item = &'static str> {
    OTHER_SUFFIXES.into_iter().chain(WORLD_FILE_SUFFIXES)
}

pub(crate) fn is_sidecar(path: &Path) -> bool {
    let name = file_name(path).to_lowercase();
    sidecar_suffixes().any(|suffix| name.ends_with(suffix))
}
