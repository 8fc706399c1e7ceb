//! Cutting a path down to the unit square.

use super::canvas::Point;

pub(super) fn is_inside((x, y): Point) -> bool {
    (0.0..=1.0).contains(&x) && (0.0..=1.0).contains(&y)
}

/// The unbroken stretches of the path that lie inside. A `None` is a gap.
pub(super) fn visible_stretches(path: impl Iterator<Item = Option<Point>>) -> Vec<Vec<Point>> {
    let mut stretches: Vec<Vec<Point>> = Vec::new();
    let mut previous = None;
    for point in path {
        match (previous, point) {
            (None, Some(to)) if is_inside(to) => stretches.push(vec![to]),
            (Some(from), Some(to)) => match (visible_part(from, to), stretches.last_mut()) {
                (Some([_, exit]), Some(stretch)) if is_inside(from) => stretch.push(exit),
                (Some(part), _) => stretches.push(part.to_vec()),
                (None, _) => {}
            },
            _ => {}
        }
        previous = point;
    }
    stretches
}

/// Liang and Barsky's clipping of one segment.
fn visible_part(from: Point, to: Point) -> Option<[Point; 2]> {
    let step = (to.0 - from.0, to.1 - from.1);
    let (mut entry, mut exit) = (0.0_f64, 1.0_f64);
    for (start, step) in [(from.0, step.0), (from.1, step.1)] {
        if step != 0.0 {
            let (at_zero, at_one) = (-start / step, (1.0 - start) / step);
            entry = entry.max(at_zero.min(at_one));
            exit = exit.min(at_zero.max(at_one));
        } else if !(0.0..=1.0).contains(&start) {
            return None;
        }
    }
    (entry <= exit).then(|| [entry, exit].map(|t| (from.0 + t * step.0, from.1 + t * step.1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_cut_where_it_leaves_and_returns() {
        let path = [(0.0, 0.5), (0.5, 1.5), (1.0, 0.5)].map(Some);
        assert_eq!(
            visible_stretches(path.into_iter()),
            [[(0.0, 0.5), (0.25, 1.0)], [(0.75, 1.0), (1.0, 0.5)]]
        );
    }

    #[test]
    fn a_gap_breaks_a_path() {
        let path = [Some((0.0, 0.0)), Some((0.5, 0.5)), None, Some((1.0, 1.0))];
        assert_eq!(
            visible_stretches(path.into_iter()),
            [vec![(0.0, 0.0), (0.5, 0.5)], vec![(1.0, 1.0)]]
        );
    }
}
