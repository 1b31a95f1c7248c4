//! Which files belong to one scene.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use soilflow_inbox::Bundle;
use walkdir::WalkDir;

use crate::names::{
    LANDSAT, PLANETSCOPE, SENTINEL2_IMAGE, SENTINEL2_PRODUCT, SIDECAR_SUFFIX, extension, file_name,
    is_image, is_sidecar, sidecar_names, sidecar_suffixes,
};
use crate::roots::{MAX_TEXT_BYTES, normalised};
use crate::sentinel2::{LEVEL_1_METADATA_NAME, METADATA_NAME};
use crate::{planetscope, stac};

/// Groups files into scenes, in the order of their main files.
///
/// Every file is in a bundle; only an asset that two items share, or a sidecar that fits two
/// rasters, is in two. Names decide, and no file is opened but JSON.
pub fn bundles(files: &[PathBuf]) -> Vec<Bundle> {
    let all: BTreeSet<&Path> = files.iter().map(PathBuf::as_path).collect();
    let mut groups = Groups::default();
    add_product_folders(&mut groups, &all);
    add_items(&mut groups, &all);
    add_products(&mut groups, &all);
    for path in groups.free(&all).into_iter().filter(|path| !is_sidecar(path)) {
        // A quicklook that shares a raster's stem must not take its header.
        if is_image(path)
            || !["png", "jpg", "jpeg", "txt", "csv", "json", "kml"].contains(&&*extension(path))
        {
            groups.add(path, path);
        }
    }
    // Each file may have dozens of sidecars, and paths are slow to put in order.
    let listed: HashSet<&Path> = all.iter().copied().collect();
    for (main, members) in groups.by_main.clone() {
        for owner in members.into_iter().chain([main]) {
            let names = sidecar_suffixes().flat_map(|suffix| sidecar_names(owner, suffix));
            names
                .filter_map(|name| listed.get(name.as_path()))
                .for_each(|path| groups.add(main, path));
        }
    }
    for stray in groups.free(&all) {
        // An order's table of contents is no scene, and goes with the first one that it lies above.
        let name = file_name(stray).to_lowercase();
        let is_contents = ["manifest.json", "catalog.json", "collection.json"]
            .iter()
            .any(|end| name.ends_with(end));
        let folder = stray.parent().filter(|_| is_contents);
        let is_below = |main: &&Path| folder.is_some_and(|folder| main.starts_with(folder));
        let main = groups.by_main.keys().copied().find(is_below);
        groups.add(main.unwrap_or(stray), stray);
    }
    let bundle = |(main, files): (&Path, BTreeSet<&Path>)| Bundle {
        main: main.to_owned(),
        files: files.into_iter().map(Path::to_owned).collect(),
    };
    groups.by_main.into_iter().map(bundle).collect()
}

/// The files of the scene that a file or folder belongs to, wherever on disk it is.
///
/// A folder gives all that is below it. The paths start as `path` does, but for a STAC Item's
/// assets outside its own folder, which are left out.
pub fn companions(path: &Path) -> Vec<PathBuf> {
    let below = |folder: &Path, depth| {
        let start = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let entries = WalkDir::new(start).max_depth(depth).sort_by_file_name().into_iter();
        let files = entries.flatten().filter(|entry| entry.path().is_file());
        files
            .filter_map(|entry| Some(folder.join(entry.path().strip_prefix(start).ok()?)))
            .collect()
    };
    if path.is_dir() {
        let beside = sidecar_names(path.components().as_path(), SIDECAR_SUFFIX);
        let mut files: Vec<PathBuf> = below(path, usize::MAX);
        files.extend(beside.into_iter().find(|name| name.is_file()));
        return files;
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let whole = product_folder(path).or((file_name(path) == METADATA_NAME).then_some(folder));
    let mut near: Vec<PathBuf> =
        whole.map_or_else(|| below(folder, 1), |all| below(all, usize::MAX));
    let base = normalised(folder);
    let assets = item_assets(path).into_iter().flatten();
    let assets = assets.filter_map(|asset| Some(folder.join(asset.strip_prefix(&base).ok()?)));
    let folders: BTreeSet<PathBuf> =
        assets.filter_map(|asset| Some(asset.parent()?.into())).collect();
    near.extend(folders.iter().flat_map(|folder| below(folder, 1)));
    let mut found = bundles(&near);
    found.retain(|bundle| bundle.files.iter().any(|file| file == path));
    found.sort_by_key(|bundle| bundle.main != path);
    found.into_iter().next().map_or_else(|| vec![path.to_owned()], |bundle| bundle.files)
}

#[derive(Default)]
struct Groups<'a> {
    by_main: BTreeMap<&'a Path, BTreeSet<&'a Path>>,
    taken: BTreeSet<&'a Path>,
}

impl<'a> Groups<'a> {
    fn add(&mut self, main: &'a Path, file: &'a Path) {
        self.by_main.entry(main).or_default().insert(file);
        self.taken.insert(file);
    }

