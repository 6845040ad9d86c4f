use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::params::{Params, Spread};

pub const MILLI: u64 = 1_000_000;
pub const SECOND: u64 = 1000 * MILLI;

/// One calling thread's random choices, the same for every Rust contestant.
pub struct Delays {
    rng: SmallRng,
    spread: Spread,
    shortest: u64,
    longest: u64,
    /// How much shorter each delay is than the one before, under [`Spread::Shorter`].
    step: u64,
}

impl Delays {
    pub fn new(params: &Params, thread: usize) -> Self {
        let longest = params.to_ms * MILLI;
        let shortest = (params.from_ms * MILLI).min(longest);
        Self {
            rng: SmallRng::seed_from_u64(thread as u64),
            spread: params.spread,
            shortest,
            longest,
            step: (longest - shortest) / params.count.div_ceil(params.threads) as u64,
        }
    }

    #[inline]
    pub fn nanos(&mut self) -> u64 {
        match self.spread {
            Spread::Uniform => self.shortest + self.below(self.longest - self.shortest + 1),
            Spread::LogUniform => {
                let shortest = self.shortest.max(1) as f64;
                (shortest * (self.longest as f64 / shortest).powf(self.rng.random())) as u64
            }
            Spread::Equal => self.longest,
            Spread::Shorter => {
                self.longest = self.longest.saturating_sub(self.step).max(self.shortest);
                self.longest
            }
        }
    }

    #[inline]
    pub fn delay(&mut self) -> Duration {
        Duration::from_nanos(self.nanos())
    }

    #[inline]
    pub fn index_below(&mut self, len: usize) -> usize {
        self.below(len as u64) as usize
    }

    /// One multiplication: at 30 ns a timer, `random_range` would be a tenth of the figure.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.rng.random::<u64>()) * u128::from(bound)) >> 64) as u64
    }
}
