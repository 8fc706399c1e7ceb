//! The losses and penalties that the command line can name.

use onsager::loss::{self, Loss};
use onsager::penalty::{Bounded, ElasticNet, Mcp, Penalty, Scad};
use onsager::{Error, Result};

use super::{Catalogue, Family, Settings};

pub static LOSSES: Catalogue<Box<dyn Loss>> = Catalogue {
    noun: "loss",
    families: &[
        Family { name: "square", keys: &[], build: |_| Ok(Box::new(loss::Square)) },
        Family { name: "logistic", keys: &[], build: |_| Ok(Box::new(loss::Logistic)) },
        Family { name: "hinge", keys: &[], build: |_| Ok(Box::new(loss::Hinge)) },
        Family { name: "squared-hinge", keys: &[], build: |_| Ok(Box::new(loss::SquaredHinge)) },
        Family {
            name: "huber",
            keys: &["delta="],
            build: |keys| Ok(Box::new(loss::Huber::new(keys.value("delta"))?)),
        },
        Family { name: "absolute", keys: &[], build: |_| Ok(Box::new(loss::Absolute)) },
        Family {
            name: "quantile",
            keys: &["level=0.5"],
            build: |keys| Ok(Box::new(loss::Quantile::new(keys.value("level"))?)),
        },
        Family { name: "exponential", keys: &[], build: |_| Ok(Box::new(loss::Exponential)) },
        Family { name: "poisson", keys: &[], build: |_| Ok(Box::new(loss::Poisson)) },
        Family { name: "exact", keys: &[], build: |_| Ok(Box::new(loss::Exact)) },
    ],
};

/// A penalty on one coefficient, and how it applies to them all.
pub struct ChosenPenalty {
    pub penalty: Box<dyn Penalty>,
    /// Whether the strength is still to be chosen. If so, `penalty` has strength 1.
    pub is_automatic: bool,
    /// Whether it is an elastic net whose mixture is still to be chosen too.
    pub has_open_ratio: bool,
    /// The strength of `penalty`, if it has just one.
    pub lambda: Option<f64>,
    /// What multiplies each coefficient's penalty.
    pub weights: Option<Vec<f64>>,
    /// The groups on whose norms `penalty` acts, in place of single coefficients.
    pub grouping: Option<Grouping>,
}

/// Which coefficients belong together.
#[derive(Clone, Debug, PartialEq)]
pub enum Grouping {
    /// Each run of this many.
    Size(usize),
    /// Those that share a label.
    Labels(Vec<usize>),
}

const LAMBDA: &str = "lambda=auto|..";

pub static PENALTIES: Catalogue<ChosenPenalty> = Catalogue {
    noun: "penalty",
    families: &[
        Family { name: "none", keys: &[], build: |keys| choose(keys, ElasticNet::NONE) },
        Family { name: "l1", keys: &[LAMBDA, "lo", "hi", "weights[]"], build: lasso },
        Family {
            name: "l2",
            keys: &[LAMBDA, "lo", "hi"],
            build: |keys| choose(keys, ElasticNet::ridge(strength(keys))?),
        },
        Family {
            name: "elastic-net",
            keys: &[LAMBDA, "ratio", "l1", "l2", "lo", "hi"],
            build: elastic_net,
        },
        Family {
            name: "mcp",
            keys: &[LAMBDA, "gamma=3", "lo", "hi", "weights[]"],
            build: |keys| choose(keys, Mcp::new(strength(keys), keys.value("gamma"))?),
        },
        Family {
            name: "scad",
            keys: &[LAMBDA, "gamma=3.7", "lo", "hi", "weights[]"],
            build: |keys| choose(keys, Scad::new(strength(keys), keys.value("gamma"))?),
        },
        Family {
            name: "non-negative",
            keys: &[],
            build: |keys| choose(keys, Bounded::non_negative(ElasticNet::NONE)?),
        },
        Family { name: "box", keys: &["lo=", "hi="], build: |keys| choose(keys, ElasticNet::NONE) },
        Family {
            name: "group-l1",
            keys: &[LAMBDA, "size", "groups[]"],
            build: |keys| Ok(ChosenPenalty { grouping: Some(grouping(keys)?), ..lasso(keys)? }),
        },
    ],
};

fn strength(keys: &Settings) -> f64 {
    keys.number("lambda").unwrap_or(1.0)
}

fn lasso(keys: &Settings) -> Result<ChosenPenalty> {
    choose(keys, ElasticNet::lasso(strength(keys))?)
}

/// The elastic net by its two strengths, or by their sum and the lasso's share of it.
fn elastic_net(keys: &Settings) -> Result<ChosenPenalty> {
    match ["l1", "l2", "lambda", "ratio"].map(|key| keys.number(key)) {
        [Some(l1), Some(l2), None, None] => Ok(ChosenPenalty {
            is_automatic: false,
            lambda: None,
            ..choose(keys, ElasticNet::new(l1, l2)?)?
        }),
        [None, None, _, ratio] => {
            let chosen = choose(keys, ElasticNet::mixed(strength(keys), ratio.unwrap_or(0.5))?)?;
            Ok(ChosenPenalty { has_open_ratio: chosen.is_automatic && ratio.is_none(), ..chosen })
        }
        _ => Err(Error::Unsupported { reason: "give both l1 and l2, or else lambda and ratio" }),
    }
}

