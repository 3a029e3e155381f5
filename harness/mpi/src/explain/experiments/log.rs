//! The experiments that can be run, and a log of how they came out.

use std::fmt;

use layerfuzz_core::{Evidence, Inference, Layer, Outcome};

use crate::model::settings::{self, Transport};
use crate::sibling::Api;

#[derive(Clone, Debug, PartialEq)]
pub enum Experiment {
    OnSibling(String),
    /// A sibling cannot run the plan, since it has no `what`.
    Lacking {
        sibling: String,
        what: String,
    },
    InPlainMpi {
        library: &'static str,
    },
    OtherCompletion,
    OtherConstructor,
    DatatypeAlone,
    OperatorAlone,
    AsMessages,
    AsAccesses,
    OtherOperator,
    /// Each names a library.
    PlainDataOverUcx(String),
    WithoutUcx(String),
    AsInts,
    WithoutWildcards,
    TypeOnItsTransport,
    /// `None` is shared memory as the library sets it up.
    OtherTransport(Option<Transport>),
    EveryStackWithSingleCopy,
    BufferedSend,
    BufferedSendWithoutSingleCopy,
    LongerBufferedSendOverTcp,
    FreshBuffers,
    DefaultSettings,
    OtherComponent {
        name: &'static str,
        value: &'static str,
    },
    OtherAlgorithm {
        name: String,
        value: String,
    },
    AllRanks,
}

impl Experiment {
    fn words(&self, api: Api) -> String {
        match (self, api.description()) {
            (Self::DatatypeAlone, Some(_)) => {
                "the data packed and unpacked, and not sent".to_owned()
            }
            (Self::OperatorAlone, Some(_)) => "the operator's function alone".to_owned(),
            (Self::OtherTransport(None), Some(it)) => {
                format!("the same plan through {}", it.usual_transport)
            }
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Experiment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OnSibling(name) => return write!(f, "the same plan on {name}"),
            Self::Lacking { sibling, what } => {
                return write!(f, "the same plan on {sibling}, which has no {what}");
            }
            Self::PlainDataOverUcx(name) => {
                return write!(f, "as many plain bytes on {name}, which runs on UCX too");
            }
            Self::WithoutUcx(name) => return write!(f, "those bytes on {name}, without UCX"),
            Self::AsAccesses => "as many bytes moved by a put and by a get",
            Self::OtherOperator => "the same call with another operator",
            Self::OtherTransport(Some(Transport::Direct)) => "the same plan by a direct route",
            Self::InPlainMpi { library } => {
                return write!(f, "the {library} call as plain MPI calls");
            }
            Self::OtherCompletion => "the same requests completed by other calls",
            Self::OtherConstructor => "an equal communicator made another way",
            Self::WithoutWildcards => "the same messages received by source and tag",
            Self::TypeOnItsTransport => {
                "this datatype on this transport, each of which works alone"
            }
            Self::DatatypeAlone => "the datatype alone, through MPI_Pack and MPI_Unpack",
            Self::OperatorAlone => "the operator alone, through MPI_Reduce_local",
            Self::AsMessages => "the same messages sent point to point",
            Self::AsInts => "the same bytes as plain ints",
            Self::OtherTransport(None) => "the same plan over shared memory",
            Self::OtherTransport(Some(Transport::NoSingleCopy)) => {
                "the same plan without single copy"
            }
            Self::OtherTransport(Some(Transport::Tcp)) => "the same plan over TCP",
            Self::OtherTransport(Some(Transport::Ucx)) => "the same plan over UCX",
            Self::EveryStackWithSingleCopy => {
                "every stack with single copy, which is all that they share"
            }
            Self::BufferedSend => "the same data packed by the sender, through MPI_Bsend",
            Self::BufferedSendWithoutSingleCopy => {
                "the same data through MPI_Bsend, without single copy"
            }
            Self::LongerBufferedSendOverTcp => "a longer such message over TCP",
            Self::FreshBuffers => "fresh buffers in place of reused ones",
            Self::DefaultSettings => "the library's default settings",
            Self::OtherComponent { name, value } => {
                let kind = if settings::components_of(name).is_some() { "" } else { "collective " };
                return write!(f, "another {kind}component ({name}={value})");
            }
            Self::OtherAlgorithm { name, value } => {
                return write!(f, "another algorithm ({name}={value})");
            }
            Self::AllRanks => "all ranks in place of a subset",
        })
    }
}

pub struct Entry {
    pub experiment: Experiment,
    pub outcome: Outcome,
    pub inference: Inference,
}

#[derive(Default)]
pub struct Log(pub Vec<Entry>);

impl Log {
    pub fn add(&mut self, experiment: Experiment, outcome: Outcome, inference: Inference) {
        self.0.push(Entry { experiment, outcome, inference });
    }

    pub fn has(&self, outcome: Outcome, is_meant: impl Fn(&Experiment) -> bool) -> bool {
        self.0.iter().any(|entry| entry.outcome == outcome && is_meant(&entry.experiment))
    }

    pub fn has_failed(&self, experiment: &Experiment) -> bool {
        self.has(Outcome::Fails, |other| other == experiment)
    }

    pub fn clears(&self, layer: Layer) -> bool {
        self.0.iter().any(|entry| entry.clears(layer))
    }

    /// A later experiment has put `layer` in doubt again, so those that cleared it prove nothing.
    pub fn withdraw_clearing(&mut self, layer: Layer) {
        let clearing = self.0.iter_mut().filter(|entry| entry.clears(layer));
        clearing.for_each(|entry| entry.inference = Inference::Nothing);
    }

    /// A later experiment explains why the earlier swaps hid the failure.
    pub fn withdraw_suggestions(&mut self) {
        let suggesting =
            self.0.iter_mut().filter(|it| matches!(it.inference, Inference::Suggests(_)));
        suggesting.for_each(|entry| entry.inference = Inference::Nothing);
    }

    pub fn into_evidence(self, api: Api) -> Vec<Evidence> {
        let as_text = |Entry { experiment, outcome, inference }| Evidence {
            experiment: experiment.words(api),
            outcome,
            inference,
        };
        self.0.into_iter().map(as_text).collect()
    }
}

impl Entry {
    fn clears(&self, layer: Layer) -> bool {
        matches!(&self.inference, Inference::Clears(layers) if layers.contains(&layer))
    }
}
