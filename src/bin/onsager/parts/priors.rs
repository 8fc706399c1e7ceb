//! The priors that the command line can name.

use onsager::prior::{self, Component, Mixture, Prior, Sparse};
use onsager::{Error, Result};

use super::{Catalogue, Family, Settings};

pub static PRIORS: Catalogue<Box<dyn Prior>> = Catalogue {
    noun: "prior",
    families: &[
        Family { name: "gaussian", keys: &["mean=0", "var=1", "rho=1"], build: gauss_bernoulli },
        Family {
            name: "gauss-bernoulli",
            keys: &["rho=", "mean=0", "var=1"],
            build: gauss_bernoulli,
        },
        Family {
            name: "rademacher",
            keys: &["p=0.5", "rho=1"],
            build: |keys| sparse(keys, prior::Rademacher::new(keys.value("p"))?),
        },
        Family {
            name: "discrete",
            keys: &["values[]=", "weights[]", "rho=1"],
            build: |keys| mixture(keys, keys.values("values"), None),
        },
        Family {
            name: "mixture",
            keys: &["means[]=", "vars[]=", "weights[]", "rho=1"],
            build: |keys| mixture(keys, keys.values("means"), keys.list("vars")),
        },
        Family {
            name: "laplace",
            keys: &["scale=1", "rho=1"],
            build: |keys| sparse(keys, prior::Laplace::new(keys.value("scale"))?),
        },
        Family {
            name: "exponential",
            keys: &["scale=1", "rho=1"],
            build: |keys| sparse(keys, prior::Exponential::new(keys.value("scale"))?),
        },
        Family {
            name: "uniform",
            keys: &["lo=-1", "hi=1", "rho=1"],
            build: |keys| sparse(keys, prior::Uniform::new(keys.value("lo"), keys.value("hi"))?),
        },
    ],
};

fn gauss_bernoulli(keys: &Settings) -> Result<Box<dyn Prior>> {
    let slab = prior::Gaussian::new(keys.value("mean"), keys.value("var"))?;
    Ok(Box::new(prior::GaussBernoulli::with_slab(keys.value("rho"), slab)?))
}

fn sparse(keys: &Settings, slab: impl Prior + 'static) -> Result<Box<dyn Prior>> {
    let density = keys.value("rho");
    Ok(if density == 1.0 { Box::new(slab) } else { Box::new(Sparse::new(density, slab)?) })
}

fn mixture(keys: &Settings, means: &[f64], variances: Option<&[f64]>) -> Result<Box<dyn Prior>> {
    let list = |what, given: Option<&[f64]>, default: f64| match given {
        Some(given) if given.len() != means.len() => Err(Error::Length {
            what,
            found: given.len(),
            expected: means.len(),
            reference: "components",
        }),
        _ => Ok(given.map_or_else(|| vec![default; means.len()], <[f64]>::to_vec)),
    };
    let weights = list("weights", keys.list("weights"), 1.0)?;
    let variances = list("variances", variances, 0.0)?;
    let component =
        |at: usize| Component { weight: weights[at], mean: means[at], variance: variances[at] };
    let components: Vec<_> = (0..means.len()).map(component).collect();
    Ok(Box::new(Mixture::sparse(keys.value("rho"), &components)?))
}
