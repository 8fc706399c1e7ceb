use super::*;

fn npy(descriptor: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descriptor}, 'fortran_order': {fortran}, 'shape': {shape}}}");
    let header = format!("{header:117}\n");
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

#[test]
fn native_floats_are_mapped() {
    let values = [1.0, 2.0, f64::INFINITY, 4.0, 5.0, 6.0];
    let data = values.map(f64::to_le_bytes).concat();
    let doubles = file(npy("'<f8'", "True", "(2, 3)", &data));
    let table = read_matrix(doubles.path(), &[]).unwrap();
    assert!(matches!(array(&table).storage, Storage::MappedDouble(_)));
    assert_eq!((table.rows, table.columns), (2, 3));
    assert_eq!(array(&table).order, onsager::operator::Order::ColumnMajor);
    assert_eq!(array(&table).values(), Values::Double(&values));

    let singles = file(npy("'<f4'", "False", "(1,)", &1.5f32.to_le_bytes()));
    let table = read_matrix(singles.path(), &[]).unwrap();
    assert!(matches!(array(&table).storage, Storage::MappedSingle(_)));
    assert_eq!(array(&table).values(), Values::Single(&[1.5]));
}

#[test]
fn other_types_are_converted_exactly() {
    use Values::{Byte, Double, Single};
    let cases: [(&str, &[u8], Values); 10] = [
        ("'|b1'", &[1], Byte(&[1])),
        ("'|i1'", &[0xff], Byte(&[-1])),
        ("'|u1'", &[0xff], Single(&[255.0])),
        ("'>i2'", &[0xff, 0], Single(&[-256.0])),
        ("'<u4'", &[1, 0, 0, 1], Double(&[16_777_217.0])),
        ("'<i8'", &(-7i64).to_le_bytes(), Double(&[-7.0])),
        ("'<f2'", &[0, 0xc1], Single(&[-2.5])),
        ("'<f2'", &[1, 0], Single(&[1.0 / 16_777_216.0])),
        ("'>f4'", &0.1f32.to_be_bytes(), Single(&[0.1])),
        ("'>f8'", &0.1f64.to_be_bytes(), Double(&[0.1])),
    ];
    for (descriptor, data, expected) in cases {
        let file = file(npy(descriptor, "False", "(1,)", data));
        let table = read_matrix(file.path(), &[]).unwrap();
        assert_eq!(array(&table).values(), expected, "{descriptor}");
    }
}

#[test]
fn a_target_is_taken_out_in_either_order() {
    for (fortran, data, features) in
        [("False", [1, 2, 3, 4, 5, 6], [1, 3, 4, 6]), ("True", [1, 4, 2, 5, 3, 6], [1, 4, 3, 6])]
    {
        let file = file(npy("'|u1'", fortran, "(2, 3)", &data));
        let (table, target) = with_target(file.path(), "2", &[]).unwrap();
        assert_eq!(array(&table).values(), Values::Byte(&features));
        assert_eq!((table.columns, target), (2, Target::Numbers(vec![2.0, 5.0])));
    }
}

#[test]
fn a_target_may_be_text_but_not_nan() {
    let read = |descriptor, data: &[u8]| {
        read_target(file(npy(descriptor, "False", "(2,)", data)).path(), 2)
    };
    let expected = Target::Words { classes: strings(&["a", "no"]), indices: vec![1, 0] };
    assert_eq!(read("'|S2'", b"noa\0").unwrap(), expected);
    assert_eq!(read("'<U2'", b"n\0\0\0o\0\0\0a\0\0\0\0\0\0\0").unwrap(), expected);
    let error = read("'<f2'", &[0, 0, 0, 0x7e]).unwrap_err();
    assert!(error.to_string().ends_with("row 2, column 1: NaN is not a finite number"));
}

#[test]
fn unusable_arrays_are_refused() {
    let array = |descriptor, shape| npy(descriptor, "False", shape, &[0; 16]);
    let short = "the file is cut short: shape [2, 3] needs 176 bytes, but it has 144";
    assert_refused(array("'<f8'", "(2, 3)"), short);
    let huge = "(1099511627776, 1099511627776)";
    assert_refused(array("'<f8'", huge), "the file is cut short");
    assert_refused(array("'<f8'", "(0, 9)"), "the file holds no data");
    assert_refused(array("'<f8'", "(1, 1, 2)"), "the array has shape [1, 1, 2]");
    assert_refused(array("'<c16'", "(1,)"), "the array holds complex numbers");
    assert_refused(array("'|O'", "(1,)"), "the array holds Python objects");
    assert_refused(array("[('a', '<f8')]", "(1,)"), "the array holds struct");
    assert_refused(array("'<f8'", "(-1,)"), "the .npy header is damaged");
    assert_refused(&array("'<f8'", "(1,)")[..40], "the .npy header is damaged");
}
