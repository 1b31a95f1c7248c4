//! Why a statement failed.

use datafusion::error::DataFusionError;

/// A failure, with its SQLSTATE from appendix A of PostgreSQL's manual.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub code: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn new(code: &'static str, message: impl ToString) -> Refusal {
        Refusal { code, message: message.to_string() }
    }

    pub fn read_only() -> Refusal {
        Refusal::new("25006", "SQL is read-only here: only SELECT, EXPLAIN and SHOW are supported")
    }

    pub fn too_large(message: impl ToString) -> Refusal {
        Refusal::new("54000", message)
    }

    pub fn cancelled() -> Refusal {
        Refusal::new("57014", "the query was cancelled")
    }

    pub fn internal(message: impl ToString) -> Refusal {
        Refusal::new("XX000", message)
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl From<Refusal> for DataFusionError {
    fn from(refusal: Refusal) -> Self {
        DataFusionError::External(Box::new(refusal))
    }
}

impl From<DataFusionError> for Refusal {
    fn from(error: DataFusionError) -> Self {
        let first: &(dyn std::error::Error + 'static) = &error;
        let mut causes = std::iter::successors(Some(first), |error| error.source());
        if let Some(refusal) = causes.find_map(|cause| cause.downcast_ref::<Refusal>()) {
            return refusal.clone();
        }
        let code = match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => {
                let advice = "select fewer rows, or raise query_memory_mib under [server]";
                return Refusal::new("53200", format!("the query needs too much memory: {advice}"));
            }
            DataFusionError::Plan(_) | DataFusionError::SchemaError(..) => "42000",
            DataFusionError::NotImplemented(_) => "0A000",
            DataFusionError::ArrowError(..) | DataFusionError::Execution(_) => "22000",
            _ => "XX000",
        };
        Refusal::new(code, crate::wording::cause(&error))
    }
}

impl From<arrow::error::ArrowError> for Refusal {
    fn from(error: arrow::error::ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}
