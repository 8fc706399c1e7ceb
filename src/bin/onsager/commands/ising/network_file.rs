//! Networks as JSON, matrices and edge lists, as `docs/ising-models.md` describes.

use std::io;
use std::path::{Path, PathBuf};

use onsager::ising::{Edge, Network};
use onsager::operator::Side;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::input::{Table, read_edges, read_matrix};
use crate::model_file::read_versioned;
use crate::output::{npy_header, to_csv};
use crate::save::{checked_path, has_extension, write_file};

const FORMAT: &str = "onsager-ising";
const VERSION: u64 = 1;

const EDGE_HEADER: [&str; 3] = ["first", "second", "coupling"];

/// A network, and the names of its spins if they have any.
pub type Named = (Network, Option<Vec<String>>);

/// Version 1.
#[derive(Serialize, Deserialize)]
struct Contents {
    format: String,
    version: u64,
    names: Option<Vec<String>>,
    fields: Vec<f64>,
    /// Two spins, counting from 0, and their coupling.
    edges: Vec<(usize, usize, f64)>,
}

/// Parses the name of a file for [`write`].
pub fn network_path(text: &str) -> Result<PathBuf, String> {
    let reason = "a network is written as JSON, as a matrix or as an edge list";
    checked_path(text, &["json", "csv", "npy", "edges"], reason)
}

/// Refuses to [`write`] a network of `size` spins as a matrix that memory cannot hold.
pub fn check_room(path: &Path, size: usize) -> Result<(), Failure> {
    if has_extension(path, "json") || has_extension(path, "edges") {
        return Ok(());
    }
    let task = || format!("unlike a list in .edges, the matrix of {size} spins");
    onsager::require_room::<f64>((size as f64).powi(2), task).map_err(Failure::at(path.display()))
}

pub fn write(path: &Path, network: &Network, names: Option<&[String]>) -> Result<(), Failure> {
    write_file(path, || {
        if has_extension(path, "json") {
            to_json(network, names)
        } else if has_extension(path, "edges") {
            to_edges(network, names)
        } else {
            to_matrix(network, names, has_extension(path, "npy"))
        }
    })
}

pub fn read(path: &Path) -> Result<Named, Failure> {
    if has_extension(path, "json") {
        return from_json(path);
    } else if has_extension(path, "edges") {
        return Ok(read_edges(path)?);
    }
    let is_matrix = |table: &Table| {
        let last = table.names.as_ref().and_then(|names| names.get(2..));
        let is_list =
            matches!(last, Some([name]) if ["coupling", "weight"].contains(&&*name.to_lowercase()));
        table.rows == table.columns && !is_list
    };
    let table = match read_matrix(path, &[]) {
        Ok(table) if is_matrix(&table) => return from_matrix(path, table),
        other => other,
    };
    // Other files may be edge lists too.
    let list = match read_edges(path) {
        Err(error) => error,
        Ok(named) => return Ok(named),
    };
    let Table { rows, columns, .. } = table?;
    if columns == EDGE_HEADER.len() {
        return Err(list.into());
    }
    Err(Failure::Usage(format!(
        "{}: found {rows} rows and {columns} columns, but a network is a square matrix, or an edge \
         list of three columns",
        path.display()
    )))
}

fn to_json(network: &Network, names: Option<&[String]>) -> io::Result<Vec<u8>> {
    let edges = network.edges().iter().map(|edge| (edge.spins[0], edge.spins[1], edge.coupling));
    Ok(serde_json::to_vec(&Contents {
        format: FORMAT.into(),
        version: VERSION,
        names: names.map(Vec::from),
        fields: network.fields().into(),
        edges: edges.collect(),
    })?)
}

fn from_json(path: &Path) -> Result<Named, Failure> {
    let Contents { names, fields, edges, .. } =
        read_versioned(path, FORMAT, VERSION, "onsager ising")?;
    if let Some(found) = names.as_ref().map(Vec::len).filter(|&found| found != fields.len()) {
        let (what, reference, expected) = ("names", "spins", fields.len());
        return Err(Failure::at(path.display())(onsager::Error::Length {
            what,
            found,
            expected,
            reference,
        }));
    }
    let edges = edges
        .into_iter()
        .map(|(first, second, coupling)| Edge { spins: [first, second], coupling });
    Ok((Network::new(fields, edges).map_err(Failure::at(path.display()))?, names))
}