    fn free(&self, all: &BTreeSet<&'a Path>) -> Vec<&'a Path> {
        all.difference(&self.taken).copied().collect()
    }
}

/// The nearest folder above a file that is named as a Sentinel-2 product.
fn product_folder(path: &Path) -> Option<&Path> {
    let is_product = |folder: &&Path| {
        extension(folder) == "safe" || SENTINEL2_PRODUCT.is_match(&file_name(folder))
    };
    path.ancestors().skip(1).find(is_product)
}

fn add_product_folders<'a>(groups: &mut Groups<'a>, all: &BTreeSet<&'a Path>) {
    // Download tools also name a folder after the product whose zip or STAC Item it holds.
    let is_unpacked = |path: &&Path| {
        SENTINEL2_IMAGE.is_match(&file_name(path))
            || product_folder(path).is_some_and(|folder| extension(folder) == "safe")
    };
    let folders: BTreeSet<_> =
        all.iter().copied().filter(is_unpacked).filter_map(product_folder).collect();
    for &path in all {
        if let Some(folder) = product_folder(path).filter(|folder| folders.contains(folder)) {
            groups.add(folder, path);
        }
    }
}

pub(crate) fn is_json(path: &Path) -> bool {
    matches!(extension(path).as_str(), "json" | "geojson")
}

/// The local assets of a STAC document; `None` for any other file.
fn item_assets(path: &Path) -> Option<Vec<PathBuf>> {
    let small = || path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_TEXT_BYTES);
    if !is_json(path) || !small() {
        return None;
    }
    let (items, base) = (stac::items(&std::fs::read(path).ok()?).ok()?, stac::file_url(path)?);
    let assets = items.iter().flat_map(|item| stac::local_assets(item, &base));
    items.iter().any(|item| item["assets"].is_object()).then(|| assets.collect())
}

fn add_items<'a>(groups: &mut Groups<'a>, all: &BTreeSet<&'a Path>) {
    let by_normal: BTreeMap<PathBuf, &Path> =
        all.iter().map(|path| (normalised(path), *path)).collect();
    for path in groups.free(all) {
        let Some(assets) = item_assets(path) else { continue };
        groups.add(path, path);
        assets
            .iter()
            .filter_map(|asset| by_normal.get(asset))
            .for_each(|file| groups.add(path, file));
    }
}

/// Groups the files that a provider's names tie together.
fn add_products<'a>(groups: &mut Groups<'a>, all: &BTreeSet<&'a Path>) {
    let mut products: BTreeMap<_, Vec<&Path>> = BTreeMap::new();
    for &path in all {
        if let Some(key) = product_key(path, all) {
            products.entry(key).or_default().push(path);
        }
    }
    for mut members in products.into_values() {
        members.sort_by_key(|path| {
            let name = file_name(path);
            let is_metadata = name.starts_with("MTD_MSIL") || name.ends_with("_MTL.txt");
            let is_bands = is_image(path) && !name.contains("udm");
            let wanted =
                [is_metadata, is_bands, planetscope::is_reflectance(&name), name.contains("_8b")];
            wanted.map(|wanted| !wanted)
        });
        // What an item leaves of its product goes with the item.
        let listed = members.iter().find(|path| groups.taken.contains(*path));
        let item =
            listed.and_then(|path| groups.by_main.iter().find(|(_, files)| files.contains(path)));
        let main = item.map_or(members[0], |(main, _)| *main);
        members.retain(|path| !groups.taken.contains(path));
        members.into_iter().for_each(|path| groups.add(main, path));
    }
}

/// The folder and id that all files of a product share.
fn product_key<'a>(path: &'a Path, all: &BTreeSet<&Path>) -> Option<(&'a Path, String)> {
    let (folder, name) = (path.parent()?, file_name(path));
    if let Some(id) = LANDSAT.captures(&name).or_else(|| PLANETSCOPE.captures(&name)) {
        return Some((folder, id[1].to_owned()));
    }
    // A Sentinel-2 product in a folder of another name, which may hold other scenes too.
    let is_part = |part: &Path| {
        let name = file_name(part);
        ["GRANULE", "DATASTRIP", "AUX_DATA", "HTML", "rep_info", "manifest.safe", "INSPIRE.xml"]
            .contains(&name.as_str())
            || name.starts_with("MTD_")
            || name.starts_with("MSK_")
            || SENTINEL2_IMAGE.is_match(&name)
    };
    let has_metadata = |folder: &&Path| {
        [METADATA_NAME, LEVEL_1_METADATA_NAME].iter().any(|name| all.contains(&*folder.join(name)))
    };
    let root =
        path.ancestors().filter(|part| is_part(part)).filter_map(Path::parent).find(has_metadata);
    let loose = || Some((folder, SENTINEL2_IMAGE.captures(&name)?[1].to_owned()));
    root.map(|root| (root, String::new())).or_else(loose)
}
