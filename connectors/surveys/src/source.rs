//! A layer's files, copied under fixed names so that GDAL meets nothing but them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use soilflow_formats::{Context, Setting};
use soilflow_geodata::Bundle;
use soilflow_geodata::toolkit::{ASCII_GRID_NAME, Staged};
use soilflow_records::Kind;
use zip::ZipArchive;

use crate::bundle::{Format, WORLD_FILES, bundles, ending, part};
use crate::error::{Error, Result, refuse};

/// GDAL goes by the content of a file with this name, and would open no file of the next one unasked.
const IMAGE_NAME: &str = "raster.image";
pub(crate) const OVERVIEWS_NAME: &str = "overviews.image";
pub(crate) const CRS_NAME: &str = "crs.wkt";

/// A zip may unpack to this much, or to this many times its size.
const UNPACKED_BYTES: u64 = 256 << 20;
const UNPACKED_RATIO: u64 = 100;
const MOST_ZIP_MEMBERS: usize = 10_000;
/// These are parsed in memory, where GeoJSON takes over ten times its size.
const MOST_TABLE_BYTES: u64 = 512 << 20;
const MOST_GEOJSON_BYTES: u64 = 96 << 20;
const MOST_SIDECAR_BYTES: u64 = 16 << 20;

/// The copies of one layer's files.
pub(crate) struct StagedFiles {
    pub staged: Staged,
    pub format: Format,
    /// The main copy's name.
    pub name: &'static str,
}

/// Where a layer's files are read from.
enum Origin {
    Disk,
    /// With the bytes that may still be unpacked.
    Zip(ZipArchive<File>, u64),
}

impl Origin {
    /// A file's content and size.
    fn open(&mut self, path: &Path) -> Result<(Box<dyn Read + '_>, u64)> {
        match self {
            Origin::Disk => {
                let file = open(path)?;
                let size = file.metadata()?.len();
                Ok((Box::new(file), size))
            }
            Origin::Zip(zip, allowed) => {
                let member = zip.by_name(&path.to_string_lossy())?;
                let size = member.size();
                let Some(left) = allowed.checked_sub(size) else {
                    refuse!(
                        "the zip unpacks to over {UNPACKED_RATIO} times its size; unpack it and send its files"
                    );
                };
                *allowed = left;
                // With one byte more the checksum is tested, and a member that understates its size is found out.
                Ok((Box::new(member.take(size + 1)), size))
            }
        }
    }

    fn copy(
        &mut self,
        path: &Path,
        staged: &mut Staged,
        name: &str,
        most_bytes: u64,
    ) -> Result<()> {
        let (content, size) = self.open(path)?;
        if size > most_bytes {
            refuse!(
                "{} has {} MiB, and {} MiB is the most for its format; save the layer as a GeoPackage or GeoTIFF",
                shown(path),
                size >> 20,
                most_bytes >> 20
            );
        }
        staged.add(name, content)?;
        if staged.path(name).metadata()?.len() != size {
            refuse!(
                "{} does not have its stated size: it is damaged, or still being written",
                shown(path)
            );
        }
        Ok(())
    }
}

