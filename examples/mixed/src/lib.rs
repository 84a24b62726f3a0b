//! Turns page titles into the last step of their URLs.

/// The lowercase words of `title`, joined by single hyphens.
pub fn slug(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect::<Vec<_>>().join("-")
}
