mod npy;
mod text;

use std::io::Write;

use tempfile::NamedTempFile;

use super::*;

fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file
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
    let error = read_vector(directory.path()).unwrap_err();
    assert!(matches!(error, InputError::Unreadable { .. }));
}

#[test]
fn a_vector_is_a_row_or_a_column() {
    for text in ["0\n1\n1\n", "0 1 1", "my y\n0\n1\n1", ",0\n0,0\n1,1\n2,1"] {
        assert_eq!(read_vector(file(text).path()).unwrap(), [0.0, 1.0, 1.0]);
    }
    let error = read_vector(file("1,2,3\n4,5,6").path()).unwrap_err();
    assert!(error.to_string().ends_with("found 2 rows and 3 columns"));
}
