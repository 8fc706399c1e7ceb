//! Finds the columns that the user named.

use std::collections::{HashMap, HashSet};

use super::error::Problem;

/// The columns to set apart from the matrix.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub target: Option<&'a str>,
    pub weights: Option<&'a str>,
    pub ignore: &'a [String],
}

/// A request, with the features to take if the file has a header. With none, it takes all the rest.
#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    pub request: Request<'a>,
    pub features: &'a [String],
}

/// The columns of a file.
#[derive(Debug)]
pub struct Heading {
    pub columns: usize,
    /// How many leading columns only label the rows.
    pub labels: usize,
    pub names: Option<Vec<String>>,
}

/// What each column is for, by its position in the file, counting from 0.
#[derive(Debug)]
pub struct Selection {
    pub heading: Heading,
    pub features: Vec<usize>,
    pub target: Option<usize>,
    pub weights: Option<usize>,
}

impl Request<'_> {
    fn names(&self) -> impl Iterator<Item = &str> {
        let ignored = self.ignore.iter().map(String::as_str);
        self.target.into_iter().chain(self.weights).chain(ignored)
    }
}

impl Query<'_> {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.request.names().chain(self.features.iter().map(String::as_str))
    }

    pub fn select(&self, heading: Heading) -> Result<Selection, Problem> {
        let finder = Finder::new(&heading);
        let find = |name: &str| finder.find(name);
        let target = self.request.target.map(find).transpose()?;
        let weights = self.request.weights.map(find).transpose()?;
        if let Some(name) = self.request.weights.filter(|_| weights == target) {
            return Err(Problem::TargetAsWeights(name.to_owned()));
        }
        let features = if heading.names.is_some() && !self.features.is_empty() {
            let mut taken = HashSet::new();
            let find_once = |name: &String| match find(name)? {
                column if taken.insert(column) => Ok(column),
                _ => Err(Problem::SharedColumn(name.clone())),
            };
            self.features.iter().map(find_once).collect::<Result<_, _>>()?
        } else {
            let mut is_feature = vec![true; heading.columns];
            for name in self.request.names() {
                is_feature[find(name)?] = false;
            }
            (heading.labels..heading.columns).filter(|&at| is_feature[at]).collect()
        };
        Ok(Selection { heading, features, target, weights })
    }
}

impl Heading {
    pub fn unnamed(columns: usize) -> Self {
        Self { columns, labels: 0, names: None }
    }
}

impl Selection {
    pub fn feature_names(&self) -> Option<Vec<String>> {
        let names = self.heading.names.as_ref()?;
        Some(self.features.iter().map(|&at| names[at].clone()).collect())
    }

    /// The place of a column among the features.
    pub fn find_feature(&self, name: &str) -> Result<usize, Problem> {
        let column = Finder::new(&self.heading).find(name)?;
        let place = self.features.iter().position(|&feature| feature == column);
        place.ok_or_else(|| Problem::NotFeature(name.to_owned()))
    }
}

/// A name without its case and surrounding space.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Whether this is what pandas and R call the column of row labels.
pub fn is_unnamed(name: &str) -> bool {
    name.is_empty() || name.starts_with("Unnamed: 0")
}

/// Looks up columns, of which a model may name very many.
struct Finder<'a> {
    heading: &'a Heading,
    by_folded_name: HashMap<String, Vec<usize>>,
}

impl<'a> Finder<'a> {
    fn new(heading: &'a Heading) -> Self {
        let mut by_folded_name = HashMap::<_, Vec<_>>::new();
        for (column, name) in heading.names.iter().flatten().enumerate() {
            by_folded_name.entry(folded(name)).or_default().push(column);
        }
        Self { heading, by_folded_name }
    }

    fn find(&self, name: &str) -> Result<usize, Problem> {
        let Some(names) = &self.heading.names else {
            return find_by_number(name, self.heading.columns);
        };
        let Some(alike) = self.by_folded_name.get(&folded(name)) else {
            return Err(Problem::UnknownName { name: name.to_owned(), names: names.clone() });
        };
        let exact: Vec<_> = alike.iter().copied().filter(|&at| names[at] == name).collect();
        match (&exact[..], &alike[..]) {
            (&[only], _) | (_, &[only]) => Ok(only),
            _ => Err(Problem::RepeatedName(name.to_owned())),
        }
    }
}

fn find_by_number(name: &str, columns: usize) -> Result<usize, Problem> {
    match name.trim().parse() {
        Ok(number) if (1..=columns).contains(&number) => Ok(number - 1),
        _ => Err(Problem::UnknownNumber { name: name.to_owned(), columns }),
    }
}
