//! A plan that needs no map: each field and zone gets its share, and a few places get a neighbour.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use soilflow_records::LonLat;

use crate::coverage::cover;
use crate::land::Cell;
use crate::{Land, Point};

/// One place in so many is the second of a close pair, which shows what varies within metres.
const PLACES_PER_PAIR: usize = 10;
/// A pair's distance as a share of the others' spacing, and the least that a hand-held GPS can tell.
const PAIR_SHARE: f64 = 0.1;
const LEAST_PAIR_M: f64 = 3.0;
const DIRECTIONS: usize = 24;
/// Less of a field than this between its zones is only the rounding of their outlines.
const LEAST_UNZONED: f64 = 0.02;

/// A place to sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Site {
    /// Where.
    pub place: LonLat,
    /// The index of its field.
    pub field: usize,
    /// Its zone.
    pub zone: Option<i64>,
    /// The number of its close pair, from 1.
    pub pair: Option<usize>,
}

/// A zone, or the ground of a field that has none.
struct Stratum {
    zone: Option<i64>,
    ground: Vec<Cell>,
    sites: Vec<Point>,
    area_m2: f64,
}

/// Those with room for a sample.
fn strata(land: &Land) -> Vec<Stratum> {
    let mut by_zone = BTreeMap::<_, Vec<Cell>>::new();
    for cell in &land.cells {
        by_zone.entry(land.zone_at(cell.centre)).or_default().push(*cell);
    }
    let stratum = |(zone, ground): (Option<i64>, Vec<Cell>)| {
        let allowed = ground.iter().filter(|cell| cell.is_allowed);
        let mut sites: Vec<Point> = allowed.map(|cell| cell.centre).collect();
        // A sample on the line between two zones speaks for neither.
        if let Some((_, outline)) = land.zones.iter().find(|(own, _)| Some(*own) == zone) {
            let deepest_m = sites.iter().map(|site| outline.clearance_m(*site)).fold(0.0, f64::max);
            sites.retain(|site| outline.clearance_m(*site) >= deepest_m.min(land.margin_m) / 2.0);
        }
        Stratum { zone, area_m2: ground.iter().map(|cell| cell.area_m2).sum(), ground, sites }
    };
    let least_m2 = LEAST_UNZONED * land.area_m2();
    let counts =
        |it: &Stratum| !it.sites.is_empty() && (it.zone.is_some() || it.area_m2 > least_m2);
    by_zone.into_iter().map(stratum).filter(counts).collect()
}

/// Shares a count out by area. Each first gets what it needs, in turns from the largest down.
fn share(count: usize, areas_and_needs: &[(f64, usize)]) -> Vec<usize> {
    let mut shares = vec![0; areas_and_needs.len()];
    for _ in 0..count {
        // Sainte-Laguë's rule, which favours neither the large nor the small.
        let claim = |index: usize| {
            let (area, needs) = areas_and_needs[index];
            ((shares[index] == 0, shares[index] < needs), area / (shares[index] as f64 + 0.5))
        };
        let first = (0..shares.len()).max_by(|a, b| {
            let (a, b) = (claim(*a), claim(*b));
            a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
        });
        first.into_iter().for_each(|index| shares[index] += 1);
    }
    shares
}

/// `count` places over some fields, or fewer if they have no more room.
pub fn spread(fields: &[Land], count: usize) -> Vec<Site> {
    let strata: Vec<_> = fields.iter().map(strata).collect();
    let needs = strata.iter().map(|own| (own.iter().map(|it| it.area_m2).sum(), own.len()));
    let needs: Vec<(f64, usize)> = needs.collect();
    // No field or zone goes without a place for the sake of a pair.
    let spare = count.saturating_sub(needs.iter().map(|(_, needs)| needs).sum());
    let pairs = ((count + 2) / PLACES_PER_PAIR).min(spare);

    let mut sites = Vec::new();
    let mut spacings_m = Vec::new();
    for (field, own) in share(count - pairs, &needs).into_iter().enumerate() {
        let needs: Vec<_> = strata[field].iter().map(|stratum| (stratum.area_m2, 1)).collect();
        for (stratum, own) in strata[field].iter().zip(share(own, &needs)) {
            for point in cover(&stratum.ground, stratum.sites.clone(), own) {
                let place = fields[field].plane.place(point);
                sites.push(Site { place, field, zone: stratum.zone, pair: None });
                spacings_m.push((stratum.area_m2 / own as f64).sqrt());
            }
        }
    }
    // Neighbours in this list are neighbours on the ground, so even steps spread the pairs.
    let hosts = spacings_m.len();
    for pair in 1..=pairs {
        let first = (2 * pair - 1) * hosts / (2 * pairs);
        let found = (first..hosts).chain(0..first).find_map(|host| {
            let site = Some(sites[host]).filter(|site| site.pair.is_none())?;
            Some((host, neighbour(&fields[site.field], &site, spacings_m[host], pair)?))
        });
        let Some((host, place)) = found else { break };
        sites[host].pair = Some(pair);
        sites.push(Site { place, ..sites[host] });
    }
    sites
}

/// Up to `count` places in each of a field's zones, and under `None` in its land without one.
pub fn cores(land: &Land, count: usize) -> BTreeMap<Option<i64>, Vec<LonLat>> {
    let own = |Stratum { zone, ground, sites, .. }: Stratum| {
        (zone, cover(&ground, sites, count).into_iter().map(|at| land.plane.place(at)).collect())
    };
    strata(land).into_iter().map(own).collect()
}

/// A place close to a site, in its zone. Each pair looks in another direction first.
fn neighbour(land: &Land, site: &Site, spacing_m: f64, pair: usize) -> Option<LonLat> {
    let from = land.plane.project(site.place.point());
    let apart_m = (PAIR_SHARE * spacing_m).max(LEAST_PAIR_M.min(spacing_m / 3.0));
    let towards = |turn: usize| {
        let (sin, cos) = (TAU * (7 * pair + turn) as f64 / DIRECTIONS as f64).sin_cos();
        [from[0] + apart_m * cos, from[1] + apart_m * sin]
    };
    let is_fit = |to: &Point| land.allows_point(*to) && land.zone_at(*to) == site.zone;
    (0..DIRECTIONS).map(towards).find(is_fit).map(|to| land.plane.place(to))
}
