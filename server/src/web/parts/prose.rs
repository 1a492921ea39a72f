//! Our own sentences, which the terminal shows too: what they have in backticks is code.

use askama::Template;

#[derive(Template)]
#[template(
    source = r#"{% for piece in text.split('`') %}{% if loop.index % 2 == 0 %}<code>{{ piece }}</code>{% else %}{{ piece }}{% endif %}{% endfor %}"#,
    ext = "html"
)]
pub(in crate::web) struct Prose {
    text: String,
}

pub(in crate::web) fn prose(text: impl AsRef<str>) -> Prose {
    Prose {
        text: text.as_ref().to_owned(),
    }
}

pub(in crate::web) fn first_sentence(text: &str) -> &str {
    text.find(". ").map_or(text, |end| &text[..=end])
}
