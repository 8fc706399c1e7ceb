//! Keeps the manual in step with the files that it points to.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The README and the pages under `docs`, from the root.
fn pages() -> Vec<PathBuf> {
    let names = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let paths = names.map(|name| Path::new("docs").join(name));
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain(["README.md".into()]).collect()
}

/// The fragment with which a link names a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&c| c.is_alphanumeric() || "-_".contains(c)).collect()
}

#[test]
fn every_rust_snippet_is_a_doctest() {
    let library = read("src/lib.rs");
    for page in pages() {
        for fence in read(&page).lines().filter(|line| line.starts_with("```rust")) {
            assert_eq!(fence, "```rust", "in {}", page.display());
            let name = format!("{}\")", page.file_name().unwrap().display());
            assert!(library.contains(&format!("/{name}")), "add {} to `Manual`", page.display());
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        let text = read(&page);
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == fragment)
            };
            let exists = root().join(&target).exists() && (fragment.is_empty() || has_heading());
            assert!(exists, "{} links to {link}", page.display());
        }
    }
}

#[test]
fn every_test_that_the_map_of_the_papers_names_exists() {
    let map = read("docs/papers.md");
    let rows = map.lines().filter(|line| line.matches(" | ").count() == 2);
    let tests: Vec<_> = rows
        .filter_map(|row| row.strip_suffix("` |")?.rsplit('`').next()?.split_once("::"))
        .collect();
    assert!(tests.len() > 40);
    for (module, test) in tests {
        let source = read(format!("tests/suite/{module}.rs"));
        assert!(source.contains(&format!("fn {test}(")), "there is no test {module}::{test}");
    }
}