fn to_edges(network: &Network, names: Option<&[String]>) -> io::Result<Vec<u8>> {
    let (edges, fields) = (network.edges(), network.fields());
    // Fields of zero are listed only to keep the order of names, or the number of spins.
    let needs_last = !edges.iter().any(|edge| edge.spins[1] + 1 == fields.len());
    let is_listed = |&(spin, &field): &(usize, &f64)| {
        field != 0.0 || names.is_some() || (needs_last && spin + 1 == fields.len())
    };
    let name =
        |spin: usize| names.map_or_else(|| (spin + 1).to_string(), |names| names[spin].clone());
    let lines = (fields.iter().enumerate().filter(is_listed))
        .map(|(spin, &coupling)| Edge { spins: [spin; 2], coupling })
        .chain(edges.iter().copied())
        .map(|Edge { spins, coupling }| [name(spins[0]), name(spins[1]), format!("{coupling:?}")]);
    to_csv(std::iter::once(EDGE_HEADER.map(String::from)).chain(lines))
}

fn to_matrix(network: &Network, names: Option<&[String]>, is_npy: bool) -> io::Result<Vec<u8>> {
    let size = network.size();
    let mut bytes = match names {
        _ if is_npy => npy_header("<f8", &[size, size]),
        Some(names) => to_csv([names])?,
        None => Vec::new(),
    };
    bytes.try_reserve(size.saturating_mul(size).saturating_mul(size_of::<f64>()))?;
    for (spin, neighbours) in network.neighbours().into_iter().enumerate() {
        let mut row = vec![0.0; size];
        row[spin] = network.fields()[spin];
        neighbours.into_iter().for_each(|(other, coupling)| row[other] = coupling);
        if is_npy {
            bytes.extend(row.iter().flat_map(|value| value.to_le_bytes()));
        } else {
            bytes.extend(to_csv([row.iter().map(|value| format!("{value:?}"))])?);
        }
    }
    Ok(bytes)
}

/// If either triangle is empty, the other stands for both.
fn from_matrix(path: &Path, table: Table) -> Result<Named, Failure> {
    let size = table.rows;
    let build = || {
        let (matrix, mut row) = (table.operator()?, vec![0.0; size]);
        let (mut fields, mut triangles) = (Vec::new(), [Vec::new(), Vec::new()]);
        for spin in 0..size {
            matrix.copy_lines(Side::Rows, &[spin], &mut row);
            fields.push(std::mem::take(&mut row[spin]));
            for (other, &coupling) in row.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
                triangles[usize::from(other < spin)].push(Edge { spins: [spin, other], coupling });
            }
        }
        let [upper, lower] = triangles.map(|edges| Network::new(fields.clone(), edges));
        Ok([upper?, lower?])
    };
    let [upper, lower] = build().map_err(Failure::at(path.display()))?;
    if upper.edges().is_empty() {
        return Ok((lower, table.names));
    }
    let Some((spins, [above, below])) = asymmetry(&upper, &lower) else {
        return Ok((upper, table.names));
    };
    let [row, column] = spins.map(|spin| spin + 1);
    Err(Failure::Usage(format!(
        "{}: row {row}, column {column} holds {above:?}, but row {column}, column {row} holds \
         {below:?}; a matrix of couplings must be symmetric or triangular",
        path.display()
    )))
}

/// A pair whose two couplings differ by more than rounding to single precision, unless there is
/// no `lower` triangle.
fn asymmetry(upper: &Network, lower: &Network) -> Option<([usize; 2], [f64; 2])> {
    lower.edges().first()?;
    let coupling = |network: &Network, spins| {
        let found = network.edges().binary_search_by_key(&spins, |edge| edge.spins);
        found.map_or(0.0, |at| network.edges()[at].coupling)
    };
    (upper.edges().iter().chain(lower.edges()))
        .map(|edge| (edge.spins, [upper, lower].map(|network| coupling(network, edge.spins))))
        .find(|(_, [above, below])| (above - below).abs() > 1e-6 * above.abs() + 1e-12)
}
