//! Heat-bath chains, one in each SIMD lane.
//!
//! The vectors have one width on every instruction set, and only exact products are fused, so a
//! seed gives the same states on any processor.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, i32x16, u32x16};
use rand::RngExt;

use crate::ising::Network;
use crate::linalg::simd_level;
use crate::random::Generator;

pub const LANES: usize = 16;

/// Neighbours that are summed apart, so that the additions overlap.
const BUNCH: usize = 4;

/// Turns a local field into the base-2 logarithm of the odds of +1.
const ODDS_SCALE: f64 = 2.0 * LOG2_E;

/// A network, laid out for sweeps and multiplied by [`ODDS_SCALE`].
pub struct Wiring {
    fields: Vec<f32>,
    /// Each spin's neighbours and couplings, padded with zeros.
    links: Vec<Vec<[(u32, f32); BUNCH]>>,
    /// The spins of each connected part.
    pub components: Vec<Vec<usize>>,
}

impl Wiring {
    pub fn new(network: &Network) -> Self {
        let neighbours = network.neighbours();
        let scaled = |value: f64| (ODDS_SCALE * value) as f32;
        let bunch = |some: &[(usize, f64)]| {
            let link = |&(spin, coupling): &(usize, f64)| (spin as u32, scaled(coupling));
            std::array::from_fn(|at| some.get(at).map_or((some[0].0 as u32, 0.0), link))
        };
        Self {
            fields: network.fields().iter().copied().map(scaled).collect(),
            links: neighbours.iter().map(|all| all.chunks(BUNCH).map(bunch).collect()).collect(),
            components: components(&neighbours),
        }
    }

    #[inline(always)]
    fn local_field<S: Simd>(&self, simd: S, spins: &[Spin], spin: usize) -> f32x16<S> {
        let mut sums = [f32x16::splat(simd, 0.0); BUNCH];
        sums[0] = f32x16::splat(simd, self.fields[spin]);
        for bunch in &self.links[spin] {
            for (sum, &(other, coupling)) in sums.iter_mut().zip(bunch) {
                *sum =
                    spins[other as usize].load(simd).mul_add(f32x16::splat(simd, coupling), *sum);
            }
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }
}

fn components(neighbours: &[Vec<(usize, f64)>]) -> Vec<Vec<usize>> {
    let mut seen = vec![false; neighbours.len()];
    let grow = |start: usize| {
        let mut is_new = |&spin: &usize| !std::mem::replace(&mut seen[spin], true);
        let (mut members, mut done) = (vec![Some(start).filter(&mut is_new)?], 0);
        while let Some(&spin) = members.get(done) {
            members.extend(neighbours[spin].iter().map(|link| link.0).filter(&mut is_new));
            done += 1;
        }
        Some(members)
    };
    (0..neighbours.len()).filter_map(grow).collect()
}

/// One spin in each chain.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Spin([f32; LANES]);

impl Spin {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::from_slice(simd, &self.0)
    }
}

/// What the mixing check sees of the chains at one time. Masks have a bit for each chain.
pub struct Snapshot {
    /// Where each spin is -1.
    pub down: Vec<u16>,
    /// Where each component has just been turned over.
    pub turned: Vec<u16>,
    pub energy: [f32; LANES],
    pub magnetisation: [f32; LANES],
}

/// As many chains as lanes.
pub struct Chains<'a> {
    wiring: &'a Wiring,
    spins: Vec<Spin>,
    turned: Vec<u16>,
    noise: [[u32; LANES]; 4],
}

impl<'a> Chains<'a> {
    /// A quarter of the chains start all up, a quarter all down, and the rest at random.
    pub fn new(wiring: &'a Wiring, mut rng: Generator) -> Self {
        let noise = [(); 4].map(|()| [(); LANES].map(|()| rng.random()));
        let mut start =
            |lane| if lane % 4 == 0 || (lane % 4 > 1 && rng.random()) { 1.0 } else { -1.0 };
        let spins = wiring.fields.iter().map(|_| Spin(std::array::from_fn(&mut start))).collect();
        Self { wiring, spins, turned: vec![0; wiring.components.len()], noise }
    }

    /// Makes some sweeps, and then offers to turn each component over as a whole. Only its fields
    /// resist that, so with none it is the toss of a coin.
    pub fn advance(&mut self, sweeps: usize) {
        dispatch!(simd_level(), simd => self.advance_with(simd, sweeps));
    }

