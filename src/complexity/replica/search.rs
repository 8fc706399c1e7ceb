//! The solutions of the replica equations: symmetric, frozen, and with one more step than another.

use super::ascent::ascend;
use super::functional::{Functional, RISING, State, zero_below};
use super::hierarchy::Hierarchy;
use super::rotation::OVERLOADED;
use crate::numeric::roots::find_falling_root;
use crate::{Error, Result};

/// The logarithm of a susceptibility so large that every pattern is stored, whatever it takes.
const BOUNDLESS: f64 = 70.0;

/// An inverse temperature at which a violated pattern is as good as forbidden.
pub(in crate::complexity) const STRICT: f64 = 1e6;

/// Fields whose variance is below the rows' power by this logarithm leave the norm bound's energy.
const FADED: f64 = 16.0;

/// A search that ends under more pressure than this has met a fold or a jump, and no solution.
const UNBALANCED: f64 = 1e-3;

/// A climb has run off when its eigenvalues leave this range, as shares of those that it began with.
const PLAUSIBLE: (f64, f64) = (1e-5, 2e3);

/// The first step is tried with these shares of the symmetric susceptibility and overlap inside it.
const FIRST_STEPS: [[f64; 2]; 4] = [[0.85, 0.02], [0.3, 0.2], [0.04, 0.2], [0.002, 0.12]];

impl Functional<'_> {
    /// The symmetric solution. In a ground state there is none below the capacity, or if the
    /// [`norm_bound`](Self::norm_bound) is all that the symmetric energy comes to.
    pub fn symmetric(&self, beta: f64, near: Option<&State>) -> Result<Option<State>> {
        let mut range = (-BOUNDLESS, BOUNDLESS.min(beta.ln() + 25.0));
        if let Some(state) = self.can_continue(beta).then(|| self.continued(0)).flatten() {
            return Ok(Some(state));
        }
        if let Some(rotation) = self.rotation.filter(|_| beta.is_infinite())
            && let Some((_, susceptibility)) = self.norm_bound()?
        {
            range.1 = (susceptibility / rotation.row_power()).ln() + FADED;
        }
        let mut trail = Trail::new(near, |parameter, near| {
            self.state(Hierarchy::decode(beta, &[parameter]), near)
        });
        let mut pressure = |parameter| match trail.at(parameter) {
            // Under a skewed spectrum, fields with little overlap leave the weights less than none.
            Err(Error::Unsolved { what: RISING, .. }) => Ok(10.0),
            state => Ok(self.pressure(state?)),
        };
        let (start, step, tolerance) = match near.filter(|_| beta.is_finite()) {
            Some(near) => {
                let start = (near.fields.encode()[0] + (beta / near.fields.beta).ln()).min(range.1);
                (start, (3.0 * pressure(start)?.abs()).min(0.1), 1e-10)
            }
            None => (beta.ln().min(-(self.alpha.ln() / 1.5).max(0.0)), 0.5, 0.0),
        };
        let lack = |parameter| Ok(zero_below(tolerance, -pressure(parameter)?));
        let found = find_falling_root(start, step, range, 1e-10, lack)?;
        if let Some(at) = found.filter(|_| beta.is_infinite()) {
            return self.checked(trail.at(at)?.clone()).map(Some);
        }
        // An even cost can leave the replicas with no overlap at all.
        found.or(beta.is_finite().then_some(range.1)).map(|at| trail.at(at).cloned()).transpose()
    }

    /// Passes on the end of a search, if it is a solution.
    fn checked(&self, state: State) -> Result<State> {
        if self.rotation.is_none() || self.pressure(&state).abs() < UNBALANCED {
            return Ok(state);
        }
        Err(Error::Unsolved { what: "the overlaps", last: state.free_energy })
    }

    /// The logarithm of this ratio over the one at which the symmetric susceptibility diverges.
    pub fn overload(&self) -> Result<f64> {
        match self.state(Hierarchy::decode(f64::INFINITY, &[BOUNDLESS]), None) {
            // More patterns then press on the weights than there are directions to hold them.
            Err(error) if error == OVERLOADED => Ok(1.0),
            state => Ok(self.pressure(&state?)),
        }
    }

    /// The solution with one step, if any rises above the free energy `floor`. Where no symmetric
    /// solution serves as a start, the search needs the scale of the `susceptibility`.
    pub fn step_above(&self, floor: f64, beta: f64, susceptibility: f64) -> Result<Option<State>> {
        let variances = vec![1.0 - susceptibility / beta];
        let shape = Hierarchy { beta, susceptibility, variances, exponents: Vec::new() };
        let mut start = self.state(shape, None)?;
        start.free_energy = floor;
        self.refined(&start)
    }

    /// The symmetric solution at a finite temperature, where there always is one.
    pub fn warm(&self, beta: f64, near: Option<&State>) -> Result<State> {
        self.symmetric(beta, near)?.ok_or(Error::Unsolved { what: "the overlap", last: beta })
    }

    /// The symmetric solution whose entropy is zero, unless that stays positive up to `coldest`.
    pub fn frozen(&self, coldest: f64) -> Result<Option<State>> {
        let mut trail = Trail::new(None, |ln_beta, near| self.warm(ln_beta.exp(), near));
        let start = (3.0 / self.alpha.sqrt()).min(coldest).ln();
        let entropy = |ln_beta| Ok(zero_below(1e-9, trail.at(ln_beta)?.entropy()));
        let found = find_falling_root(start, 0.25, (-30.0, coldest.ln()), 1e-8, entropy)?;
        found.map(|ln_beta| trail.at(ln_beta).cloned()).transpose()
    }

    /// The next solution for independent entries, at the margin that these fields feel. For
    /// spherical weights that count errors with no margin, every spectrum shares it.
    fn independent_seed(&self, coarse: &State) -> Option<Hierarchy> {
        let total = self.rotation.and(Some(coarse.fields.total()))?;
        let plain = self.independent_at(total);
        let coarse = plain.state(coarse.fields.scaled(total.recip()), None).ok()?;
        Some(plain.refined(&coarse).ok()??.fields)
    }

    /// The solution with one more step, unless no such step raises the free energy.
    pub fn refined(&self, coarse: &State) -> Result<Option<State>> {
        let (beta, steps) = (coarse.fields.beta, coarse.fields.steps());
        if steps == 0
            && let Some(state) = self.can_continue(beta).then(|| self.continued(1)).flatten()
            && state.free_energy > coarse.free_energy
        {
            return Ok(Some(state));
        }
        let solves_quenched = steps > 0 && self.can_continue(beta);
        let visit = |parameters: &[f64], near: &State| {
            let mut site = self.site(if solves_quenched {
                self.balanced_state(parameters, near)?
            } else {
                self.state(Hierarchy::decode(beta, parameters), Some(near))?
            });
            if has_run_off(&site.state, coarse) {
                site.flatness = f64::INFINITY;
            }
            Ok(site)
        };
        let (mut starts, mut failure) = (Vec::new(), None);
        // A skewed spectrum can turn a bold split into overlaps that do not rise.
        for boldness in [1.0, 0.25, 0.05] {
            // With no margin that seed is the answer. With one it costs more than it saves.
            let is_useful = boldness == 1.0 && (!solves_quenched || self.margin == 0.0);
            let shared = is_useful.then(|| self.independent_seed(coarse)).flatten();
            for seed in seeds(&coarse.fields, boldness).into_iter().chain(shared) {
                let mut parameters = seed.encode();
                if solves_quenched {
                    parameters.remove(1);
                }
                match visit(&parameters, coarse) {
                    Ok(site) => starts.push((parameters, site)),
                    Err(error) => failure = Some(error),
                }
            }
            if !starts.is_empty() {
                break;
            }
        }
        starts.sort_by(|left, right| right.1.value.total_cmp(&left.1.value));
        let mut has_converged = false;
        for (parameters, site) in starts {
            match ascend("the free energy's maximum", parameters, site, visit) {
                Ok(top) if top.value > coarse.free_energy + top.flatness => {
                    match self.checked(top.state) {
                        Ok(state) => return Ok(Some(state)),
                        Err(error) => failure = Some(error),
                    }
                }
                Ok(_) => has_converged = true,
                // Rounding can stop a climb whose step has merged with another.
                Err(Error::Unsolved { last, .. })
                    if (last - coarse.free_energy).abs() < 1e-9 * coarse.free_energy =>
                {
                    has_converged = true;
                }
                Err(error) => failure = Some(error),
            }
        }
        failure.filter(|_| !has_converged).map_or(Ok(None), Err)
    }
}

