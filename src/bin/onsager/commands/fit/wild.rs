//! The report of the wild values that a fit found. Rows are counted from 1, below any header.

use onsager::fit::{Fit, TestError, WildCell};
use serde_json::{Value, json};

use crate::input::Table;
use crate::report::{Report, rounded};

const LISTED: usize = 10;

pub fn describe(report: &mut Report, fit: &Fit<'_>, table: &Table) {
    let rows: Vec<usize> = fit.wild_rows.iter().map(|row| row + 1).collect();
    if !rows.is_empty() {
        report.row("rows left out as wild", listed(&rows));
        report.row("", "to fit them too, add --keep-wild-rows");
    }
    for cells in fit.wild_cells.chunk_by(|left, right| left.column == right.column).take(LISTED) {
        let rows: Vec<usize> = cells.iter().map(|cell| cell.row + 1).collect();
        let WildCell { column, coefficient_without: without, .. } = cells[0];
        let name = table.names.as_ref().map_or_else(
            || (column + 1).to_string(),
            |names| names[column].escape_debug().to_string(),
        );
        report.row(&format!("wild cells of column {name}"), format!("in row {}", listed(&rows)));
        if !fit.wild_rows.contains(&cells[0].row) {
            report.row(
                "",
                format!("they were kept; without them the estimate is {}", rounded(without, 4)),
            );
        }
    }
    let record = |cell: &WildCell| json!({ "row": cell.row + 1, "column": cell.column + 1, "coefficient_without": cell.coefficient_without });
    report.field("wild_rows", rows);
    report.field("wild_cells", fit.wild_cells.iter().map(record).collect::<Value>());
}

/// For labels, a few rows make little difference to the errors.
pub fn describe_test_error(report: &mut Report, error: TestError) {
    if error.log_loss.is_none() {
        report.number("test_mse_without_wild_rows", "  on those that are not wild", error.mse);
    }
}

fn listed(rows: &[usize]) -> String {
    let first: Vec<String> = rows.iter().take(LISTED).map(usize::to_string).collect();
    match rows.len() - first.len() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}
