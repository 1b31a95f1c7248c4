//! Maps spectra from one set of bands onto another, by wavelength and width.

use soilflow_records::Band;

/// Widths within this factor of each other count as the same resolution.
const ALIKE: f64 = 1.5;
/// A source band may be this many times wider than the band it stands in for...
const COARSEST: f64 = 3.0;
/// ...or this wide in any case: soil has few narrower features. Wider bands are multispectral.
const NARROW_NM: f64 = 15.0;
/// A band of any width speaks for wavelengths this near, which bridges a single bad band.
const REACH_NM: f64 = 10.0;
/// The width assumed for a band with no stated width and no near neighbour.
const BROAD_NM: f64 = 40.0;

/// Wanted bands that the source lacks, or has only far too coarsely.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no bands, or only far coarser ones, at {0}")]
pub struct Uncovered(String);

/// A linear map from the bands of one sensor to those of another.
#[derive(Clone, Debug)]
pub struct Resampler {
    source: Vec<Band>,
    bands: Vec<Band>,
    blends: Vec<Blend>,
}

impl Resampler {
    /// Maps `source` onto every one of `wanted`. Either may be in any order.
    pub fn new(source: &[Band], wanted: &[Band]) -> Result<Resampler, Uncovered> {
        let blends = blends(source, wanted);
        if blends.iter().any(Option::is_none) || wanted.is_empty() {
            return Err(uncovered(wanted, &blends));
        }
        Ok(Resampler::keeping(source, wanted, blends))
    }

    /// Maps `source` onto those of `wanted` that it covers. Fails if it covers none.
    pub fn onto_covered(source: &[Band], wanted: &[Band]) -> Result<Resampler, Uncovered> {
        let blends = blends(source, wanted);
        if blends.iter().all(Option::is_none) {
            return Err(uncovered(wanted, &blends));
        }
        Ok(Resampler::keeping(source, wanted, blends))
    }

    /// The bands of the result.
    pub fn bands(&self) -> &[Band] {
        &self.bands
    }

    /// Whether over a tenth of the bands come from clearly wider ones, so that the result lacks
    /// detail that a measurement in these bands would have.
    pub fn blurs(&self) -> bool {
        self.blends.iter().filter(|blend| blend.blurred).count() * 10 > self.blends.len()
    }

    pub(crate) fn source(&self) -> &[Band] {
        &self.source
    }

    /// Resamples the spectrum that has `value(i)` in source band `i`.
    pub(crate) fn apply(&self, value: impl Fn(usize) -> f32) -> Vec<f64> {
        let term = |&(band, weight): &(usize, f64)| weight * f64::from(value(band));
        self.blends.iter().map(|blend| blend.weights.iter().map(term).sum()).collect()
    }

    fn keeping(source: &[Band], wanted: &[Band], blends: Vec<Option<Blend>>) -> Resampler {
        let covered = wanted.iter().zip(blends).filter_map(|(&band, blend)| Some((band, blend?)));
        let (bands, blends) = covered.unzip();
        Resampler { source: source.to_vec(), bands, blends }
    }
}

/// The source bands that make up one wanted band, with weights that sum to one.
#[derive(Clone, Debug)]
struct Blend {
    weights: Vec<(usize, f64)>,
    blurred: bool,
}

/// A band with its width filled in.
#[derive(Clone, Copy)]
struct Response {
    index: usize,
    band: Band,
    centre_nm: f64,
    width_nm: f64,
    /// The stretch of spectrum that this band alone samples.
    share_nm: f64,
}

impl Response {
    /// By rising wavelength.
    fn of(bands: &[Band]) -> Vec<Response> {
        let mut sorted: Vec<(usize, Band)> = bands.iter().copied().enumerate().collect();
        sorted.sort_by_key(|&(_, band)| band);
        let gaps_nm: Vec<f64> =
            sorted.windows(2).map(|b| b[1].1.wavelength_nm.0 - b[0].1.wavelength_nm.0).collect();
        let respond = |(at, &(index, band)): (usize, &(usize, Band))| {
            let gaps_within = |n| &gaps_nm[at.saturating_sub(n)..gaps_nm.len().min(at + n)];
            // The median ignores a water gap, or the seam between two detectors.
            let mut near_nm = gaps_within(3).to_vec();
            near_nm.sort_by(f64::total_cmp);
            let spacing_nm = near_nm.get(near_nm.len() / 2).map_or(BROAD_NM, |&gap| gap);
            let width_nm = match band.fwhm_nm {
                Some(fwhm) if spacing_nm <= NARROW_NM => fwhm.0.max(spacing_nm),
                Some(fwhm) => fwhm.0,
                None => spacing_nm.min(BROAD_NM),
            };
            let share_nm = gaps_within(1).iter().map(|gap| gap.min(2.0 * width_nm) / 2.0).sum();
            Response { index, band, centre_nm: band.wavelength_nm.0, width_nm, share_nm }
        };
        sorted.iter().enumerate().map(respond).collect()
    }

    fn offset_nm(&self, wavelength_nm: f64) -> f64 {
        (self.centre_nm - wavelength_nm).abs()
    }

    fn reach_nm(&self) -> f64 {
        self.width_nm.max(REACH_NM)
    }

    /// Whether the two have about the same resolution, as far as is known.
    fn is_like(&self, other: &Response) -> bool {
        let narrower_nm = self.width_nm.min(other.width_nm);
        let guessed = self.band.fwhm_nm.is_none() || other.band.fwhm_nm.is_none();
        self.width_nm.max(other.width_nm) <= ALIKE * narrower_nm
            || (guessed && narrower_nm >= NARROW_NM)
    }

