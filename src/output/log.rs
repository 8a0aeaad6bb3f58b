//! The log behind `-v`, on stderr.
//!
//! A stage is an info-level span, and is logged with its time when it closes. Single requests and
//! program runs are at debug level. No field may hold a value, a credential or a URL's query.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, format::FmtSpan};
use tracing_subscriber::prelude::*;

/// Starts the log: nothing without `-v`, stages with one, and detail with two.
pub fn init(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines = fmt::layer().with_writer(std::io::stderr).with_span_events(FmtSpan::CLOSE);
    // Reporting a failed write would itself write to stderr, and panic if that is closed.
    let lines = lines.with_timer(fmt::time::uptime()).with_target(false).log_internal_errors(false);
    // Libraries log whole URLs and bodies, so only this crate is heard.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let _ = tracing_subscriber::registry().with(lines).with(own).try_init();
}
