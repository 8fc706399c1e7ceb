//! Whether a user's matrix is the kind that GAMP's error bars and theory describe.

use crate::Result;
use crate::channel::Channel;
use crate::numeric::vector::{product, squared_norm};
use crate::operator::{Operator, Side};
use crate::random::{signs, stream};
use crate::solver::profile::Profile;

pub(super) struct Design {
    profile: Profile,
}

impl Design {
    pub fn of(matrix: &dyn Operator) -> Result<Self> {
        Ok(Self { profile: Profile::of(matrix)? })
    }

    /// `tr(G^2)` over its value for independent entries, if the two differ by more than chance
    /// and a tenth. `G` is the Gram matrix, with means and scales taken out.
    pub fn unusual_spread(&self, matrix: &dyn Operator) -> Option<f64> {
        let [row_gains, column_gains] =
            Side::BOTH.map(|side| self.profile.gains(side, matrix.shape().count(side)));
        let [rows, columns] = [&row_gains, &column_gains]
            .map(|gains| gains.iter().filter(|&&gain| gain > 0.0).count() as f64);
        let weights: Vec<f64> =
            row_gains.iter().map(|gain| gain * gain / self.profile.mean_square).collect();
        let (mut work, mut image) = (vec![0.0; row_gains.len()], vec![0.0; column_gains.len()]);
        let probes = (8000 / row_gains.len()).clamp(1, 200);
        let mut total = 0.0;
        for probe in 0..probes {
            let input =
                product(&signs(column_gains.len(), &mut stream(0, probe as u64)), &column_gains);
            self.profile.weighted_gram(matrix, &weights, &input, &mut work, &mut image);
            total += squared_norm(&product(&image, &column_gains));
        }
        let spread = total / probes as f64 / (rows * columns * (rows + columns));
        ((spread - 1.0).abs() > 0.1 + 4.0 / rows.max(columns)).then_some(spread)
    }

    /// The size of the entries over the theory's, `1 / sqrt(N)`, if the theory describes the matrix.
    pub fn gain(&self, matrix: &dyn Operator, channel: &dyn Channel) -> Option<f64> {
        // Means shift the projections, which only an additive channel ignores.
        let Profile { mean_square, scales, offsets } = &self.profile;
        let is_described =
            scales.iter().all(Option::is_none) && (offsets.is_empty() || channel.is_additive());
        is_described.then(|| (mean_square * matrix.shape().columns as f64).sqrt())
    }
}
