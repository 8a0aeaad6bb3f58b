//! Reads the YAML that kustomize prints.
//!
//! Its YAML 1.1 takes U+2028 and U+2029 for line breaks, and indents what follows them. Our parser
//! takes them for letters, and would keep that indentation as part of the value.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::yaml::{self, Node, Style, Value};

const SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];

/// Parses the documents as kustomize meant them.
pub fn parse(printed: &Arc<Source>) -> Result<Vec<Node>> {
    if !printed.text.contains(SEPARATORS) {
        return yaml::parse(printed);
    }
    // A line feed after each separator has the parser take off the indentation.
    let mut text = printed.text.clone();
    for separator in SEPARATORS {
        text = text.replace(separator, &format!("{separator}\n"));
    }
    let mut documents = yaml::parse(&Source::new(&printed.name, text)).map_err(|_| unreadable())?;
    documents.iter_mut().try_for_each(remove_line_feeds)?;
    Ok(documents)
}

/// Takes out what the added line feeds have become. Between double quotes, separators are escaped.
fn remove_line_feeds(node: &mut Node) -> Result<()> {
    if let Value::Scalar(scalar) = &mut node.value
        && scalar.style != Style::DoubleQuoted
    {
        let added = if scalar.style == Style::Block { '\n' } else { ' ' };
        for separator in SEPARATORS {
            let with_added = format!("{separator}{added}");
            scalar.text = scalar.text.replace(&with_added, &separator.to_string()).into();
        }
    }
    node.as_list_mut().into_iter().flatten().try_for_each(remove_line_feeds)?;
    for entry in node.as_map_mut().into_iter().flat_map(|map| &mut map.0) {
        if entry.key.contains(SEPARATORS) {
            return Err(unreadable());
        }
        remove_line_feeds(&mut entry.value)?;
    }
    Ok(())
}

fn unreadable() -> Diagnostic {
    Diagnostic::error(
        "kustomize's output has the character U+2028 or U+2029 where it cannot be read back",
    )
    .note("it is an invisible line separator, in a key or at the start of a line")
    .fix("replace it with an ordinary line break")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_indentation_after_a_separator_is_no_part_of_the_value() {
        let printed =
            "data:\n  a: |\n    x\u{2028}     y\n  b: 'x\u{2029}    y'\n  c: \"x\\L y\"\n";
        let documents = parse(&Source::new("", printed)).unwrap();
        let meant = json!({"a": "x\u{2028} y\n", "b": "x\u{2029}y", "c": "x\u{2028} y"});
        assert_eq!(json!(documents[0]["data"]), meant);
    }
}
