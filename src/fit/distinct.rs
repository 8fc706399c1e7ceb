//! Rows that are copies of others.
//!
//! Where the columns could all but fit any distinct rows, a copy that agrees with its original would pass
//! for proof that there is no noise. Replicates disagree somewhere, or are many, and are all kept.

use crate::numeric::vector::{pick, scatter};
use crate::operator::{Margin, Operator, Shape, Side, products};
use crate::random::{normals, stream};

/// More rows than this for each distinct one are replicates.
const MOST_COPIES: usize = 4;

/// A matrix without its copied rows.
pub(super) struct Distinct<'a> {
    matrix: &'a dyn Operator,
    /// The first of each kind of row, and each row's place among those.
    pub originals: Vec<usize>,
    pub places: Vec<usize>,
}

impl<'a> Distinct<'a> {
    /// The distinct rows, if there are copies. The columns count with these `gains`.
    pub fn of(matrix: &'a dyn Operator, gains: &[f64], observations: &[f64]) -> Option<Self> {
        let Shape { rows, columns } = matrix.shape();
        let most = 2 * (columns + 1);
        // A distributed matrix must stay one, so that no rank copies it whole.
        if rows > MOST_COPIES * most || matrix.split().is_some() {
            return None;
        }
        let marks = [0, 1].map(|seed| {
            let direction = normals(columns, &mut stream(seed, 0));
            products(
                matrix,
                Side::Rows,
                &direction.iter().zip(gains).map(|(own, gain)| own * gain).collect::<Vec<_>>(),
            )
        });
        let mut order: Vec<usize> = (0..rows).collect();
        order.sort_by(|&left, &right| marks[0][left].total_cmp(&marks[0][right]));
        let gap = 1e-10 * (marks[0][order[rows - 1]] - marks[0][order[0]]);
        let are_equal = |&left: &usize, &right: &usize| {
            marks.iter().all(|own| (own[left] - own[right]).abs() <= gap)
        };
        let mut kinds: Vec<&[usize]> = order.chunk_by(are_equal).collect();
        let agrees =
            |kind: &&[usize]| kind.iter().all(|&row| observations[row] == observations[kind[0]]);
        if !(rows.div_ceil(MOST_COPIES).max(3)..rows.min(most)).contains(&kinds.len())
            || !kinds.iter().all(agrees)
        {
            return None;
        }
        kinds.sort_by_key(|kind| kind.iter().min());
        let mut places = vec![0; rows];
        for (place, kind) in kinds.iter().enumerate() {
            kind.iter().for_each(|&row| places[row] = place);
        }
        let originals = kinds.iter().filter_map(|kind| kind.iter().min().copied()).collect();
        Some(Self { matrix, originals, places })
    }

    /// A value for every row, which is zero for a copy.
    fn spread(&self, values: &[f64]) -> Vec<f64> {
        scatter(values, &self.originals, self.places.len())
    }
}

impl Operator for Distinct<'_> {
    fn shape(&self) -> Shape {
        Shape::new(self.originals.len(), self.matrix.shape().columns)
    }

    fn apply(&self, x: &[f64], out: &mut [f64]) {
        out.copy_from_slice(&pick(&products(self.matrix, Side::Rows, x), &self.originals));
    }

    fn apply_transpose(&self, s: &[f64], out: &mut [f64]) {
        self.matrix.apply_transpose(&self.spread(s), out);
    }

    fn copy_lines(&self, side: Side, indices: &[usize], out: &mut [f64]) {
        if side == Side::Rows {
            return self.matrix.copy_lines(side, &pick(&self.originals, indices), out);
        }
        let mut whole = vec![0.0; indices.len() * self.places.len()];
        self.matrix.copy_lines(side, indices, &mut whole);
        for (out, whole) in
            out.chunks_mut(self.originals.len()).zip(whole.chunks(self.places.len()))
        {
            out.copy_from_slice(&pick(whole, &self.originals));
        }
    }

    fn margins(&self, scales: Option<[&[f64]; 2]>) -> Option<[Margin; 2]> {
        let ones = [self.originals.len(), self.shape().columns].map(|count| vec![1.0; count]);
        let [of_rows, of_columns] = scales.unwrap_or([&ones[0], &ones[1]]);
        let [rows, columns] = self.matrix.margins(Some([&self.spread(of_rows), of_columns]))?;
        let [sums, squares] = [rows.sums, rows.squares].map(|own| pick(&own, &self.originals));
        Some([Margin { sums, squares }, columns])
    }
}
