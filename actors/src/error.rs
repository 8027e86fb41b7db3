//! The errors of the embedding API.

/// Why the engine could not do what was asked. An adapter's failure is not one: it widens the plan.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    #[error("{0}")]
    BadPattern(String),
    #[error("the engine has stopped")]
    Stopped,
}
