//! What can be wrong with a reading.

use std::borrow::Cow;

macro_rules! flags {
    ($($(#[$doc:meta])* $flag:ident = $name:literal,)*) => {
        soilflow_records::record! {
            /// One finding about a reading.
            #[derive(Copy)]
            pub enum Flag { $($(#[$doc])* $flag,)* }
        }

        const NAMES: &[(Flag, &str)] = &[$((Flag::$flag, $name),)*];
    };
}

flags! {
    /// The soil is at or under 0 °C. Ice reads as dry.
    Frozen = "frozen",
    /// Moisture is below 0 or above 0.60 m³/m³, the range that the ISMN accepts.
    OutOfRange = "out_of_range",
    /// A probe reads exactly 0, as it does in air.
    OutOfSoil = "out_of_soil",
    /// The model cannot speak for this input.
    Unvalidated = "unvalidated",
    /// A model gave a number that is not finite.
    NotFinite = "not_finite",
    /// The temperature is none that soil has, so frost cannot be ruled out.
    BadTemperature = "bad_temperature",
    /// The node's orientation is not known yet, so the chirp gives no permittivity.
    Unsettled = "unsettled",
    /// Several permittivities fit the chirp.
    Ambiguous = "ambiguous",
    /// The chirp does not fit the node's orientation, or its VNIR row.
    Contradicted = "contradicted",
    /// A probe's moisture rose abruptly, as it also does when water arrives.
    Jump = "jump",
    /// A probe's moisture fell abruptly.
    Drop = "drop",
    /// This reading undoes the jump or drop of the one before, which was therefore a spike.
    AfterSpike = "after_spike",
    /// A probe has stayed level for 12 hours since a drop, or since a rise in wet soil.
    Plateau = "plateau",
    /// Its time has not come yet: it was taken in while the machine's clock was ahead.
    Future = "future",
    /// The bulk EC is none that soil has.
    BadEc = "bad_ec",
    /// The tension is none that soil has.
    BadTension = "bad_tension",
}

soilflow_records::record! {
    /// A set of findings.
    #[derive(Copy, Default)]
    pub struct Flags(u16);
}

impl Flags {
    /// Adds a finding.
    pub fn set(&mut self, flag: Flag) {
        self.0 |= 1 << flag as u16;
    }

    /// Whether a finding is in the set.
    pub fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u16 != 0
    }

    /// Whether the sensors may have measured something other than ordinary soil at that time.
    pub fn spoil_reading(self) -> bool {
        [Flag::Frozen, Flag::OutOfRange, Flag::OutOfSoil, Flag::BadTemperature, Flag::Future]
            .into_iter()
            .any(|flag| self.has(flag))
    }

    /// The findings' names, with commas between. Only two or more need an allocation.
    pub fn text(self) -> Cow<'static, str> {
        if self.0 == 0 {
            return Cow::Borrowed("");
        }
        let mut names = NAMES.iter().filter(|(flag, _)| self.has(*flag)).map(|(_, name)| *name);
        let first = Cow::Borrowed(names.next().unwrap_or_default());
        names.fold(first, |text, name| text + "," + name)
    }
}
