//! Scalars, typed by the rules of go-yaml v3, which kustomize uses for resources.

use compact_str::CompactString;

/// A scalar's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Int,
    Float,
    String,
}

/// How a scalar is quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

/// A single value. Keeps the text as written, because `1.10` as a tag is not the number 1.1.
#[derive(Clone, Debug)]
pub struct Scalar {
    pub text: CompactString,
    pub kind: Kind,
    pub style: Style,
    pub marks: Marks,
}

/// What rendering knows of a scalar besides its text, type and quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marks {
    /// A `>` block.
    pub is_folded: bool,
    /// Without quotes, between brackets or braces.
    pub is_bare_in_flow: bool,
    /// Known to be a string, even if it looks like a date and has no quotes.
    pub is_no_date: bool,
    /// Set as bare text, so that it takes its type from its spelling at the end of the build.
    pub is_untyped: bool,
    /// Scalars of one object that share a number other than 0 change together.
    pub twin: u16,
    /// Changed since its twins last were.
    pub is_ahead: bool,
    /// A chart makes it differently each time.
    pub is_volatile: bool,
    /// It is volatile, and holds what one run made up in place of a placeholder.
    pub is_made_up: bool,
}

impl Marks {
    /// The marks of a scalar that rendering has not touched.
    pub const NONE: Self = Self {
        is_folded: false,
        is_bare_in_flow: false,
        is_no_date: false,
        is_untyped: false,
        twin: 0,
        is_ahead: false,
        is_volatile: false,
        is_made_up: false,
    };
}

impl Scalar {
    /// The scalar `null`.
    pub const NULL: Self = Self {
        text: CompactString::const_new("null"),
        kind: Kind::Null,
        style: Style::Plain,
        marks: Marks::NONE,
    };

    /// Creates text that stays a string, whatever it looks like.
    pub fn string(text: impl Into<CompactString>) -> Self {
        let text = text.into();
        Self { text, kind: Kind::String, style: Style::DoubleQuoted, marks: Marks::NONE }
    }

    /// Creates unquoted text, which takes its type from its spelling.
    pub fn plain(text: impl Into<CompactString>) -> Self {
        let text = text.into();
        Self { kind: Kind::of(&text), text, style: Style::Plain, marks: Marks::NONE }
    }

    /// Returns the value of a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        (self.kind == Kind::Bool).then(|| self.text.eq_ignore_ascii_case("true"))
    }

    /// Returns the value of a boolean as YAML 1.1 reads it, where a bare `yes` or `off` is one too.
    pub fn as_old_bool(&self) -> Option<bool> {
        match self.text.as_str() {
            _ if self.style != Style::Plain => None,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
            _ => self.as_bool(),
        }
    }

    /// Returns the value of an integer. A whole float counts, as it does once it has passed through
    /// JSON.
    pub fn as_int(&self) -> Option<i128> {
        match self.kind {
            Kind::Int => integer(&self.text),
            Kind::Float => {
                float(&self.text).filter(|n| n.fract() == 0.0 && n.abs() < 9e18).map(|n| n as i128)
            }
            _ => None,
        }
    }

    /// Returns the value of any number.
    pub fn as_float(&self) -> Option<f64> {
        match self.kind {
            Kind::Int => integer(&self.text).map(|n| n as f64),
            Kind::Float => float(&self.text),
            _ => None,
        }
    }
}

/// Equal when they mean the same: `0x10` equals `16`, and style does not count.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        match (self.kind, other.kind) {
            (a, b) if a == b && self.text == other.text => true,
            (Kind::Null, Kind::Null) => true,
            (Kind::Bool, Kind::Bool) => self.as_bool() == other.as_bool(),
            (Kind::Int, Kind::Int) => self.as_int() == other.as_int(),
            (Kind::Int | Kind::Float, Kind::Int | Kind::Float) => {
                self.as_float() == other.as_float()
            }
            _ => false,
        }
    }
}

impl Kind {
    /// Returns the type of unquoted text.
    pub fn of(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Kind::Bool,
            _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
                Kind::String
            }
            _ if integer(text).is_some() => Kind::Int,
            _ if float(text).is_some() => Kind::Float,
            _ => Kind::String,
        }
    }
}

fn integer(text: &str) -> Option<i128> {
    if !text.starts_with(['0', '+', '-'])
        && let Ok(decimal) = text.parse::<u64>()
    {
        return Some(decimal.into());
    }
    let bare = text.replace('_', "").to_ascii_lowercase();
    let unsigned = bare.strip_prefix(['+', '-']).unwrap_or(&bare);
    let (radix, digits) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| {
            Some((radix, unsigned.strip_prefix(prefix).filter(|d| !d.is_empty())?))
        })
        .unwrap_or((10, unsigned));
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if bare.starts_with('-') { -size } else { size };
    (value >= i128::from(i64::MIN)).then_some(value)
}

fn float(text: &str) -> Option<f64> {
    match text.strip_prefix(['+', '-']).unwrap_or(text) {
        ".inf" | ".Inf" | ".INF" => {
            Some(if text.starts_with('-') { f64::NEG_INFINITY } else { f64::INFINITY })
        }
        _ if matches!(text, ".nan" | ".NaN" | ".NAN") => Some(f64::NAN),
        _ => text.replace('_', "").parse().ok().filter(|n: &f64| n.is_finite()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_is_typed_as_kustomize_types_it() {
        assert_eq!(Scalar::plain("0755").as_int(), Some(493));
        assert_eq!(Scalar::plain("1_000").as_int(), Some(1000));
        assert_eq!(Scalar::plain("-0X1F").as_int(), Some(-31));
        assert_eq!(Scalar::plain("1.10").as_float(), Some(1.1));
        assert_eq!(Scalar::plain("089").kind, Kind::Float);
        for text in ["on", "no", "1.2.3", "12:30", "+inf", "-", "1e999", "0x"] {
            assert_eq!(Scalar::plain(text).kind, Kind::String, "{text}");
        }
    }

    #[test]
    fn equality_is_by_meaning() {
        assert_eq!(Scalar::plain("1e3"), Scalar::plain("1000"));
        assert_eq!(Scalar::plain("web"), Scalar::string("web"));
        assert_ne!(Scalar::plain("1"), Scalar::string("1"));
    }
}
