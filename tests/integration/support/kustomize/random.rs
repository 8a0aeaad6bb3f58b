//! Random kustomizations, from the grammar in `grammar.txt`. A seed always gives the same one.

use std::collections::BTreeMap;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

const GRAMMAR: &str = include_str!("grammar.txt");

/// Files for [`super::write_files`]. The root is `top`.
pub fn files(seed: u32) -> String {
    let rules = GRAMMAR.split("\n= ").skip(1).map(|rule| rule.split_once('\n').unwrap());
    let mut bytes = [0; 32];
    bytes[..4].copy_from_slice(&seed.to_le_bytes());
    let mut writer = Writer {
        rules: rules.map(|(name, body)| (name, body.trim_end())).collect(),
        dice: TestRng::from_seed(RngAlgorithm::ChaCha, &bytes),
        text: String::new(),
    };
    writer.expand("@files@");
    writer
        .text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| format!("{}\n", line.replace('¶', "")))
        .collect()
}

struct Writer {
    rules: BTreeMap<&'static str, &'static str>,
    dice: TestRng,
    text: String,
}

impl Writer {
    fn expand(&mut self, template: &str) {
        let line = self.text.rsplit('\n').next().unwrap();
        let indent = " ".repeat(line.len() - line.trim_start_matches([' ', '-']).len());
        self.write(template, &indent);
    }

    fn write(&mut self, mut template: &str, indent: &str) {
        while let Some(at) = template.find(['@', '«', '\n']) {
            self.text.push_str(&template[..at]);
            template = &template[at..];
            if let Some(rest) = template.strip_prefix('\n') {
                self.text.extend(["\n", indent]);
                template = rest;
            } else if let Some(rest) = template.strip_prefix('@') {
                let (name, rest) = rest.split_once('@').unwrap();
                match name {
                    "" => self.text.push('@'),
                    _ => self.expand(self.rules[name]),
                }
                template = rest;
            } else {
                let (choices, rest) = choices(template);
                let chosen = self.dice.next_u32() as usize % choices.len();
                self.write(choices[chosen], indent);
                template = rest;
            }
        }
        self.text.push_str(template);
    }
}

/// The choices of the `«a¦b»` that starts `template`, and what follows it.
fn choices(template: &str) -> (Vec<&str>, &str) {
    let (mut found, mut depth, mut start) = (Vec::new(), 0, '«'.len_utf8());
    for (at, sign) in template.char_indices() {
        depth += i32::from(sign == '«') - i32::from(sign == '»');
        if depth == 0 || (depth == 1 && sign == '¦') {
            found.push(&template[start..at]);
            start = at + sign.len_utf8();
        }
        if depth == 0 {
            break;
        }
    }
    (found, &template[start..])
}
