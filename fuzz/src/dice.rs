//! Seeded choices.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

pub struct Dice(pub ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound as u64) as usize
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn digest(&mut self) -> [u8; 32] {
        self.0.random()
    }

    /// How many things to change. Two faults at once show the order of the checks.
    pub fn changes(&mut self) -> usize {
        self.pick(&[1, 1, 1, 1, 2, 2, 3, 6])
    }

    /// A number near `number`, or at the edge of some width.
    pub fn stray(&mut self, number: u64) -> u64 {
        let small = self.below(3) as u64;
        match self.below(10) {
            0 | 1 => number.wrapping_add(1 + small),
            2 | 3 => number.wrapping_sub(1 + small),
            4 => (1_u64 << self.pick(&[7, 8, 16, 31, 32, 62, 63, 63])) - small,
            5 | 6 => u64::MAX - self.pick(&[0, small]),
            7 => 0,
            8 => number ^ 1 << self.below(64),
            _ => self.below(40) as u64,
        }
    }
}