/// Applies whichever bounds and weights were given.
fn choose(keys: &Settings, penalty: impl Penalty + 'static) -> Result<ChosenPenalty> {
    let penalty: Box<dyn Penalty> = match (keys.number("lo"), keys.number("hi")) {
        (None, None) => Box::new(penalty),
        (lower, upper) => Box::new(Bounded::new(
            penalty,
            lower.unwrap_or(f64::NEG_INFINITY),
            upper.unwrap_or(f64::INFINITY),
        )?),
    };
    let weights = keys.list("weights");
    let is_weight = |weight: f64| weight.is_finite() && weight >= 0.0;
    each("weight", weights.unwrap_or_default(), is_weight, "finite, and zero or positive")?;
    Ok(ChosenPenalty {
        penalty,
        is_automatic: keys.word("lambda") == "auto",
        lambda: keys.get("lambda").map(|_| strength(keys)),
        weights: weights.map(<[f64]>::to_vec),
        grouping: None,
        has_open_ratio: false,
    })
}

fn grouping(keys: &Settings) -> Result<Grouping> {
    let is_whole = |value: f64| value == f64::from(value as u32);
    match (keys.number("size"), keys.list("groups")) {
        (Some(size), None) if is_whole(size) && size >= 1.0 => Ok(Grouping::Size(size as usize)),
        (Some(value), None) => Err(Error::Parameter {
            name: "the size of a group",
            value,
            requirement: "a whole number from 1 to 4e9",
        }),
        (None, Some(labels)) => {
            each("group label", labels, is_whole, "a whole number from 0 to 4e9")?;
            Ok(Grouping::Labels(labels.iter().map(|&label| label as usize).collect()))
        }
        (size, _) => Err(Error::Length {
            what: "of the keys size and groups",
            found: if size.is_some() { 2 } else { 0 },
            expected: 1,
            reference: "is needed",
        }),
    }
}

fn each(
    what: &'static str,
    values: &[f64],
    holds: impl Fn(f64) -> bool,
    requirement: &str,
) -> Result<()> {
    values.iter().position(|&value| !holds(value)).map_or(Ok(()), |index| {
        Err(Error::Element { what, index, value: values[index], requirement: requirement.into() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(text: &str) -> Result<ChosenPenalty, String> {
        PENALTIES.parse(text)?.build().map_err(|failure| failure.to_string())
    }

    #[test]
    fn a_penalty_has_its_strength_and_bounds() {
        const FAR: f64 = f64::INFINITY;
        for (text, is_automatic, cost_of_two, domain) in [
            ("none", false, 0.0, (-FAR, FAR)),
            ("l1", true, 2.0, (-FAR, FAR)),
            ("l1:lambda=AUTO,lo=0", true, 2.0, (0.0, FAR)),
            ("l2:lambda=3,hi=5", false, 6.0, (-FAR, 5.0)),
            ("elastic-net:l1=1,l2=2", false, 6.0, (-FAR, FAR)),
            ("elastic-net", true, 2.0, (-FAR, FAR)),
            ("elastic-net:lambda=4,ratio=0.25", false, 8.0, (-FAR, FAR)),
            ("mcp:lambda=0.5,gamma=2", false, 0.25, (-FAR, FAR)),
            ("scad:gamma=3,lo=0", true, 1.75, (0.0, FAR)),
            ("non-negative", false, 0.0, (0.0, FAR)),
            ("box:lo=-inf,hi=1", false, FAR, (-FAR, 1.0)),
            ("group-l1:lambda=4,size=2", false, 8.0, (-FAR, FAR)),
        ] {
            let chosen = build(text).unwrap();
            let found = (chosen.is_automatic, chosen.penalty.value(2.0), chosen.penalty.domain());
            assert_eq!(found, (is_automatic, cost_of_two, domain), "{text}");
        }
    }

    #[test]
    fn weights_and_groups_are_passed_on() {
        assert_eq!(build("l1:weights=1/0/2").unwrap().weights, Some(vec![1.0, 0.0, 2.0]));
        assert_eq!(build("group-l1:size=3").unwrap().grouping, Some(Grouping::Size(3)));
        let labels = Grouping::Labels(vec![0, 0, 1]);
        assert_eq!(build("group-l1:groups=0/0/1").unwrap().grouping, Some(labels));
    }

    #[test]
    fn a_bad_penalty_is_explained() {
        for (text, cause) in [
            ("l1:lambda=best", "lambda cannot be \"best\"; write l1:lambda=auto|.."),
            ("l2:lambda=-1", "the l2 strength is -1.0"),
            ("l1:weights=1/-2", "weight 1 (counting from 0) is -2.0"),
            ("elastic-net:l1=1", "give both l1 and l2"),
            ("elastic-net:ratio=2", "the lasso's share is 2.0"),
            ("box:lo=1,hi=0", "at least the lower bound"),
            ("group-l1", "there are 0 of the keys size and groups"),
            ("group-l1:size=2,groups=0/1", "there are 2 of the keys size and groups"),
            ("group-l1:size=0", "the size of a group is 0.0"),
            ("group-l1:groups=0/1.5", "group label 1 (counting from 0) is 1.5"),
        ] {
            let message = build(text).err().unwrap();
            assert!(message.contains(cause), "{message}");
        }
    }
}
