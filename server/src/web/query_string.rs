//! A URL's query. It holds all of a page's state, so links are made by changing one.

use firstcall_report::text::is_control;
use serde::de::DeserializeOwned;

use super::problem::{Problem, Result};

const LONGEST_VALUE: usize = 300;

#[derive(Clone, Default)]
pub(super) struct QueryString(Vec<(String, String)>);

impl QueryString {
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

    /// The parameters that `T` has fields for. It ignores the others.
    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let query = self.encoded();
        let fields = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(fields).map_err(|error| {
            let cause = error.inner();
            Problem::bad_query(match error.path().iter().next() {
                Some(name) => format!("{name} {cause}"),
                None => format!("the query has a {cause}"),
            })
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).first().copied()
    }

    pub(super) fn all(&self, name: &str) -> Vec<&str> {
        let named = self.0.iter().filter(|(other, _)| other == name);
        named.map(|(_, value)| value.as_str()).collect()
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
        if self.0.is_empty() {
            return path.to_owned();
        }
        format!("{path}?{}", self.encoded())
    }

    fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.0)
            .finish()
    }
}
