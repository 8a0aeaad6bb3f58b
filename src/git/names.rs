//! Names of branches and of repositories.

/// The same for a repository's HTTPS and SSH addresses, since colleagues clone it differently.
pub fn repository_key(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split_once('@').map_or(rest, |(_, rest)| rest);
    rest.trim_end_matches('/').trim_end_matches(".git").replacen(':', "/", 1).to_lowercase()
}

pub fn is_branch_name(name: &str) -> bool {
    git2::Branch::name_is_valid(name).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_has_one_key_however_it_was_cloned() {
        for url in
            ["https://git.test/Acme/a", "git@git.test:acme/a.git", "ssh://git@git.test/acme/a/"]
        {
            assert_eq!(repository_key(url), "git.test/acme/a");
        }
    }
}
