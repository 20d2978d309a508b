//! CSV in which a user's text cannot become a formula.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use crate::reply::{Answer, CSV, typed};

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn defused(cell: &str) -> Cow<'_, str> {
    let could_run = cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if could_run { format!("'{cell}").into() } else { cell.into() }
}

pub fn table<Row: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = Row>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for row in rows {
        for (index, cell) in row.into_iter().enumerate() {
            bytes.extend((index > 0).then_some(b','));
            let cell = defused(cell.as_ref());
            // Semicolons and tabs too: where they are the separator, they would start a new cell.
            if cell.contains([',', '"', '\r', '\n', ';', '\t']) {
                bytes.extend(format!("\"{}\"", cell.replace('"', "\"\"")).bytes());
            } else {
                bytes.extend(cell.bytes());
            }
        }
        bytes.extend(b"\r\n");
    }
    bytes
}

/// The named fields of each row, with no header.
pub fn rows(columns: &[&str], rows: &[impl Serialize]) -> Vec<u8> {
    table(rows.iter().map(|row| {
        let mut row = serde_json::to_value(row).expect("replies are plain data");
        columns.iter().map(move |column| match row[column].take() {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        })
    }))
}

/// `report` as JSON; or, if CSV is wanted, the rows that `pick` finds in it.
pub fn report<T, Row: Serialize>(
    csv: bool,
    report: T,
    columns: &[&str],
    pick: impl Fn(&T) -> &[Row],
) -> Answer<T> {
    if csv {
        Answer::Other(typed(CSV, [table([columns]), rows(columns, pick(&report))].concat()))
    } else {
        Answer::Json(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_could_be_a_formula_stays_text() {
        let csv = table([["=1+1", " @x", "a;=b", "say \"hi\"", "-", "plain"]]);
        assert_eq!(
            String::from_utf8(csv).unwrap(),
            "'=1+1,' @x,\"a;=b\",\"say \"\"hi\"\"\",'-,plain\r\n"
        );
    }
}