    #[inline(always)]
    fn advance_with<S: Simd>(&mut self, simd: S, sweeps: usize) {
        let (wiring, spins) = (self.wiring, &mut self.spins[..]);
        let mut noise = [u32x16::splat(simd, 0); 4];
        for (word, saved) in noise.iter_mut().zip(&self.noise) {
            *word = u32x16::from_slice(simd, saved);
        }
        for _ in 0..sweeps {
            for spin in 0..spins.len() {
                let odds = wiring.local_field(simd, spins, spin);
                draw_sign(simd, odds, &mut noise).store_slice(&mut spins[spin].0);
            }
        }
        for (members, turned) in wiring.components.iter().zip(&mut self.turned) {
            let mut odds = f32x16::splat(simd, 0.0);
            for &spin in members {
                odds += spins[spin].load(simd) * wiring.fields[spin];
            }
            let sign = draw_sign(simd, odds, &mut noise);
            for &spin in members {
                (spins[spin].load(simd) * sign).store_slice(&mut spins[spin].0);
            }
            *turned = negative(simd, sign);
        }
        for (word, saved) in noise.iter().zip(&mut self.noise) {
            word.store_slice(saved);
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        dispatch!(simd_level(), simd => self.snapshot_with(simd))
    }

    #[inline(always)]
    fn snapshot_with<S: Simd>(&self, simd: S) -> Snapshot {
        let [mut energy, mut magnetisation] = [f32x16::splat(simd, 0.0); 2];
        let mut down = Vec::with_capacity(self.spins.len());
        for (spin, &field) in self.wiring.fields.iter().enumerate() {
            let value = self.spins[spin].load(simd);
            // The local fields count each coupling twice, so the field is added again.
            energy -= value * (self.wiring.local_field(simd, &self.spins, spin) + field);
            magnetisation += value;
            down.push(negative(simd, value));
        }
        let energy = (energy * (0.5 / ODDS_SCALE) as f32).into();
        Snapshot { down, turned: self.turned.clone(), energy, magnetisation: magnetisation.into() }
    }

    /// Writes the states of as many chains as there are rows.
    pub fn write(&self, rows: &mut [i8]) {
        for (lane, row) in rows.chunks_mut(self.spins.len()).enumerate() {
            for (value, spin) in row.iter_mut().zip(&self.spins) {
                *value = if spin.0[lane] > 0.0 { 1 } else { -1 };
            }
        }
    }
}

#[inline(always)]
fn negative<S: Simd>(simd: S, values: f32x16<S>) -> u16 {
    values.simd_lt(f32x16::splat(simd, 0.0)).to_bitmask() as u16
}

/// +1 or -1, at odds of `2^log_odds` to 1.
#[inline(always)]
fn draw_sign<S: Simd>(simd: S, log_odds: f32x16<S>, noise: &mut [u32x16<S>; 4]) -> f32x16<S> {
    // It is the rarer sign that is tested for, since small numbers have the finer steps.
    let rare_odds = power_of_two(simd, (-log_odds.abs()).max(f32x16::splat(simd, -64.0)));
    let usual = f32x16::splat(simd, 1.0).copysign(log_odds);
    (uniform(noise) * (rare_odds + 1.0)).simd_lt(rare_odds).select(-usual, usual)
}

/// A step of xoshiro128+, by Blackman and Vigna, whose top 31 bits give a number from 0 to 1.
#[inline(always)]
fn uniform<S: Simd>([a, b, c, d]: &mut [u32x16<S>; 4]) -> f32x16<S> {
    let (bits, shifted): (i32x16<S>, _) = (((*a + *d) >> 1).bitcast(), *b << 9);
    *c ^= *a;
    *d ^= *b;
    *b ^= *c;
    *a ^= *d;
    *c ^= shifted;
    *d = (*d << 11) | (*d >> 21);
    (bits.to_float::<f32x16<S>>() + 0.5) * (1.0 / (1_u32 << 31) as f32)
}

/// `2^exponent`, to three parts in ten million.
#[inline(always)]
fn power_of_two<S: Simd>(simd: S, exponent: f32x16<S>) -> f32x16<S> {
    // Adding this leaves the nearest whole number, with the bias of an exponent, in the last bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    let rounded = exponent + ROUNDER;
    let whole: f32x16<S> = (rounded.bitcast::<u32x16<S>>() << 23).bitcast();
    // Taylor's series of `e^x`, in pairs of terms that need not wait for each other.
    let x = (exponent - (rounded - ROUNDER)) * f32x16::splat(simd, LN_2 as f32);
    let square = x * x;
    let low = (x + 1.0) + square * (x * (1.0 / 6.0) + 0.5);
    let high = (x * (1.0 / 120.0) + 1.0 / 24.0) + square * (1.0 / 720.0);
    whole * (low + square * square * high)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ising::{Graph, Signs};
    use crate::random::stream;

    #[test]
    fn powers_of_two_are_accurate() {
        for exponent in (0..6400).map(|step| -0.01 * step as f32) {
            let found = dispatch!(simd_level(), simd => power_of_two(simd, f32x16::splat(simd, exponent))[0]);
            assert!((f64::from(found) / f64::from(exponent).exp2() - 1.0).abs() < 4e-7);
        }
    }

    #[test]
    fn the_instruction_set_does_not_change_the_states() {
        let wiring = Wiring::new(&Graph::Complete.draw(30, 0.8, Signs::Random, 0.1, 0).unwrap());
        let [best, plain] = [simd_level(), fearless_simd::Level::baseline()].map(|level| {
            let mut chains = Chains::new(&wiring, stream(0, 0));
            dispatch!(level, simd => chains.advance_with(simd, 100));
            chains.snapshot().down
        });
        assert_eq!(best, plain);
    }
}
