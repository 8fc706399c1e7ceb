//! The graphs that the command line can name.

use onsager::ising::Graph;

use super::{Catalogue, Family};

pub static GRAPHS: Catalogue<Graph> = Catalogue {
    noun: "graph",
    families: &[
        Family {
            name: "regular",
            keys: &["degree="],
            build: |keys| Ok(Graph::Regular { degree: keys.count("degree", "the degree")? }),
        },
        Family {
            name: "erdos-renyi",
            keys: &["degree="],
            build: |keys| Ok(Graph::ErdosRenyi { degree: keys.value("degree") }),
        },
        Family { name: "square", keys: &[], build: |_| Ok(Graph::Square) },
        Family { name: "complete", keys: &[], build: |_| Ok(Graph::Complete) },
    ],
};
