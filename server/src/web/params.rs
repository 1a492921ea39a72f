//! A URL's query. It holds all of a page's state, so links are made by changing one.

use std::ops::RangeInclusive;

use firstcall_report::text::is_control;

use super::problem::{Problem, Result};

const LONGEST_VALUE: usize = 300;

#[derive(Clone, Default)]
pub(super) struct Params(Vec<(String, String)>);

impl Params {
    /// A form sends its blank fields too; those mean "not chosen".
    pub(super) fn parse(query: &str) -> Result<Self> {
        let pairs = form_urlencoded::parse(query.as_bytes());
        let pairs = pairs.map(|(name, value)| (name.into_owned(), value.trim().to_owned()));
        let pairs: Vec<_> = pairs.filter(|(_, value)| !value.is_empty()).collect();
        let unfit = |text: &String| text.len() > LONGEST_VALUE || text.contains(is_control);
        if pairs
            .iter()
            .any(|(name, value)| unfit(name) || unfit(value))
        {
            return Err(Problem::bad_query(format!(
                "a query parameter holds a control character or more than {LONGEST_VALUE} bytes"
            )));
        }
        Ok(Self(pairs))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).first().copied()
    }

    pub(super) fn all(&self, name: &str) -> Vec<&str> {
        let named = self.0.iter().filter(|(other, _)| other == name);
        named.map(|(_, value)| value.as_str()).collect()
    }

    /// The one of `choices` that the parameter names; an error lists them.
    pub(super) fn choice<T: Copy>(
        &self,
        name: &str,
        choices: &[T],
        word: impl Fn(T) -> &'static str,
    ) -> Result<Option<T>> {
        let Some(given) = self.get(name) else {
            return Ok(None);
        };
        let found = choices
            .iter()
            .copied()
            .find(|choice| word(*choice) == given);
        found.map(Some).ok_or_else(|| {
            let words: Vec<_> = choices.iter().copied().map(word).collect();
            Problem::bad_query(format!("{name} must be one of: {}", words.join(", ")))
        })
    }

    pub(super) fn number(&self, name: &str, range: RangeInclusive<i64>) -> Result<Option<i64>> {
        let number = |given: &str| {
            let number = given.parse().ok().filter(|number| range.contains(number));
            let (least, most) = (range.start(), range.end());
            number.ok_or_else(|| {
                Problem::bad_query(format!("{name} must be a number from {least} to {most}"))
            })
        };
        self.get(name).map(number).transpose()
    }

    #[must_use]
    pub(super) fn replacing(&self, name: &str, old: &str, new: &str) -> Self {
        let mut changed = self.clone();
        for (_, value) in changed
            .0
            .iter_mut()
            .filter(|(n, value)| n == name && value == old)
        {
            new.clone_into(value);
        }
        changed
    }

    #[must_use]
    pub(super) fn without(&self, name: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(other, _)| other != name)
                .cloned()
                .collect(),
        )
    }

    #[must_use]
    pub(super) fn with(&self, name: &str, value: &str) -> Self {
        let mut changed = self.without(name);
        changed.0.push((name.to_owned(), value.to_owned()));
        changed
    }

    pub(super) fn into_pairs(self) -> Vec<(String, String)> {
        self.0
    }

    pub(super) fn link(&self, path: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        match query.extend_pairs(&self.0).finish() {
            query if query.is_empty() => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }
}
