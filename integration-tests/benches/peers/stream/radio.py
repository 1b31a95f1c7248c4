"""From batches of LoRa captures to antenna phases, and from those to permittivity.

It knows the nodes' firmware: eight up-chirps, the sync word 0x12, and antenna 1 for the rest.
Where the packet lies in a capture, and the node's carrier and clock offsets, it must find.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy.fft  # type: ignore[import-untyped]
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

SYMBOLS = np.array([0] * 8 + [8, 16] + [0, 0])
UP_CHIRPS = 10
BLOCKS_PER_CHIRP = 8
# Antennas 2, 3 and 4 seen from antenna 1, in units of the spacing (SoilX, equation 10).
EDGES = np.array([[2, 0, -(8**0.5)], [-1, -(3**0.5), -(8**0.5)], [-1, 3**0.5, -(8**0.5)]]) / 12**0.5
TURNS_TO_WAVE = np.linalg.inv(EDGES)
SPACING_M = 0.132
LIGHT_M_PER_S = 299_792_458.0


class Measured(NamedTuple):
    radians: Array
    sigma_rad: Array
    snr_db: Array
    offset_bins: Array


class Receiver:
    """For ci16 samples at a whole number of times the bandwidth."""

    def __init__(self, spreading_factor: int, per_chip: int, chirps_per_antenna: float) -> None:
        self.chips, self.per_chip = 2**spreading_factor, per_chip
        size = self.chips * per_chip
        chip = np.arange(size) / per_chip
        symbol = SYMBOLS[:, None]
        sweep = np.where(np.arange(len(SYMBOLS)) < UP_CHIRPS, 1, -1)[:, None]
        turns = chip * ((chip / 2 + symbol) / self.chips - 0.5)
        turns = sweep * (turns - np.maximum(chip + symbol - self.chips, 0))
        self.up_chirp = np.exp(2j * np.pi * turns[0, ::per_chip]).astype(np.complex64)
        angles = 2 * np.pi * turns.reshape(-1, size // BLOCKS_PER_CHIRP)
        self.reference = np.array([np.cos(angles), -np.sin(angles)], np.float32)

        # A block's phase is linear in its antenna's phase, carrier offset, delay and clock offset.
        frequency = sweep * ((chip + symbol) / self.chips % 1 - 0.5)
        # That fails for the block in which a sync symbol's frequency wraps, so it has no weight.
        self.weights = (np.ptp(frequency.reshape(angles.shape), axis=1) < 0.5).astype(np.float32)
        frequency = frequency.reshape(angles.shape).mean(axis=1)
        time = (np.arange(len(angles)) + 0.5) / BLOCKS_PER_CHIRP
        turn = (time // chirps_per_antenna).astype(int)
        self.antennas = np.eye(4, dtype=np.float32)[np.where(turn < 4, turn, 0)]
        self.is_unswitched = np.diff(turn.clip(max=4).reshape(-1, BLOCKS_PER_CHIRP)) == 0
        slips = 2 * np.pi * np.column_stack([time, -frequency, -frequency * time])
        self.design = np.hstack([self.antennas, slips]).astype(np.float32)
        self.solver = np.linalg.pinv(self.design * self.weights[:, None])
        self.error_gain = np.sqrt(((self.solver[1:4] - self.solver[0]) ** 2).sum(axis=1).mean())

    def measure(self, captures: Sequence[bytes]) -> Measured:
        """The captures are equally long."""
        iq = np.frombuffer(b"".join(captures), np.int32).reshape(len(captures), -1)
        starts, offset_bins = self.search(iq)
        size = self.chips * self.per_chip
        blocks, power = correlate(iq, starts, offset_bins / size, self.reference)
        fitted, residual_rad = self.fit(blocks)
        # What was left of the offsets turned the phase within each block, and so shrank its sum.
        shrink = np.sinc((fitted[:, 4] - fitted[:, 5]) / BLOCKS_PER_CHIRP)
        preamble = np.abs(blocks[:, : 8 * BLOCKS_PER_CHIRP]).mean(axis=1)
        signal = (preamble / shrink * BLOCKS_PER_CHIRP / size) ** 2
        return Measured(
            radians=np.angle(np.exp(1j * (fitted[:, 1:4] - fitted[:, :1]))),
            sigma_rad=residual_rad * self.error_gain,
            snr_db=10 * np.log10(signal * self.per_chip / (power - signal)),
            offset_bins=offset_bins + fitted[:, 4],
        )

    def search(self, iq: Array) -> tuple[Array, Array]:
        """With an offset of c bins and a delay of τ chips, chirps peak in bins c − τ and c + τ."""
        chips = decimate(iq, self.per_chip)
        windows = chips.shape[1] // self.chips
        starts = np.zeros(len(iq), np.int64)
        ups = dechirp(chips, starts, windows - 4, self.up_chirp.conj())
        _, up_bin = strongest(scipy.fft.fft(ups, overwrite_x=True), windows - 4)

        starts = -up_bin % self.chips + (UP_CHIRPS - 1) * self.chips
        downs = dechirp(chips, starts, windows - UP_CHIRPS + 1, self.up_chirp)
        window, down_bin = strongest(scipy.fft.fft(downs, overwrite_x=True), 2)
        offset_bins = ((down_bin + self.chips // 2) % self.chips - self.chips // 2) / 2
        first_chip = starts + (window - UP_CHIRPS) * self.chips + offset_bins
        latest = iq.shape[1] - self.reference[0].size
        return np.clip(first_chip * self.per_chip, 0, latest).astype(np.int64), offset_bins

    def fit(self, blocks: Array) -> tuple[Array, Array]:
        """Gauss-Newton steps, from the slopes of the phase within the up- and down-chirps."""
        chirps = blocks.reshape(len(blocks), -1, BLOCKS_PER_CHIRP)
        steps = (chirps[..., 1:] * chirps[..., :-1].conj() * self.is_unswitched).sum(axis=2)
        up, down = (np.angle(steps[:, part].sum(axis=1)) for part in (np.s_[:8], np.s_[-2:]))
        fitted = np.zeros((len(blocks), self.design.shape[1]), np.float32)
        fitted[:, 4:6] = np.column_stack([down + up, down - up]) * BLOCKS_PER_CHIRP / (4 * np.pi)
        fitted[:, :4] = np.angle(self.turned_back(blocks, fitted) @ self.antennas)
        for _ in range(3):
            residual = np.angle(self.turned_back(blocks, fitted)) * self.weights
            fitted += residual @ self.solver.T
        freedom = self.weights.sum() - self.design.shape[1]
        return fitted, np.sqrt((residual**2).sum(axis=1) / freedom)

    def turned_back(self, blocks: Array, fitted: Array) -> Array:
        radians = fitted @ self.design.T
        return np.asarray(blocks * (np.cos(radians) - 1j * np.sin(radians)))


receiver = cache(Receiver)


@njit(cache=True, fastmath=True)
def parts(sample: np.int32) -> tuple[np.float32, np.float32]:
    """I and Q."""
    return np.float32(np.int16(sample)), np.float32(np.int16(sample >> 16))


@njit(cache=True, fastmath=True)
def decimate(iq: Array, per_chip: int) -> Array:
    chips = np.empty((len(iq), iq.shape[1] // per_chip), np.complex64)
    for capture in range(len(iq)):
        samples, sums = iq[capture], chips[capture].view(np.float32)
        # A constant stride lets the compiler vectorise the usual case.
        if per_chip == 2:
            for chip in range(chips.shape[1]):
                (i, q), (next_i, next_q) = parts(samples[2 * chip]), parts(samples[2 * chip + 1])
                sums[2 * chip], sums[2 * chip + 1] = i + next_i, q + next_q
        else:
            sums[:] = 0
            for at in range(chips.shape[1] * per_chip):
                i, q = parts(samples[at])
                sums[at // per_chip * 2] += i
                sums[at // per_chip * 2 + 1] += q
    return chips


@njit(cache=True, fastmath=True)
def dechirp(chips: Array, starts: Array, windows: int, chirp: Array) -> Array:
    size = len(chirp)
    products = np.empty((len(chips), windows, size), np.complex64)
    for capture in range(len(chips)):
        for window in range(windows):
            start = starts[capture] + window * size
            source, product = chips[capture, start : start + size], products[capture, window]
            for at in range(len(source)):
                product[at] = source[at] * chirp[at]
            product[len(source) :] = 0
    return products


@njit(cache=True, fastmath=True)
def strongest(spectra: Array, run: int) -> tuple[Array, Array]:
    """The first window and the bin of each capture's most powerful run of windows."""
    count, windows, size = spectra.shape
    firsts, bins = np.zeros(count, np.int64), np.zeros(count, np.int64)
    total = np.empty(size, np.float32)
    for capture in range(count):
        best = np.float32(0)
        for first in range(windows - run + 1):
            total[:] = 0
            for window in range(first, first + run):
                spectrum = spectra[capture, window]
                for at in range(size):
                    total[at] += spectrum[at].real ** 2 + spectrum[at].imag ** 2
            for at in range(size):
                if total[at] > best:
                    best, firsts[capture], bins[capture] = total[at], first, at
    return firsts, bins


