//! The file of rosters. It only grows: a step that forks the line voids those that it replaces.

use super::{Files, format};
use splitbft_wire::Height;
use splitbft_wire::chain::{Chain, Epoch, Step};
use std::io;
use std::sync::Arc;

pub const FILE: &str = "chain";

#[derive(Default)]
pub struct Rosters {
    pub chain: Option<Chain>,
    /// The end of the last good step.
    pub length: u64,
}

impl Rosters {
    pub fn parse(bytes: &[u8], damaged: impl FnMut(String)) -> io::Result<Self> {
        let mut rosters = Self::default();
        format::scan(FILE, bytes, damaged, |step: Arc<Step>, offset, length| {
            let taken = match &mut rosters.chain {
                Some(chain) => chain.graft(step),
                None => Chain::from_genesis([step]).map(|chain| rosters.chain = Some(chain)),
            };
            // Steps after a damaged one follow nothing. They are fetched again, and overwritten.
            if taken.is_ok() {
                rosters.length = offset + length as u64;
            }
        })?;
        Ok(rosters)
    }

    /// The epochs of `other` that this line lacks.
    fn news<'a>(&self, other: &'a Chain) -> &'a [Epoch] {
        let own = self.chain.as_ref().map_or(&[][..], Chain::epochs);
        let shared = own.iter().zip(other.epochs()).take_while(|(a, b)| a.hash == b.hash).count();
        &other.epochs()[shared..]
    }

    /// The height above which this line's history is not that of `other`, if there is one.
    pub fn parting(&self, other: &Chain) -> Option<Height> {
        let news = self.news(other);
        let abandoned = self.chain.as_ref()?.epochs().get(other.epochs().len() - news.len());
        let recoveries = news.iter().filter(|epoch| epoch.roster().kept.is_some());
        abandoned.into_iter().chain(recoveries).map(Epoch::start).min()
    }

    pub fn adopt(&mut self, files: &mut impl Files, chain: &Chain) -> io::Result<()> {
        let mut bytes = Vec::new();
        self.news(chain).iter().for_each(|epoch| format::put(&mut bytes, &epoch.step));
        let header = format::header();
        let offset = self.length.max(header.len() as u64);
        files.write(FILE, 0, &header)?;
        files.write(FILE, offset, &bytes)?;
        files.truncate(FILE, offset + bytes.len() as u64)?;
        files.sync(FILE)?;
        *self = Self { chain: Some(chain.clone()), length: offset + bytes.len() as u64 };
        Ok(())
    }
}
