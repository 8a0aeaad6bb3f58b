//! Tells a secret by the name that it is given.

/// A name that ends in one of these is a secret's.
const ENDINGS: &str = "password passwd passphrase token secret credential credentials \
    authorization apikey accesskey secretkey privatekey encryptionkey signingkey licensekey \
    masterkey authkey accountkey appkey secretkeybase dockerconfigjson";
/// These count only as a whole word, as `bypass` shows.
const LAST_WORDS: [&str; 3] = ["pass", "pwd", "pw"];
/// A name that holds one of these refers to a Secret, or to one of its keys.
const REFERENCES: [&str; 7] = [
    "existing",
    "pullsecret",
    "tlssecret",
    "certsecret",
    "configsecret",
    "fromsecret",
    "authsecret",
];

/// Whether a field, variable or flag of this name holds a secret: `DB_PASSWORD` and `apiKey` do,
/// `passwordFile` and `existingSecret` do not.
pub fn is_secret_name(name: &str) -> bool {
    let letters = name.replace(|c: char| !c.is_ascii_alphabetic(), "").to_ascii_lowercase();
    let is_secret = ENDINGS.split(' ').any(|ending| letters.ends_with(ending))
        || (name.ends_with("_KEY") && !name.contains("PUBLIC"))
        || LAST_WORDS.iter().any(|word| ends_in_word(name, word));
    is_secret && !REFERENCES.iter().any(|word| letters.contains(word))
}

/// Whether `argument` is a flag such as `--password`, which makes the next argument a secret.
pub fn is_secret_flag(argument: &str) -> bool {
    argument.starts_with('-') && !argument.contains(['=', ' ']) && is_secret_name(argument)
}

/// Whether `value` can be a secret, which a switch or a placeholder such as `${NAME}` cannot.
pub fn is_secret_value(value: &str) -> bool {
    let word = value.trim_start_matches(['"', '\'', '\\']);
    let word = word.split([' ', ',', '"', '\'', '\\']).next().unwrap_or(word);
    let is_variable = word.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
    });
    let is_placeholder = word.starts_with("{{") || (word.starts_with('<') && word.ends_with('>'));
    let is_switch = ["", "true", "false", "null"].contains(&word.trim_end_matches('}'));
    !(is_variable || is_placeholder || is_switch)
}

fn ends_in_word(name: &str, word: &str) -> bool {
    let Some((before, last)) = name.split_at_checked(name.len().saturating_sub(word.len())) else {
        return false;
    };
    let is_camel_case =
        before.ends_with(char::is_lowercase) && last.starts_with(char::is_uppercase);
    last.eq_ignore_ascii_case(word) && (is_camel_case || !before.ends_with(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_name_decides() {
        for name in ["PGPASSWORD", "db.pass", "smtpPass", "--api-key", "AWS_SECRET_ACCESS_KEY"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["passwordFile", "secretName", "existingSecret", "bypass", "topologyKey", "é"]
        {
            assert!(!is_secret_name(name), "{name}");
        }
    }
}
