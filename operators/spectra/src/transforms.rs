//! Derivatives, wavelet and Fourier transforms of one spectrum.

const WAVELET_LEVELS: usize = 4;
const MEYER_TAPS: usize = 62;

/// The discrete Meyer low-pass filter from its centre outwards, as PyWavelets tabulates `dmey`.
const MEYER_HALF: [f64; 32] = [
    0.7445855923188063,
    0.44459300275757724,
    -0.035087555656258346,
    -0.13284520043622938,
    0.030655091960824263,
    0.0637390243228016,
    -0.024348745906078023,
    -0.03213079399021176,
    0.017423434103729693,
    0.015270015130934803,
    -0.011061496392513451,
    -0.006387718318497156,
    0.006045814097323304,
    0.002202534100911002,
    -0.002704672124643725,
    -0.0006011502343516092,
    6.554305930575149e-05,
    -1.6312699734552807e-05,
    3.20544191334478e-06,
    7.367572885903746e-07,
    -1.489549216497156e-06,
    1.1307947017916706e-06,
    -5.506340565252278e-07,
    1.1783004497663934e-07,
    8.200680650386481e-08,
    -1.0866516536735883e-07,
    6.066975741351135e-08,
    -1.0798819539621958e-08,
    -1.111944952595278e-08,
    8.519459636796214e-09,
    -1.009999956941423e-12,
    0.0,
];

/// The slope per nm at every band: central differences that allow for uneven spacing, and
/// one-sided ones at the ends, as `numpy.gradient` takes them. Needs two bands.
pub(crate) fn gradient(values: &[f64], wavelengths_nm: &[f64]) -> Vec<f64> {
    let step = |i: usize| {
        let run_nm = wavelengths_nm[i + 1] - wavelengths_nm[i];
        // Overlapping detectors can put two bands at one wavelength.
        let slope = if run_nm == 0.0 { 0.0 } else { (values[i + 1] - values[i]) / run_nm };
        (slope, run_nm.abs().max(f64::EPSILON))
    };
    let last_step = values.len() - 2;
    (0..values.len())
        .map(|i| {
            let (before, before_nm) = step(i.saturating_sub(1));
            let (after, after_nm) = step(i.min(last_step));
            (before * after_nm + after * before_nm) / (before_nm + after_nm)
        })
        .collect()
}

/// The approximation at level 4, then the details at levels 4 to 1, as `pywt.wavedec` gives them.
/// Empty where there are too few bands to halve four times.
pub(crate) fn meyer_wavelet(values: &[f64]) -> Vec<Vec<f64>> {
    if values.len() < 1 << WAVELET_LEVELS {
        return Vec::new();
    }
    let low: [f64; MEYER_TAPS] = std::array::from_fn(|tap| MEYER_HALF[tap.abs_diff(31)]);
    let high: [f64; MEYER_TAPS] =
        std::array::from_fn(|tap| low[MEYER_TAPS - 1 - tap] * [-1.0, 1.0][tap % 2]);
    let mut approximation = values.to_vec();
    let mut levels = Vec::new();
    for _ in 0..WAVELET_LEVELS {
        let phases = mirrored_phases(&approximation);
        levels.push(filter_and_halve(&phases, &high));
        approximation = filter_and_halve(&phases, &low);
    }
    levels.push(approximation);
    levels.reverse();
    levels
}

/// How many coefficients [`meyer_wavelet`] gives in all.
pub(crate) fn wavelet_length(bands: usize) -> usize {
    if bands < 1 << WAVELET_LEVELS {
        return 0;
    }
    let (approximation, details) = (0..WAVELET_LEVELS).fold((bands, 0), |(length, details), _| {
        let halved = (length + MEYER_TAPS - 1) / 2;
        (halved, details + halved)
    });
    approximation + details
}

/// The even and the odd values of a signal that is mirrored about its ends, as far as the filter reaches.
fn mirrored_phases(signal: &[f64]) -> [Vec<f64>; 2] {
    let period: Vec<f64> = signal.iter().chain(signal.iter().rev()).copied().collect();
    let lead = period.len() - (MEYER_TAPS - 2) % period.len();
    let pairs = (signal.len() + 2 * MEYER_TAPS - 3) / 2;
    let mut phases = [Vec::with_capacity(pairs), Vec::with_capacity(pairs)];
    for (at, value) in period.iter().cycle().skip(lead).take(2 * pairs).enumerate() {
        phases[at % 2].push(*value);
    }
    phases
}

/// Every second value of the convolution. Taken two taps at a time, its sums are independent.
fn filter_and_halve([even, odd]: &[Vec<f64>; 2], filter: &[f64; MEYER_TAPS]) -> Vec<f64> {
    let mut sums = vec![0.0; even.len() + 1 - MEYER_TAPS / 2];
    for (shift, [second, first]) in filter.as_chunks().0.iter().rev().enumerate() {
        for ((sum, even), odd) in sums.iter_mut().zip(&even[shift..]).zip(&odd[shift..]) {
            *sum = *sum + even * first + odd * second;
        }
    }
    sums
}

/// The real and imaginary parts at the frequencies from zero up, as `numpy.fft.rfft` gives them.
pub(crate) fn fourier(values: &[f64]) -> Vec<[f32; 2]> {
    let buffer = soilflow_numeric::fourier(values);
    buffer.iter().take(values.len() / 2 + 1).map(|z| [z.re as f32, z.im as f32]).collect()
}