    fn blurs(&self, wanted: &Response) -> bool {
        self.width_nm > wanted.width_nm && !self.is_like(wanted)
    }
}

fn blends(source: &[Band], wanted: &[Band]) -> Vec<Option<Blend>> {
    let source = Response::of(source);
    let mut blends = vec![None; wanted.len()];
    for wanted in Response::of(wanted) {
        let widest_nm = (COARSEST * wanted.width_nm).max(NARROW_NM);
        let fine_enough = |s: &&Response| s.width_nm <= widest_nm || s.band == wanted.band;
        // No rule looks further than two reaches of the widest band that may serve.
        let [first, last] = [-2.0, 2.0].map(|widths| {
            source.partition_point(|s| s.centre_nm <= wanted.centre_nm + widths * widest_nm)
        });
        let source: Vec<Response> =
            source[first..last].iter().filter(fine_enough).copied().collect();
        blends[wanted.index] = same_band(&source, &wanted)
            .or_else(|| average(&source, &wanted))
            .or_else(|| interpolate(&source, &wanted))
            .or_else(|| nearest(&source, &wanted));
    }
    blends
}

/// The wanted band itself, or for a broad band its counterpart on a sister sensor.
fn same_band(source: &[Response], wanted: &Response) -> Option<Blend> {
    let tolerance_nm = wanted.width_nm * if wanted.width_nm > NARROW_NM { 0.15 } else { 0.02 };
    let offset_nm = |s: &Response| s.offset_nm(wanted.centre_nm);
    let same = source
        .iter()
        .filter(|s| s.band == wanted.band || (s.is_like(wanted) && offset_nm(s) <= tolerance_nm))
        .min_by(|a, b| offset_nm(a).total_cmp(&offset_nm(b)))?;
    Some(Blend { weights: vec![(same.index, 1.0)], blurred: false })
}

/// Finer bands that span the wanted one, under the Gaussian that widens them to its width.
fn average(source: &[Response], wanted: &Response) -> Option<Blend> {
    let finer = || source.iter().filter(|s| s.width_nm * ALIKE < wanted.width_nm);
    let spanned = [-0.4, -0.2, 0.0, 0.2, 0.4].iter().all(|part| {
        finer().any(|s| s.offset_nm(wanted.centre_nm + part * wanted.width_nm) <= s.reach_nm())
    });
    let near = || finer().filter(|s| s.offset_nm(wanted.centre_nm) <= 1.5 * wanted.width_nm);
    let flanked = near().any(|s| s.centre_nm <= wanted.centre_nm)
        && near().any(|s| s.centre_nm >= wanted.centre_nm);
    let weight = |s: &Response| {
        // Gaussian widths add in quadrature, and the response halves at half the width.
        let blur = wanted.width_nm.powi(2) - s.width_nm.powi(2);
        s.share_nm * (-4.0 * s.offset_nm(wanted.centre_nm).powi(2) / blur).exp2()
    };
    let total: f64 = near().map(weight).sum();
    let weights = near().map(|s| (s.index, weight(s) / total)).collect();
    (spanned && flanked && total > 0.0).then_some(Blend { weights, blurred: false })
}

/// A straight line between the bands on either side, if they leave no gap.
fn interpolate(source: &[Response], wanted: &Response) -> Option<Blend> {
    let next = source.partition_point(|s| s.centre_nm <= wanted.centre_nm);
    let (below, above) = (source.get(next.checked_sub(1)?)?, source.get(next)?);
    let gap_nm = above.centre_nm - below.centre_nm;
    let part = (wanted.centre_nm - below.centre_nm) / gap_nm;
    let comparable = COARSEST * below.width_nm.max(above.width_nm) >= wanted.width_nm;
    (comparable && gap_nm <= below.reach_nm() + above.reach_nm()).then(|| Blend {
        weights: vec![(below.index, 1.0 - part), (above.index, part)],
        blurred: below.blurs(wanted) || above.blurs(wanted),
    })
}

/// At the end of a run of bands: one that overlaps the wanted band's centre, and it theirs.
fn nearest(source: &[Response], wanted: &Response) -> Option<Blend> {
    let offset_nm = |s: &Response| s.offset_nm(wanted.centre_nm);
    let nearest = source
        .iter()
        .filter(|s| COARSEST * s.width_nm >= wanted.width_nm)
        .filter(|s| offset_nm(s) <= s.width_nm.min(wanted.width_nm) / 2.0)
        .min_by(|a, b| offset_nm(a).total_cmp(&offset_nm(b)))?;
    Some(Blend { weights: vec![(nearest.index, 1.0)], blurred: nearest.blurs(wanted) })
}

/// Names the runs of neighbouring bands that have no blend.
fn uncovered(wanted: &[Band], blends: &[Option<Blend>]) -> Uncovered {
    let mut bands: Vec<(Band, bool)> =
        wanted.iter().copied().zip(blends.iter().map(Option::is_some)).collect();
    bands.sort();
    let runs = bands.chunk_by(|a, b| a.1 == b.1).filter(|run| !run[0].1).map(|run| match run {
        [(first, _), .., (last, _)] => {
            format!("{:.0} to {:.0} nm", first.wavelength_nm.0, last.wavelength_nm.0)
        }
        _ => format!("{:.0} nm", run[0].0.wavelength_nm.0),
    });
    let runs: Vec<String> = runs.collect();
    Uncovered(if runs.is_empty() { "any wavelength".into() } else { runs.join(", ") })
}
