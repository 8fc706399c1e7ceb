use super::*;

const VALUES: Values = Values::Double(&[1.5, -2.0, 3.0, 0.25]);

#[track_caller]
fn assert_reads(text: &str, names: Option<&[&str]>, values: Values) {
    let table = read_matrix(file(text).path(), &[]).unwrap_or_else(|e| panic!("{text:?}: {e}"));
    assert_eq!(array(&table).values(), values, "{text:?}");
    assert_eq!(table.names, names.map(strings), "{text:?}");
}

#[test]
fn dialects_without_a_header_agree() {
    for text in [
        "1.5,-2\n3,0.25",
        "\u{feff}1.5,\u{2212}2\r\n\r\n3,.25\r\n",
        "1.5,-2\r3,0.25\r",
        "1,5;-2\n;\n3;0,25\n",
        "1,5\t-2\n3\t2,5e-1\n",
        "  1.5   -2\n +3 \t0.25 \n",
        "1.5, -2,\n3, 0.25,\n",
        "\"1,5\",\"-2\"\n\"3\",\"0,25\"\n",
        "# made on day 3\n1.5 -2\n3 0.25\n# the \"end\n",
    ] {
        assert_reads(text, None, VALUES);
    }
}

#[test]
fn dialects_with_a_header_agree() {
    for text in [
        "a,b\n1.5,-2\n3,0.25\n",
        "Results 2024,\n,\na,b,\n1.5,-2,\n3,0.25,\n",
        "sep=;\na;b\n1,5;-2\n3;0,25\n",
        "# note\n# a b\n1.5,-2\n3,0.25\n",
        "# x,y\na,b\n1.5,-2\n3,0.25\n",
        ",a,b\n0,1.5,-2\n1,3,0.25\n",
        ",Unnamed: 0,a,b\n0,0,1.5,-2\n1,1,3,0.25\n",
        "\"\",\"a\",\"b\"\n\"x\",1.5,-2\n\"y\",3,0.25\n",
        "\"a\" \"b\"\n\"7\" 1.5 -2\n\"9\" 3 0.25\n",
        " a b\n0 1.5 -2\n1 3 0.25\n",
        "a\tb\n1\t1.5\t-2\n2\t3\t0.25\n",
    ] {
        assert_reads(text, Some(&["a", "b"]), VALUES);
    }
    let quoted = "\"a,\n\"\"x\"\"\", \"b\"\n1.5,-2\n3,0.25";
    assert_reads(quoted, Some(&["a,\n\"x\"", "b"]), VALUES);
}

#[test]
fn a_counting_row_is_a_header_only_with_evidence() {
    assert_reads(",0,1\n0,1.5,-2\n1,3,0.25", Some(&["0", "1"]), VALUES);
    let floats = "1.5,-2.0,3.0,0.25";
    let names = ["0", "1", "2", "3"];
    assert_reads(&format!("0,1,2,3\n{floats}"), Some(&names), VALUES);
    assert_refused("0,1,2\n2,0,1\n", "line 1 counts up from 0");
    assert_refused("0,1\n0.5,1.6\n", "line 1 counts up from 0");
    assert_refused("0\n0.5\n", "line 1 counts up from 0");
    assert_refused(",0,1\n1,1,0\n1,0,0", "line 1, column 1: the value is");
}

