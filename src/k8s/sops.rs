//! Tells what SOPS has encrypted.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::{Object, kinds};

/// How an encrypted value starts.
pub const SOPS_VALUE: &str = "ENC[AES256_GCM,";

fn is_encrypted_file(encoded: &str) -> bool {
    let mark = SOPS_VALUE.as_bytes();
    decode(encoded).is_some_and(|bytes| bytes.windows(mark.len()).any(|window| window == mark))
}

/// Whether SOPS has encrypted it. A custom resource may be meant for an operator that decrypts it.
pub fn is_encrypted(object: &Object) -> bool {
    let mut values = object.node["data"].entries().filter_map(|(_, value)| value.text());
    (kinds::is_built_in(object) && !object.node["sops"]["mac"].is_null())
        || (object.is("", "Secret") && values.any(is_encrypted_file))
}

/// Decodes base64 as Go does: line breaks and stray bits at the end do not count.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    let config = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&base64::alphabet::STANDARD, config)
        .decode(text.replace(['\r', '\n'], ""))
        .ok()
}
