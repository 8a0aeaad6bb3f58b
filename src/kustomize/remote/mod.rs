//! Bases in other repositories, and files on web servers.

mod fetcher;
mod http;
mod url;

pub use fetcher::Fetcher;
pub use url::{RemoteBase, is_http, is_remote, may_move};
