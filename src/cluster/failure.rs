//! Why a request failed.

use std::error::Error;
use std::fmt;

use kube::client::AuthError;

use crate::diagnostic::Diagnostic;

/// The result of a request to the API server.
pub type Answer<T> = Result<T, Failure>;

/// A request that the API server refused or did not answer.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The HTTP status. `None` if the server gave no answer.
    pub status: Option<u16>,
    pub message: String,
}

impl Failure {
    pub(super) fn local(cause: impl fmt::Display) -> Self {
        Self { status: None, message: cause.to_string() }
    }
}

pub(super) fn unless_missing<T>(answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(Failure { status: Some(404), .. }) => Ok(None),
        other => other.map(Some),
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self { status: Some(status.code), message: status.message };
        }
        let mut cause: &dyn Error = &error;
        while let Some(deeper) = cause.source() {
            // kube's own words for these two quote the plugin's output, which may be a token.
            match deeper.downcast_ref() {
                Some(AuthError::AuthExecRun { out, .. }) => {
                    let said = String::from_utf8_lossy(&out.stderr);
                    return Self::local(format!("the credential plugin failed: {}", said.trim()));
                }
                Some(AuthError::AuthExecParse(_)) => {
                    return Self::local("the credential plugin printed no ExecCredential");
                }
                Some(other) => return Self::local(other),
                None => cause = deeper,
            }
        }
        Self::local(cause)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<Failure> for Diagnostic {
    fn from(failure: Failure) -> Self {
        Self::error(format!("a request to the cluster failed: {failure}"))
    }
}
