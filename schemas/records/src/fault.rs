//! What keeps soilflow from watching a farm, or from reaching its people.

crate::record! {
    /// Something that is wrong now. Each becomes a row of the table `problems`.
    pub struct Fault {
        /// What it is about, such as a file, a topic, a node or a rule.
        pub subject: String,
        /// What happened, and what to do. It stays the same for as long as the fault lasts.
        pub problem: String,
        /// How much it matters.
        pub severity: FaultSeverity,
    }

    /// How much a fault matters.
    #[derive(Copy)]
    pub enum FaultSeverity {
        /// The farm is still watched, and healthy.
        Warning,
        /// It is not.
        Critical,
    }
}

impl Fault {
    /// A critical fault of `subject`.
    pub fn new(subject: impl ToString, problem: impl ToString) -> Fault {
        let (subject, problem) = (subject.to_string(), problem.to_string());
        Fault { subject, problem, severity: FaultSeverity::Critical }
    }

    /// One that leaves the farm watched.
    pub fn warning(subject: impl ToString, problem: impl ToString) -> Fault {
        Fault { severity: FaultSeverity::Warning, ..Fault::new(subject, problem) }
    }
}

impl FaultSeverity {
    /// As the table `problems` has it.
    pub fn name(self) -> &'static str {
        match self {
            FaultSeverity::Warning => "warning",
            FaultSeverity::Critical => "critical",
        }
    }
}