/// Whether a climb is only creeping up to the `coarse` free energy from below, on its way to the
/// limit in which every pattern is stored, or in which binary weights are frozen.
fn has_run_off(state: &State, coarse: &State) -> bool {
    let (now, before) = (&state.overlaps, &coarse.overlaps);
    state.free_energy < coarse.free_energy
        && (now.susceptibility < PLAUSIBLE.0 * before.susceptibility
            || now.eigenvalues()[0] > PLAUSIBLE.1 * before.eigenvalues()[0])
}

/// The states that a search along one parameter has visited. Each starts from the one before it.
struct Trail<'a, F> {
    origin: Option<&'a State>,
    solve: F,
    visited: Vec<(f64, State)>,
}

impl<'a, F: Fn(f64, Option<&State>) -> Result<State>> Trail<'a, F> {
    fn new(origin: Option<&'a State>, solve: F) -> Self {
        Self { origin, solve, visited: Vec::new() }
    }

    fn at(&mut self, parameter: f64) -> Result<&State> {
        if let Some(index) = self.visited.iter().position(|visit| visit.0 == parameter) {
            return Ok(&self.visited[index].1);
        }
        let near = self.visited.last().map(|visit| &visit.1).or(self.origin);
        self.visited.push((parameter, (self.solve)(parameter, near)?));
        Ok(&self.visited[self.visited.len() - 1].1)
    }
}

/// Hierarchies with one more step than `coarse`, from which to climb. `boldness` is at most 1, and
/// says how far they stray from it.
fn seeds(coarse: &Hierarchy, boldness: f64) -> Vec<Hierarchy> {
    let (beta, steps) = (coarse.beta, coarse.steps());
    let under = |limit: f64, exponent: f64| 1.0 / (1.0 / limit + 1.0 / exponent);
    if steps == 0 {
        let (total, overlap) = (coarse.total(), coarse.variances[0]);
        let seed = |[shrinkage, share]: [f64; 2]| {
            let susceptibility = shrinkage.powf(boldness) * coarse.susceptibility;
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
        let exponents = [-0.2 * (own - outer), under(0.5 * (inner - own), own)]
            .map(|shift| own + boldness * shift);
        fine.exponents.splice(level - 1..level, exponents);
        fine
    };
    (1..=steps).map(split).collect()
}
