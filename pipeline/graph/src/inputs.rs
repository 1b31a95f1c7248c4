//! What goes into the graph.

use differential_dataflow::input::{Input as _, InputSession};
use soilflow_history::{NodeSettings, Visit};
use soilflow_records::{Installation, NodeId, Shared, Time};
use timely::dataflow::Scope;

use crate::photos::{PhotoClaim, PhotoSettings};
use crate::soil::{SampleClaim, SceneClaim, SoilModel, SoilSettings};
use crate::task::Finished;
use crate::zones::{LayerClaim, Plot};
use crate::{Collection, Fields};

macro_rules! inputs {
    ($($(#[$doc:meta])* $variant:ident => $name:ident: $type:ty,)*) => {
        /// One record of one input.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Input { $($(#[$doc])* $variant($type),)* }

        /// The inputs as collections.
        pub struct Inputs<'scope> { $(pub(crate) $name: Collection<'scope, $type>,)* }

        /// The other end of [`Inputs`].
        pub struct Handles { $($name: InputSession<u64, $type, isize>,)* }

        impl<'scope> Inputs<'scope> {
            /// Makes empty inputs.
            pub fn new(scope: Scope<'scope, u64>) -> (Handles, Inputs<'scope>) {
                $(let $name = scope.new_collection();)*
                (Handles { $($name: $name.0,)* }, Inputs { $($name: $name.1,)* })
            }
        }

        impl Handles {
            /// Adds copies of a record, or with a negative count removes them.
            pub fn update(&mut self, input: Input, count: isize) {
                match input { $(Input::$variant(record) => self.$name.update(record, count),)* }
            }

            /// Ends every round before this one.
            pub fn advance_to(&mut self, round: u64) {
                $(self.$name.advance_to(round); self.$name.flush();)*
            }
        }
    };
}

inputs! {
    /// A node that has records.
    Node => known: NodeId,
    /// A node's open days and new claims, at most once in a round. It is never taken back.
    Visit => visits: (NodeId, Visit),
    /// A row of `nodes.csv`.
    Installation => installations: Installation,
    /// The settings for all nodes. There is always exactly one.
    NodeSettings => node_settings: NodeSettings,
    /// The settings for fields and scenes. There is always exactly one.
    SoilSettings => soil_settings: SoilSettings,
    /// The farm's fields. There is always exactly one.
    Fields => fields: Shared<Fields>,
    /// A claim about a lab result.
    Sample => samples: SampleClaim,
    /// A claim about a scene.
    Scene => scenes: SceneClaim,
    /// A claim about a survey layer or an orthomosaic.
    Layer => layers: LayerClaim,
    /// A field, with the settings for its zones.
    Plot => plots: Shared<Plot>,
    /// A claim about a photo.
    Photo => photos: PhotoClaim,
    /// The settings for photos. There is always exactly one.
    PhotoSettings => photo_settings: PhotoSettings,
    /// The time, while a rule watches for silence.
    Now => now: Time,
    /// A model that the user trained on a spectral library.
    Library => libraries: Shared<SoilModel>,
    /// The last outcome in a task's slot.
    Finished => finished: Finished,
}
