//! The committee machine's teacher-student error, beside the scaling law of its complexity.

use onsager::complexity::Committee;
use onsager::plot::Chart;

use super::Rademacher;
use crate::failure::Failure;
use crate::report::{Report, digits};

const LAW: &str = "a scaling law, with its unknown constant set to 1";

impl Rademacher {
    pub(super) fn of_committee(&self, alpha: f64) -> Result<Report, Failure> {
        let (units, theory) = (self.units.unwrap_or_default(), Committee::new()?);
        let (scale, law) = (units as f64, |load| Committee::complexity_scaling(units, load, 1.0));
        let (scaling, best) = (law(alpha / scale)?, theory.at(alpha / scale)?);
        let title = format!("Committee machine of {units} hidden units, in the limit of many");
        let mut report = Report::new(format!("{title}, at alpha = {}", digits(alpha)));
        report
            .nulls(&["complexity"])
            .field("complexity_scaling", scaling)
            .row("Rademacher complexity", format!("{} ({LAW})", digits(scaling)))
            .number("gibbs_error", "error of a typical student", best.gibbs_error)
            .number("teacher_student_error", "least error with a teacher", best.bayes_error)
            .number("overlap", "overlap of a hidden unit", best.overlap)
            .number("alpha_spinodal", "specialisation is possible from", scale * theory.spinodal)
            .number("alpha_specialisation", "and is best from", scale * theory.transition);
        self.plot.draw(|| {
            let last = (2.0 * alpha / scale).clamp(100.0, 1e6);
            let loads =
                (0..=400).map(|at| 0.5 * (2.0 * last).powf(f64::from(at) / 400.0).min(2.0 * last));
            let curve = |value: &dyn Fn(f64) -> onsager::Result<f64>| {
                loads
                    .clone()
                    .map(|load| Ok((scale * load, value(load)?)))
                    .collect::<onsager::Result<Vec<_>>>()
            };
            Ok(Chart::new(&title, "alpha", "complexity or error")
                .with_log_x()
                .with_log_y()
                .dashed("complexity, up to a constant", curve(&law)?)
                .line(
                    "error of a typical student",
                    curve(&|load| Ok(theory.at(load)?.gibbs_error))?,
                ))
        })?;
        Ok(report)
    }
}
