//! The priors, channels and ensembles that the command line can name.

use onsager::channel::{self, Channel};
use onsager::ensemble::{Ensemble, Iid, RandomFeatures, Rotational, Subsampled, Toeplitz};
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
    let (weights, variances) =
        (list("weights", keys.list("weights"), 1.0)?, list("variances", variances, 0.0)?);
    let component =
        |at: usize| Component { weight: weights[at], mean: means[at], variance: variances[at] };
    let mut components: Vec<_> = (0..means.len()).map(component).collect();
    // The atom joins the mixture, so that one other value makes a valid prior.
    let density = keys.value("rho");
    prior::GaussBernoulli::new(density)?;
    components.push(Component {
        weight: weights.iter().sum::<f64>() * (1.0 / density - 1.0),
        mean: 0.0,
        variance: 0.0,
    });
    Ok(Box::new(Mixture::new(&components)?))
}

pub static CHANNELS: Catalogue<Box<dyn Channel>> = Catalogue {
    noun: "channel",
    families: &[
        Family {
            name: "gaussian",
            keys: &["var="],
            build: |keys| boxed(channel::Gaussian::new(keys.value("var"))),
        },
        Family { name: "sign", keys: &[], build: |_| boxed(Ok(channel::Probit::SIGN)) },
        Family {
            name: "probit",
            keys: &["var="],
            build: |keys| boxed(channel::Probit::new(keys.value("var"))),
        },
        Family { name: "logistic", keys: &[], build: |_| boxed(Ok(channel::Logistic)) },
        Family {
            name: "abs",
            keys: &["var=0"],
            build: |keys| boxed(channel::Absolute::new(keys.value("var"))),
        },
        Family {
            name: "relu",
            keys: &["var=0"],
            build: |keys| boxed(channel::Relu::new(keys.value("var"))),
        },
        Family {
            name: "door",
            keys: &["k=", "var=0"],
            build: |keys| boxed(channel::Door::new(keys.value("k"), keys.value("var"))),
        },
        Family {
            name: "quantiser",
            keys: &["thresholds[]=", "levels[]", "var=0"],
            build: quantiser,
        },
        Family {
            name: "poisson",
            keys: &["rate=1"],
            build: |keys| boxed(channel::Poisson::new(keys.value("rate"))),
        },
        Family {
            name: "outliers",
            keys: &["var=", "fraction=", "outlier-var="],
            build: |keys| {
                boxed(channel::Outliers::new(
                    keys.value("var"),
                    keys.value("fraction"),
                    keys.value("outlier-var"),
                ))
            },
        },
    ],
};

fn boxed(channel: Result<impl Channel + 'static>) -> Result<Box<dyn Channel>> {
    Ok(Box::new(channel?))
}

fn quantiser(keys: &Settings) -> Result<Box<dyn Channel>> {
    let thresholds = keys.values("thresholds");
    let bins: Vec<f64> = (0..=thresholds.len()).map(|bin| bin as f64).collect();
    boxed(channel::Quantiser::new(
        thresholds,
        keys.list("levels").unwrap_or(&bins),
        keys.value("var"),
    ))
}

pub static ENSEMBLES: Catalogue<Box<dyn Ensemble>> = Catalogue {
    noun: "ensemble",
    families: &[
        Family { name: "gaussian", keys: &[], build: |_| Ok(Box::new(Iid::Gaussian)) },
        Family { name: "rademacher", keys: &[], build: |_| Ok(Box::new(Iid::Rademacher)) },
        Family {
            name: "row-orthogonal",
            keys: &[],
            build: |_| Ok(Box::new(Rotational::ROW_ORTHOGONAL)),
        },
        Family {
            name: "uniform-singular",
            keys: &["lo=", "hi="],
            build: |keys| Ok(Box::new(Rotational::uniform(keys.value("lo"), keys.value("hi"))?)),
        },
        Family {
            name: "geometric",
            keys: &["cond="],
            build: |keys| Ok(Box::new(Rotational::geometric(keys.value("cond"))?)),
        },
        Family { name: "dct", keys: &[], build: |_| Ok(Box::new(Subsampled::Dct)) },
        Family { name: "hadamard", keys: &[], build: |_| Ok(Box::new(Subsampled::Hadamard)) },
        Family {
            name: "haar-wavelet",
            keys: &[],
            build: |_| Ok(Box::new(Subsampled::HaarWavelet)),
        },
        Family {
            name: "random-features",
            keys: &["activation=relu|sign|tanh"],
            build: random_features,
        },
        Family {
            name: "toeplitz",
            keys: &["c="],
            build: |keys| Ok(Box::new(Toeplitz::new(keys.value("c"))?)),
        },
    ],
};

fn random_features(keys: &Settings) -> Result<Box<dyn Ensemble>> {
    Ok(Box::new(match keys.word("activation") {
        "sign" => RandomFeatures::Sign,
        "tanh" => RandomFeatures::Tanh,
        _ => RandomFeatures::Relu,
    }))
}
