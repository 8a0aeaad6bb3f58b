//! The forms that a single field must have.

use super::is_given;
use crate::schema::fault::{Class, Faults};
use crate::schema::spelling::{
    is_address, is_data_key, is_dns_label, is_label_key, is_label_value, is_network, is_port_name,
    is_schedule, is_subdomain,
};
use crate::yaml::{Kind, Node, Scalar};

const MAX_PORT: i128 = 65535;

/// A form. That of a list's field is one for each item, and only `Given` refuses a field that is not set.
#[derive(Clone, Copy)]
pub enum Form {
    Given,
    DnsLabel,
    Subdomain,
    /// A subdomain that may start with `*.`.
    Host,
    LabelKey,
    LabelValue,
    /// A mapping of labels.
    Labels,
    Annotations,
    /// A key of a ConfigMap or a Secret.
    DataKey,
    /// A mapping with such keys.
    Data,
    Between(i128, i128),
    PortName,
    PortOrName,
    /// A count or a percentage.
    Share,
    /// A path that stays below its folder.
    Relative,
    /// Any name that fits into a URL's path.
    Segment,
    Address,
    Network,
    Schedule,
    /// The words, with spaces between.
    OneOf(&'static str),
}

pub const NATURAL: Form = Form::Between(0, i128::MAX);
pub const POSITIVE: Form = Form::Between(1, i128::MAX);
pub const PORT: Form = Form::Between(1, MAX_PORT);
/// A port whose 0 means that there is none.
pub const OPTIONAL_PORT: Form = Form::Between(0, MAX_PORT);

impl Form {
    /// Checks the present field.
    pub fn check(self, node: &Node, faults: &mut Faults) {
        if let (Self::Given, false) = (self, is_given(node)) {
            return faults.add(Class::Invalid, "is required", "add it");
        }
        for (index, item) in
            node.items().iter().enumerate().filter(|_| !matches!(self, Self::Given))
        {
            faults.below(index, |faults| self.check(item, faults));
        }
        for (key, value) in node.entries().filter(|(key, _)| !(faults.is_unknown)(key)) {
            let (text, form) = match self {
                Self::Labels => (key.to_owned(), Self::LabelKey),
                Self::Annotations => (key.to_lowercase(), Self::LabelKey),
                Self::Data => (key.to_owned(), Self::DataKey),
                _ => return,
            };
            faults.below(key, |faults| match form.unmet(&Scalar::string(text)) {
                Some(wanted) => {
                    faults.add(Class::Invalid, "is not a valid key", format!("use {wanted}"))
                }
                None if matches!(self, Self::Labels) => Self::LabelValue.check(value, faults),
                None => {}
            });
        }
        let scalar = node.as_scalar().filter(|_| is_given(node) && !faults.is_open(node));
        if let Some(wanted) = scalar.and_then(|scalar| self.unmet(scalar)) {
            faults.add(Class::Invalid, "is not valid", format!("use {wanted}"));
        }
    }

    /// Describes the form, if the scalar lacks it.
    fn unmet(self, scalar: &Scalar) -> Option<String> {
        const LABEL: &str =
            "at most 63 letters, digits, `-`, `_` and `.`, with a letter or a digit at each end";
        let text = scalar.text.as_str();
        let (is_met, wanted) = match self {
            Self::Given | Self::Labels | Self::Annotations | Self::Data => return None,
            Self::Between(least, most) => {
                scalar.as_int().filter(|number| !(least..=most).contains(number))?;
                let top = if most == i128::MAX { "up".to_owned() } else { format!("to {most}") };
                return Some(format!("a number from {least} {top}"));
            }
            Self::OneOf(words) => {
                let is_met = words.split(' ').any(|word| word == text);
                return (!is_met).then(|| format!("one of `{}`", words.replace(' ', "`, `")));
            }
            Self::PortOrName if scalar.kind != Kind::String => return OPTIONAL_PORT.unmet(scalar),
            Self::Share if scalar.kind != Kind::String => return NATURAL.unmet(scalar),
            Self::PortName | Self::PortOrName => (
                is_port_name(text),
                "at most 15 lower-case letters, digits and `-`, with a letter among them",
            ),
            Self::Share => {
                let digits =
                    text.strip_suffix('%').filter(|it| it.bytes().all(|b| b.is_ascii_digit()));
                (
                    digits.is_some_and(|it| !it.is_empty()),
                    "a number without quotes, or a percentage",
                )
            }
            Self::DnsLabel => (is_dns_label(text), "at most 63 lower-case letters, digits and `-`"),
            Self::Subdomain => (is_subdomain(text), "lower-case letters, digits, `-` and `.`"),
            Self::Host => {
                (is_subdomain(text.trim_start_matches("*.")), "a host name in lower case")
            }
            Self::LabelKey if !is_label_key(text) => {
                return Some(format!("{LABEL}, after an optional `domain/`"));
            }
            Self::LabelKey => return None,
            Self::LabelValue => (is_label_value(text), LABEL),
            Self::DataKey => (is_data_key(text), "letters, digits, `-`, `_` and `.`"),
            Self::Relative => (
                !text.starts_with('/') && text.split('/').all(|it| it != ".."),
                "a relative path without `..`",
            ),
            Self::Segment => (!text.contains(['/', '%']), "a name without `/` or `%`"),
            Self::Address => (is_address(text), "an IP address"),
            Self::Network => (is_network(text), "a network such as `10.0.0.0/8`"),
            Self::Schedule => {
                (is_schedule(text), "five fields of cron, or a word such as `@daily`")
            }
        };
        (!is_met).then(|| wanted.to_owned())
    }
}
