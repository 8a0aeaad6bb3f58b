//! The life of a pull request on a real Gitea.
