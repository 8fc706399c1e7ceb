//! What coordinate descent needs of a Hessian, and its plainest form: a Gram matrix.

use rayon::prelude::*;

use crate::linalg::cholesky::Cholesky;
use crate::linalg::gram::Gram;
use crate::linalg::vector::add_scaled;
use crate::numeric::vector::product;
use crate::operator::{Dense, Operator, Order, Shape};

/// A positive semi-definite matrix. It holds its product with a vector as an image, which is
/// linear in that vector.
pub(crate) trait Hessian {
    fn diagonal(&self, at: usize) -> f64;

    /// The image of zero.
    fn rest(&self) -> Vec<f64>;

    /// Changes one entry of the vector.
    fn add(&self, image: &mut [f64], at: usize, change: f64);

    /// One entry of the product.
    fn read(&self, image: &[f64], at: usize) -> f64;

    /// The image of these `changes` on some `lines`.
    fn image(&self, lines: &[usize], changes: &[f64]) -> Vec<f64> {
        let mut image = self.rest();
        lines.iter().zip(changes).for_each(|(&at, &change)| self.add(&mut image, at, change));
        image
    }

    /// The entries of the product on some `lines`.
    fn entries(&self, image: &[f64], lines: &[usize]) -> Vec<f64> {
        lines.iter().map(|&at| self.read(image, at)).collect()
    }

    /// The block on some `lines`, as a map that is good to single precision.
    fn block(&self, lines: &[usize]) -> impl FnMut(&[f64], &mut [f64]);

    /// The factor of `gain` times the block on some `lines`, plus a `diagonal`.
    fn factorise(&self, _lines: &[usize], _gain: f64, _diagonal: &[f64]) -> Option<Cholesky> {
        None
    }

    /// The products that take as long as that, on so many lines.
    fn factor_cost(&self, _count: usize) -> usize {
        usize::MAX
    }
}

impl Hessian for Gram {
    fn diagonal(&self, at: usize) -> f64 {
        self.row(at)[at]
    }

    fn rest(&self) -> Vec<f64> {
        vec![0.0; self.size()]
    }

    #[inline]
    fn add(&self, image: &mut [f64], at: usize, change: f64) {
        add_scaled(image, change, self.row(at));
    }

    #[inline]
    fn read(&self, image: &[f64], at: usize) -> f64 {
        image[at]
    }

    /// A copy in single precision, with a unit diagonal, stays in a nearer cache.
    fn block(&self, lines: &[usize]) -> impl FnMut(&[f64], &mut [f64]) {
        let roots: Vec<f64> =
            lines.iter().map(|&at| self.diagonal(at).sqrt().max(1e-150)).collect();
        let (size, gains): (_, Vec<f64>) =
            (lines.len(), roots.iter().map(|root| root.recip()).collect());
        let mut entries = vec![0.0_f32; size * size];
        entries.par_chunks_mut(size).enumerate().with_min_len(128).for_each(|(place, out)| {
            let (row, own) = (self.row(lines[place]), gains[place]);
            let others = out.iter_mut().zip(lines.iter().zip(&gains));
            others.for_each(|(out, (&at, gain))| *out = (row[at] * own * gain) as f32);
        });
        let block = Dense::unmeasured(entries, Shape::new(size, size), Order::RowMajor);
        move |input, out| {
            block.apply(&product(input, &roots), out);
            out.iter_mut().zip(&roots).for_each(|(out, root)| *out *= root);
        }
    }

    fn factorise(&self, lines: &[usize], gain: f64, diagonal: &[f64]) -> Option<Cholesky> {
        Some(Cholesky::new(lines.len(), |place, row| {
            let whole = self.row(lines[place]);
            row.iter_mut()
                .zip(lines)
                .skip(place)
                .for_each(|(entry, &at)| *entry = gain * whole[at]);
            row[place] = row[place] * (1.0 + 1e-12) + diagonal[place];
        }))
    }

    fn factor_cost(&self, count: usize) -> usize {
        count / 6
    }
}
