//! What must hold in every run. Progress is checked by the world, which has the clock.

pub mod agreement;
pub mod durability;
pub mod linearizability;
pub mod secrecy;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("agreement: {0}")]
    Agreement(String),
    #[error("linearizability: {0}")]
    Linearizability(String),
    #[error("progress: {0}")]
    Progress(String),
    #[error("durability: {0}")]
    Durability(String),
    #[error("loss: {0}")]
    Loss(String),
    #[error("secrecy: plaintext in {0}")]
    Secrecy(&'static str),
    #[error("halted: {0}")]
    Halted(String),
}

pub fn halted(cause: impl ToString) -> Violation {
    Violation::Halted(cause.to_string())
}
