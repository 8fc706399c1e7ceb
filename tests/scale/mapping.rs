//! Fits with less memory than the matrix takes. A mapped file does not count towards `ulimit -d`.

use super::*;

#[test]
fn a_fit_needs_no_room_for_its_matrix() {
    let files = Files::new(Shape::new(3000, 2000), |_| {});
    // Half of the matrix's 48 MB.
    let limit = "ulimit -d 24000;";
    for model in MODELS {
        let flags = format!("{model} --threads 1");
        assert_agree(&files.fit(limit, &flags), &files.fit("", &flags), 0.01);
    }
    let copying = files.run(&format!("{limit} \"$onsager\" fit X.npy --target 1 --threads 1"));
    assert!(String::from_utf8_lossy(&copying.stderr).contains("needs 48 MB"));
}
