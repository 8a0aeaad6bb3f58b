//! Lets the runs that write to one working tree take turns.

use std::fs::{File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

use super::journal;
use crate::diagnostic::{Diagnostic, Result};

/// The sole right to write to a working tree. Hold it from before the files are read until the
/// edits are written. The system releases it however the process ends.
#[must_use]
pub struct WriteTurn {
    _locked: File,
}

impl WriteTurn {
    /// Waits until no other run writes below `root`, and then undoes what a killed run left there.
    /// `on_wait` is called before a wait.
    pub fn take(root: &Path, on_wait: fn()) -> Result<Self> {
        let locked = File::open(root).and_then(|folder| lock(folder, on_wait));
        let locked = locked.or_else(|_| lock(stand_in(root)?, on_wait)).map_err(|error| {
            Diagnostic::error(format!("cannot lock the working tree against other runs: {error}"))
                .fix("check that the folder for temporary files can be written")
        })?;
        journal::recover(root)?;
        Ok(Self { _locked: locked })
    }
}

fn lock(file: File, on_wait: fn()) -> io::Result<File> {
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            on_wait();
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error),
    }
    Ok(file)
}

/// Opens a temporary file to lock where a folder cannot be locked, as on Windows and NFS.
fn stand_in(root: &Path) -> io::Result<File> {
    let mut hasher = DefaultHasher::new();
    root.hash(&mut hasher);
    let name = format!("stackbridge-{:016x}.turn", hasher.finish());
    File::options().create(true).append(true).read(true).open(std::env::temp_dir().join(name))
}
