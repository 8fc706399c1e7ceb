mod market;
mod npy;
mod targets;
mod text;

use std::io::Write;

use tempfile::NamedTempFile;

use super::table::{Array, Matrix, Storage, Values};
use super::*;

fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file
}

fn array(table: &Table) -> &Array {
    let Matrix::Dense(array) = &table.matrix else { panic!("the table is sparse") };
    array
}

fn with_target(
    path: &Path,
    target: &str,
    ignore: &[String],
) -> Result<(Table, Target), InputError> {
    let data = read_table(path, Request { target: Some(target), weights: None, ignore })?;
    Ok((data.table, data.target.unwrap()))
}

fn strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

#[track_caller]
fn assert_refused(contents: impl AsRef<[u8]>, expected: &str) {
    let file = file(contents);
    let message = read_matrix(file.path(), &[]).unwrap_err().to_string();
    let start = format!("{}: {expected}", file.path().display());
    assert!(message.starts_with(&start), "{message}\nis not\n{start}");
}

#[test]
fn other_kinds_of_file_are_refused() {
    assert_refused("", "the file holds no data");
    assert_refused(b"PK\x03\x04", "this is a zip archive");
    assert_refused(b"\x1f\x8b\x08", "the file is compressed");
    assert_refused(b"\xff\xfe1\0", "this is neither a .npy file nor UTF-8");
    let directory = tempfile::tempdir().unwrap();
    let error = read_target(directory.path(), 1).unwrap_err();
    assert!(matches!(error, InputError::Unreadable { .. }));
}

#[test]
fn a_vector_is_a_row_or_a_column() {
    for text in ["0\n1\n1\n", "0 1 1", "my y\n0\n1\n1", ",0\n0,0\n1,1\n2,1"] {
        assert_eq!(
            read_target(file(text).path(), 3).unwrap(),
            Target::Numbers(vec![0.0, 1.0, 1.0])
        );
    }
    let error = read_target(file("1,2,3\n4,5,6").path(), 2).unwrap_err();
    assert!(error.to_string().ends_with("found 2 rows and 3 columns"));
}
