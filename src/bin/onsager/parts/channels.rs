//! The channels that the command line can name.

use onsager::channel::{self, Channel};
use onsager::fit::OutlierNoise;
use onsager::{Error, Result};

use super::{Catalogue, Family, Part, Settings};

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
            keys: &["var", "fraction", "outlier-var"],
            build: |keys| match outlier_noise(keys) {
                OutlierNoise {
                    variance: Some(variance),
                    fraction: Some(fraction),
                    outlier_variance: Some(outlying),
                } => boxed(channel::Outliers::new(variance, fraction, outlying)),
                _ => Err(Error::Unsupported {
                    reason: "outliers needs var, fraction and outlier-var, which only a fit to one target can learn",
                }),
            },
        },
    ],
};

/// The parameters of `outliers`, if some are left to be learned.
pub fn open_outliers(part: &Part<Box<dyn Channel>>) -> Option<OutlierNoise> {
    (part.name() == "outliers" && part.settings.0.len() < 3).then(|| outlier_noise(&part.settings))
}

fn outlier_noise(keys: &Settings) -> OutlierNoise {
    let [variance, fraction, outlier_variance] =
        ["var", "fraction", "outlier-var"].map(|key| keys.number(key));
    OutlierNoise { variance, fraction, outlier_variance }
}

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