#[test]
fn errors_give_the_place() {
    for (text, expected) in [
        ("a,b\r\n\r\n1,\r\n3,4", r#"line 3, column 2 ("b"): the value is missing"#),
        ("\"a\nb\",c\n1,x", r#"line 3, column 2 ("c"): "x" is not a number"#),
        (",a\n0,1\n1,NaN", r#"line 3, column 2 ("a"): "NaN" is not a finite"#),
        ("1.5,2\n3,1e999", r#"line 2, column 2: "1e999" is not a finite"#),
        ("1\t2\t3\n4\t\t6", "line 2, column 2: the value is missing"),
        ("y\n1\n\"\"\n2", r#"line 3, column 1 ("y"): the value is missing"#),
        ("1,2\n3\n4,5", "line 2, column 2: expected 2 cells in the row, but found 1"),
        ("a,b\n5,2,3\n4,5,6", "line 2, column 3: expected 2 cells in the row, but found 3"),
        ("1,2\n\"3,4\n5,6", "line 2: a cell opens with a quote"),
        ("1,5;2\n1.234;4", r#"line 2, column 1: "1.234" has a different decimal"#),
        ("7\t1,234\n8\t12,000", r#"line 1, column 2: "1,234" could have"#),
        ("y\n1,5\n2,5", "line 1 is not a header for the 2 columns"),
        (",a\nx,1\ny,2\nTotal,3\n", "line 4 looks like a row of totals"),
        ("a,b\n", "the file holds no data"),
    ] {
        assert_refused(text, expected);
    }
    assert_refused(b"a,b\n1,2\n\xe9,3", "line 3 is not UTF-8");
}

#[test]
fn a_bad_first_row_is_not_taken_for_a_header() {
    for (text, expected) in [
        ("1,x,3\n4,5,6", "line 1, column 2"),
        ("NA,NA\n4,5", "line 1, column 1"),
        ("#N/A,2\n4,5", "line 1, column 1"),
        (",2.5\n4,5", "line 1, column 1"),
        ("1.2.3\n4", "line 1, column 1"),
        ("nan\n4", "line 1, column 1"),
        ("\"\"\n4", "line 1, column 1"),
        ("1\n2,3\n4,5", "line 1, column 2"),
        ("a,b\nx,y\n4,5", "line 2, column 1"),
    ] {
        assert_refused(text, expected);
    }
}

#[test]
fn columns_are_found_by_name_or_number() {
    for (text, target, ignore) in [
        ("id,a,Y,b\n\"x, 1\",1.5,7,-2\n# 2,3,8,0.25", " y", "ID"),
        ("Y,a,y,b\nx,1.5,7,-2\n,3,8,0.25", "y", "Y"),
        ("id,2019,y,2020\nx,1.5,7,-2\nz,3,8,0.25", "y", "id"),
        ("x,1.5,7,-2\nz,3,8,0.25", "3", "1"),
    ] {
        let (table, y) = with_target(file(text).path(), target, &strings(&[ignore])).unwrap();
        assert_eq!((table.rows, table.columns), (2, 2), "{text:?}");
        assert_eq!(
            (array(&table).values(), y),
            (VALUES, Target::Numbers(vec![7.0, 8.0])),
            "{text:?}"
        );
    }
    for (text, target, expected) in [
        ("a,b\n1,2", "c", r#"the columns are "a", "b""#),
        ("ab,AB\n1,2", "Ab", r#"more than one column is named "Ab""#),
        ("1,2", "0", "columns are numbered 1 to 2"),
    ] {
        let error = with_target(file(text).path(), target, &[]).unwrap_err();
        assert!(error.to_string().ends_with(expected), "{error}");
    }
}

#[test]
fn rows_beyond_the_sample_keep_their_values_and_lines() {
    let text: String = (1..=20_000).map(|n| format!("{n}.5\r\n")).collect();
    let expected: Vec<_> = (1..=20_000).map(|n| f64::from(n) + 0.5).collect();
    assert_eq!(read_target(file(&text).path(), 20_000).unwrap(), Target::Numbers(expected));
    assert_refused(text + "x", "line 20001, column 1");
}

#[test]
fn blocks_are_joined_in_order() {
    let values: Vec<_> = (1..=1_200_000).map(f64::from).collect();
    let text: String = values.chunks(2).map(|row| format!("{},{}\n", row[0], row[1])).collect();
    let table = read_matrix(file(text).path(), &[]).unwrap();
    assert!(array(&table).values() == Values::Double(&values));
}

#[test]
fn a_text_column_suggests_ignoring_it() {
    let hint = "is not a number; to leave out a column of text, pass --ignore";
    assert_refused("a,town\n1,Ely", &format!(r#"line 2, column 2 ("town"): "Ely" {hint} "town""#));
    assert_refused("1,Ely\n2,Rye", &format!(r#"line 1, column 2: "Ely" {hint} 2, or"#));
}

#[test]
fn named_columns_come_in_the_order_asked() {
    let names = strings(&["a", "b"]);
    for (text, ignore) in [
        ("note,B,a,y\n\"x,\ny\",-2,1.5,\nNA,0.25,3,", "absent"),
        ("b,2019,a\n-2,,1.5\n0.25,z,3", "a"),
        ("x,1.5,-2\nz,3,0.25", "1"),
    ] {
        let table = read_named(file(text).path(), &names, &strings(&[ignore])).unwrap();
        assert_eq!(array(&table).values(), VALUES, "{text:?}");
    }
    let years = strings(&["2019", "2020"]);
    let table = read_named(file("2019,2020\n1.5,-2\n3,0.25").path(), &years, &[]).unwrap();
    assert_eq!(array(&table).values(), VALUES);
    let error = read_named(file("a,c\n1,2").path(), &names, &[]).unwrap_err();
    assert!(error.to_string().contains(r#"no column is named "b""#));
    assert!(read_named(file("a,c\n1,2").path(), &strings(&["a", "A"]), &[]).is_err());
}

#[test]
fn weights_are_set_apart_and_features_keep_their_numbers() {
    for (header, [target, weights, feature]) in
        [("y,a,w,b\n", ["y", "w", "B"]), ("", ["1", "3", "4"])]
    {
        let file = file(format!("{header}7,1.5,2,-2\n8,3,0.5,0.25"));
        let request = Request { target: Some(target), weights: Some(weights), ignore: &[] };
        let data = read_table(file.path(), request).unwrap();
        assert_eq!((array(&data.table).values(), data.weights), (VALUES, Some(vec![2.0, 0.5])));
        assert_eq!(data.table.find(feature).unwrap(), 1);
        assert!(data.table.find(weights).unwrap_err().to_string().contains("is not a feature"));
        assert!(read_table(file.path(), Request { weights: Some(target), ..request }).is_err());
    }
}

#[test]
fn numbers_of_every_length_are_rounded_correctly() {
    let mut cells = vec!["-0.0".to_owned(), "9007199254740993".to_owned()];
    for n in 1..4000 {
        let (value, decimals) = (f64::from(n).tan() * 1e3, n as usize % 22);
        cells.extend([format!("{value:.decimals$}"), format!("{value:.decimals$e}")]);
    }
    let expected: Vec<f64> = cells.iter().map(|cell| cell.parse().unwrap()).collect();
    let text = cells.chunks(2).map(|row| row.join(";") + "\n").collect::<String>();
    for text in [text.replace('.', ","), text] {
        assert_reads(&text, None, Values::Double(&expected));
    }
}

#[test]
fn short_junk_never_panics() {
    let pieces = ["0", "1.5", "é", ",", ";", " ", "\t", "\"", "\n", "# "];
    for code in 0..100_000 {
        let piece = |place| pieces[code / 10usize.pow(place) % 10];
        let junk: String = (0..5).map(piece).collect();
        let _ = super::super::text::read(junk.as_bytes(), Query::default());
        let _ = vector::from_text(junk.as_bytes(), 2);
    }
}
