//! The user's choice of a table's column.

use std::num::NonZeroUsize;
use std::str::FromStr;

/// The column of a table that holds the seeds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    /// As in the header, in any case.
    Name(String),
    /// Counted from 1.
    Number(NonZeroUsize),
}

impl FromStr for Column {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            let expected = "expected a column's name, or its number counted from 1";
            text.parse().map(Self::Number).map_err(|_| expected)
        } else {
            Ok(Self::Name(text.to_owned()))
        }
    }
}
