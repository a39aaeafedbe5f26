//! Deploying applications, and calling their methods.
//!
//! ```no_run
//! # async fn example(client: splitbft_client::Client) -> Result<(), Box<dyn std::error::Error>> {
//! use splitbft_client::applications::method;
//!
//! client.deploy("counter", std::fs::read("counter.wasm")?, Vec::new()).await?;
//! let count = client.execute("counter", method::join("increment", b"")).await?.output;
//! assert_eq!(count, b"1");
//! # Ok(())
//! # }
//! ```

pub use splitbft_app::method;
pub use splitbft_wire::limits::MAX_MODULE;
pub use splitbft_wire::operation::ApplicationInfo;

use crate::{Client, Error};
use borsh::BorshDeserialize;
use splitbft_wire::operation::Action;

impl Client {
    /// Installs a module, or upgrades the application of that name, and runs the module's migrate
    /// on `argument`. If that fails, nothing changes. Returns the new version, which starts at 1.
    pub async fn deploy(
        &self,
        name: &str,
        module: Vec<u8>,
        argument: Vec<u8>,
    ) -> Result<u32, Error> {
        self.administer(Action::Deploy { application: name.into(), module, input: argument }).await
    }

    /// Removes an application and all its data.
    pub async fn remove_application(&self, name: &str) -> Result<(), Error> {
        self.administer(Action::Remove { application: name.into() }).await
    }

    /// The applications that this principal has some grant on, in order of name.
    pub async fn applications(&self) -> Result<Vec<ApplicationInfo>, Error> {
        self.administer(Action::Applications).await
    }

    /// Performs an action that Execution answers itself.
    pub(crate) async fn administer<T: BorshDeserialize>(&self, action: Action) -> Result<T, Error> {
        let response = self.perform(action.into()).await?;
        splitbft_wire::decode(&response.output).ok_or_else(|| {
            Error::OutcomeUnknown("the answer is not in a format that this build reads".into())
        })
    }
}
