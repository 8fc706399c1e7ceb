//! Writing a file so that it is never seen half written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::failure::Failure;

/// Checks the name of a file to be written before any work is done. `reason` explains `extensions`.
pub fn checked_path(text: &str, extensions: &[&str], reason: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(text);
    if !extensions.iter().any(|extension| has_extension(&path, extension)) {
        return Err(format!("{reason}, so its name must end in .{}", extensions.join(" or .")));
    }
    if path.is_dir() {
        return Err("this is a folder".into());
    }
    match path.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        Some(folder) => Err(format!("there is no folder {}", folder.display())),
        None => Ok(path),
    }
}

pub fn svg_path(text: &str) -> Result<PathBuf, String> {
    checked_path(text, &["svg"], "a plot is an SVG picture")
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Replaces the file at `path` in one step, so a failure or a kill leaves the earlier one whole.
///
/// A replaced file keeps its permissions, and a new one gets the usual ones. A link is followed.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let permissions = match fs::metadata(path) {
        // A device or a pipe, such as /dev/stdout, must be written to rather than replaced.
        Ok(existing) if !existing.is_file() => return fs::write(path, contents),
        Ok(existing) if existing.permissions().readonly() => {
            return Err(ErrorKind::PermissionDenied.into());
        }
        Ok(existing) => Some(existing.permissions()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let path = resolved(path)?;
    // Renaming is atomic only within a file system, so the draft goes beside its target. It is
    // created here because `tempfile` would make it private to its owner.
    let mut draft = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(&path), |draft| File::create_new(draft))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    // This closes the draft first. Windows may refuse to rename an open file.
    draft.into_temp_path().persist(path)?;
    Ok(())
}

/// Writes what `contents` gives, and names the file in any failure.
pub fn write_file(
    path: &Path,
    contents: impl FnOnce() -> io::Result<Vec<u8>>,
) -> Result<(), Failure> {
    let written = contents().and_then(|contents| write_atomically(path, &contents));
    written.map_err(|source| Failure::Write { path: path.to_owned(), source })
}

/// The one true name of a file, which need not exist although its folder must.
pub fn resolved(path: &Path) -> io::Result<PathBuf> {
    match (fs::canonicalize(path), fs::read_link(path)) {
        (Err(error), Ok(target)) if error.kind() == ErrorKind::NotFound => {
            resolved(&path.with_file_name(target))
        }
        (Err(error), _) if error.kind() == ErrorKind::NotFound => {
            let folder = fs::canonicalize(path.with_file_name("."))?;
            Ok(folder.join(path.file_name().unwrap_or_default()))
        }
        (found, _) => found,
    }
}

/// Saves a model with `write`, unless its solver stopped short. An earlier one is then kept.
pub fn write_if_converged(
    path: &Option<PathBuf>,
    converged: bool,
    write: impl FnOnce(&Path) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let Some(path) = path else { return Ok(()) };
    if converged {
        return write(path);
    }
    crate::tell(&format!("{} is not written, since the solver stopped short", path.display()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_and_no_draft_remains() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("model.json");
        write_atomically(&path, b"earlier").unwrap();
        write_atomically(&path, b"later").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"later");
        assert!(write_atomically(directory.path(), b"").is_err());
        assert!(write_atomically(&directory.path().join("absent/file"), b"").is_err());
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn permissions_and_links_are_those_of_a_plain_write() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let directory = tempfile::tempdir().unwrap();
        let [plain, atomic, link] = ["plain", "atomic", "link"].map(|n| directory.path().join(n));
        let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        fs::write(&plain, b"").unwrap();
        write_atomically(&atomic, b"").unwrap();
        assert_eq!(mode(&atomic), mode(&plain));

        fs::set_permissions(&atomic, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&atomic, &link).unwrap();
        write_atomically(&link, b"through").unwrap();
        assert_eq!(mode(&atomic), 0o640);

        fs::set_permissions(&atomic, fs::Permissions::from_mode(0o440)).unwrap();
        assert!(write_atomically(&atomic, b"refused").is_err());
        assert_eq!(fs::read(&atomic).unwrap(), b"through");
    }
}
