//! HPKE (RFC 9180), for the secret's wraps and the owners' shares.

use crate::Error;
use borsh::{BorshDeserialize, BorshSerialize};
use hpke::aead::AesGcm256;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256;
use hpke::{Deserializable, OpModeR, OpModeS, Serializable};
use rand::CryptoRng;
use splitbft_wire::PublicKey;
use splitbft_wire::seal::Key;

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Sealed {
    pub encapsulated: PublicKey,
    pub ciphertext: Vec<u8>,
}

impl Sealed {
    pub fn new(
        plaintext: &[u8],
        recipient: &PublicKey,
        info: &[u8],
        random: &mut impl CryptoRng,
    ) -> Result<Self, Error> {
        let (encapsulated, ciphertext) =
            hpke::single_shot_seal_with_rng::<AesGcm256, HkdfSha256, X25519HkdfSha256>(
                &OpModeS::Base,
                &Deserializable::from_bytes(recipient).map_err(Error::Seal)?,
                info,
                plaintext,
                &[],
                random,
            )
            .map_err(Error::Seal)?;
        Ok(Self { encapsulated: encapsulated.to_bytes().into(), ciphertext })
    }

    pub fn open(&self, private: &Key, info: &[u8]) -> Option<Vec<u8>> {
        hpke::single_shot_open::<AesGcm256, HkdfSha256, X25519HkdfSha256>(
            &OpModeR::Base,
            &Deserializable::from_bytes(private).ok()?,
            &Deserializable::from_bytes(&self.encapsulated).ok()?,
            info,
            &self.ciphertext,
            &[],
        )
        .ok()
    }
}
