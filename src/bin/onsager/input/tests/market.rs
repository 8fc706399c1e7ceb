use super::*;

fn market(rest: &str) -> String {
    format!("%%MatrixMarket matrix {rest}")
}

/// The entries, column by column.
fn entries(table: &Table) -> Vec<f64> {
    let matrix = table.operator().unwrap();
    let mut entries = vec![0.0; table.rows * table.columns];
    for (column, out) in entries.chunks_mut(table.rows).enumerate() {
        let unit: Vec<_> = (0..table.columns).map(|at| f64::from(at == column)).collect();
        matrix.apply(&unit, out);
    }
    entries
}

#[test]
fn every_layout_and_symmetry_is_read() {
    for (rest, expected) in [
        ("coordinate real general\n%\n\n2 2 3\n1 2 .5\n2 1 3\n1 2 1", [0.0, 3.0, 1.5, 0.0]),
        ("coordinate INTEGER Symmetric\r\n2 2 2\r\n1 1 4\r\n2\t1  3\r\n", [4.0, 3.0, 3.0, 0.0]),
        ("coordinate pattern skew-symmetric\n2 2 1\n2 1", [0.0, 1.0, -1.0, 0.0]),
        ("array real general\n2 2\n1\n2\n% \"note\n3\n4", [1.0, 2.0, 3.0, 4.0]),
        ("array real symmetric\n2 2\n1\n2\n3", [1.0, 2.0, 2.0, 3.0]),
        ("array integer skew-symmetric\n2 2\n5", [0.0, 5.0, -5.0, 0.0]),
    ] {
        let table = read_matrix(file(market(rest).to_lowercase()).path(), &[]).unwrap();
        assert_eq!(entries(&table), expected, "{rest}");
        assert_eq!(matches!(table.matrix, Matrix::Sparse(_)), rest.starts_with("coordinate"));
    }
}

#[test]
fn a_target_is_a_column_or_a_file() {
    let expected = Target::Numbers(vec![0.0, 7.0]);
    let both = file(market("coordinate real general\n2 3 3\n1 1 1\n2 2 7\n2 3 4"));
    let (table, target) = with_target(both.path(), "2", &[]).unwrap();
    assert_eq!((entries(&table), &target), (vec![1.0, 0.0, 0.0, 4.0], &expected));
    for rest in ["coordinate real general\n1 2 1\n1 2 7", "array real general\n2 1\n0\n7"] {
        assert_eq!(read_target(file(market(rest)).path(), 2).unwrap(), expected);
    }
}

#[test]
fn damaged_files_are_refused() {
    for (rest, expected) in [
        ("coordinate complex general", r#"the Matrix Market banner has "complex" where"#),
        ("array real general", "the file holds no data"),
        ("array real symmetric\n2 3", "the header claims a symmetry"),
        (
            "array real general\n99999999999 99999999999\n1",
            "the header claims 18446744073709551615",
        ),
        ("coordinate real general\n2 2 9999999999", "the header claims 9999999999 entries or more"),
        ("coordinate real general\n999999999 2 1\n1 1 1", "the header claims a 999999999 x 2"),
        (
            "coordinate real general\n2 2 2\n1 1 1",
            "the header claims 2 entries, but the file has 1",
        ),
        ("array real general\n1 1\n1\n2", "the header claims 1 entries, but the file has 2"),
        ("coordinate real general\n2 2 1\n0 1 1", r#"line 3, column 1: "0" is not a whole number"#),
        ("coordinate real general\n2 2 1\n1 1 nan", r#"line 3, column 3: "nan" is not a finite"#),
        ("coordinate real general\n2 2 1\n1 1", "line 3, column 3: expected 3 cells"),
        ("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1", "line 4 is across the diagonal"),
        ("coordinate real skew-symmetric\n2 2 1\n1 1 1", "line 3: a skew-symmetric matrix"),
    ] {
        assert_refused(market(rest), expected);
    }
}