fn shown(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn open(path: &Path) -> Result<File> {
    if path.exists() && !path.is_file() {
        refuse!("{} is not a regular file", shown(path));
    }
    File::open(path).map_err(|error| Error(format!("{} cannot be read: {error}", shown(path))))
}

impl StagedFiles {
    /// Copies a bundle, or the one layer in a zip, into a staging folder of the archive.
    pub fn stage(
        kind: Kind,
        bundle: &Bundle,
        archive: &Path,
        context: &Context,
    ) -> Result<StagedFiles> {
        if Format::of(&bundle.main) != Some(Format::Zip) {
            return StagedFiles::copy(bundle, Origin::Disk, archive);
        }
        let file = open(&bundle.main)?;
        let allowed = file.metadata()?.len().saturating_mul(UNPACKED_RATIO).max(UNPACKED_BYTES);
        let zip =
            ZipArchive::new(file).map_err(|error| format!("it is not a readable zip: {error}"))?;
        if zip.len() > MOST_ZIP_MEMBERS {
            refuse!("the zip has {} files; send one layer", zip.len());
        }
        let members = zip.file_names().filter(|name| !name.ends_with('/')).map(PathBuf::from);
        let members: Vec<PathBuf> = members.filter(|name| !shown(name).starts_with('.')).collect();
        let mut layers = bundles(&members);
        layers.retain(|layer| Format::of(&layer.main).is_some_and(|format| format != Format::Zip));
        // Beside a map, a table is most likely a note about it.
        let is_map = |layer: &Bundle| Format::of(&layer.main) != Some(Format::Table);
        if layers.iter().any(is_map) {
            layers.retain(is_map);
        }
        if layers.is_empty() {
            refuse!("the zip holds no Shapefile, GeoPackage, GeoJSON, raster or table");
        }
        let names: Vec<String> =
            layers.iter().map(|layer| layer.main.display().to_string()).collect();
        // `layer` is then left to name a layer of the one GeoPackage.
        let chosen = if names.len() == 1 { 0 } else { choose_layer(kind, &names, context)? };
        StagedFiles::copy(&layers[chosen], Origin::Zip(zip, allowed), archive)
    }

    fn copy(bundle: &Bundle, mut origin: Origin, archive: &Path) -> Result<StagedFiles> {
        let main = &bundle.main;
        let Some(mut format) = Format::of(main).filter(|format| *format != Format::Zip) else {
            return Err(unknown(main));
        };
        if ending(main) == "json" {
            let mut start = Vec::new();
            origin.open(main)?.0.take(4096).read_to_end(&mut start)?;
            if String::from_utf8_lossy(&start).contains("\"Feature") {
                format = Format::GeoJson;
            }
        }
        let (name, most_bytes) = match format {
            Format::Table | Format::Zip => ("table", MOST_TABLE_BYTES),
            Format::GeoJson => ("layer.geojson", MOST_GEOJSON_BYTES),
            Format::Shapefile => ("layer.shp", u64::MAX),
            Format::GeoPackage => ("layer.gpkg", u64::MAX),
            Format::Image => (IMAGE_NAME, u64::MAX),
            Format::AsciiGrid => (ASCII_GRID_NAME, u64::MAX),
        };
        let mut staged = Staged::new(archive)?;
        origin.copy(main, &mut staged, name, most_bytes)?;
        let mut parts: Vec<(Option<&PathBuf>, String, u64)> = Vec::new();
        match format {
            Format::Shapefile => {
                for suffix in [".shx", ".dbf"] {
                    let Some(found) = part(bundle, suffix) else {
                        refuse!(
                            "the Shapefile's {suffix} file is missing; send it with its .shx, .dbf and .prj"
                        );
                    };
                    parts.push((Some(found), format!("layer{suffix}"), u64::MAX));
                }
                parts.extend([".prj", ".cpg"].map(|suffix| {
                    (part(bundle, suffix), format!("layer{suffix}"), MOST_SIDECAR_BYTES)
                }));
            }
            Format::Image | Format::AsciiGrid => parts.extend([
                (
                    WORLD_FILES.iter().find_map(|suffix| part(bundle, suffix)),
                    "raster.wld".into(),
                    MOST_SIDECAR_BYTES,
                ),
                (part(bundle, ".aux.xml"), format!("{name}.aux.xml"), MOST_SIDECAR_BYTES),
                (part(bundle, ".prj"), CRS_NAME.into(), MOST_SIDECAR_BYTES),
                (part(bundle, ".ovr"), OVERVIEWS_NAME.into(), u64::MAX),
            ]),
            Format::GeoPackage => {
                if part(bundle, "-wal")
                    .is_some_and(|log| origin.open(log).is_ok_and(|(_, size)| size > 0))
                {
                    refuse!(
                        "it has changes that are still in its -wal file; close it in the program that has it open"
                    );
                }
            }
            Format::Table | Format::GeoJson | Format::Zip => {}
        }
        for (found, name, most_bytes) in parts {
            found.map_or(Ok(()), |found| origin.copy(found, &mut staged, &name, most_bytes))?;
        }
        Ok(StagedFiles { staged, format, name })
    }

    /// Where the main copy is until it is kept.
    pub fn path(&self) -> PathBuf {
        self.staged.path(self.name)
    }

    pub fn is_raster(&self) -> bool {
        matches!(self.format, Format::Image | Format::AsciiGrid)
    }
}

fn unknown(path: &Path) -> Error {
    let name = shown(path).to_lowercase();
    let owners = [
        (Format::Shapefile, "Shapefile's .shp"),
        (Format::Image, "raster"),
        (Format::GeoPackage, "GeoPackage"),
    ];
    let owners = owners
        .iter()
        .filter(|(format, _)| format.part_suffixes().iter().any(|suffix| name.ends_with(suffix)));
    match &owners.map(|(_, owner)| *owner).collect::<Vec<_>>()[..] {
        [] => Error(format!(
            "a .{} file is not read; send a GeoTIFF, JPEG 2000, Esri ASCII grid, Shapefile, GeoPackage, \
             GeoJSON, CSV or xlsx file, or a zip of one",
            ending(path)
        )),
        owners => {
            Error(format!("it is a part of a layer whose {} file is missing", owners.join(" or ")))
        }
    }
}

/// The layer that the mapping names, or else the only one.
pub(crate) fn choose_layer(kind: Kind, names: &[String], context: &Context) -> Result<usize> {
    if names.len() == 1 {
        return Ok(0);
    }
    let wanted = context.mapping.and_then(|mapping| mapping.constant("layer"));
    let is_wanted = |name: &String| {
        let path = Path::new(name);
        let spellings = [name.clone(), shown(path), shown(&path.with_extension(""))];
        wanted
            .as_ref()
            .is_some_and(|wanted| spellings.iter().any(|name| name.eq_ignore_ascii_case(wanted)))
    };
    let mut matching = (0..names.len()).filter(|index| is_wanted(&names[*index]));
    match (matching.next(), matching.next(), names.first()) {
        (Some(index), None, _) => Ok(index),
        (.., None) => refuse!("it has no layer of points or polygons"),
        _ if matches!(kind, Kind::Drone | Kind::Photos) => {
            refuse!("it holds several files, {names:?}; send the orthomosaic alone")
        }
        (.., Some(first)) => Err(Error(context.need(
            kind,
            &format!(
                "it has the layers {:?}, and one must be chosen",
                &names[..names.len().min(20)]
            ),
            [Setting::entry("constants", "layer", first.as_str()).ask("or another of them")],
        ))),
    }
}
