//! Pull requests and comments on GitHub, Gitea and Forgejo.
