//! The complexity on the user's own matrix.

use std::path::Path;

use onsager::complexity::{Class, Empirical, Measurement};

use super::Rademacher;
use crate::failure::Failure;
use crate::input;
use crate::report::{Report, digits, rounded};

impl Rademacher {
    pub(super) fn of_matrix(
        &self,
        path: &Path,
        class: Class,
        seed: u64,
    ) -> Result<Report, Failure> {
        let table = input::read_matrix(path, &self.ignore)?;
        let matrix = table.operator().map_err(Failure::at(path.display()))?;
        let mut empirical = Empirical::new(class).with_seed(seed);
        if let Some(trials) = self.trials {
            empirical = empirical.with_trials(trials);
        }
        let Measurement { complexity, is_exact, .. } = empirical.of(&*matrix)?;
        let (shape, error) = (matrix.shape(), complexity.standard_error.unwrap_or_default());
        let functions = match class {
            Class::Linear { radius } => format!("Linear functions of norm {}", digits(radius)),
            Class::Perceptron(_) => format!("Perceptron with {} weights", self.weights().1),
        };
        let mut report = Report::new(format!(
            "{functions}, on {} ({} x {})",
            path.display(),
            shape.rows,
            shape.columns
        ));
        let (kind, method) = if is_exact {
            ("exact", "exact for each draw of labels")
        } else {
            ("lower bound", "a lower bound, from the best weights found")
        };
        report
            .field("complexity", complexity.mean)
            .field("complexity_standard_error", error)
            .row(
                "empirical Rademacher complexity",
                format!("{} +- {}", rounded(complexity.mean, 4), rounded(error, 2)),
            )
            .field("solution", kind)
            .field("is_lower_bound", !is_exact)
            .row("which is", method);
        Ok(report)
    }
}
