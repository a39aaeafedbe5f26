//! Who may do what. All but listing takes [`Grant::Admin`], and holds from the next operation on.

pub use splitbft_wire::PublicKey;
pub use splitbft_wire::operation::{Grant, PrincipalInfo};

use crate::{Client, Error};
use splitbft_wire::operation::Action;

impl Client {
    /// Adds a principal with no grants. One without a key acts only through a delegate.
    pub async fn add_principal(&self, name: &str, key: Option<PublicKey>) -> Result<(), Error> {
        self.administer(Action::AddPrincipal { name: name.into(), key }).await
    }

    /// Replaces a principal's key, or with `None` revokes it. Its grants stay.
    pub async fn set_key(&self, name: &str, key: Option<PublicKey>) -> Result<(), Error> {
        self.administer(Action::SetKey { name: name.into(), key }).await
    }

    /// Removes a principal with its key and grants. What it wrote stays.
    pub async fn remove_principal(&self, name: &str) -> Result<(), Error> {
        self.administer(Action::RemovePrincipal { name: name.into() }).await
    }

    /// Gives a principal one more grant.
    pub async fn grant(&self, name: &str, grant: Grant) -> Result<(), Error> {
        self.administer(Action::Grant { name: name.into(), grant }).await
    }

    /// Takes back exactly that grant, and no other that overlaps it.
    pub async fn revoke(&self, name: &str, grant: Grant) -> Result<(), Error> {
        self.administer(Action::Revoke { name: name.into(), grant }).await
    }

    /// Every principal for an admin, and else only the caller.
    pub async fn principals(&self) -> Result<Vec<PrincipalInfo>, Error> {
        self.administer(Action::Principals).await
    }
}
