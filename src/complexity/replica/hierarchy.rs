//! An overlap matrix with any number of steps of symmetry breaking, at any temperature.

/// The free part of a field is drawn level by level. Level `j` adds the variance `q_j - q_(j-1)`,
/// and the thermal level inside them all adds `susceptibility / beta`, which vanishes in a ground state.
#[derive(Clone, Debug)]
pub(in crate::complexity) struct Hierarchy {
    /// The inverse temperature, which may be infinite.
    pub beta: f64,
    pub susceptibility: f64,
    /// One more than there are steps. The first is the quenched `q_0`.
    pub variances: Vec<f64>,
    /// Parisi's parameter of each step, times `beta`. They rise.
    pub exponents: Vec<f64>,
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Maps the line onto `(0, beta)`, as an exponential far below `beta`.
fn below(beta: f64, parameter: f64) -> f64 {
    1.0 / (1.0 / beta + (-parameter).exp())
}

impl Hierarchy {
    /// The hierarchy of total variance 1 that these free parameters stand for: one for the
    /// susceptibility, one for each step's variance, and one for each step's exponent.
    pub fn decode(beta: f64, parameters: &[f64]) -> Self {
        let (shares, ratios) = parameters[1..].split_at(parameters.len() / 2);
        let mut rest = sigmoid(beta.ln() - parameters[0]);
        let mut variances = Vec::new();
        for &share in shares {
            variances.push(rest * sigmoid(-share));
            rest *= sigmoid(share);
        }
        variances.push(rest);
        let mut exponents = ratios.to_vec();
        for step in (0..ratios.len()).rev() {
            exponents[step] = match exponents.get(step + 1) {
                Some(inner) => inner * sigmoid(ratios[step]),
                None => below(beta, ratios[step]),
            };
        }
        Self { beta, susceptibility: below(beta, parameters[0]), variances, exponents }
    }

    /// The parameters of this hierarchy, once it is scaled to a total variance of 1.
    pub fn encode(&self) -> Vec<f64> {
        let inside = |level: usize| self.variances[level..].iter().sum::<f64>();
        let shares = (1..=self.steps()).map(|level| inside(level) / self.variances[level - 1]);
        let ratios = (1..=self.steps()).map(|level| {
            let (own, inner) = (self.exponent(level), self.exponent(level + 1));
            if level == self.steps() { own / (1.0 - own / inner) } else { own / (inner - own) }
        });
        let odds = [self.susceptibility / inside(0)].into_iter().chain(shares).chain(ratios);
        odds.map(f64::ln).collect()
    }

    pub fn steps(&self) -> usize {
        self.exponents.len()
    }

    /// The exponent of any level: zero for the quenched one, and `beta` for the thermal one.
    pub fn exponent(&self, level: usize) -> f64 {
        level.checked_sub(1).map_or(0.0, |step| *self.exponents.get(step).unwrap_or(&self.beta))
    }

    /// The overlap `q` of a level.
    pub fn overlap(&self, level: usize) -> f64 {
        self.variances[..=level].iter().sum()
    }

    /// The variance that is left inside a level, `1 - q`.
    pub fn freedom(&self, level: usize) -> f64 {
        self.susceptibility / self.beta + self.variances[level + 1..].iter().sum::<f64>()
    }

    /// A level's freedom, and the rise in the exponent there. At the last level a factor `beta`
    /// moves from the second to the first, so that both stay finite in a ground state.
    pub fn freedom_and_rise(&self, level: usize) -> (f64, f64) {
        let (outer, inner) = (self.exponent(level), self.exponent(level + 1));
        if level < self.steps() {
            (self.freedom(level), inner - outer)
        } else {
            (self.susceptibility, 1.0 - outer / inner)
        }
    }

    pub fn total(&self) -> f64 {
        self.variances[0] + self.freedom(0)
    }

    /// The matrix's eigenvalues times `beta`, from the greatest to the susceptibility itself.
    pub fn eigenvalues(&self) -> Vec<f64> {
        let mut eigenvalues = vec![self.susceptibility; self.steps() + 1];
        for step in (0..self.steps()).rev() {
            eigenvalues[step] =
                eigenvalues[step + 1] + self.exponents[step] * self.variances[step + 1];
        }
        eigenvalues
    }

    pub fn scaled(&self, factor: f64) -> Self {
        let variances = crate::numeric::vector::scaled(&self.variances, factor);
        Self { susceptibility: factor * self.susceptibility, variances, ..self.clone() }
    }
}
