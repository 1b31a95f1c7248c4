//! GDAL's process-wide options, and its errors in plain words.

use std::sync::Once;

use gdal::errors::GdalError;

const OPTIONS: [(&str, &str); 2] = [
    // In MB. The default is 5% of the machine's memory.
    ("GDAL_CACHEMAX", "128"),
    // Else GDAL writes an index beside a compressed file that it reads.
    ("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO"),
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
pub(crate) fn cause(error: &GdalError) -> String {
    match error {
        GdalError::CplError { msg, .. } | GdalError::NullPointer { msg, .. } if !msg.is_empty() => {
            msg.trim().to_owned()
        }
        other => other.to_string(),
    }
}
