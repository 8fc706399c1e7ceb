//! Reads a network from lines of two spins and their coupling.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use onsager::ising::{Edge, Network};

use super::columns::Query;
use super::error::{EdgeProblem, Problem};
use super::layout::Layout;
use super::number::{Numbers, is_number};
use super::records::{Lines, Record, unescape};

struct Entry {
    line: usize,
    /// Places in the list of labels.
    spins: [usize; 2],
    value: f64,
}

pub fn read(reader: impl BufRead) -> Result<(Network, Option<Vec<String>>), Problem> {
    let (labels, entries) = read_entries(reader)?;
    let numbers: Option<Vec<usize>> = labels.iter().map(|label| spin_number(label)).collect();
    let names = numbers.is_none().then_some(labels);
    let mut places = numbers.unwrap_or_else(|| (0..names.iter().flatten().count()).collect());
    if !places.contains(&0) {
        places.iter_mut().for_each(|place| *place -= 1);
    }
    let size = places.iter().max().ok_or(Problem::Empty)?.saturating_add(1);
    if super::is_too_empty(size, entries.len()) {
        return Err(EdgeProblem::TooEmpty { size, lines: entries.len() }.into());
    }

    // A list may give each edge in both directions.
    let mut pairs = BTreeMap::new();
    for Entry { line, spins, value } in entries {
        let mut spins = spins.map(|label| places[label]);
        spins.sort_unstable();
        let (earlier_line, earlier) = *pairs.entry(spins).or_insert((line, value));
        if earlier != value {
            return Err(EdgeProblem::Repeated { line, value, earlier_line, earlier }.into());
        }
    }
    let (mut fields, mut edges) = (vec![0.0; size], Vec::new());
    for (spins, (_, coupling)) in pairs {
        if spins[0] == spins[1] {
            fields[spins[0]] = coupling;
        } else {
            edges.push(Edge { spins, coupling });
        }
    }
    Ok((Network::new(fields, edges)?, names))
}

/// The spins' labels, in the order of their first mention, and the lines.
fn read_entries(reader: impl BufRead) -> Result<(Vec<String>, Vec<Entry>), Problem> {
    let mut lines = Lines::new(reader)?;
    let Layout { separator, heading, .. } = Layout::read(&mut lines, Query::default())?;
    let (first, last) = (heading.labels, heading.labels + 2);
    if heading.columns != last + 1 {
        return Err(EdgeProblem::Columns(heading.columns - first).into());
    }

    let mut numbers = Numbers::new(separator.usual_mark());
    let (mut labels, mut places, mut entries) = (Vec::new(), HashMap::new(), Vec::new());
    let mut record = Record::default();
    while lines.read_record(&mut record, separator)? {
        if record.is_comment() {
            continue;
        }
        record.check_width(heading.columns)?;
        let line = record.line;
        let mut place = |column| {
            let cell = unescape(record.cell(column));
            if cell.is_empty() || (is_number(&cell) && spin_number(&cell).is_none()) {
                return Err(EdgeProblem::Spin { line, cell });
            }
            Ok(*places.entry(cell).or_insert_with_key(|label: &String| {
                labels.push(label.clone());
                labels.len() - 1
            }))
        };
        let spins = [place(first)?, place(first + 1)?];
        let value = numbers.read(record.cell(last), line, last).map_err(|bad| bad.under(None))?;
        entries.push(Entry { line, spins, value });
    }
    numbers.into_doubt().map_or(Ok((labels, entries)), |bad| Err(bad.under(None)))
}

/// `numpy.savetxt` writes even whole numbers with a fraction and an exponent.
fn spin_number(label: &str) -> Option<usize> {
    let number: f64 = label.parse().ok()?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
}
