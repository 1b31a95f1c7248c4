//! Why a recording gives no phases.

soilflow_records::record! {
    /// Why a recording gives no phases. The message is written for the grower.
    #[derive(thiserror::Error)]
    pub enum RadioError {
        /// The metadata describes no possible LoRa recording.
        #[error("impossible recording parameters: {0}")]
        ImpossibleParameters(String),
        /// A sample is NaN or infinite.
        #[error("the recording has non-finite samples: it is damaged, or its sample type is wrong")]
        NonFinite,
        /// No run of up-chirps stands out of the noise.
        #[error(
            "no LoRa preamble found: the recording holds only noise or another signal, or its \
             spreading factor, bandwidth, sample rate or sample type is wrong"
        )]
        NoPreamble,
        /// The preamble shows at another spreading factor.
        #[error(
            "the preamble looks like spreading factor {found}, not {declared}: the spreading \
             factor, bandwidth or sample rate is wrong"
        )]
        WrongSpreadingFactor {
            /// What the metadata says.
            declared: u8,
            /// What fits the samples.
            found: u8,
        },
        /// The recording stops too soon.
        #[error(
            "the recording is truncated: it ends before the preamble's down-chirps do (or its \
             spreading factor, sample rate or sample type is wrong)"
        )]
        Truncated,
        /// The recording misses the start of the preamble, or may do.
        #[error("the recording starts after the preamble began, or too close to it to tell")]
        StartsLate,
        /// Two starts of the preamble, whole chirps apart, fit about equally well.
        #[error("the signal is too weak to tell on which chirp the preamble starts")]
        UncertainStart,
        /// The preamble has no phase steps.
        #[error(
            "no antenna switching: the preamble has no clear phase steps, so the node is not \
             switching or the packet is from another device"
        )]
        NoSwitching,
        /// The phase steps are not where the metadata puts them.
        #[error(
            "the antennas do not switch when expected: the chirps per antenna are wrong, or an \
             antenna is broken"
        )]
        WrongSwitching,
        /// One antenna, counted from 1, is lost in the noise or far below the others.
        #[error("antenna {0} is too weak to measure: check its cable and the gateway's distance")]
        WeakAntenna(u8),
        /// There are up-chirps, but not the packet that the metadata describes.
        #[error(
            "the chirps do not fit a LoRa preamble: the signal is too weak or disturbed, or the \
             spreading factor, bandwidth, sample rate or sample type is wrong"
        )]
        Misfit,
    }
}
