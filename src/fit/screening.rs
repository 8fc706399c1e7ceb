//! The sampler, on the columns that message passing singles out and on their neighbours.
//!
//! Message passing takes the coefficients' errors to be independent, so it cannot share an effect
//! among correlated columns. Its messages to the rows hold all that the other columns explain, and
//! what they leave is a small regression.

use super::Withheld;
use super::job::Job;
use super::posterior::Errors;
use super::rows::Scores;
use super::sampling::{errors_of, stand_in};
use super::sites::Sites;
use crate::Result;
use crate::linear::Table;
use crate::numeric::vector::{add_scaled, mean, pick, scatter};
use crate::operator::{Dense, Operator, Order, Shape, Side, can_copy_columns, products};
use crate::prior::TwoNormals;
use crate::sampler::{Budget, CORRELATED, Sample, Starts};
use crate::solver::{Method, Solution, Stop};

/// A column is singled out by this inclusion probability, or by being among so many of the likeliest.
const LIKELY: f64 = 0.5;
const FEWEST: usize = 16;

/// The most columns that are sampled.
const MOST: usize = 2000;

impl Job<'_> {
    /// The `errors` of a `solution`, put right where columns that matter are correlated.
    pub fn screen(
        &mut self,
        solution: &Solution,
        prior: TwoNormals,
        mut errors: Errors,
    ) -> Result<Result<Errors, Withheld>> {
        let (matrix, rows) = (self.matrix, self.observations.len());
        let mut leads: Vec<usize> = (0..matrix.units.free).collect();
        leads.sort_by(|&left, &right| errors.inclusions[right].total_cmp(&errors.inclusions[left]));
        leads.truncate(errors.inclusions.iter().filter(|&&own| own > LIKELY).count().max(FEWEST));
        let is_independent = solution.method == Method::Gamp;
        if leads.len() > MOST && !is_independent {
            return Ok(Err(Withheld::TooLarge));
        }
        leads.truncate(MOST);
        let mut chosen = if is_independent { Vec::new() } else { leads.clone() };
        for (&lead, near) in leads.iter().zip(matrix.neighbours(&leads, CORRELATED)) {
            // A column is its own neighbour. An unlikely one gives way to the limit.
            let has_room = errors.inclusions[lead] > LIKELY || chosen.len() + near.len() < MOST / 2;
            chosen.extend(if near.len() > 1 && has_room { near } else { Vec::new() });
        }
        chosen.retain(|&at| at < matrix.units.free);
        chosen.sort_unstable();
        chosen.dedup();
        let free = chosen.len();
        chosen.extend(matrix.units.free..matrix.shape().columns);
        if chosen.len() <= usize::from(matrix.units.has_intercept()) {
            return Ok(Ok(errors));
        } else if free > MOST || !can_copy_columns::<[f64; 2]>(matrix.raw(), chosen.len()) {
            return Ok(Err(Withheld::TooLarge));
        }

        // As in message passing, the rows share one precision.
        let scores = Scores::new(self.channel.get(), self.observations, &solution.projections);
        let precision = mean(&scores.precisions).abs().max(1e-100);
        let own = scatter(&pick(&solution.estimate, &chosen), &chosen, solution.estimate.len());
        let mut sites = Sites {
            targets: products(matrix, Side::Rows, &own),
            precisions: vec![precision; rows],
        };
        add_scaled(&mut sites.targets, precision.recip(), &scores.slopes);
        let columns = matrix.columns(&chosen);
        let table = Table::from_dense(Dense::unmeasured(
            columns.clone(),
            Shape::new(rows, chosen.len()),
            Order::ColumnMajor,
        ))?;
        let target = self.target_of(columns, &sites, Some(prior.background));
        let starts = &mut Starts::new(free, self.settings.seed);
        let sample =
            Sample::draw(&target, starts, Budget { most: None, ..self.budget() }, self.observer);
        if sample.stop != Stop::Converged {
            return Ok(Err(Withheld::Unsettled));
        }

        let (found, means) =
            (errors_of(&sample, &stand_in(&table, sites, &sample)), sample.coefficients());
        for (at, &column) in chosen.iter().enumerate() {
            errors.squares[column] =
                found.squares[at] + (means[at] - solution.estimate[column]).powi(2);
            errors.evidence.mean[column] = found.evidence.mean[at];
            errors.evidence.variance[column] = found.evidence.variance[at];
        }
        for (at, &column) in chosen[..free].iter().enumerate() {
            let end = |reach: f64| {
                means[at] + reach * found.squares[at].sqrt() - solution.estimate[column]
            };
            errors.reaches[column] =
                found.reaches[at].map(|own| end(own) / errors.squares[column].sqrt());
            errors.inclusions[column] = found.inclusions[at];
        }
        errors.sets = found.sets.iter().map(|set| pick(&chosen, set)).collect();
        Ok(Ok(errors))
    }
}
