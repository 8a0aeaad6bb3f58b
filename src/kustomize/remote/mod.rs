//! Bases in other repositories, and files on web servers.

mod url;

pub use url::{RemoteBase, is_http, is_remote, may_move};
