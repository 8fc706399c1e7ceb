//! Cases for `theory` and `simulate`.

use std::f64::consts::PI;

use onsager::rand::RngExt;
use onsager::random::Generator;
use serde_json::Value;

use crate::parts::{self, Estimator, Teacher, between, one_of};
use crate::program::number;
use crate::{Case, Verdict, ensure};

enum Student {
    Matched,
    Mismatched,
    Minimiser(Estimator),
}

struct Setting {
    teacher: Teacher,
    student: Student,
    ensemble: String,
    flags: String,
}

impl Setting {
    fn draw(rng: &mut Generator) -> Self {
        let (teacher, ensemble) = (Teacher::draw(rng), parts::ensemble(rng));
        let (student, flags) = match rng.random_range(0..10) {
            0..5 => (Student::Matched, String::new()),
            5 => {
                let size = between(rng, 0.3, 3.0) * teacher.prior.moments().power().sqrt();
                (Student::Mismatched, format!(" --student-prior {}", parts::prior(rng, size).0))
            }
            _ => {
                let estimator = Estimator::draw(rng, &teacher);
                let flags = format!(" {}", estimator.flags());
                (Student::Minimiser(estimator), flags)
            }
        };
        let flags = format!("{} --ensemble {ensemble}{flags}", teacher.flags());
        Self { teacher, student, ensemble, flags }
    }

    /// The error of a Gaussian model on independent entries, which solves a quadratic.
    fn closed_form(&self, alpha: f64) -> Option<f64> {
        let noise = self.teacher.gaussian_noise.filter(|_| self.ensemble == "gaussian")?;
        let moments = self.teacher.prior.moments();
        let (ridge, signal) = match &self.student {
            Student::Matched => (noise / moments.variance, moments.variance),
            Student::Minimiser(student)
                if student.loss == "square" && student.penalty.starts_with("l2:") =>
            {
                (student.strengths[1], moments.power())
            }
            _ => return None,
        };
        // The estimate keeps a share `1 - lost` of the signal.
        let slope = alpha - 1.0 + ridge;
        let root = (slope * slope + 4.0 * ridge).sqrt();
        let lost = if slope > 0.0 { 2.0 * ridge / (root + slope) } else { 0.5 * (root - slope) };
        let gain = (1.0 - lost).powi(2) / alpha;
        // With no noise, this is 0 / 0 at the threshold.
        (gain != 1.0).then(|| (lost * lost * signal + gain * noise) / (1.0 - gain))
    }

    fn judge_theory(&self, alpha: f64, reply: &Value) -> Verdict {
        let (mse, angle) = (number(reply, "mse")?, number(reply, "angle")?);
        ensure(mse >= 0.0 && (0.0..=PI).contains(&angle), || format!("mse {mse}, angle {angle}"))?;
        // The variance of a count can overflow.
        if !self.teacher.has_counts {
            let test = number(reply, "test_mse")?;
            ensure(test >= 0.0, || format!("test_mse is {test}"))?;
        }
        let variance = self.teacher.prior.moments().variance;
        if let Student::Matched = self.student {
            // The theory of a coupled matrix has no optimum.
            let mmse =
                if self.ensemble.starts_with("coupled") { mse } else { number(reply, "mmse")? };
            let errors = [0.0, mmse, mse, variance * (1.0 + 1e-9)];
            ensure(errors.is_sorted(), || format!("0, mmse, mse and variance are {errors:?}"))?;
        }
        self.closed_form(alpha).map_or(Ok(()), |exact| {
            let is_close = (mse - exact).abs() <= 1e-5 * exact + 1e-12 * variance;
            ensure(is_close, || format!("mse is {mse:e}, not {exact:e}"))
        })
    }

    fn judge_simulation(&self, unknowns: usize, alpha: f64, reply: &Value) -> Verdict {
        let predicted = match reply["no_prediction"] {
            Value::Null => Some(number(reply, "predicted_mse")?),
            _ => None,
        };
        // A problem with no minimiser has no error.
        if reply["converged"] == false && matches!(self.student, Student::Minimiser(_)) {
            return Ok(());
        }
        let (mse, _) = (number(reply, "mse")?, number(reply, "angle")?);
        if reply["converged"] == false || unknowns < 64 || self.teacher.prior_text.contains("rho") {
            return Ok(());
        }
        // A dense signal of this size is typical, so the mean of the prior sets a ceiling.
        let power = self.teacher.prior.moments().power();
        let is_matched = matches!(self.student, Student::Matched);
        ensure(!is_matched || mse < 4.0 * power, || format!("mse {mse:e}, power {power:e}"))?;
        // Small errors and errors near a transition fluctuate too much to compare.
        let is_smooth =
            self.teacher.prior_text.starts_with("gaussian") && (alpha - 1.0).abs() > 0.5;
        match predicted.filter(|limit| is_smooth && (0.2..2.0).contains(&(limit / power))) {
            Some(limit) => ensure((0.25..4.0).contains(&(mse / limit)), || {
                format!("mse is {mse:e}, where theory has {limit:e}")
            }),
            None => Ok(()),
        }
    }
}

pub fn theory(rng: &mut Generator) -> Case {
    let (setting, reach) = (Setting::draw(rng), one_of(rng, &[1.0, 5.0, 5.0, 5.0, 30.0, 1e3]));
    let alpha = between(rng, 1.0 / reach, reach);
    Case {
        line: format!("theory {} --alpha {alpha}", setting.flags),
        judge: Box::new(move |reply| match reply["no_prediction"] {
            Value::Null => setting.judge_theory(alpha, reply),
            _ => Ok(()),
        }),
    }
}

pub fn simulate(rng: &mut Generator, seed: u64) -> Case {
    let setting = Setting::draw(rng);
    let unknowns = one_of(rng, &[1, 2, 4, 16, 32, 37, 64, 64, 128, 128]);
    let alpha = between(rng, 0.1_f64.max(1.0 / unknowns as f64), 6.0);
    let solver = one_of(rng, &["auto", "auto", "auto", "gamp", "vamp"]);
    let options = format!("--n {unknowns} --alpha {alpha} --solver {solver} --seed {seed}");
    Case {
        line: format!("simulate {} {options}", setting.flags),
        judge: Box::new(move |reply| setting.judge_simulation(unknowns, alpha, reply)),
    }
}
