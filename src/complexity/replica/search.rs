//! The solutions of the replica equations: symmetric, frozen, and with one more step than another.

use super::functional::{Functional, OVERLOADED, State};
use super::hierarchy::Hierarchy;
use crate::numeric::ascent::ascend;
use crate::numeric::roots::find_falling_root;
use crate::{Error, Result};

/// The logarithm of a susceptibility so large that every pattern is stored, whatever it takes.
const BOUNDLESS: f64 = 70.0;

/// An inverse temperature at which a violated pattern is as good as forbidden.
pub(in crate::complexity) const STRICT: f64 = 1e6;

/// The first step is tried with these shares of the symmetric susceptibility and overlap inside it.
const FIRST_STEPS: [[f64; 2]; 4] = [[0.85, 0.02], [0.3, 0.2], [0.04, 0.2], [0.002, 0.12]];

impl Functional<'_> {
    /// The symmetric solution. In a ground state there is none below the capacity.
    pub fn symmetric(&self, beta: f64, near: Option<&State>) -> Result<Option<State>> {
        let guess = |near: &State| near.fields.encode()[0] + (beta / near.fields.beta).ln();
        let (start, step) = match near.filter(|_| beta.is_finite()) {
            Some(near) => (guess(near), 0.1),
            None => (beta.ln().min(-(self.alpha.ln() / 1.5).max(0.0)), 0.5),
        };
        let range = (-BOUNDLESS, BOUNDLESS.min(beta.ln() + 25.0));
        let mut last = near.cloned();
        let mut visit = |parameter: f64| {
            let state = self.state(Hierarchy::decode(beta, &[parameter]), last.as_ref())?;
            Ok(last.insert(state).clone())
        };
        let lack = |parameter: f64| Ok(-self.pressure(&visit(parameter)?));
        let found = find_falling_root(start.min(range.1), step, range, 1e-10, lack)?;
        // An even cost can leave the replicas with no overlap at all.
        found.or(beta.is_finite().then_some(range.1)).map(visit).transpose()
    }

    /// The logarithm of this ratio over the one at which the symmetric susceptibility diverges.
    pub fn overload(&self) -> Result<f64> {
        match self.state(Hierarchy::decode(f64::INFINITY, &[BOUNDLESS]), None) {
            Err(error) if error == OVERLOADED => Ok(1.0),
            state => Ok(self.pressure(&state?)),
        }
    }

    /// A symmetric ground state with no energy, from which to look for a broken one with some.
    pub fn barely_satisfied(&self) -> Result<State> {
        let mut state = self.state(Hierarchy::decode(f64::INFINITY, &[2.0]), None)?;
        state.free_energy = 0.0;
        Ok(state)
    }

    /// The symmetric solution at a finite temperature, where there always is one.
    pub fn warm(&self, beta: f64, near: Option<&State>) -> Result<State> {
        self.symmetric(beta, near)?.ok_or(Error::Unsolved { what: "the overlap", last: beta })
    }

    /// The symmetric solution whose entropy is zero, unless that stays positive up to `coldest`.
    pub fn frozen(&self, coldest: f64) -> Result<Option<State>> {
        let mut last: Option<State> = None;
        let mut visit = |ln_beta: f64| {
            let state = self.warm(ln_beta.exp(), last.as_ref())?;
            Ok(last.insert(state).clone())
        };
        let start = (3.0 / self.alpha.sqrt()).min(coldest).ln();
        let entropy = |ln_beta: f64| Ok(visit(ln_beta)?.entropy());
        find_falling_root(start, 0.25, (-30.0, coldest.ln()), 1e-8, entropy)?.map(visit).transpose()
    }

    /// The next solution for independent entries, at the margin that these fields feel. For
    /// spherical weights that count errors with no margin, every spectrum shares it.
    fn independent_seed(&self, coarse: &State) -> Option<Hierarchy> {
        let total = self.rotation.and(Some(coarse.fields.total()))?;
        let plain = Self { rotation: None, margin: self.margin / total.sqrt(), ..*self };
        let coarse = plain.state(coarse.fields.scaled(total.recip()), None).ok()?;
        Some(plain.refined(&coarse).ok()??.fields)
    }

    /// The solution with one more step, unless no such step raises the free energy.
    pub fn refined(&self, coarse: &State) -> Result<Option<State>> {
        let beta = coarse.fields.beta;
        let visit = |parameters: &[f64], near: &State| {
            Ok(self.site(self.state(Hierarchy::decode(beta, parameters), Some(near))?))
        };
        let (mut starts, mut failure) = (Vec::new(), None);
        for seed in seeds(&coarse.fields).into_iter().chain(self.independent_seed(coarse)) {
            let parameters = seed.encode();
            match visit(&parameters, coarse) {
                Ok(site) => starts.push((parameters, site)),
                Err(error) => failure = Some(error),
            }
        }
        starts.sort_by(|left, right| right.1.value.total_cmp(&left.1.value));
        let mut has_converged = false;
        for (parameters, site) in starts {
            match ascend("the free energy's maximum", parameters, site, visit) {
                Ok(top) if top.value > coarse.free_energy + top.flatness => {
                    return Ok(Some(top.state));
                }
                Ok(_) => has_converged = true,
                Err(error) => failure = Some(error),
            }
        }
        failure.filter(|_| !has_converged).map_or(Ok(None), Err)
    }
}

/// Hierarchies with one more step than `coarse`, from which to climb.
fn seeds(coarse: &Hierarchy) -> Vec<Hierarchy> {
    let (beta, steps) = (coarse.beta, coarse.steps());
    let under = |limit: f64, exponent: f64| 1.0 / (1.0 / limit + 1.0 / exponent);
    if steps == 0 {
        let (total, overlap) = (coarse.total(), coarse.variances[0]);
        let seed = |[shrinkage, share]: [f64; 2]| {
            let susceptibility = shrinkage * coarse.susceptibility;
            let quenched = (1.0 - share) * overlap;
            let variances = vec![quenched, total - quenched - susceptibility / beta];
            // The greatest eigenvalue stays about the same.
            let exponents =
                vec![under(beta, (coarse.susceptibility - susceptibility) / (share * overlap))];
            Hierarchy { beta, susceptibility, variances, exponents }
        };
        return FIRST_STEPS.map(seed).into();
    }
    let split = |level: usize| {
        let mut fine = coarse.clone();
        let [outer, own, inner] = [level - 1, level, level + 1].map(|level| coarse.exponent(level));
        let variance = coarse.variances[level];
        fine.variances.splice(level..=level, [0.8 * variance, 0.2 * variance]);
        let exponents = [own - 0.2 * (own - outer), own + under(0.5 * (inner - own), own)];
        fine.exponents.splice(level - 1..level, exponents);
        fine
    };
    (1..=steps).map(split).collect()
}
