//! Finds the columns that the user named.

use super::error::Problem;

/// The columns to set apart from the matrix.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub target: Option<&'a str>,
    pub ignore: &'a [String],
}

/// Positions in the file, counting from 0.
pub struct Selection {
    pub features: Vec<usize>,
    pub target: Option<usize>,
}

impl Request<'_> {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let ignored = self.ignore.iter().map(String::as_str);
        self.target.into_iter().chain(ignored)
    }

    /// Sorts `columns` columns, of which the first `labels` only label the rows.
    pub fn select(
        &self,
        names: Option<&[String]>,
        columns: usize,
        labels: usize,
    ) -> Result<Selection, Problem> {
        let find = |name: &str| match names {
            Some(names) => find_by_name(name, names),
            None => find_by_number(name, columns),
        };
        let mut is_feature = vec![true; columns];
        for name in self.names() {
            is_feature[find(name)?] = false;
        }
        Ok(Selection {
            features: (labels..columns).filter(|&at| is_feature[at]).collect(),
            target: self.target.map(find).transpose()?,
        })
    }
}

/// Compares names without regard to case or surrounding space.
pub fn loosely_equal(left: &str, right: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        name.trim().chars().flat_map(char::to_lowercase)
    }
    folded(left).eq(folded(right))
}

fn find_by_name(name: &str, names: &[String]) -> Result<usize, Problem> {
    for equal in [str::eq, loosely_equal] {
        let mut matches = (0..names.len()).filter(|&at| equal(&names[at], name));
        match (matches.next(), matches.next()) {
            (Some(only), None) => return Ok(only),
            (Some(_), Some(_)) => return Err(Problem::RepeatedName(name.to_owned())),
            (None, _) => {}
        }
    }
    Err(Problem::UnknownName { name: name.to_owned(), names: names.to_vec() })
}

fn find_by_number(name: &str, columns: usize) -> Result<usize, Problem> {
    match name.trim().parse() {
        Ok(number) if (1..=columns).contains(&number) => Ok(number - 1),
        _ => Err(Problem::UnknownNumber { name: name.to_owned(), columns }),
    }
}
