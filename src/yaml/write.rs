//! YAML output. Strings that Kubernetes' YAML 1.1 would retype (`on`, `no`, `1e3`) are quoted.

use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::node::{Node, Value};
use super::scalar::{Kind, Scalar};
use crate::diagnostic::{Diagnostic, Result};

/// Serializes one document, ending in a line end.
pub fn to_string(value: &impl Serialize) -> Result<String> {
    // Folding long lines would make them hard to search for and to review.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options)
        .map_err(|error| Diagnostic::error(format!("cannot write YAML: {error}")))
}

/// Serializes documents with `---` between them, in parallel, since charts' CRDs run to megabytes.
pub fn to_stream<T: Serialize + Sync>(documents: impl IntoIterator<Item = T>) -> Result<String> {
    let documents = Vec::from_iter(documents);
    let texts: Result<Vec<_>> = documents.par_iter().map(to_string).collect();
    Ok(texts?.join("---\n"))
}

/// Serializes a node with its keys in order, so that equal nodes give equal bytes.
pub struct Sorted<'a>(pub &'a Node);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.value {
            Value::Scalar(scalar) => scalar.serialize(serializer),
            Value::List(items) => serializer.collect_seq(items.iter().map(Sorted)),
            Value::Map(_) => {
                let mut entries: Vec<_> =
                    self.0.entries().map(|(key, value)| (key, Sorted(value))).collect();
                entries.sort_unstable_by_key(|(key, _)| *key);
                serializer.collect_map(entries)
            }
        }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Scalar(scalar) => scalar.serialize(serializer),
            Value::List(items) => serializer.collect_seq(items.iter()),
            Value::Map(_) => serializer.collect_map(self.entries()),
        }
    }
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(flag) = self.as_bool() {
            serializer.serialize_bool(flag)
        } else if let Some(whole) = self.as_int() {
            match i64::try_from(whole) {
                Ok(small) => serializer.serialize_i64(small),
                Err(_) => serializer.serialize_u64(whole as u64),
            }
        } else if let Some(number) = self.as_float() {
            serializer.serialize_f64(number)
        } else if self.kind == Kind::Null {
            serializer.serialize_unit()
        } else {
            serializer.serialize_str(&self.text)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Source;

    #[test]
    fn quotes_what_kubernetes_would_retype() {
        let text = to_string(&json!(["on", "no", "y", "1e3", "0755", "1_000", "", "web"])).unwrap();
        assert_eq!(
            text,
            "- \"on\"\n- \"no\"\n- \"y\"\n- \"1e3\"\n- \"0755\"\n- \"1_000\"\n- \"\"\n- web\n"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_reads_back(text in "[ \n\t\r:#'\"a0.e_x\\[{|>&*!%@`é\u{85}\u{2028}\u{feff}\\\\<=~?-]{0,8}") {
            let node = Node::from(&json!({"list": [text, {"k": [[text]]}], "map": {&text: text}}));
            let written = to_string(&node).unwrap();
            prop_assert_eq!(&super::super::parse(&Source::new("", &written)).unwrap()[0], &node, "{}", written);
        }
    }
}
