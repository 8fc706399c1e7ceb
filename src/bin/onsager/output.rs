//! Writes columns of results as CSV or `.npy`.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::failure::Failure;
use crate::input::NPY_MAGIC;
use crate::save::{checked_path, has_extension, write_file};

#[derive(Clone, Copy)]
pub enum Column<'a> {
    Numbers(&'a [f64]),
    Words(&'a [String]),
}

impl Column<'_> {
    fn rows(self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Words(words) => words.len(),
        }
    }

    fn cell(self, row: usize) -> Option<String> {
        match self {
            // `Debug` gives the fewest digits that read back exactly, with an exponent if need be.
            Self::Numbers(values) => {
                values.get(row).filter(|value| value.is_finite()).map(|value| format!("{value:?}"))
            }
            Self::Words(words) => words.get(row).cloned(),
        }
    }
}

/// Parses the name of a file for [`write_table`].
pub fn table_path(text: &str) -> Result<PathBuf, String> {
    checked_path(text, &["csv", "npy"], "a table is written as CSV or as a NumPy vector")
}

/// Writes CSV, with `names` as a first column. A `.npy` file gets the first column of numbers alone.
pub fn write_table(
    path: &Path,
    names: Option<&[String]>,
    columns: &[(&str, Column)],
) -> Result<(), Failure> {
    let first = columns.iter().filter(|column| matches!(column.1, Column::Numbers(_))).take(1);
    let vector = || npy(&first.copied().collect::<Vec<_>>(), &[]);
    write_file(path, || if has_extension(path, "npy") { vector() } else { csv(names, columns) })
}

/// The same, but a `.npy` file gets all the columns.
pub fn write_matrix(
    path: &Path,
    names: Option<&[String]>,
    columns: &[(&str, Column)],
) -> Result<(), Failure> {
    let matrix = || npy(columns, &[columns.len()]);
    write_file(path, || if has_extension(path, "npy") { matrix() } else { csv(names, columns) })
}

/// The text on one line, with an apostrophe first if a spreadsheet would take it for a formula.
pub fn text_cell(text: &str) -> String {
    let line = text.replace(char::is_control, " ");
    let is_formula = line.trim_start().starts_with(['=', '+', '-', '@'])
        && !line.trim().parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{line}") } else { line }
}

/// Lines of CSV, in which each cell is a [`text_cell`].
pub fn to_csv(
    rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
) -> io::Result<Vec<u8>> {
    // Many readers also cut at semicolons. The writer quotes any cell that holds its comment mark.
    let mut writer = csv::WriterBuilder::new().comment(Some(b';')).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| text_cell(cell.as_ref())))?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

/// The start of a `.npy` file that holds values of NumPy's type `kind`, row by row.
pub fn npy_header(kind: &str, shape: &[usize]) -> Vec<u8> {
    // With the ten bytes before it, this aligns the values to 64 bytes, as NumPy does.
    const HEADER_BYTES: u8 = 118;
    let shape: String = shape.iter().map(|length| format!("{length},")).collect();
    let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}");
    let header = format!("{header:width$}\n", width = usize::from(HEADER_BYTES) - 1);
    [NPY_MAGIC, &[1, 0, HEADER_BYTES, 0], header.as_bytes()].concat()
}

fn csv(names: Option<&[String]>, columns: &[(&str, Column)]) -> io::Result<Vec<u8>> {
    let names = names.map(|names| ("name", Column::Words(names)));
    let columns = || names.iter().chain(columns);
    let header: Vec<String> = columns().map(|&(title, _)| title.into()).collect();
    let row = |row| columns().map(|(_, column)| column.cell(row).unwrap_or_default()).collect();
    let rows = columns().map(|(_, column)| column.rows()).max().unwrap_or(0);
    to_csv(std::iter::once(header).chain((0..rows).map(row)))
}

/// Columns of numbers, as an array whose shape is their length and then `rest`.
fn npy(columns: &[(&str, Column)], rest: &[usize]) -> io::Result<Vec<u8>> {
    let numbers = columns.iter().filter_map(|(_, column)| match column {
        Column::Numbers(values) => Some(values),
        Column::Words(_) => None,
    });
    let no_numbers = || io::Error::new(ErrorKind::InvalidInput, "there are no numbers; use .csv");
    let rows = numbers.clone().next().ok_or_else(no_numbers)?.len();
    let mut bytes = npy_header("<f8", &[&[rows], rest].concat());
    for row in 0..rows {
        bytes.extend(numbers.clone().flat_map(|values| values[row].to_le_bytes()));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::{Target, read_target};

    const VALUES: [f64; 3] = [-0.1, 1e-300, 1.0 / 3.0];

    #[test]
    fn text_stays_text_and_numbers_are_exact() {
        let directory = tempfile::tempdir().unwrap();
        let [csv, npy] = ["a.csv", "a.NPY"].map(|name| directory.path().join(name));
        let names = ["=1+1", "a,b", "-1"].map(String::from);
        for path in [&csv, &npy] {
            write_table(path, Some(&names), &[("mean", Column::Numbers(&VALUES))]).unwrap();
        }
        let expected = "name,mean\n'=1+1,-0.1\n\"a,b\",1e-300\n-1,0.3333333333333333\n";
        assert_eq!(std::fs::read_to_string(csv).unwrap(), expected);
        assert!(write_table(&npy, None, &[("label", Column::Words(&names))]).is_err());
        assert_eq!(read_target(&npy, 3).unwrap(), Target::Numbers(VALUES.to_vec()));
    }

    #[test]
    fn a_cell_stays_whole_whichever_separator_is_assumed() {
        let line = to_csv([["a;=1", "say \"b\"", " @c\nd", "'=e"]]).unwrap();
        assert_eq!(line, b"\"a;=1\",\"say \"\"b\"\"\",' @c d,'=e\n");
    }

    #[test]
    fn a_bad_path_is_refused() {
        assert!(table_path("a.CSV").is_ok());
        assert!(table_path("a.xlsx").unwrap_err().ends_with("must end in .csv or .npy"));
        assert_eq!(table_path("absent/a.npy").unwrap_err(), "there is no folder absent");
    }
}
