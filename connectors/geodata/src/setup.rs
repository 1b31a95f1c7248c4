//! GDAL's process-wide options, and its errors in plain words.

use std::sync::Once;

use gdal::errors::GdalError;

const OPTIONS: [(&str, &str); 12] = [
    // In MB. The default is 5% of the machine's memory.
    ("GDAL_CACHEMAX", "256"),
    // Else GDAL writes an index beside a compressed file that it reads.
    ("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO"),
    // A copy of a GeoTIFF keeps its mask in the same file.
    ("GDAL_TIFF_INTERNAL_MASK", "YES"),
    // Else the overviews of a COG are compressed twice, the first time for a temporary file.
    ("COG_TMP_COMPRESSION", "NONE"),
    // Its virtual tables would let a GeoPackage read other files.
    ("SPATIALITE_LOAD", "NO"),
    // Listing a remote folder would be a request for something other than the asset.
    ("GDAL_DISABLE_READDIR_ON_OPEN", "TRUE"),
    // Else one failed request marks a URL as missing for as long as the process runs.
    ("CPL_VSIL_CURL_NON_CACHED", "/vsicurl/:/vsis3/"),
    ("GDAL_HTTP_CONNECTTIMEOUT", "15"),
    ("GDAL_HTTP_LOW_SPEED_TIME", "30"),
    ("GDAL_HTTP_LOW_SPEED_LIMIT", "100"),
    ("GDAL_HTTP_MAX_RETRY", "2"),
    ("GDAL_HTTP_RETRY_DELAY", "0.5"),
];

/// Must precede any other use of GDAL.
pub(crate) fn init() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        for (key, value) in OPTIONS {
            gdal::config::set_config_option(key, value).expect("the options hold no NUL");
        }
        // Failures come back as results; GDAL would print them as well.
        gdal::config::set_error_handler(|_, _, _| {});
    });
}

/// GDAL's own message, without the name of the C function.
pub fn cause(error: &GdalError) -> String {
    match error {
        GdalError::CplError { msg, .. } | GdalError::NullPointer { msg, .. } if !msg.is_empty() => {
            msg.trim().to_owned()
        }
        other => other.to_string(),
    }
}
