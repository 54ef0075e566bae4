//! Markup in which text stays text: a string gets into [`Html`] only by being escaped.

use std::fmt;

use crate::cli::text::printable;

#[derive(Clone, Debug, Default)]
pub struct Html(String);

/// What may fill a `{}` of [`html!`], between tags or within an attribute's double quotes.
pub trait Fill {
    fn to_markup(&self) -> String;
}

/// Like `format!` with only `{}` places, which escape what they are given unless it is [`Html`].
macro_rules! html {
    ($markup:literal $(, $value:expr)* $(,)?) => {
        // `concat!` keeps the markup from naming variables, which would go in unescaped.
        Html::trusted(format!(concat!($markup) $(, $crate::cli::report::html::Fill::to_markup(&$value))*))
    };
}
pub(super) use html;

impl Html {
    /// For markup that is part of the program.
    pub fn trusted(markup: impl Into<String>) -> Self {
        Self(markup.into())
    }
}

impl fmt::Display for Html {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl FromIterator<Self> for Html {
    fn from_iter<I: IntoIterator<Item = Self>>(pieces: I) -> Self {
        Self(pieces.into_iter().map(|piece| piece.0).collect())
    }
}

impl Fill for Html {
    fn to_markup(&self) -> String {
        self.0.clone()
    }
}

impl Fill for &str {
    fn to_markup(&self) -> String {
        htmlize::escape_all_quotes(printable(self)).into_owned()
    }
}

impl Fill for String {
    fn to_markup(&self) -> String {
        self.as_str().to_markup()
    }
}

/// A coordinate.
impl Fill for f64 {
    fn to_markup(&self) -> String {
        format!("{self:.2}")
    }
}
