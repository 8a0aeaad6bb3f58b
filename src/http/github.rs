//! Which server may see GitHub's token.

use url::Url;

/// The root of github.com's API.
pub const GITHUB_API: &str = "https://api.github.com";
/// The variables that may hold the token, in order of preference.
pub const GITHUB_TOKENS: [&str; 2] = ["GITHUB_TOKEN", "GH_TOKEN"];

/// Returns the token if it belongs to `api`: the server of the CI run, or outside CI GitHub itself.
pub fn github_token_for(api: &Url, variable: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let home = Url::parse(variable("GITHUB_API_URL").as_deref().unwrap_or(GITHUB_API)).ok()?;
    GITHUB_TOKENS.into_iter().find_map(variable).filter(|_| home.origin() == api.origin())
}
