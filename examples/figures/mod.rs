//! What the examples that draw figures share.

use std::path::PathBuf;

pub type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Evenly spaced values, with both ends.
pub fn grid(from: f64, to: f64, count: u32) -> Vec<f64> {
    (0..count).map(|step| from + (to - from) * f64::from(step) / f64::from(count - 1)).collect()
}

/// Writes a file into the folder named on the command line, or else into `target/figures`.
pub fn save(name: &str, contents: impl AsRef<[u8]>) -> Fallible {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or("target/figures".into()));
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join(name), contents)?;
    println!("wrote {}", folder.join(name).display());
    Ok(())
}
