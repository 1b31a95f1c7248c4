//! Links the binary to be small and to start quickly: it packs relocations, folds functions that
//! are alike, and lists GDAL's for `src/gdal.rs`, which loads the library when the first is called.

use std::path::Path;
use std::process::Command;

/// The families of GDAL's C interface.
const PREFIXES: [&str; 8] = ["GDAL", "OGR", "OSR", "OCT", "CPL", "CSL", "VSI", "GNM"];

fn main() -> std::io::Result<()> {
    println!("cargo::rustc-check-cfg=cfg(gdal_on_demand)");
    println!("cargo::rerun-if-changed=build.rs");
    pack_relocations();
    fold_functions()?;
    let Some(exports) = exports() else { return Ok(()) };
    let lines = || exports.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let Some(library) = lines().find(|words| words.first() == Some(&"SONAME")) else {
        return Ok(());
    };
    let functions = lines().filter(|words| words.contains(&"DF") && words.contains(&".text"));
    let stubs: String = functions
        .filter_map(|words| words.last().copied())
        .filter(|name| PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
        .map(|name| format!("gdal_stub {name}\n"))
        .collect();
    std::fs::write(Path::new(&variable("OUT_DIR").unwrap_or_default()).join("gdal.s"), stubs)?;
    println!("cargo::rustc-env=GDAL_LIBRARY={}", library[1]);
    println!("cargo::rustc-cfg=gdal_on_demand");
    Ok(())
}

/// As a bitmap, the relocations take 0.1 MB and not 9. glibc reads that from version 2.36.
fn pack_relocations() {
    let glibc = printed("getconf", &["GNU_LIBC_VERSION"]).unwrap_or_default();
    let minor = glibc.trim().strip_prefix("glibc 2.").and_then(|minor| minor.parse::<u32>().ok());
    if variable("TARGET") == variable("HOST") && minor >= Some(36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// Generic code is often the same for several types. lld keeps one copy, and GNU ld has no such option.
fn fold_functions() -> std::io::Result<()> {
    const OPTION: &str = "-Wl,--icf=all";
    let given = |name| variable(name).unwrap_or_default();
    std::fs::write(Path::new(&given("OUT_DIR")).join("empty.rs"), "fn main() {}")?;
    let trial = Command::new(given("RUSTC"))
        .arg(Path::new(&given("OUT_DIR")).join("empty.rs"))
        .args(["--out-dir", &given("OUT_DIR"), "--target", &given("TARGET")])
        .args(given("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'))
        .args(variable("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg(format!("-Clink-arg={OPTION}"))
        .output()?;
    if trial.status.success() {
        println!("cargo::rustc-link-arg-bins={OPTION}");
    }
    Ok(())
}

/// What `objdump` says of the system's GDAL. With `None`, GDAL is linked as any library is.
fn exports() -> Option<String> {
    let choices = ["GDAL_HOME", "GDAL_LIB_DIR", "GDAL_STATIC", "PKG_CONFIG_PATH"].map(variable);
    if variable("TARGET")? != "x86_64-unknown-linux-gnu" || choices.iter().any(Option::is_some) {
        return None;
    }
    let library = printed("cc", &["-print-file-name=libgdal.so"])?;
    println!("cargo::rerun-if-changed={}", library.trim());
    printed("objdump", &["-p", "-T", library.trim()])
}

fn printed(program: &str, arguments: &[&str]) -> Option<String> {
    String::from_utf8(Command::new(program).args(arguments).output().ok()?.stdout).ok()
}

fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    std::env::var(name).ok()
}