@njit(cache=True, fastmath=True)
def correlate(
    iq: Array, starts: Array, turns_per_sample: Array, reference: Array
) -> tuple[Array, Array]:
    """The matched filter's sum over each block, and the mean power of the packet's samples."""
    _, count, size = reference.shape
    blocks, power = np.empty((len(iq), count), np.complex64), np.zeros(len(iq))
    cos, sin = np.empty(size, np.float32), np.empty(size, np.float32)
    for capture in range(len(iq)):
        step, across = np.exp(-2j * np.pi * turns_per_sample[capture]), 1 + 0j
        for at in range(size):
            cos[at], sin[at] = across.real, across.imag
            across *= step
        carrier = 1 + 0j
        for block in range(count):
            samples = iq[capture, starts[capture] + block * size :]
            real, imag = reference[0, block], reference[1, block]
            sum_i = sum_q = squares = np.float32(0)
            for at in range(size):
                i, q = parts(samples[at])
                squares += i * i + q * q
                i, q = i * cos[at] - q * sin[at], i * sin[at] + q * cos[at]
                sum_i += i * real[at] - q * imag[at]
                sum_q += i * imag[at] + q * real[at]
            blocks[capture, block] = complex(sum_i, sum_q) * carrier
            power[capture] += squares / (count * size)
            carrier *= across
    return blocks, power


