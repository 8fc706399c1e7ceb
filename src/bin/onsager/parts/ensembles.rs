//! The ensembles that the command line can name.

use onsager::Result;
use onsager::ensemble::{Coupled, Ensemble, Iid, RandomFeatures, Rotational, Subsampled, Toeplitz};

use super::{Catalogue, Family, Settings};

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
        Family {
            name: "coupled",
            keys: &["blocks=8", "behind=2", "ahead=0.05", "first=1.5"],
            build: coupled,
        },
    ],
};

fn coupled(keys: &Settings) -> Result<Box<dyn Ensemble>> {
    let blocks = keys.count("blocks", "the number of blocks")?;
    let behind = keys.count("behind", "the number of blocks behind")?;
    Ok(Box::new(Coupled::new(blocks, behind, keys.value("ahead"), keys.value("first"))?))
}

fn random_features(keys: &Settings) -> Result<Box<dyn Ensemble>> {
    Ok(Box::new(match keys.word("activation") {
        "sign" => RandomFeatures::Sign,
        "tanh" => RandomFeatures::Tanh,
        _ => RandomFeatures::Relu,
    }))
}
