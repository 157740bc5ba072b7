//! The `[repositories]` table: where each service's code is, and so the commits between two of its versions.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::Url;

/// Git abbreviates a commit to no fewer digits.
const MIN_COMMIT_DIGITS: usize = 7;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Url>")]
pub struct Repositories(BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, Url>> for Repositories {
    type Error = String;

    fn try_from(given: BTreeMap<String, Url>) -> Result<Self, String> {
        let page = |(service, url): (String, Url)| {
            if !matches!(url.scheme(), "http" | "https")
                || url.authority().contains('@')
                || url.query().is_some()
            {
                return Err(format!(
                    "the repository of {service} must be its web page, such as https://github.com/acme/cart"
                ));
            }
            Ok((service, url.as_str().trim_end_matches('/').trim_end_matches(".git").to_owned()))
        };
        given.into_iter().map(page).collect::<Result<_, _>>().map(Self)
    }
}

impl Repositories {
    /// The services whose code is in the repository with this page.
    pub fn services(&self, page: &str) -> Vec<String> {
        let its = self.0.iter().filter(|(_, known)| known.eq_ignore_ascii_case(page.trim_end_matches('/')));
        its.map(|(service, _)| service.clone()).collect()
    }

    /// The page of the commits that `to` added or, with no version before it, that lead up to it.
    pub fn commits(&self, service: &str, from: Option<&str>, to: &str) -> Option<String> {
        let (page, to) = (self.0.get(service)?, reference(to)?);
        let scope = if page.contains("gitlab") { "/-" } else { "" };
        Some(match from.and_then(reference).filter(|from| *from != to) {
            Some(from) => format!("{page}{scope}/compare/{from}...{to}"),
            None => format!("{page}{scope}/commits/{to}"),
        })
    }
}

/// The commit in a version such as `main-4f2a9c1`, or else the version as a tag. It can only be one part of a path.
fn reference(version: &str) -> Option<&str> {
    let is_commit =
        |part: &&str| part.len() >= MIN_COMMIT_DIGITS && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_tag = version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && version.contains(|letter: char| letter.is_ascii_digit())
        && !version.contains("..");
    version.rsplit(['-', '_', '.', '+']).find(is_commit).or(is_tag.then_some(version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_a_commit_or_a_tag_or_gets_no_link() {
        let known: Repositories = toml::from_str("cart = 'https://git.test/acme/cart.git'").unwrap();
        let link = |from, to| {
            known.commits("cart", from, to).map(|url| url.replace("https://git.test/acme/cart", ""))
        };
        assert_eq!(link(Some("v1.2"), "main-4f2a9c1").as_deref(), Some("/compare/v1.2...4f2a9c1"));
        assert_eq!(link(Some("latest"), "v2").as_deref(), Some("/commits/v2"));
        assert_eq!([link(None, "latest"), link(None, "../../1"), link(None, "1 <a>")], [None, None, None]);
        assert!(toml::from_str::<Repositories>("cart = 'https://me:token@git.test/cart'").is_err());
    }
}