@njit(cache=True)
def permittivities(
    radians: Array, sigma_rad: Array, carrier_hz: Array, prior: Array
) -> tuple[Array, Array]:
    """ε and its error for upright nodes, by the rules of docs/radio.md. NaN if it is in doubt.

    Of the waves that fit the wrapped phases, one must suit both Snell's law and the prior for √ε.
    """
    values, errors = np.full(len(prior), np.nan), np.zeros(len(prior))
    for row in range(len(prior)):
        wavelengths = SPACING_M * carrier_hz[row] / LIGHT_M_PER_S
        noise = sigma_rad[row] / (2 * np.pi * wavelengths)
        variance = noise**2 + (0.03 / (2 * np.pi * wavelengths)) ** 2
        steps, turns = TURNS_TO_WAVE / wavelengths, radians[row] / (2 * np.pi)
        reach = int((prior[row] + 2) * wavelengths + 0.5)
        best, second, root, optics = np.inf, np.inf, 0.0, 0.0
        for a in range(-reach, reach + 1):
            for b in range(-reach, reach + 1):
                for c in range(-reach, reach + 1):
                    u, v, w = turns[0] + a, turns[1] + b, turns[2] + c
                    up = steps[2, 0] * u + steps[2, 1] * v + steps[2, 2] * w
                    if up < 0:
                        continue
                    east = steps[0, 0] * u + steps[0, 1] * v + steps[0, 2] * w
                    north = steps[1, 0] * u + steps[1, 1] * v + steps[1, 2] * w
                    level = east**2 + north**2
                    length = np.sqrt(level + up**2)
                    off_prior = ((length - prior[row]) / 0.3) ** 2
                    excess = max(np.sqrt(level) - 1, 0)
                    misfit = off_prior + excess**2 / (variance + (0.045 * length) ** 2)
                    second = min(second, max(best, misfit))
                    if misfit < best:
                        best, root, optics = misfit, length, off_prior
        if optics <= 16 and best - optics <= 18.4 and second >= max(20, best + 12 + 2 * optics):
            values[row], errors[row] = root**2, 2 * root * noise
    return values, errors
