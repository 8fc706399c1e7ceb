//! The graphs that the command line can name.

use onsager::ising::Graph;
use onsager::{Error, Result};

use super::{Catalogue, Family, Settings};

pub static GRAPHS: Catalogue<Graph> = Catalogue {
    noun: "graph",
    families: &[
        Family { name: "regular", keys: &["degree="], build: regular },
        Family {
            name: "erdos-renyi",
            keys: &["degree="],
            build: |keys| Ok(Graph::ErdosRenyi { degree: keys.value("degree") }),
        },
        Family { name: "square", keys: &[], build: |_| Ok(Graph::Square) },
        Family { name: "complete", keys: &[], build: |_| Ok(Graph::Complete) },
    ],
};

fn regular(keys: &Settings) -> Result<Graph> {
    let value = keys.value("degree");
    if value >= 0.0 && value.fract() == 0.0 {
        return Ok(Graph::Regular { degree: value as usize });
    }
    Err(Error::Parameter { name: "the degree", value, requirement: "a whole number, from 0" })
}
