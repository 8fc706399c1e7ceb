use super::*;

fn words(classes: &[&str], indices: &[usize]) -> Target {
    Target::Words { classes: strings(classes), indices: indices.to_vec() }
}

#[test]
fn words_are_sorted_classes_whatever_their_case() {
    let text = "y,a\nYes,1\n# a note\nno,2\n YES ,3\n<=50K,4";
    let (table, target) = with_target(file(text).path(), "y", &[]).unwrap();
    assert_eq!((table.rows, target), (4, words(&["<=50K", "no", "Yes"], &[2, 1, 2, 0])));
    let from_r = "\"a\" \"y\"\n\"7\" 1.5 \"M\"\n\"3\" 2 \"B\"";
    assert_eq!(with_target(file(from_r).path(), "y", &[]).unwrap().1, words(&["B", "M"], &[1, 0]));
}

#[test]
fn stray_and_missing_cells_are_errors() {
    for (cells, expected) in [
        (["x", "1", "2"], r#"line 2, column 2 ("y"): "x" is not a number"#),
        (["M", "B", "1"], r#"line 4, column 2 ("y"): "1" is a number in a column of words"#),
        (["M", "", "B"], r#"line 3, column 2 ("y"): the value is missing"#),
        (["M", "NA", "B"], r#"line 3, column 2 ("y"): "NA" marks a missing value"#),
        (["?", "M", "B"], r#"line 2, column 2 ("y"): "?" marks a missing value"#),
        (["M", "B", "NaN"], r#"line 4, column 2 ("y"): "NaN" is not a finite number"#),
    ] {
        let [first, second, third] = cells;
        let file = file(format!(",y\n0,{first}\n1,{second}\n2,{third}"));
        let in_table = with_target(file.path(), "y", &[]).unwrap_err();
        for error in [in_table, read_target(file.path(), 3).unwrap_err()] {
            assert!(error.to_string().ends_with(expected), "{error}");
        }
    }
}

#[test]
fn files_of_words_agree() {
    for text in [
        "type 2\ntype 1\ntype 1",
        "\u{feff}# note\r\nlabel\r\ntype 2\r\n\r\ntype 1\r\nType 1\r\n",
        "0\ntype 2\ntype 1\ntype 1",
        ",0\n5,type 2\n3,type 1\n9,type 1",
        "0\ttype 2\n1\ttype 1\n2\ttype 1",
        "id;y\n1;type 2\n2;type 1\n3;type 1",
        "\"x\"\n\"1\" \"type 2\"\n\"2\" \"type 1\"\n\"3\" \"type 1\"",
        "type 2,type 1,type 1",
        " y\n0 \"type 2\"\n1 \"type 1\"\n2 \"type 1\"",
    ] {
        let target = read_target(file(text).path(), 3).unwrap_or_else(|e| panic!("{text:?}: {e}"));
        assert_eq!(target, words(&["type 1", "type 2"], &[1, 0, 0]), "{text:?}");
    }
}

#[test]
fn the_number_of_rows_settles_a_leading_zero() {
    let read = |text, rows| read_target(file(text).path(), rows).unwrap();
    assert_eq!(read("0\n0.5\n1.5", 2), Target::Numbers(vec![0.5, 1.5]));
    assert_eq!(read("0\n0.5\n1.5", 3), Target::Numbers(vec![0.0, 0.5, 1.5]));
    assert_eq!(read("0,2.5\n1,0.5\n2,1.5", 3), Target::Numbers(vec![2.5, 0.5, 1.5]));
}

#[test]
fn a_wrong_length_is_not_mended_with_the_header() {
    for (text, expected) in [
        ("M\nB\nM\nB\nB\nB", "found 6 values, but the matrix has 5 rows"),
        ("y\nM\nB\nM\nB", r#"found 4 values below the header "y", but"#),
        ("x\n1\n2\n3\n4", r#"found 4 values below the header "x", but"#),
        ("0\n1\n0\n1\n1\n1", "if the first, 0, is the header that pandas"),
        ("NA\nM\nB\nM\nB\nB", "line 1, column 1"),
        ("a,M\nb,B\nc,M\nd,B\ne,B", "found 5 rows and 2 columns"),
    ] {
        let error = read_target(file(text).path(), 5).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
